#include <logitkit/detail/instantiate.cuh>

LOGITKIT_INSTANTIATE_SAMPLE(__half);
