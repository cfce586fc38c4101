// A slice: the consecutive logits that one thread holds. Neighbouring lanes hold the rest of its group.
#pragma once

#include <logitkit/detail/thread/mass.cuh>
#include <logitkit/detail/thread/rank.cuh>
#include <logitkit/detail/thread/warp.cuh>

namespace logitkit::detail {

template <int Items>
struct slice {
  static constexpr int lanes_per_group = group_tokens / Items;

  int first;            ///< The token of values[0].
  float values[Items];  ///< -inf past the end of the part.

  LOGITKIT_DEVICE static bool starts_group() { return lane_id() % lanes_per_group == 0; }

  /// Replaces each value by `change(value, token)`.
  template <class Change>
  LOGITKIT_DEVICE void transform(Change change) {
#pragma unroll
    for (int i = 0; i < Items; ++i) values[i] = change(values[i], first + i);
  }

  /// The same in less code, for long or rare changes: a loop turns the registers past a few copies of it.
  template <class Change>
  LOGITKIT_DEVICE void transform_in_turns(Change change) {
    constexpr int turn = 4;
#pragma unroll 1
    for (int done = 0; done < Items; done += turn) {
      float changed[turn];
#pragma unroll
      for (int i = 0; i < turn; ++i) changed[i] = change(values[i], first + done + i);
#pragma unroll
      for (int i = 0; i < Items; ++i)
        values[i] = i + turn < Items ? values[(i + turn) % Items] : changed[i % turn];
    }
  }

  LOGITKIT_DEVICE void drop_below(float low) {
    transform([&](float x, int /*token*/) { return ieee::at_least(x, low) ? x : -ieee::infinity; });
  }

  LOGITKIT_DEVICE void drop_from(int end) {
    transform([&](float x, int token) { return token < end ? x : -ieee::infinity; });
  }

  LOGITKIT_DEVICE void add(const slice& more) {
#pragma unroll
    for (int i = 0; i < Items; ++i) values[i] = ieee::add(values[i], more.values[i]);
  }

  /// Adds -inf where a bit is 0. It does not replace, so that a mask cannot hide a bad bias.
  LOGITKIT_DEVICE void mask(u32 allowed) {
#pragma unroll
    for (u32 i = 0; i < Items; ++i) {
      if ((allowed >> i & 1U) == 0) values[i] = ieee::add(values[i], -ieee::infinity);
    }
  }

  /// values[index], which written so would move the values out of registers.
  template <int Begin = 0, int Count = Items>
  [[nodiscard]] LOGITKIT_DEVICE float pick(u32 index) const {
    if constexpr (Count == 1) {
      return values[Begin];
    } else {
      const float low = pick<Begin, Count / 2>(index);
      const float high = pick<Begin + (Count / 2), Count / 2>(index);
      return (index & (Count / 2U)) != 0 ? high : low;
    }
  }

  /// Replaces the value that one bit stands for.
  LOGITKIT_DEVICE void replace(u32 bit, float value) {
#pragma unroll
    for (u32 i = 0; i < Items; ++i) values[i] = (bit >> i & 1U) != 0 ? value : values[i];
  }

  /// NaN if the slice holds one.
  [[nodiscard]] LOGITKIT_DEVICE float max() const {
    return subtree<0, Items>([&](int i) { return values[i]; }, larger{});
  }

  /// The maximum of the whole group, from each slice's. Every lane must call this.
  LOGITKIT_DEVICE static float group_max(float own) { return across_group(own, larger{}); }

  /// The weights of the whole group relative to its maximum, added up. Every lane must call this.
  /// The order is one balanced tree over the 32 ids, whatever Items is: a policy cannot change a rounding.
  [[nodiscard]] LOGITKIT_DEVICE float group_sum(tempering by, float maximum) const {
    const weigher local(by, maximum);
    return add_group([&](int i) { return local.weight(values[i]); });
  }

