// One row's parameters, reduced to what they ask of the kernel.
#pragma once

#include <logitkit/detail/row_params.hpp>
#include <logitkit/detail/thread/mass.cuh>
#include <logitkit/detail/thread/rank.cuh>

namespace logitkit::detail {

struct request : row_params {
  [[nodiscard]] LOGITKIT_DEVICE bool is_greedy() const { return is_zero(temperature); }
  [[nodiscard]] LOGITKIT_DEVICE bool has_top_k() const { return top_k > 0; }
  [[nodiscard]] LOGITKIT_DEVICE bool has_top_p() const { return top_p < 1.0F; }
  [[nodiscard]] LOGITKIT_DEVICE bool has_min_p() const { return !is_zero(min_p); }

  [[nodiscard]] LOGITKIT_DEVICE bool has_filter() const { return has_top_k() || has_top_p() || has_min_p(); }

  /// Whether a draw starts with proposals from more than the filters keep.
  [[nodiscard]] LOGITKIT_DEVICE bool has_proposals() const { return has_top_p() && !has_top_k(); }

  LOGITKIT_DEVICE void drop_filters() {
    top_k = 0;
    top_p = 1;
    min_p = 0;
  }

  /// Whether min-p cuts the ranking before the other filters measure it.
  [[nodiscard]] LOGITKIT_DEVICE bool has_min_p_first() const { return has_min_p() && !min_p_last; }

  /// Whether anything is measured against, or drawn from, the whole row.
  [[nodiscard]] LOGITKIT_DEVICE bool needs_row_mass() const {
    if (is_greedy()) return false;
    if (has_top_p() && top_p_unfiltered) return true;
    return !has_top_k() && !(has_top_p() ? has_min_p_first() : has_min_p());
  }

  /// The cutoff that a filter leaves when it reaches its quota at a rank.
  [[nodiscard]] LOGITKIT_DEVICE rank_t cutoff_at(rank_t rank) const {
    return keep_ties ? with_all_ties(key_of_rank(rank)) : rank;
  }
};

/// How far below the top min-p cuts. In fp32 the logarithm of a small min_p would miss the tolerance.
inline LOGITKIT_DEVICE_CALL double depth_of_min_p(float temperature, float min_p) {
  return -ieee::to_double(temperature) * log(ieee::to_double(min_p));
}

LOGITKIT_DEVICE rank_t cutoff_at_depth(u32 top_key, double depth) {
  const float lowest = ieee::to_float_up(__dsub_ru(ieee::to_double(value_of(top_key)), depth));
  return max(keep_all, with_all_ties(key_of(lowest)));
}

/// A cutoff below which so many tokens together weigh less than `spare`.
LOGITKIT_DEVICE rank_t cutoff_sparing(u32 top_key, float temperature, float spare, int tokens) {
  if (spare <= 0) return keep_all;
  const float bits_down = fmaxf(0, 0.1F - ieee::log2(spare / static_cast<float>(tokens)));
  return cutoff_at_depth(top_key, ieee::to_double(temperature) * 0.6931471805599453 * bits_down);
}

}  // namespace logitkit::detail
