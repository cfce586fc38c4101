// The end of every selection: so few tokens that comparing all pairs is the quickest way to order them.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/row_scale.cuh>

namespace logitkit::detail {

/// A finalist, and the amounts of those ahead of it. Only one thread for each finalist `is_held`.
struct standing {
  finalist own;
  u64 ahead;
  bool is_held;

  [[nodiscard]] LOGITKIT_DEVICE bool reaches(u64 target) const {
    return is_held && ahead < target && target <= ahead + own.amount;
  }
};

/// Orders the first `count` finalists by their places as a `Place`. The low half of a rank gives id order.
template <class Place, class Part>
LOGITKIT_DEVICE standing compare_all_pairs(Part& part, int count) {
  const finalist* entries = part.memory().finalists;
  // Up to 8 lanes share a finalist.
  const int shift = min(
      3, cuda::std::bit_width(u32{Part::threads - 1}) - cuda::std::bit_width(static_cast<u32>(count - 1)));
  const int lanes = 1 << shift;
  if (part.team().warp() * warp_threads >= count * lanes) return {};
  const int mine = thread_id() >> shift;
  const int first = thread_id() & (lanes - 1);
  standing result{entries[min(mine, count - 1)], 0, mine < count && first == 0};
  const auto meet = [&](int i) {
    const finalist other = entries[i];
    if (static_cast<Place>(other.place) > static_cast<Place>(result.own.place)) result.ahead += other.amount;
  };
  constexpr int batch = 8;
  int i = first;
#pragma unroll 1
  for (int left = count >> shift; left >= batch; left -= batch) {
#pragma unroll
    for (int j = 0; j < batch; ++j, i += lanes) meet(i);
  }
#pragma unroll
  for (int j = 0; j < batch; ++j, i += lanes) {
    const finalist other = entries[min(i, count - 1)];
    if (i<count&& static_cast<Place>(other.place)> static_cast<Place>(result.own.place))
      result.ahead += other.amount;
  }
#pragma unroll 1
  for (int step = 1; step < lanes; step *= 2) result.ahead += __shfl_xor_sync(all_lanes, result.ahead, step);
  return result;
}

/// A shortlist of at most `max_finalists`, sorted, after which a cutoff is a look-up. For all of the leader.
template <class Part>
class sorted_list {
 public:
  LOGITKIT_DEVICE sorted_list(Part& part, row_scale scale, int count) : part_(part), count_(count) {
    // The masses of so few leave the top bits free to count the tokens in the same additions.
    constexpr u32 count_shift = 52;
    constexpr u64 one = u64{1} << count_shift;
    auto& memory = part.memory();
    if (thread_id() < count) {
      const listed_token listed = memory.shortlist[thread_id()];
      memory.finalists[thread_id()] = {listed.rank(), scale.weights().mass(listed.value) + one};
    }
    __syncthreads();
    const standing mine = compare_all_pairs<u64>(part, count);
    __syncthreads();
    if (mine.is_held) {
      const auto index = static_cast<int>(mine.ahead >> count_shift);
      memory.finalists[index] = {mine.own.place, mine.own.amount % one};
      memory.mass_through[index] = (mine.ahead + mine.own.amount) % one;
    }
    __syncthreads();
    if (thread_id() < count) {
      own_rank_ = memory.finalists[thread_id()].place;
      own_through_ = memory.mass_through[thread_id()];
    }
  }

  /// The rank at which the tokens from `floor` up reach a quota, or `floor` if they fall short.
  [[nodiscard]] LOGITKIT_DEVICE rank_t cutoff(rank_t floor, measure by, quota goal) const {
    const auto& memory = part_.memory();
    int index = static_cast<int>(goal.amount) - 1;
    if (by == measure::mass) {
      const u64 target = goal.of(memory.mass_through[count_from(floor) - 1]);
      index = __syncthreads_count(static_cast<int>(own_through_ < target));
    }
    return index < count_ ? max(floor, memory.finalists[index].place) : floor;
  }

  /// Inverse-CDF sampling, in id order, over the tokens from `floor` up. One thread gets the token, the rest
  /// -1.
  [[nodiscard]] LOGITKIT_DEVICE int draw(rank_t floor, u64 bits) const {
    const int kept = count_from(floor);
    const u64 target = quota::drawn(bits).of(part_.memory().mass_through[kept - 1]);
    const standing mine = compare_all_pairs<u32>(part_, kept);
    return mine.reaches(target) ? token_of_rank(mine.own.place) : -1;
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE int count_from(rank_t floor) const {
    return max(1, __syncthreads_count(static_cast<int>(own_rank_ >= floor)));
  }

  Part& part_;
  int count_;
  // Of the finalist with this thread's number, if there is one.
  rank_t own_rank_ = 0;
  u64 own_through_ = UINT64_MAX;
};

}  // namespace logitkit::detail
