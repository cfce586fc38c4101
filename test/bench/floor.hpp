// What the memory system allows: a kernel that does nothing but read.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace logitkit::bench {

/// Reads the whole 16-byte vectors of a range.
void enqueue_read(const void* data, std::size_t bytes, cudaStream_t stream);

}  // namespace logitkit::bench
