#include <cuda/cmath>

#include <algorithm>
#include <cstdint>

#include "floor.hpp"
#include "workloads.hpp"

namespace logitkit::bench {
namespace {

constexpr unsigned threads = 256;
constexpr unsigned loads = 4;

__device__ unsigned sink;

__global__ void read_vectors(const uint4* data, std::size_t count) {
  const std::size_t first = (std::size_t{blockIdx.x} * threads * loads) + threadIdx.x;
  unsigned mixed = 0;
#pragma unroll
  for (std::size_t i = 0; i < loads; ++i) {
    const uint4 vector = __ldg(data + min(first + (i * threads), count - 1));
    mixed ^= vector.x ^ vector.y ^ vector.z ^ vector.w;
  }
  // A store that hardly ever happens, but keeps the loads alive.
  if (mixed == 0x9E3779B9U) sink = mixed;
}

}  // namespace

void enqueue_read(const void* data, std::size_t bytes, cudaStream_t stream) {
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(data)) % sizeof(uint4);
  const std::size_t count = (bytes - std::min(bytes, skipped)) / sizeof(uint4);
  if (count == 0) return;
  const auto blocks = static_cast<unsigned>(cuda::ceil_div(count, std::size_t{threads} * loads));
  read_vectors<<<blocks, threads, 0, stream>>>(
      reinterpret_cast<const uint4*>(static_cast<const char*>(data) + skipped), count);
  check(cudaGetLastError());
}

}  // namespace logitkit::bench
