// A copy that is a kernel, so that in a graph it follows and precedes other kernels as they do each other.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace logitkit::bench {

/// Both addresses and `bytes` are multiples of 8.
void enqueue_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

}  // namespace logitkit::bench
