// The filters and the draw of one summarised row: which block algorithm serves which request.
#pragma once

#include <logitkit/detail/block/proposals.cuh>
#include <logitkit/detail/block/top_tokens.cuh>
#include <logitkit/detail/thread/request.cuh>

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

/// Every filter keeps a prefix of the ranking, so all that they hand on to each other is a cutoff.
template <class Part>
class token_chooser {
 public:
  /// `min_p_cutoff` is `keep_all` without min-p.
  LOGITKIT_DEVICE token_chooser(Part& part, const request& asked, row_scale scale, rank_t min_p_cutoff,
                                wanted_choice wanted)
      : part_(part),
        asked_(asked),
        scale_(scale),
        min_p_cutoff_(min_p_cutoff),
        wanted_(wanted),
        nucleus_goal_(quota::nucleus(asked.top_p)) {}

  /// For every thread.
  [[nodiscard]] LOGITKIT_DEVICE choice choose() {
    if (!asked_.has_filter()) return {draw(built(summand::whole_groups, keep_all), 0)};

    window inside = scale_.down_to(asked_.min_p_last ? keep_all : min_p_cutoff_);
    bool likely_few = false;
    if (asked_.has_top_p() && (!asked_.has_top_k() || asked_.top_p_unfiltered)) {
      const u64 total = measure_nucleus(inside.floor);
      if (!asked_.has_top_k()) {
        if (const int token = sure_proposal(total); token >= 0) return {from_leader(token)};
        inside.floor = floor_from_maxima(part_, scale_, inside.floor, measure::mass, nucleus_goal_.amount);
        likely_few = nucleus_goal_.amount / (shortlist_capacity / 4) <
                     scale_.weights().mass(value_of(inside.floor_key()));
      }
    }
    if (asked_.has_top_k()) {
      inside.floor =
          floor_from_maxima(part_, scale_, inside.floor, measure::count, max(asked_.top_k, wanted_.top_n));
      if (asked_.top_k <= shortlist_capacity) {
        if (const listing listed = list_tokens(part_, inside); listed.fits())
          return finish_on_list(listed.count, inside.floor);
      }
    }
    return finish_by_search(inside, likely_few);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE bool has_proposals() const {
    return wanted_.token && asked_.has_top_p() && !asked_.has_top_k();
  }

  LOGITKIT_DEVICE static int from_leader(int token) { return Part::team_t::is_first_thread() ? token : -1; }

  [[nodiscard]] LOGITKIT_DEVICE row_cdf<Part> built(summand kind, rank_t floor) const {
    row_cdf<Part> cdf(part_, scale_, kind, floor);
    cdf.build();
    return cdf;
  }

  [[nodiscard]] LOGITKIT_DEVICE int draw(const row_cdf<Part>& cdf, int index) const {
    if (part_.team().warp() != 0) return -1;
    const rank_t rank = cdf.locate(quota::drawn(part_.memory().bits[index]).of(cdf.total())).rank;
    return rank != 0 && lane_id() == 0 ? token_of_rank(rank) : -1;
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
    nucleus_goal_ = quota::exactly(nucleus_goal_.of(total));
    return total;
  }

  // The winning proposal, if that is clear without the cutoff and nobody needs the cutoff. Otherwise -1.
  [[nodiscard]] LOGITKIT_DEVICE int sure_proposal(u64 total) const {
    if (wanted_.cutoff) return -1;
    const bool has_sums = asked_.needs_row_mass() && part_.has_summaries();
    return proposals<Part>(part_, scale_)
        .first_surely_in({total, nucleus_goal_.amount, min_p_cutoff_, asked_.keep_ties, has_sums});
  }

  [[nodiscard]] LOGITKIT_DEVICE choice finish_on_list(int count, rank_t floor) const {
    const bool is_short = count <= Part::memory_t::max_finalists;
    choice chosen{.cutoff = 0, .is_shared = false, .listed = {wanted_.top_n > 0 ? count : -1, is_short}};
    if (!Part::team_t::is_leader()) return chosen;
    const auto finish = [&](const auto& list) {
      rank_t cutoff = asked_.cutoff_at(list.cutoff(floor, measure::count, quota::exactly(asked_.top_k)));
      if (asked_.has_top_p()) cutoff = asked_.cutoff_at(list.cutoff(cutoff, measure::mass, nucleus_goal_));
      chosen.cutoff = max(cutoff, min_p_cutoff_);
      if (wanted_.token) chosen.token = list.draw(chosen.cutoff, part_.memory().bits[0]);
    };
    if (is_short) {
      finish(sorted_list<Part>(part_, scale_, max(count, 1)));
    } else {
      finish(unsorted_list<Part>(part_, scale_, count));
    }
    return chosen;
  }

  [[nodiscard]] LOGITKIT_DEVICE choice finish_by_search(window inside, bool likely_few) const {
    cutoff_search<Part> search(part_, scale_, asked_.keep_ties);
    const tallied for_draw = wanted_.token ? tallied::cdf : tallied::nothing;
    // A loop over top-k and top-p, so that the search is compiled once.
#pragma unroll 1
    for (int filter = asked_.has_top_k() ? 0 : 1; filter < (asked_.has_top_p() ? 2 : 1); ++filter) {
      const bool by_count = filter == 0;
      inside = scale_.down_to(search.find(inside, by_count ? measure::count : measure::mass,
                                          by_count ? quota::exactly(asked_.top_k) : nucleus_goal_, likely_few,
                                          by_count && asked_.has_top_p() ? tallied::histogram : for_draw));
    }
    const rank_t cutoff = max(inside.floor, min_p_cutoff_);
    if (!wanted_.token) return {.cutoff = cutoff};
    if (const int token = has_proposals() ? proposals<Part>(part_, scale_).first_kept(cutoff) : -1;
        token >= 0) {
      return {from_leader(token), cutoff};
    }
    row_cdf<Part> cdf(part_, scale_, summand::kept_masses, cutoff);
    if (search.left() == tallied::cdf && cutoff == inside.floor) {
      cdf.build_from_tally();
    } else {
      cdf.build();
    }
    return {draw(cdf, has_proposals() ? top_p_proposals : 0), cutoff};
  }

  Part& part_;
  const request& asked_;
  row_scale scale_;
  rank_t min_p_cutoff_;
  wanted_choice wanted_;
  quota nucleus_goal_;
};

}  // namespace logitkit::detail
