// The filters and the draw of a row that one warp holds. It stands in for a `token_chooser`.
#pragma once

#include <logitkit/detail/block/row_totals.cuh>
#include <logitkit/detail/block/token_chooser.cuh>

namespace logitkit::detail {

/// For the whole warp.
template <class Part>
class warp_chooser {
  using slice_t = Part::slice_t;

 public:
  LOGITKIT_DEVICE warp_chooser(Part& part, const row_plan& plan, u32 top_key, wanted_choice wanted)
      : part_(part), plan_(plan), scale_{top_key, plan.by}, wanted_(wanted) {}

  [[nodiscard]] LOGITKIT_DEVICE choice choose() const {
    const rank_t kept = filter_list(*this, plan_, scale_.top_key, first_cutoff(), [&] {
      const quota share = quota::nucleus(plan_.asked.top_p);
      if (!plan_.asked.needs_row_mass()) return share;
      return quota::exactly(share.of(warp_sum(group_amounts(summand::whole_groups, keep_all))));
    });
    const int token = wanted_.token ? draw(kept) : -1;
    return {lane_id() == 0 ? token : -1, kept};
  }

  /// For `filter_list`.
  [[nodiscard]] LOGITKIT_DEVICE rank_t cutoff(rank_t floor, measure by, quota goal) const {
    if (by == measure::count)
      return part_.row().cutoff(floor, goal, [](float x) { return x == -ieee::infinity ? 0U : 1U; });
    return part_.row().cutoff(floor, goal, [weights = scale_.weights()](float x) { return weights.mass(x); });
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE rank_t first_cutoff() const { return plan_.first_cutoff(scale_.top_key); }

  // The summands of a `row_cdf`: each group's, in its first lane.
  [[nodiscard]] LOGITKIT_DEVICE u64 group_amounts(summand kind, rank_t floor) const {
    slice_t own = part_.values();
    if (kind == summand::whole_groups) return totals_of_group(own, scale_, false).mass;
    const float low = own.cut_at(floor);
    const u64 mass = row_cdf<Part>::group_mass_from(own, low, scale_.weights());
    return slice_t::starts_group() ? mass : 0;
  }

  // Inverse-CDF sampling from those.
  [[nodiscard]] LOGITKIT_DEVICE rank_t locate(u64 amounts, rank_t floor, u64 bits) const {
    const crossing group = warp_crossing(amounts, quota::drawn(bits).of(warp_sum(amounts)));
    const int first = max(group.index, 0) * Part::items;
    const float value = part_.reader().at(first + lane_id());
    return locate_in_group(first, value, scale_.weights().mass(value), floor, group.rest).rank;
  }

  // The first proposal that is kept, or else a draw from what is kept.
  [[nodiscard]] LOGITKIT_DEVICE int draw(rank_t kept) const {
    const request& asked = plan_.asked;
    const int proposals = asked.has_proposals() ? top_p_proposals : 0;
    u64 amounts = 0;
#pragma unroll 1
    for (int index = 0;; ++index) {
      const bool is_last = index == proposals;
      const rank_t floor = is_last ? kept : first_cutoff();
      const bool is_whole = is_last ? !asked.has_filter() : !asked.has_min_p_first();
      if (index == 0 || is_last)
        amounts = group_amounts(is_whole ? summand::whole_groups : summand::kept_masses, floor);
      const rank_t drawn = locate(amounts, floor, part_.memory().bits[index]);
      if (drawn >= kept || is_last) return min(token_of_rank(drawn), part_.vocab() - 1);
    }
  }

  Part& part_;
  const row_plan& plan_;
  row_scale scale_;
  wanted_choice wanted_;
};

}  // namespace logitkit::detail
