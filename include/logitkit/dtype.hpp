// The element types that logits may have, and the trait that adds one.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <concepts>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace logitkit {

/// Specialise this to use your own type as logits:
///
///     template <>
///     struct logitkit::dtype_traits<my_type> {
///       __host__ __device__ static float widen(my_type x) { ... }
///     };
template <class T>
struct dtype_traits;

template <class T>
concept logit_type = std::is_trivially_copyable_v<T> && requires(T x) {
  { dtype_traits<T>::widen(x) } -> std::same_as<float>;
};

/// The types that the library is compiled for.
template <class T>
concept library_type = std::same_as<T, float> || std::same_as<T, __half> || std::same_as<T, __nv_bfloat16> ||
                       std::same_as<T, __nv_fp8_e4m3> || std::same_as<T, __nv_fp8_e5m2>;

template <>
struct dtype_traits<float> {
  __host__ __device__ static float widen(float x) { return x; }
};

template <>
struct dtype_traits<__half> {
  __host__ __device__ static float widen(__half x) { return __half2float(x); }
};

template <>
struct dtype_traits<__nv_bfloat16> {
  // A plain shift, unlike __bfloat162float, folds into the unpacking of a vector load.
  __host__ __device__ static float widen(__nv_bfloat16 x) {
    const std::uint32_t bits = std::uint32_t{__nv_bfloat16_raw(x).x} << 16U;
    float value = 0;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }
};

template <>
struct dtype_traits<__nv_fp8_e4m3> {
  __host__ __device__ static float widen(__nv_fp8_e4m3 x) { return static_cast<float>(x); }
};

template <>
struct dtype_traits<__nv_fp8_e5m2> {
  // e5m2 is the upper byte of a half.
  __host__ __device__ static float widen(__nv_fp8_e5m2 x) {
    return __half2float(__half_raw{static_cast<unsigned short>(x.__x << 8U)});
  }
};

}  // namespace logitkit
