// Cutoffs and draws within a shortlist of any length. Both are one weighted selection, in ranking order or in
// id order: histograms narrow the contenders down to the finals.
#pragma once

#include <logitkit/detail/block/finals.cuh>

#include <type_traits>

namespace logitkit::detail {

/// For all threads of the leader. It has the calls of `sorted_list`, with the same results.
template <class Part>
class unsorted_list {
 public:
  LOGITKIT_DEVICE unsorted_list(Part& part, row_scale scale, int count)
      : part_(part), scale_(scale), count_(count) {}

  [[nodiscard]] LOGITKIT_DEVICE rank_t cutoff(rank_t floor, measure by, quota goal) const {
    return select<u64>(floor, by, goal);
  }

  [[nodiscard]] LOGITKIT_DEVICE int draw(rank_t floor, u64 bits) const {
    const int token = token_of_rank(select<u32>(floor, measure::mass, quota::drawn(bits)));
    return thread_id() == 0 ? min(token, part_.vocab() - 1) : -1;
  }

 private:
  static constexpr int per_thread = shortlist_capacity / Part::threads;
  // Fewer than there is room for: a histogram round costs less than the pairs of that many.
  static constexpr int max_finalists = 96;

  // A thread's share of the list, by the value that histograms order it by: -inf once it is out of
  // contention.
  struct contenders {
    float value[per_thread];

    [[nodiscard]] LOGITKIT_DEVICE bool is_in(int i) const { return value[i] != -ieee::infinity; }
  };

  [[nodiscard]] LOGITKIT_DEVICE listed_token entry(int i) const {
    return part_.memory().shortlist[(i * Part::threads) + thread_id()];
  }

  template <class Place>
  LOGITKIT_DEVICE u64 select(rank_t floor, measure by, quota goal) const {
    auto& memory = part_.memory();
    contenders own;
#pragma unroll
    for (int i = 0; i < per_thread; ++i) {
      const listed_token listed = entry(i);
      const bool is_listed = (i * Part::threads) + thread_id() < count_;
      const bool is_kept = ieee::at_least(listed.value, lowest_kept(floor, listed.token));
      // In id order, all values count as tied.
      const float value = std::is_same_v<Place, rank_t> ? listed.value : 0;
      own.value[i] = is_listed && is_kept ? value : -ieee::infinity;
    }
#pragma unroll 1
    for (;;) {
      float lowest = ieee::infinity;
      float highest = -ieee::infinity;
      u32 in = 0;
#pragma unroll
      for (int i = 0; i < per_thread; ++i) {
        highest = ieee::max(highest, own.value[i]);
        lowest = own.is_in(i) ? ieee::min(lowest, own.value[i]) : lowest;
        in |= own.is_in(i) ? 1U << static_cast<u32>(i) : 0;
      }
      if (const u32 of_warp = warp_sum(static_cast<u32>(__popc(in))); lane_id() == 0)
        atomicAdd(&memory.count.contenders, of_warp);
      memory.list_tally.template zero<Part::threads>();
      const key_extent keys = part_.team().extent({key_of(lowest), key_of(highest)}, scope::block);
      const auto count = static_cast<int>(memory.count.contenders);
      if (count <= max_finalists) return run_finals<Place>(in, count, floor, by, goal);
      const crossing reached = keep_crossing_bin(own, keys, by, goal);
      if (!reached.found()) return floor;
      goal = quota::exactly(reached.rest);
    }
  }

  LOGITKIT_DEVICE crossing keep_crossing_bin(contenders& own, key_extent keys, measure by, quota goal) const {
    auto& memory = part_.memory();
    if (keys.low == keys.high) {
      // Ids are exact as floats, and distinct.
      keys = {key_of(-static_cast<float>(part_.vocab())), key_of(0)};
#pragma unroll
      for (int i = 0; i < per_thread; ++i)
        own.value[i] = own.is_in(i) ? -static_cast<float>(entry(i).token) : own.value[i];
    }
    const list_bins bins({with_all_ties(keys.low), keys.high}, false);
    if (by == measure::count) {
#pragma unroll
      for (int i = 0; i < per_thread; ++i) memory.list_tally.add_one_if(own.is_in(i), bins.bin(own.value[i]));
    } else {
      memory.list_tally.template add_each<per_thread>([&](int i) {
        return addition{own.is_in(i), bins.bin(own.value[i]), scale_.weights().mass(entry(i).value)};
      });
    }
    const crossing reached = part_.team().from_first_warp([&] {
      if (lane_id() == 0) memory.count.contenders = 0;
      return memory.list_tally.find(part_.team(), scope::block, by, goal);
    });
#pragma unroll
    for (int i = 0; i < per_thread; ++i)
      own.value[i] = bins.bin(own.value[i]) == reached.index ? own.value[i] : -ieee::infinity;
    return reached;
  }

  // `in` has a bit for each of this thread's entries that is still in contention.
  template <class Place>
  LOGITKIT_DEVICE u64 run_finals(u32 in, int count, rank_t floor, measure by, quota goal) const {
    auto& memory = part_.memory();
#pragma unroll 1
    for (; in != 0; in &= in - 1) {
      const listed_token listed = entry(first_bit(in));
      memory.finalists[atomicAdd(&memory.count.finalists, 1)] = {
          listed.rank(), by == measure::count ? 1 : scale_.weights().mass(listed.value)};
    }
    if (thread_id() == 0) memory.winner = floor;
    __syncthreads();
    if (thread_id() == 0) memory.count.contenders = memory.count.finalists = 0;
    u64 target = goal.amount;
    if (goal.needs_total()) {
      u64 total = 0;
#pragma unroll
      for (int first = 0; first < max_finalists; first += warp_threads) {
        total += first + lane_id() < count ? memory.finalists[first + lane_id()].amount : 0;
      }
      target = goal.of(warp_sum(total));
    }
    if (const standing mine = compare_all_pairs<Place>(part_, max(count, 1)); mine.reaches(target))
      memory.winner = mine.own.place;
    __syncthreads();
    return memory.winner;
  }

  Part& part_;
  row_scale scale_;
  int count_;
};

}  // namespace logitkit::detail
