// Messages between the blocks of a thread-block cluster. Before sm_90 a cluster is one block and sends
// nothing.
//
// A block stores straight into another's shared memory, and the receiver waits on a barrier that counts
// bytes. A cluster-wide barrier would be slower, and would drop the L1 cache that second looks at the row
// rely on.
#pragma once

#include <logitkit/detail/thread/warp.cuh>

#include <cuda/ptx>

namespace logitkit::detail::cluster {

LOGITKIT_DEVICE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900

LOGITKIT_DEVICE int size() { return static_cast<int>(gridDim.y); }
LOGITKIT_DEVICE int rank() { return static_cast<int>(blockIdx.y); }

/// For every thread. No block may send until it has also called `join`.
template <int Count>
LOGITKIT_DEVICE void open(u64 (&barriers)[Count]) {
  if (thread_id() == 0) {
    for (u64& barrier : barriers) cuda::ptx::mbarrier_init(&barrier, 1);
    cuda::ptx::fence_mbarrier_init(cuda::ptx::sem_release, cuda::ptx::scope_cluster);
  }
  __syncwarp();
  __cluster_barrier_arrive_relaxed();
}

LOGITKIT_DEVICE void join() { __cluster_barrier_wait(); }

/// Stores a word at block `to`'s copy of an address, and counts it at its copy of the barrier.
// In PTX, since cuda::ptx takes generic pointers and converting them costs more than the store.
LOGITKIT_DEVICE void send(int to, const u64* address, u64 word, const u64* barrier) {
  asm volatile(
      "{ .reg .b32 a, b; mapa.shared::cluster.u32 a, %0, %3; mapa.shared::cluster.u32 b, %2, %3;"
      "  st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [a], %1, [b]; }" ::"r"(
          shared_address(address)),
      "l"(word), "r"(shared_address(barrier)), "r"(to)
      : "memory");
}

/// For one whole warp. `parity` alternates from 0 with each use of the barrier.
LOGITKIT_DEVICE void receive(u64* barrier, u32 parity, int words) {
  namespace ptx = cuda::ptx;
  if (lane_id() == 0) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier,
                                   words * sizeof(u64));
  }
  while (!ptx::mbarrier_try_wait_parity(ptx::sem_relaxed, ptx::scope_cluster, barrier, parity)) {
  }
  ptx::fence_sync_restrict(ptx::sem_acquire, ptx::space_cluster, ptx::scope_cluster);
}

#else

LOGITKIT_DEVICE int size() { return 1; }
LOGITKIT_DEVICE int rank() { return 0; }
template <int Count>
LOGITKIT_DEVICE void open(u64 (& /*barriers*/)[Count]) {}
LOGITKIT_DEVICE void join() {}
LOGITKIT_DEVICE void send(int /*to*/, const u64* /*address*/, u64 /*word*/, const u64* /*barrier*/) {}
LOGITKIT_DEVICE void receive(u64* /*barrier*/, u32 /*parity*/, int /*words*/) {}

#endif

}  // namespace logitkit::detail::cluster
