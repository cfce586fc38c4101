// The block's 1024 64-bit counters: a histogram's bins, or the segments of a CDF. One user at a time.
#pragma once

#include <logitkit/detail/block/team.cuh>
#include <logitkit/detail/thread/mass.cuh>

namespace logitkit::detail {

/// Whether a search adds up tokens or their masses.
enum class measure : std::uint8_t { count, mass };

class tally {
 public:
  static constexpr int bins = warp_threads * warp_threads;

  template <int Threads>
  __device__ static void clear() {
    __syncthreads();
#pragma unroll
    for (int i = thread_id(); i < 2 * bins / 4; i += Threads) reinterpret_cast<uint4*>(&storage())[i] = {};
    __syncthreads();
  }

  __device__ static void add_one(int bin) { atomicAdd(&storage().low[bin], 1U); }

  // Shared memory has no 64-bit atomic add, and a carry is cheaper than the compare-and-swap loop in its place.
  __device__ static void add(int bin, u64 amount) {
    const auto low = static_cast<u32>(amount);
    const u32 sum = atomicAdd(&storage().low[bin], low) + low;
    const u32 high = static_cast<u32>(amount >> 32U) + (sum < low ? 1 : 0);
    if (high != 0) atomicAdd(&storage().high[bin], high);
  }

  __device__ static u64 get(int bin) { return u64{storage().high[bin]} << 32U | storage().low[bin]; }

  __device__ static void set(int bin, u64 amount) {
    storage().low[bin] = static_cast<u32>(amount);
    storage().high[bin] = static_cast<u32>(amount >> 32U);
  }

  /// The bin at which the bins, added up over the scope, reach a quota. For every thread.
  __device__ static crossing find(measure by, scope over, quota goal) {
    return from_first_warp([&] { return by == measure::count ? find<u32>(over, goal) : find<u64>(over, goal); });
  }

 private:
  struct alignas(uint4) counters {
    u32 low[bins];
    u32 high[bins];
  };

  __device__ static counters& storage() {
    __shared__ counters shared;
    return shared;
  }

  // In two steps of 32, so that a team exchanges 64 words and not the histogram.
  template <class Amount>
  __device__ static crossing find(scope over, quota goal) {
    const auto combined = [&](Amount own) { return over == scope::team ? static_cast<Amount>(team::sum(own)) : own; };
    Amount run = run_sum<Amount>(storage().low);
    if constexpr (sizeof(Amount) == sizeof(u64)) run += u64{run_sum<u32>(storage().high)} << 32U;
    run = combined(run);
    const crossing coarse = warp_crossing(run, goal.needs_total() ? goal.of(warp_sum(run)) : goal.amount);
    if (!coarse.found()) return coarse;
    const int first = coarse.index * warp_threads;
    crossing fine = warp_crossing(combined(static_cast<Amount>(get(first + lane_id()))), coarse.rest);
    fine.index += first;
    return fine;
  }

  // This lane's 32 consecutive words, read in an order that avoids bank conflicts.
  template <class Amount>
  __device__ static Amount run_sum(const u32* words) {
    constexpr int vectors = warp_threads / 4;
    const auto* run = reinterpret_cast<const uint4*>(words) + (lane_id() * vectors);
    Amount sum = 0;
#pragma unroll
    for (int i = 0; i < vectors; ++i) {
      const uint4 four = run[(i + lane_id()) % vectors];
      sum += Amount{four.x} + four.y + four.z + four.w;
    }
    return sum;
  }
};

}  // namespace logitkit::detail
