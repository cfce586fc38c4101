// The logarithm that turns a probability into a logit. It is spelled out, and not left to a maths library, so
// that it gives the same bits on every device, under every compiler flag, and in the CPU reference.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <cstring>

namespace logitkit::detail {

/// Within 1 ulp, and never decreasing. Either 0 gives -inf; a negative value, +inf or NaN gives NaN.
__host__ __device__ inline float log_of_probability(float probability) {
  const auto as_float = [](std::uint32_t word) {
    float value = 0;
    std::memcpy(&value, &word, sizeof value);
    return value;
  };
  std::uint32_t bits = 0;
  std::memcpy(&bits, &probability, sizeof bits);

  // A subnormal's bits are its value in units of 2^-149, and converting them as an integer is never flushed.
  const bool is_subnormal = bits < 0x00800000U;
  const float normal = is_subnormal ? static_cast<float>(bits) : probability;
  std::uint32_t normal_bits = 0;
  std::memcpy(&normal_bits, &normal, sizeof normal_bits);

  // normal = 2^exponent x (1 + f), with 1 + f in [2/3, 4/3).
  const std::int32_t exponent = static_cast<std::int32_t>(normal_bits - 0x3F2AAAABU) >> 23;
  const float f = as_float(normal_bits - (static_cast<std::uint32_t>(exponent) << 23U)) - 1.0F;
  // A least-squares fit of (log(1 + f) - f) / f^2, at Chebyshev nodes.
  float series = -0.130461037F;
  series = fmaf(series, f, 0.140138194F);
  series = fmaf(series, f, -0.121416293F);
  series = fmaf(series, f, 0.139990866F);
  series = fmaf(series, f, -0.166845933F);
  series = fmaf(series, f, 0.20010896F);
  series = fmaf(series, f, -0.249996379F);
  series = fmaf(series, f, 0.333332062F);
  series = fmaf(series, f, -0.5F);
  const float log_mantissa = fmaf(series * f, f, f);
  const float logarithm =
      fmaf(static_cast<float>(exponent - (is_subnormal ? 149 : 0)), 0.693147182F, log_mantissa);

  if (bits << 1U == 0) return as_float(0xFF800000U);
  return bits < 0x7F800000U ? logarithm : as_float(0x7FFFFFFFU);
}

}  // namespace logitkit::detail
