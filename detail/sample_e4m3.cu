#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE_SAMPLE(__nv_fp8_e4m3);
