// How a parameter is given: once for all requests, or in a device array with an element for each slot.
#pragma once

#include <cuda_runtime_api.h>

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace logitkit {

/// One value for every request, or a pointer to an array with a value for each slot. The array is on the
/// device, and is read when the kernel runs, so a replayed graph sees its current contents.
template <class T>
class per_request {
 public:
  // Both constructors are implicit, so that `.top_k = 50` and `.top_k = d_top_k` read alike.
  template <class U>
    requires(std::is_floating_point_v<T> ? std::is_arithmetic_v<U> : std::same_as<U, T>)
  __host__ __device__ constexpr per_request(U value) noexcept : value_(static_cast<T>(value)) {}

  template <std::same_as<T> U>
  __host__ __device__ constexpr per_request(const U* array) noexcept : array_(array), is_array_(true) {}

  [[nodiscard]] __host__ __device__ constexpr bool is_array() const noexcept { return is_array_; }
  [[nodiscard]] __host__ __device__ constexpr const T* array() const noexcept { return array_; }

  /// Whether some request may have another value than `neutral`.
  [[nodiscard]] __host__ __device__ constexpr bool may_differ_from(T neutral) const noexcept {
    return is_array_ || value_ != neutral;
  }

  __host__ __device__ constexpr T operator[](std::int64_t slot) const noexcept {
    return is_array_ ? array_[slot] : value_;
  }

 private:
  const T* array_ = nullptr;
  T value_{};
  bool is_array_ = false;
};

/// A list for each slot, `stride` elements apart on the device, or with stride 0 one list for all.
template <class T>
struct lists {
  const T* data = nullptr;
  /// From 0 to the stride. A list that serves all has a single length, and no limit.
  per_request<std::int32_t> length = 0;
  std::int64_t stride = 0;

  [[nodiscard]] __host__ __device__ constexpr bool may_hold_any() const noexcept {
    return length.may_differ_from(0);
  }

  /// As far as the host can see.
  [[nodiscard]] constexpr std::int64_t longest() const noexcept {
    return length.is_array() ? stride : length[0];
  }
};

/// An id outside the vocabulary flags the request.
using token_lists = lists<std::int32_t>;

/// Each list holds any number of token sequences, with `phrase_separator` between them: {5, 6, -1, 7}. Spare
/// separators are ignored, so they can pad a list too.
using phrase_lists = lists<std::int32_t>;
inline constexpr std::int32_t phrase_separator = -1;

}  // namespace logitkit
