// What to do with each row: temperature and filters.
#pragma once

#include <cuda_runtime_api.h>

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace logitkit {

/// One value for every row, or a pointer to an array with a value for each. The array is on the device, and
/// is read when the kernel runs, so a replayed graph sees its current contents.
template <class T>
class per_row {
 public:
  // Both constructors are implicit, so that `.top_k = 50` and `.top_k = d_top_k` read alike.
  template <class U>
    requires(std::is_floating_point_v<T> ? std::is_arithmetic_v<U> : std::same_as<U, T>)
  __host__ __device__ constexpr per_row(U value) noexcept : value_(static_cast<T>(value)) {}

  template <std::same_as<T> U>
  __host__ __device__ constexpr per_row(const U* array) noexcept : array_(array), is_array_(true) {}

  [[nodiscard]] __host__ __device__ constexpr bool is_array() const noexcept { return is_array_; }
  [[nodiscard]] __host__ __device__ constexpr const T* array() const noexcept { return array_; }

  __host__ __device__ constexpr T operator[](std::int64_t row) const noexcept {
    return is_array_ ? array_[row] : value_;
  }

 private:
  const T* array_ = nullptr;
  T value_{};
  bool is_array_ = false;
};

/// A value to add to each logit, in fp32 on the device. -inf bans a token; NaN or +inf flags the row.
struct dense_bias {
  const float* data = nullptr;
  std::int64_t stride = 0;  ///< Between rows: at least the vocabulary, or 0 for one row that serves all.
};

/// The defaults draw from the softmax of the logits. Tokens are ranked by logit, then by id, and the filters
/// cut that ranking in the order min-p, top-k, top-p.
struct sampling_params {
  /// Multiplies the widened logits, as quantised ones need. Finite and above 0.
  per_row<float> scale = 1.0F;
  dense_bias bias{};
  /// Divides the logits; 0 is greedy. Finite and not negative.
  per_row<float> temperature = 1.0F;
  /// Keeps exactly the first k tokens. Off when k <= 0 or k >= vocab.
  per_row<std::int32_t> top_k = 0;
  /// Keeps the shortest prefix with at least this share of the remaining mass. Not negative; off from 1.
  per_row<float> top_p = 1.0F;
  /// Keeps tokens at least this many times as likely as the first. In [0, 1]; off at 0.
  per_row<float> min_p = 0.0F;

  /// Measures top-p on the unfiltered distribution, as SGLang does.
  per_row<bool> top_p_unfiltered = false;
  /// Applies min-p after top-p, as transformers and llama.cpp do.
  per_row<bool> min_p_last = false;
  /// Keeps every token that ties with the last one that top-k or top-p keeps, as FlashInfer does.
  per_row<bool> keep_ties = false;
};

}  // namespace logitkit
