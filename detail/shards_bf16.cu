#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE_SHARDS(__nv_bfloat16);
