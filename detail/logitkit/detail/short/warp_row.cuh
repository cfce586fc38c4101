// A row so short that one warp holds it: its cutoffs, totals and draws, with no shared memory or barrier.
#pragma once

#include <logitkit/detail/block/row_cdf.cuh>
#include <logitkit/detail/block/row_totals.cuh>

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

  /// With -inf in place of the tokens below a floor.
  [[nodiscard]] LOGITKIT_DEVICE slice_t from(rank_t floor) const {
    slice_t kept = values_;
    kept.drop_below(kept.cut_at(floor));
    return kept;
  }

  [[nodiscard]] LOGITKIT_DEVICE u32 count_from(rank_t floor) const {
    return warp_sum(static_cast<u32>(from(floor).count_from(-ieee::largest)));
  }

  [[nodiscard]] LOGITKIT_DEVICE row_totals totals(row_scale scale, rank_t floor, bool with_moment) const {
    const row_totals own = totals_of_group(from(floor), scale, with_moment);
    return {warp_sum(own.mass), with_moment ? warp_sum(own.moment) : 0};
  }

  /// The rank of the nth token, from 1, with a key.
  [[nodiscard]] LOGITKIT_DEVICE rank_t tie(u32 key, u64 nth) const {
    u32 ties = values_.within(value_of(key), value_of(key));
    const crossing lane = warp_crossing(static_cast<u32>(__popc(ties)), nth);
    for (u32 earlier = 1; earlier < lane.rest && earlier < Items; ++earlier) ties &= ties - 1;
    return rank_of(key, from_lane(lane.index, values_.first + first_bit(ties)));
  }

  /// The rank at which the tokens from `floor` up reach a quota, or `floor` if they fall short. Its key is
  /// found a bit at a time. `amount_of` gives what a value adds, and 0 for -inf.
  template <class AmountOf>
  [[nodiscard]] LOGITKIT_DEVICE rank_t cutoff(rank_t floor, quota goal, AmountOf amount_of) const {
    using amount_t = decltype(amount_of(0.0F));
    const slice_t kept = from(floor);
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
    u64 ahead = 0;
#pragma unroll 1
    for (u32 left = __reduce_or_sync(all_lanes, used_bits); left != 0;) {
      const u32 bit = cuda::std::bit_floor(left);
      left ^= bit;
      const u64 amount = amount_from(key | bit);
      key |= amount >= target ? bit : 0;
      ahead = amount >= target ? ahead : amount;
    }
    // Ties below the floor come after those that are counted.
    return tie(key, ((target - ahead - 1) / amount_of(value_of(key))) + 1);
  }

  /// The summands of a `row_cdf`: each group's, in its first lane.
  [[nodiscard]] LOGITKIT_DEVICE u64 group_amounts(row_scale scale, summand kind, rank_t floor) const {
    if (kind == summand::whole_groups) return totals_of_group(values_, scale, false).mass;
    slice_t own = values_;
    const float low = own.cut_at(floor);
    const u64 mass = slice_t::across_group(own.mass_from(low, scale.weights()), cuda::std::plus<>{});
    return slice_t::starts_group() ? mass : 0;
  }

  /// Inverse-CDF sampling from those. `value_at` reads a token again.
  template <class ValueAt>
  LOGITKIT_DEVICE static rank_t draw(u64 amounts, row_scale scale, rank_t floor, u64 bits, ValueAt value_at) {
    const crossing group = warp_crossing(amounts, quota::drawn(bits).of(warp_sum(amounts)));
    const int first = max(group.index, 0) * Items;
    const float value = value_at(first + lane_id());
    return locate_in_group(first, value, scale.weights().mass(value), floor, group.rest).rank;
  }

 private:
  slice_t values_;
};

}  // namespace logitkit::detail
