// The ranking of a row that one warp holds, found with no shared memory or barrier.
#pragma once

#include <logitkit/detail/thread/slice.cuh>

#include <cuda/std/bit>

namespace logitkit::detail {

/// For a whole warp. Each call gives every lane the same result.
template <int Items>
class warp_row {
  using slice_t = slice<Items>;

 public:
  LOGITKIT_DEVICE explicit warp_row(const slice_t& values) : values_(values) {}

  [[nodiscard]] LOGITKIT_DEVICE u32 top_key() const {
    return __reduce_max_sync(all_lanes, key_of(values_.max()));
  }

  /// The first token with a key that the row holds.
  [[nodiscard]] LOGITKIT_DEVICE int first_with(u32 key) const {
    const u32 own = ties_with(key);
    return __reduce_min_sync(all_lanes, own != 0 ? values_.first + first_bit(own) : INT32_MAX);
  }

  /// Calls `write(index, rank)` in one lane for each index below n, with rank 0 past the last token.
  template <class Write>
  LOGITKIT_DEVICE void write_in_order(int n, Write write) const {
    warp_row left = *this;
#pragma unroll 1
    for (int first = 0; first < n; first += warp_threads) {
      rank_t own = 0;
#pragma unroll 1
      for (int lane = 0; lane < min(warp_threads, n - first); ++lane) {
        const u32 key = left.top_key();
        if (key < lowest_finite_key) break;
        const int token = left.first_with(key);
        left.values_.transform([&](float x, int each) { return each == token ? -ieee::infinity : x; });
        if (lane == lane_id()) own = rank_of(key, token);
      }
      if (first + lane_id() < n) write(first + lane_id(), own);
    }
  }

  /// The rank at which the tokens from `floor` up reach a quota, or `floor` if they fall short. Its key is
  /// found a bit at a time. `amount_of` gives what a value adds, and 0 for -inf.
  template <class AmountOf>
  [[nodiscard]] LOGITKIT_DEVICE rank_t cutoff(rank_t floor, quota goal, AmountOf amount_of) const {
    using amount_t = decltype(amount_of(0.0F));
    slice_t kept = values_;
    kept.drop_below(kept.cut_at(floor));
    u32 keys[Items];
    amount_t amounts[Items];
    u32 used_bits = 0;
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      keys[i] = key_of(kept.values[i]);
      amounts[i] = amount_of(kept.values[i]);
      used_bits |= keys[i];
    }
    const auto amount_from = [&](u32 low) {
      amount_t own = 0;
#pragma unroll
      for (int i = 0; i < Items; ++i) own += keys[i] >= low ? amounts[i] : 0;
      return warp_sum(own);
    };
    const u64 total = amount_from(0);
    const u64 target = goal.of(total);
    if (target > total) return floor;

    u32 key = 0;
    amount_t ahead = 0;
#pragma unroll 1
    for (u32 left = __reduce_or_sync(all_lanes, used_bits); left != 0;) {
      const u32 bit = cuda::std::bit_floor(left);
      left ^= bit;
      const amount_t amount = amount_from(key | bit);
      key |= amount >= target ? bit : 0;
      ahead = amount >= target ? ahead : amount;
    }
    // Ties below the floor come after those that are counted.
    return tie(key, ((target - ahead - 1) / amount_of(value_of(key))) + 1);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE u32 ties_with(u32 key) const {
    return values_.within(value_of(key), value_of(key));
  }

  // The rank of the nth token, from 1, with a key.
  [[nodiscard]] LOGITKIT_DEVICE rank_t tie(u32 key, u64 nth) const {
    u32 ties = ties_with(key);
    const crossing lane = warp_crossing(static_cast<u32>(__popc(ties)), nth);
    for (u32 earlier = 1; earlier < lane.rest && earlier < Items; ++earlier) ties &= ties - 1;
    return rank_of(key, from_lane(lane.index, values_.first + first_bit(ties)));
  }

  slice_t values_;
};

}  // namespace logitkit::detail
