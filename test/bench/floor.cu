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

// This is `__stcs`, which clang's CUDA headers lack.
__device__ void store_streaming(uint4* to, uint4 data) {
  asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(data.x), "r"(data.y), "r"(data.z),
               "r"(data.w));
}

__global__ void move_vectors(const uint4* data, std::size_t count, uint4* out, int copies) {
  const std::size_t first = (std::size_t{blockIdx.x} * threads * loads) + threadIdx.x;
  uint4 held[loads];
  unsigned mixed = 0;
#pragma unroll
  for (std::size_t i = 0; i < loads; ++i) {
    held[i] = __ldg(data + min(first + (i * threads), count - 1));
    mixed ^= held[i].x ^ held[i].y ^ held[i].z ^ held[i].w;
  }
  for (int copy = 0; copy < copies; ++copy, out += count) {
#pragma unroll
    for (std::size_t i = 0; i < loads; ++i) {
      if (first + (i * threads) < count) store_streaming(out + first + (i * threads), held[i]);
    }
  }
  // A store that hardly ever happens, but keeps the loads alive.
  if (mixed == 0x9E3779B9U) sink = mixed;
}

}  // namespace

void enqueue_move(const void* data, std::size_t bytes, void* out, int copies, cudaStream_t stream) {
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(data)) % sizeof(uint4);
  const std::size_t count = (bytes - std::min(bytes, skipped)) / sizeof(uint4);
  if (count == 0) return;
  const auto blocks = static_cast<unsigned>(cuda::ceil_div(count, std::size_t{threads} * loads));
  move_vectors<<<blocks, threads, 0, stream>>>(
      reinterpret_cast<const uint4*>(static_cast<const char*>(data) + skipped), count,
      static_cast<uint4*>(out), copies);
  check(cudaGetLastError());
}

}  // namespace logitkit::bench
