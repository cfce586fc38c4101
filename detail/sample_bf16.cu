#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE(__nv_bfloat16);
