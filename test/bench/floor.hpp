// What the memory system allows: kernels that do nothing but move bytes.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace logitkit::bench {

/// Reads the whole 16-byte vectors of a range, and writes each `copies` times to `out`.
void enqueue_move(const void* data, std::size_t bytes, void* out, int copies, cudaStream_t stream);

}  // namespace logitkit::bench
