#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE_SHARDS(__nv_fp8_e5m2);
