// Cutoffs and draws within a shortlist of any length. Both are one weighted selection, in ranking order or in
// id order: histograms narrow the contenders down to the finals.
#pragma once

#include <logitkit/detail/block/finals.cuh>

namespace logitkit::detail {

/// For all threads of the leader. It has the calls of `sorted_list`, with the same results.
template <class Part>
class unsorted_list {
 public:
  LOGITKIT_DEVICE unsorted_list(Part& part, row_scale scale, int count) : part_(part), scale_(scale), count_(count) {}

  [[nodiscard]] LOGITKIT_DEVICE rank_t cutoff(rank_t floor, measure by, quota goal) const { return select<u64>(floor, by, goal); }

  [[nodiscard]] LOGITKIT_DEVICE int draw(rank_t floor, u64 bits) const {
    const int token = token_of_rank(select<u32>(floor, measure::mass, quota::drawn(bits)));
    return thread_id() == 0 ? min(token, part_.vocab() - 1) : -1;
  }

 private:
  // Fewer than there is room for: a histogram round costs less than the pairs of that many.
  static constexpr int max_finalists = 96;

  template <class Place>
  LOGITKIT_DEVICE u64 select(rank_t floor, measure by, quota goal) const {
    auto& memory = part_.memory();
    const weigher weights = scale_.weights();
    u64 low = 0;
    u64 high = UINT64_MAX;
    const auto for_each_contender = [&](auto visit) {
#pragma unroll 2
      for (int i = thread_id(); i < count_; i += Part::threads) {
        const listed_token listed = memory.shortlist[i];
        const u64 place = static_cast<Place>(listed.rank());
        visit(listed.rank() >= floor && place >= low && place <= high,
              finalist{place, by == measure::count ? 1 : weights.mass(listed.value)});
      }
    };
    for (;;) {
      key_extent keys;
      memory.list_tally.template zero<Part::threads>();
      for_each_contender([&](bool contends, finalist entry) {
        if (!contends) return;
        const int at = atomicAdd(&memory.count.finalists, 1);
        if (at < max_finalists) memory.finalists[at] = entry;
        keys.add(key_of_rank(entry.place));
      });
      __syncthreads();
      const int contenders = memory.count.finalists;
      if (contenders <= max_finalists) return run_finals(contenders, floor, goal);

      keys = part_.team().extent(keys, scope::block);
      if (thread_id() == 0) memory.count.finalists = 0;
      const even_bins bins(max(low, rank_of(keys.low, part_.vocab() - 1)), min(high, rank_of(keys.high, 0)));
      for_each_contender([&](bool contends, finalist entry) { memory.list_tally.add_if(contends, bins.bin(entry.place), entry.amount); });
      const crossing reached = part_.team().from_first_warp([&] { return memory.list_tally.find(part_.team(), scope::block, by, goal); });
      if (!reached.found()) return floor;
      low = bins.low(reached.index);
      high = bins.high(reached.index);
      goal = quota::exactly(reached.rest);
    }
  }

  LOGITKIT_DEVICE u64 run_finals(int count, rank_t floor, quota goal) const {
    auto& memory = part_.memory();
    u64 total = 0;
#pragma unroll
    for (int i = 0; i < max_finalists; i += warp_threads) total += i + lane_id() < count ? memory.finalists[i + lane_id()].amount : 0;
    total = warp_sum(total);
    const u64 target = goal.of(total);
    if (const standing mine = compare_all_pairs<u64>(part_, max(count, 1)); mine.reaches(target)) memory.winner = mine.own.place;
    __syncthreads();
    const u64 winner = target <= total ? memory.winner : floor;
    if (thread_id() == 0) memory.count.finalists = 0;
    __syncthreads();
    return winner;
  }

  Part& part_;
  row_scale scale_;
  int count_;
};

}  // namespace logitkit::detail
