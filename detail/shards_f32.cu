#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE_SHARDS(float);
