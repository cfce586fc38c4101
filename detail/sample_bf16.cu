#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE_SAMPLE(__nv_bfloat16);
