#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE_SAMPLE(float);
