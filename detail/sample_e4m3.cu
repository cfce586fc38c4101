#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE(__nv_fp8_e4m3);
