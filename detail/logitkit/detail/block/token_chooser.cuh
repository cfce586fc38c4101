// The filters and the draw of one summarised row: which block algorithm serves which request.
#pragma once

#include <logitkit/detail/block/proposals.cuh>
#include <logitkit/detail/block/top_tokens.cuh>
#include <logitkit/detail/thread/row_plan.cuh>

namespace logitkit::detail {

struct wanted_choice {
  bool token;
  bool cutoff;
  int top_n;  ///< If top-k makes a list, it should hold this many too.
};

struct choice {
  int token = -1;  ///< In exactly one thread of the team.
  rank_t cutoff = keep_all;
  bool is_shared = true;  ///< Otherwise only the leader has the cutoff, and the others have 0.
  top_list listed{};
};

/// The filters in their order, on a list that can find a cutoff by itself. `floor` includes the plan's first
/// cutoff, and `nucleus_goal` gives top-p's quota.
template <class List, class NucleusGoal>
LOGITKIT_DEVICE rank_t filter_list(const List& list, const row_plan& plan, u32 top_key, rank_t floor,
                                   NucleusGoal nucleus_goal) {
  const request& asked = plan.asked;
  if (asked.has_top_k())
    floor = asked.cutoff_at(list.cutoff(floor, measure::count, quota::exactly(asked.top_k)));
  if (asked.has_top_p()) floor = asked.cutoff_at(list.cutoff(floor, measure::mass, nucleus_goal()));
  return max(floor, plan.min_p_cutoff(top_key));
}

/// Every filter keeps a prefix of the ranking, so all that they hand on to each other is a cutoff.
template <class Part>
class token_chooser {
 public:
  LOGITKIT_DEVICE token_chooser(Part& part, const row_plan& plan, u32 top_key, wanted_choice wanted)
      : part_(part), plan_(plan), asked_(plan.asked), scale_{top_key, plan.by}, wanted_(wanted) {}

  /// For every thread.
  [[nodiscard]] LOGITKIT_DEVICE choice choose() {
    if (!asked_.has_filter()) return {draw(built(summand::whole_groups, keep_all), 0)};

    window inside = scale_.down_to(plan_.first_cutoff(scale_.top_key));
    const bool measures = asked_.has_top_p() && (!asked_.has_top_k() || asked_.top_p_unfiltered);
    const u64 total = measures ? measure_nucleus(inside.floor) : 0;
    search_start start;
    if (asked_.has_top_k()) {
      inside.floor =
          floor_from_maxima(part_, scale_, inside.floor, measure::count, max(asked_.top_k, wanted_.top_n));
      if (asked_.top_k <= shortlist_capacity) {
        const listing listed = list_tokens(part_, inside);
        if (listed.fits()) return finish_on_list(listed.count, inside.floor);
      }
    } else if (asked_.has_top_p()) {
      if (const int token = sure_proposal(total); token >= 0) return {from_leader(token)};
      start = start_nucleus_search(total, inside);
    }
    return finish_by_search(inside, start);
  }

  /// For a row with top-k whose tokens from `floor` up the leader has listed. If min-p comes first, the floor
  /// includes it.
  [[nodiscard]] LOGITKIT_DEVICE choice finish_on_list(int count, rank_t floor) const {
    const bool is_short = count <= Part::memory_t::max_finalists;
    choice chosen{.cutoff = 0, .is_shared = false, .listed = {wanted_.top_n > 0 ? count : -1, is_short}};
    if (!Part::team_t::is_leader()) return chosen;
    const auto finish = [&](const auto& list) {
      chosen.cutoff = filter_list(list, plan_, scale_.top_key, floor, [&] { return nucleus_goal(); });
      if (wanted_.token) chosen.token = list.draw(chosen.cutoff, part_.memory().bits[0]);
    };
    if (is_short) {
      finish(sorted_list<Part>(part_, scale_, max(count, 1)));
    } else {
      finish(unsorted_list<Part>(part_, scale_, count));
    }
    return chosen;
  }

 private:
  struct search_start {
    prospect hint = prospect::unknown;
    rank_t guess = 0;  // A higher floor for top-p that is worth a try first, or 0.
  };

  // These two are worked out afresh, since registers are scarce.
  [[nodiscard]] LOGITKIT_DEVICE rank_t min_p_cutoff() const { return plan_.min_p_cutoff(scale_.top_key); }

  [[nodiscard]] LOGITKIT_DEVICE quota nucleus_goal() const {
    return nucleus_mass_ != 0 ? quota::exactly(nucleus_mass_) : quota::nucleus(asked_.top_p);
  }

  [[nodiscard]] LOGITKIT_DEVICE bool has_proposals() const { return wanted_.token && asked_.has_proposals(); }

  LOGITKIT_DEVICE static int from_leader(int token) { return Part::team_t::is_first_thread() ? token : -1; }

  [[nodiscard]] LOGITKIT_DEVICE row_cdf<Part> built(summand kind, rank_t floor) const {
    row_cdf<Part> cdf(part_, scale_, kind, floor);
    cdf.build();
    return cdf;
  }

