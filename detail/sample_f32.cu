#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE(float);
