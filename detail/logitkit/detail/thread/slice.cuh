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

  [[nodiscard]] __device__ bool starts_group() const { return first % group_tokens == 0; }

  /// The maximum of the whole group, or NaN if it holds one. Every lane must call this.
  [[nodiscard]] __device__ float group_max() const {
    return reduce_group([&](int i) { return values[i]; }, [](float a, float b) { return ieee::max(a, b); });
  }

  /// The weights of the whole group relative to its maximum, added up. Every lane must call this.
  [[nodiscard]] __device__ float group_sum(tempering by, float maximum) const {
    const weigher local(by, maximum);
    return reduce_group([&](int i) { return local.weight(values[i]); },
                        [](float a, float b) { return __fadd_rn(a, b); });
  }

  /// Sets the values outside a window to -inf.
  __device__ void keep(window inside) {
    // Ids matter only in the one slice that holds the floor's own token.
    const int last_tie = token_of_rank(inside.floor) - first;
    const float above_ties = value_of(inside.floor_key() + 1);
    if (last_tie >= 0 && last_tie < Items) {
#pragma unroll
      for (int i = 1; i < Items; ++i) {
        if (i > last_tie && !ieee::at_least(values[i], above_ties)) values[i] = -ieee::infinity;
      }
    }
    const float low = last_tie >= 0 ? value_of(inside.floor_key()) : above_ties;
    const float high = value_of(inside.ceiling);
#pragma unroll
    for (float& x : values) x = ieee::at_least(x, low) && ieee::at_least(high, x) ? x : -ieee::infinity;
  }

  [[nodiscard]] __device__ bool is_kept(int i) const { return values[i] != -ieee::infinity; }

 private:
  // One balanced tree over the group's 32 ids, whatever Items is: a policy cannot change a rounding.
  template <class Leaf, class Combine>
  [[nodiscard]] __device__ float reduce_group(Leaf leaf, Combine combine) const {
    float total = subtree<0, Items>(leaf, combine);
#pragma unroll
    for (int step = 1; step < lanes_per_group; step *= 2) {
      total = combine(total, __shfl_xor_sync(all_lanes, total, step));
    }
    return total;
  }

  template <int Begin, int Count, class Leaf, class Combine>
  __device__ static float subtree(Leaf leaf, Combine combine) {
    if constexpr (Count == 1) {
      return leaf(Begin);
    } else {
      return combine(subtree<Begin, Count / 2>(leaf, combine), subtree<Begin + (Count / 2), Count / 2>(leaf, combine));
    }
  }
};

}  // namespace logitkit::detail
