// Kernels that the suite compiles from the headers, as an nvcc user would, behind plain functions.
#pragma once

#include "support/call.hpp"
#include "support/dtype.hpp"

#include <cmath>
#include <cstdint>

namespace logitkit::test {

// The functors use only correctly rounded operations, so the host and the device get the same bits.

/// Squeezes finite logits into (-30, 30).
struct soft_cap {
  __host__ __device__ float operator()(float logit, std::int32_t /*row*/, std::int32_t /*token*/) const {
    return cap * (logit / (cap + fabsf(logit)));
  }
  float cap = 30.0F;
};

/// Bans or shifts a logit by where it is, so that a wrong row or token index changes the result.
struct bias_by_place {
  __host__ __device__ float operator()(float logit, std::int32_t row, std::int32_t token) const {
    const std::int32_t phase = (token + (3 * (row % 11))) % 11;
    return phase == 10 ? -inf : logit + (0.25F * static_cast<float>(phase));
  }
};

result call_int8_with_soft_cap(const call& args);
result call_fp16_with_bias_by_place(const call& args);
result call_bf16_in_narrow_blocks(const call& args);
result call_fp32_in_wide_blocks(const call& args);
result call_bf16_without_clusters(const call& args);
result call_fp32_with_fast_math(const call& args);

}  // namespace logitkit::test
