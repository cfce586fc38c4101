// Whole rows of the final distribution: probabilities, log-probs, or logits with the filtered tokens masked.
#pragma once

#include <logitkit/launch_options.hpp>
#include <logitkit/logits_view.hpp>
#include <logitkit/params.hpp>
#include <logitkit/result.hpp>

#include <concepts>
#include <cstdint>

namespace logitkit {

enum class dense_type : std::uint8_t { f32, f16, bf16 };

__host__ __device__ constexpr int element_bytes(dense_type type) noexcept {
  return type == dense_type::f32 ? 4 : 2;
}

/// fp8 is too coarse for probabilities, and turns -inf into a finite value.
template <class T>
concept dense_element = std::same_as<T, float> || std::same_as<T, __half> || std::same_as<T, __nv_bfloat16>;

/// Rows to write, on the device. They may be the logits themselves if element size and stride agree; any
/// other overlap is refused.
struct dense_rows {
  void* data = nullptr;
  dense_type type = dense_type::f32;
  std::int64_t stride = 0;
  /// How many to write in each row, from the vocabulary to the stride. Padding gets 0 among probabilities and
  /// -inf otherwise.
  std::int64_t columns = 0;

  constexpr dense_rows() noexcept = default;

  template <dense_element T>
  constexpr dense_rows(T* first, std::int64_t row_stride) noexcept
      : dense_rows(first, row_stride, row_stride) {}

  template <dense_element T>
  constexpr dense_rows(T* first, std::int64_t row_stride, std::int64_t written) noexcept
      : data(first), stride(row_stride), columns(written) {
    if constexpr (!std::same_as<T, float>)
      type = std::same_as<T, __half> ? dense_type::f16 : dense_type::bf16;
  }
};

/// `status` and at least one other are required. A flagged row is NaN throughout, but for its padding.
struct softmax_outputs {
  /// Probabilities from `softmax`, log-probs from `log_softmax`.
  dense_rows values{};
  /// The processed logits: biased, divided by the temperature, and -inf where filtered out, so that their
  /// softmax is the final distribution. A row whose largest would overflow the output type is first shifted
  /// to make that 0. A greedy row keeps one logit, undivided.
  dense_rows logits{};
  float* entropy = nullptr;
  row_status* status = nullptr;
};

/// The distribution that `sample` draws from under the same parameters, filters included. One launch.
template <logit_type T, class Options = launch_options>
result softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
               const Options& options, cudaStream_t stream) noexcept;

/// As fp32, these are the very bits that `sample` and `score` give as final log-probs.
template <logit_type T, class Options = launch_options>
result log_softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
                   const Options& options, cudaStream_t stream) noexcept;

template <logit_type T>
result softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
               cudaStream_t stream) noexcept {
  return softmax(logits, params, outputs, launch_options{}, stream);
}

template <logit_type T>
result log_softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
                   cudaStream_t stream) noexcept {
  return log_softmax(logits, params, outputs, launch_options{}, stream);
}

}  // namespace logitkit