  [[nodiscard]] LOGITKIT_DEVICE group_moments group_sum_and_moment(tempering by, float maximum) const {
    const weigher local(by, maximum);
    return {group_sum(by, maximum),
            add_group([&](int i) { return local.weight_and_moment(values[i]).moment; })};
  }

  /// The values of the whole group added up, in the same order. Every lane must call this.
  [[nodiscard]] LOGITKIT_DEVICE float group_total() const {
    return add_group([&](int i) { return values[i]; });
  }

  /// Returns the bound from which this slice's values are kept by a cutoff. In the one slice where no single
  /// bound can tell, it first sets the ties behind the cutoff to -inf.
  [[nodiscard]] LOGITKIT_DEVICE float cut_at(rank_t cutoff) {
    if (const auto last_tie = static_cast<u32>(token_of_rank(cutoff) - first);
        Items > 1 && last_tie < Items) {
      const float above_ties = value_of(key_of_rank(cutoff) + 1);
#pragma unroll
      for (u32 i = 1; i < Items; ++i) {
        if (i > last_tie && !ieee::at_least(values[i], above_ties)) values[i] = -ieee::infinity;
      }
    }
    return lowest_kept(cutoff, first);
  }

  [[nodiscard]] LOGITKIT_DEVICE bool is_within(int i, float low, float high) const {
    const bool from_low = ieee::at_least(values[i], low);
    const bool up_to_high = ieee::at_least(high, values[i]);
    return from_low && up_to_high;
  }

  /// A bit for each value in [low, high]. A `high` of 0 must be +0, as `value_of` makes it.
  [[nodiscard]] LOGITKIT_DEVICE u32 within(float low, float high) const {
    // By the signs of differences, which unlike comparisons do not queue for the few predicate registers.
    const float minus_low = ieee::subtract(0.0F, low);  // Never -0, so that x - low is never -0.
    u32 outside = UINT32_MAX;
#pragma unroll
    for (int i = Items - 1; i >= 0; --i) {
      const u32 sign =
          __float_as_uint(ieee::add(values[i], minus_low)) | __float_as_uint(ieee::subtract(high, values[i]));
      outside = __funnelshift_l(sign, outside, 1);
    }
    return ~outside;
  }

  /// How many values are from `low` up.
  [[nodiscard]] LOGITKIT_DEVICE float count_from(float low) const {
    return subtree<0, Items>([&](int i) { return ieee::one_if_at_least(values[i], low); },
                             [](float a, float b) { return a + b; });
  }

  /// The masses of the values from `low` up, added up.
  [[nodiscard]] LOGITKIT_DEVICE u64 mass_from(float low, const weigher& weights) const {
    u64 sum = 0;
#pragma unroll
    for (const float x : values) sum += to_mass(weights.weight(x) * ieee::one_if_at_least(x, low));
    return sum;
  }

  template <class Value, class Combine>
  LOGITKIT_DEVICE static Value across_group(Value own, Combine combine) {
#pragma unroll
    for (int step = 1; step < lanes_per_group; step *= 2)
      own = combine(own, __shfl_xor_sync(all_lanes, own, step));
    return own;
  }

 private:
  template <class Leaf>
  LOGITKIT_DEVICE static float add_group(Leaf leaf) {
    const auto add = [](float a, float b) { return ieee::add(a, b); };
    return across_group(subtree<0, Items>(leaf, add), add);
  }

  struct larger {
    LOGITKIT_DEVICE float operator()(float a, float b) const { return ieee::max(a, b); }
  };

  template <int Begin, int Count, class Leaf, class Combine>
  LOGITKIT_DEVICE static float subtree(Leaf leaf, Combine combine) {
    if constexpr (Count == 1) {
      return leaf(Begin);
    } else {
      return combine(subtree<Begin, Count / 2>(leaf, combine),
                     subtree<Begin + (Count / 2), Count / 2>(leaf, combine));
    }
  }
};

}  // namespace logitkit::detail
