// Without <logitkit/logitkit.cuh> the calls are only declared, so no kernel is compiled. The custom_*.cu
// examples compile and run them.
#pragma once

#include <logitkit/policy.cuh>

#include "context.hpp"

namespace manual::page {

extern std::int8_t* d_int8;
extern float* d_scales;

}  // namespace manual::page
