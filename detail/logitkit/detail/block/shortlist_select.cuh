// Cutoffs and draws within the shortlist. Both are one weighted selection, in ranking order or in id order.
#pragma once

#include <logitkit/detail/block/binning.cuh>
#include <logitkit/detail/block/shortlist.cuh>
#include <logitkit/detail/thread/row_scale.cuh>

namespace logitkit::detail {

/// For all threads of the leader.
template <int Threads>
class shortlist {
 public:
  __device__ shortlist(int count, int vocab, row_scale scale) : count_(count), vocab_(vocab), scale_(scale) {}

  /// The rank at which the listed tokens from `floor` up reach a quota, or `floor` if they fall short.
  [[nodiscard]] __device__ rank_t cutoff(rank_t floor, measure by, quota goal) const {
    return select(*this, floor, UINT64_MAX, by, goal);
  }

  /// Inverse-CDF sampling, in id order, over the listed tokens from `floor` up.
  [[nodiscard]] __device__ int draw(rank_t floor, u64 bits) const {
    return token_of_rank(select(*this, floor, UINT32_MAX, measure::mass, quota::drawn(bits)));
  }

 private:
  // Few enough to compare all pairs.
  static constexpr int max_finalists = 64;

  struct alignas(16) finalist {
    u64 place;
    u64 amount;
  };

  struct finals {
    finalist entries[max_finalists];
    u64 winner;
    int count;
  };

  __device__ static finals& shared_finals() {
    __shared__ finals storage;
    return storage;
  }

  // An entry's place is its rank under `place_mask`. Histograms narrow the range of places down to the finals.
  // One copy serves every call, which also finds it in the instruction cache.
  __device__ __noinline__ static u64 select(shortlist self, rank_t floor, u64 place_mask, measure by, quota goal) {
    finals& last = shared_finals();
    const weigher weights = self.scale_.weights();
    u64 low = 0;
    u64 high = UINT64_MAX;
    const auto for_each_contender = [&](auto visit) {
#pragma unroll 1
      for (int i = thread_id(); i < self.count_; i += Threads) {
        const rank_t rank = shortlist_entries()[i];
        const u64 place = rank & place_mask;
        if (rank < floor || place < low || place > high) continue;
        visit(finalist{place, by == measure::count ? 1 : weights.mass(value_of(key_of_rank(rank)))});
      }
    };
    for (;;) {
      __syncthreads();
      if (thread_id() == 0) {
        last.count = 0;
        last.winner = floor;
      }
      __syncthreads();
      key_extent keys;
      for_each_contender([&](finalist entry) {
        const int at = atomicAdd(&last.count, 1);
        if (at < max_finalists) last.entries[at] = entry;
        keys.add(key_of_rank(entry.place));
      });
      keys.publish();
      __syncthreads();
      if (last.count <= max_finalists) return compare_all_pairs(goal);

      keys = key_extent::collect(Threads / warp_threads, scope::block);
      const even_bins<u64> bins(max(low, rank_of(keys.low(), self.vocab_ - 1)), min(high, rank_of(keys.high(), 0)));
      tally::clear<Threads>();
      for_each_contender([&](finalist entry) { tally::add(bins.bin(entry.place), entry.amount); });
      const crossing reached = tally::find(by, scope::block, goal);
      if (!reached.found()) return floor;
      low = bins.low(reached.index);
      high = bins.high(reached.index);
      goal = quota::exactly(reached.rest);
    }
  }

  __device__ static u64 compare_all_pairs(quota goal) {
    constexpr int lanes_per_finalist = Threads / max_finalists;
    finals& last = shared_finals();
    const int count = last.count;
    const int mine = thread_id() / lanes_per_finalist;
    if (warp_id() * warp_threads < count * lanes_per_finalist) {
      const finalist own = last.entries[min(mine, count - 1)];
      u64 ahead = 0;
#pragma unroll 4
      for (int i = thread_id() % lanes_per_finalist; i < count; i += lanes_per_finalist) {
        const finalist other = last.entries[i];
        if (other.place > own.place) ahead += other.amount;
      }
      u64 total = 0;
#pragma unroll
      for (int i = lane_id(); i < max_finalists; i += warp_threads) total += i < count ? last.entries[i].amount : 0;
      const u64 target = goal.of(warp_sum(total));
#pragma unroll
      for (int step = 1; step < lanes_per_finalist; step *= 2) ahead += __shfl_xor_sync(all_lanes, ahead, step);
      const bool speaks = mine < count && thread_id() % lanes_per_finalist == 0;
      if (speaks && ahead < target && target <= ahead + own.amount) last.winner = own.place;
    }
    __syncthreads();
    return last.winner;
  }

  int count_;
  int vocab_;
  row_scale scale_;
};

}  // namespace logitkit::detail
