#include "device_memory.hpp"

namespace logitkit::bench {
namespace {

std::size_t held = 0;
std::size_t most_held = SIZE_MAX;

cudaError_t keep_freed_memory() {
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  std::uint64_t threshold = UINT64_MAX;
  return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
}

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes) {
  static const cudaError_t configured = keep_freed_memory();
  check(configured);
  if (bytes == 0) return nullptr;
  if (bytes > most_held - held) throw over_allowance();
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, nullptr));
  held += bytes;
  return {memory, [bytes](void* freed) {
            cudaFreeAsync(freed, nullptr);
            held -= bytes;
          }};
}

memory_allowance::memory_allowance(std::size_t bytes) : held_before_(held) { most_held = held + bytes; }

memory_allowance::~memory_allowance() { most_held = SIZE_MAX; }

std::size_t memory_allowance::used() const { return held - held_before_; }

}  // namespace logitkit::bench
