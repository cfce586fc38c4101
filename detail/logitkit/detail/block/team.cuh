// The team: the blocks that share a row, which are a thread-block cluster from sm_90 and one block before.
//
// Blocks push words into each other's shared memory and wait on a barrier that counts bytes. A cluster barrier
// would be slower, and would drop the L1 cache that second looks at the row rely on.
#pragma once

#include <logitkit/detail/thread/warp.cuh>

#include <cuda/ptx>

namespace logitkit::detail {

__device__ __forceinline__ unsigned char* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char logitkit_dynamic_shared[];
  return logitkit_dynamic_shared;
}

/// Copies an object that is in shared memory, in a function that cannot see where its argument came from.
template <class T>
__device__ __forceinline__ T copy_of_shared(const T& object) {
  __builtin_assume(__isShared(&object));
  return object;
}

/// Runs `compute` on the first warp, between two barriers, and gives every thread its lane 0's result.
template <class Compute>
__device__ __forceinline__ auto from_first_warp(Compute compute) {
  __shared__ decltype(compute()) shared_result;
  __syncthreads();
  if (warp_id() == 0) {
    const auto result = compute();
    if (lane_id() == 0) shared_result = result;
  }
  __syncthreads();
  return shared_result;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900

/// Every block's first warp must make the same exchanges in the same order. A block may leave after any
/// exchange, since by then it has received all that was sent to it.
class team {
 public:
  __device__ static int size() { return static_cast<int>(gridDim.y); }
  __device__ static int rank() { return static_cast<int>(blockIdx.y); }

  /// Every thread calls `open` and later `join`, before any exchange. Loads issued between them hide the wait.
  __device__ static void open() {
    if (size() == 1) return;
    if (thread_id() == 0) {
      for (u64& barrier : state().barriers) cuda::ptx::mbarrier_init(&barrier, 1);
      state().exchanges = 0;
      state().deliveries = 0;
      cuda::ptx::fence_mbarrier_init(cuda::ptx::sem_release, cuda::ptx::scope_cluster);
    }
    __syncwarp();
    __cluster_barrier_arrive_relaxed();
  }

  __device__ static void join() {
    if (size() > 1) __cluster_barrier_wait();
  }

  /// Lane r gets the word of block r, and lanes past the team get 0. All lanes pass the same word.
  __device__ static u64 gather(u64 word) {
    if (size() == 1) return lane_id() == 0 ? word : 0;
    const u64* inbox = exchange(1, [&](u64* buffer, u64* barrier) {
      if (lane_id() < size()) send(lane_id(), buffer + rank(), word, barrier);
    });
    return lane_id() < size() ? inbox[lane_id()] : 0;
  }

  /// Each lane gets the sum of that lane's words over the blocks.
  __device__ static u64 sum(u64 word) {
    if (size() == 1) return word;
    const u64* inbox = exchange(warp_threads, [&](u64* buffer, u64* barrier) {
#pragma unroll 2
      for (int to = 0; to < size(); ++to) send(to, buffer + (rank() * warp_threads) + lane_id(), word, barrier);
    });
    u64 total = 0;
#pragma unroll 4
    for (int from = 0; from < size(); ++from) total += inbox[(from * warp_threads) + lane_id()];
    return total;
  }

  /// Any thread stores a word at the leader's copy of a shared address. The leader must `await_delivery`.
  __device__ static void deliver(u64* address, u64 word) { send(0, address, word, &state().barriers[2]); }

  __device__ static void await_delivery(int words) {
    if (size() > 1) await(&state().barriers[2], next(state().deliveries) % 2, words);
  }

 private:
  struct shared_state {
    u64 barriers[3];  // One for each inbox buffer, and one for deliveries.
    u32 exchanges;
    u32 deliveries;
  };

  __device__ static shared_state& state() {
    __shared__ shared_state storage;
    return storage;
  }

  __device__ static u32 next(u32& counter) {
    const u32 count = counter;
    __syncwarp();
    if (lane_id() == 0) counter = count + 1;
    __syncwarp();
    return count;
  }

  // Two buffers are enough: no block starts exchange n + 2 before all have sent n + 1, and so have read n.
  template <class Send>
  __device__ static const u64* exchange(int words_per_block, Send send_all) {
    const u32 count = next(state().exchanges);
    u64* buffer = reinterpret_cast<u64*>(dynamic_shared()) + (count % 2 * size() * warp_threads);
    u64* barrier = &state().barriers[count % 2];
    send_all(buffer, barrier);
    await(barrier, count / 2 % 2, words_per_block * size());
    return buffer;
  }

  __device__ static void send(int to, u64* address, u64 word, u64* barrier) {
    cuda::ptx::st_async(static_cast<u64*>(__cluster_map_shared_rank(address, to)), word,
                        static_cast<u64*>(__cluster_map_shared_rank(barrier, to)));
  }

  __device__ static void await(u64* barrier, u32 parity, int words) {
    namespace ptx = cuda::ptx;
    if (lane_id() == 0) {
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier,
                                     words * sizeof(u64));
    }
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_relaxed, ptx::scope_cluster, barrier, parity)) {
    }
    ptx::fence_sync_restrict(ptx::sem_acquire, ptx::space_cluster, ptx::scope_cluster);
  }
};

#else

class team {
 public:
  __device__ static int size() { return 1; }
  __device__ static int rank() { return 0; }
  __device__ static void open() {}
  __device__ static void join() {}
  __device__ static u64 gather(u64 word) { return lane_id() == 0 ? word : 0; }
  __device__ static u64 sum(u64 word) { return word; }
  __device__ static void deliver(u64* /*address*/, u64 /*word*/) {}
  __device__ static void await_delivery(int /*words*/) {}
};

#endif

enum class scope : std::uint8_t { block, team };

/// The block that finishes what no longer needs the whole team.
__device__ __forceinline__ bool is_leader() { return team::rank() == 0; }

/// The sum of one word from each block, and of those from the blocks before this one.
struct team_total {
  u64 before;
  u64 total;

  /// For the first warp.
  __device__ static team_total of(u64 word) {
    if (team::size() == 1) return {0, word};
    const u64 each = team::gather(word);
    return {warp_sum(lane_id() < team::rank() ? each : 0), warp_sum(each)};
  }
};

}  // namespace logitkit::detail
