// The range of every argument, stated once for the host's checks and the device's.
#pragma once

#include <logitkit/sample.hpp>

#include <cstdint>
#include <cstring>
#include <initializer_list>

namespace logitkit::detail {

// Ranges are tested on the bits, which --use_fast_math cannot flush or assume finite. As unsigned numbers
// the bits order the non-negative floats, and put NaN and every negative one after +inf.
inline constexpr std::uint32_t one_bits = 0x3F800000U;
inline constexpr std::uint32_t infinity_bits = 0x7F800000U;
inline constexpr std::uint32_t sign_bit = 0x80000000U;

__host__ __device__ inline std::uint32_t bits_without_negative_zero(float x) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  return bits == sign_bit ? 0 : bits;
}

__host__ __device__ inline bool is_zero(float x) { return bits_without_negative_zero(x) == 0; }
__host__ __device__ inline bool valid_temperature(float x) {
  return bits_without_negative_zero(x) < infinity_bits;
}
__host__ __device__ inline bool valid_scale(float x) { return valid_temperature(x) && !is_zero(x); }
__host__ __device__ inline bool valid_top_p(float x) {
  return bits_without_negative_zero(x) <= infinity_bits;
}
__host__ __device__ inline bool valid_min_p(float x) { return bits_without_negative_zero(x) <= one_bits; }

struct check {
  bool holds;
  const char* otherwise;
};

inline result first_failure(std::initializer_list<check> checks) noexcept {
  for (const check& each : checks) {
    if (!each.holds) return result::invalid_argument(each.otherwise);
  }
  return {};
}

template <class T>
bool is_aligned(const T* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer) % alignof(T) == 0;
}

template <class T>
bool is_usable(const T* pointer) noexcept {
  return pointer != nullptr && is_aligned(pointer);
}

template <class T>
bool is_usable(const per_row<T>& param) noexcept {
  return !param.is_array() || is_usable(param.array());
}

template <class T>
result validate_shape(const logits_view<T>& logits) noexcept {
  constexpr auto max_elements = static_cast<std::int64_t>(INT64_MAX / sizeof(T));
  return first_failure({
      {logits.rows >= 0 && logits.rows <= max_rows, "logits.rows must be from 0 to 2^31 - 1"},
      {logits.vocab >= 1 && logits.vocab <= max_vocab, "logits.vocab must be from 1 to 2^22"},
      {logits.stride >= logits.vocab, "logits.stride must be at least logits.vocab"},
      {logits.rows <= 1 || logits.stride <= max_elements / logits.rows, "logits.stride overflows an address"},
  });
}

inline result validate_values(const sampling_params& params) noexcept {
  const auto holds = [](const per_row<float>& param, auto valid) {
    return param.is_array() || valid(param[0]);
  };
  return first_failure({
      {holds(params.scale, valid_scale), "params.scale must be finite and above 0"},
      {holds(params.temperature, valid_temperature), "params.temperature must be finite and not negative"},
      {holds(params.top_p, valid_top_p), "params.top_p must not be negative or NaN"},
      {holds(params.min_p, valid_min_p), "params.min_p must be from 0 to 1"},
  });
}

inline result validate_arrays(const sampling_params& params) noexcept {
  return first_failure({
      {is_usable(params.scale), "params.scale is a null or misaligned array"},
      {is_usable(params.temperature), "params.temperature is a null or misaligned array"},
      {is_usable(params.top_k), "params.top_k is a null or misaligned array"},
      {is_usable(params.top_p), "params.top_p is a null or misaligned array"},
      {is_usable(params.min_p), "params.min_p is a null or misaligned array"},
      {is_usable(params.top_p_unfiltered), "params.top_p_unfiltered is a null array"},
      {is_usable(params.min_p_last), "params.min_p_last is a null array"},
      {is_usable(params.keep_ties), "params.keep_ties is a null array"},
  });
}

inline result validate(const launch_options& options) noexcept {
  return first_failure({
      {options.blocks_per_row >= 0 && options.blocks_per_row <= max_blocks_per_row,
       "options.blocks_per_row must be from 0 to 16"},
      {options.max_summary_bytes >= 0, "options.max_summary_bytes must not be negative"},
  });
}

/// Pointers are not checked when there are no rows: an empty tensor's is often null.
template <class T>
result validate(const logits_view<T>& logits, const sampling_params& params, const random_source& random,
                const sample_outputs& outputs) noexcept {
  if (const result shape = validate_shape(logits); !shape) return shape;
  if (const result values = validate_values(params); !values || logits.rows == 0) return values;
  if (const result arrays = validate_arrays(params); !arrays) return arrays;
  const bool all_greedy = !params.temperature.is_array() && is_zero(params.temperature[0]);
  return first_failure({
      {is_usable(logits.data), "logits.data is null or misaligned"},
      {random.states != nullptr || random.injected_bits != nullptr || all_greedy, "random.states is null"},
      {is_aligned(random.states), "random.states is misaligned"},
      {is_aligned(random.injected_bits), "random.injected_bits is misaligned"},
      {is_usable(outputs.tokens), "outputs.tokens is null or misaligned"},
      {is_usable(outputs.status), "outputs.status is null"},
  });
}

}  // namespace logitkit::detail