  [[nodiscard]] LOGITKIT_DEVICE int draw(const row_cdf<Part>& cdf, int index) const {
    return cdf.draw(part_.memory().bits[index]);
  }

  // Turns top-p's share into an amount, and returns the total that it is a share of. On the way it draws the
  // proposals, from the tokens from `floor` up.
  LOGITKIT_DEVICE u64 measure_nucleus(rank_t floor) {
    u64 total = 0;
    // Twice only if top-p is measured on more than the proposals come from.
#pragma unroll 1
    for (bool whole = asked_.needs_row_mass();; whole = false) {
      const row_cdf<Part> cdf =
          built(whole ? summand::whole_groups : summand::kept_masses, whole ? keep_all : floor);
      if (total == 0) total = cdf.total();
      if (!has_proposals()) break;
      if (whole && asked_.has_min_p_first()) continue;
      proposals<Part>(part_, scale_).draw(cdf);
      break;
    }
    nucleus_mass_ = quota::nucleus(asked_.top_p).of(total);
    return total;
  }

  // The winning proposal, if that is clear without the cutoff and nobody needs the cutoff. Otherwise -1.
  [[nodiscard]] LOGITKIT_DEVICE int sure_proposal(u64 total) const {
    if (wanted_.cutoff) return -1;
    const bool has_sums = asked_.needs_row_mass() && part_.has_summaries();
    return proposals<Part>(part_, scale_)
        .first_surely_in({total, nucleus_mass_, min_p_cutoff(), asked_.keep_ties, has_sums});
  }

  // Raises the window's floor as far as is sure to leave the nucleus above it.
  LOGITKIT_DEVICE search_start start_nucleus_search(u64 total, window& inside) const {
    if (nucleus_mass_ <= total / 2) {
      inside.floor = floor_from_maxima(part_, scale_, inside.floor, measure::mass, nucleus_mass_);
      const bool is_few =
          nucleus_mass_ / (shortlist_capacity / 4) < scale_.weights().mass(value_of(inside.floor_key()));
      return {is_few ? prospect::few : prospect::unknown};
    }
    // The weight that the nucleus leaves out, less any rounding. So many tokens of less than its share cannot
    // hold it.
    const float spare = to_weight(total - nucleus_mass_) - (to_weight(total) * 0x1p-15F) - 0x1p-18F;
    const auto floor_for = [&](int tokens) {
      return max(inside.floor, cutoff_sparing(scale_.top_key, asked_.temperature, spare, tokens));
    };
    // A crowd at the top would weigh more. Where the top token has a third of the mass, the nucleus usually
    // ends among the few that are heavy enough to list, and no crowd of ties can hide that they fall short.
    const bool is_varied = to_weight(total) * 16 < static_cast<float>(part_.vocab());
    const rank_t guess = to_weight(total) < 3 ? floor_for(shortlist_capacity) : 0;
    inside.floor = floor_for(part_.vocab());
    return {is_varied ? prospect::varied : prospect::unknown, guess > inside.floor ? guess : 0};
  }

  // The cutoff of top-k and top-p.
  LOGITKIT_DEVICE rank_t apply_filters(cutoff_search<Part>& search, window inside, search_start start) const {
    const tallied for_draw = wanted_.token ? tallied::cdf : tallied::nothing;
    const tallied after_top_k = asked_.has_top_p() ? tallied::histogram : for_draw;
    if (!asked_.has_top_k() && !asked_.has_top_p()) return inside.floor;
    // A loop, so that the search is compiled once. A second turn is for top-p, after top-k or a wrong guess.
#pragma unroll 1
    for (bool by_count = asked_.has_top_k();; by_count = false) {
      const rank_t guess = cuda::std::exchange(start.guess, 0);
      const rank_t found =
          search.find({max(inside.floor, guess), inside.ceiling}, by_count ? measure::count : measure::mass,
                      by_count ? quota::exactly(asked_.top_k) : nucleus_goal(),
                      guess != 0 ? prospect::few : start.hint, by_count ? after_top_k : for_draw);
      if (found <= guess) continue;
      if (!by_count || !asked_.has_top_p()) return found;
      inside = scale_.down_to(found);
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE choice finish_by_search(window inside, search_start start) const {
    cutoff_search<Part> search(part_, scale_, asked_.keep_ties);
    const rank_t searched = apply_filters(search, inside, start);
    const rank_t cutoff = max(searched, min_p_cutoff());
    if (!wanted_.token) return {.cutoff = cutoff};
    if (const int token = has_proposals() ? proposals<Part>(part_, scale_).first_kept(cutoff) : -1;
        token >= 0) {
      return {from_leader(token), cutoff};
    }
    row_cdf<Part> cdf(part_, scale_, summand::kept_masses, cutoff);
    if (search.left() == tallied::cdf && cutoff == searched) {
      cdf.build_from_tally();
    } else {
      cdf.build();
    }
    return {draw(cdf, has_proposals() ? top_p_proposals : 0), cutoff};
  }

  Part& part_;
  const row_plan& plan_;
  const request& asked_;
  row_scale scale_;
  wanted_choice wanted_;
  u64 nucleus_mass_ = 0;  // Once top-p has been measured.
};

}  // namespace logitkit::detail
