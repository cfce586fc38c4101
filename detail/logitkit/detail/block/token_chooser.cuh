// The filters and the draw of one summarised row: which block algorithm serves which request.
#pragma once

#include <logitkit/detail/block/cutoff_search.cuh>
#include <logitkit/detail/block/proposals.cuh>
#include <logitkit/detail/thread/request.cuh>

namespace logitkit::detail {

/// Every filter keeps a prefix of the ranking, so all that they hand on to each other is a cutoff.
template <class Part>
class token_chooser {
 public:
  /// `min_p_cutoff` is `keep_all` without min-p.
  LOGITKIT_DEVICE token_chooser(Part& part, const request& asked, row_scale scale, rank_t min_p_cutoff)
      : part_(part), asked_(asked), scale_(scale), min_p_cutoff_(min_p_cutoff) {}

  /// For every thread. Exactly one thread of the team gets the token, and the others -1.
  [[nodiscard]] LOGITKIT_DEVICE int choose() {
    const bool top_k = asked_.has_top_k();
    const bool top_p = asked_.has_top_p();
    if (!top_k && !top_p && !asked_.has_min_p()) return draw(built(summand::whole_groups, keep_all), 0);

    window inside = scale_.down_to(asked_.min_p_last ? keep_all : min_p_cutoff_);
    quota nucleus_goal = quota::nucleus(asked_.top_p);
    bool likely_few = false;
    if (top_p && (!top_k || asked_.top_p_unfiltered)) {
      const int token = measure_and_propose(inside, nucleus_goal, likely_few);
      if (token >= 0) return from_leader(token);
    }
    if (top_k) {
      inside.floor = floor_from_maxima(part_, scale_, inside.floor, measure::count, asked_.top_k);
      if (asked_.top_k <= shortlist_capacity) {
        if (const listing listed = list(inside); listed.fits())
          return finish_on_list(listed.count, inside.floor, nucleus_goal);
      }
    }

    cutoff_search<Part> search(part_, scale_, asked_.keep_ties);
    // A loop, so that the search is compiled once.
#pragma unroll 1
    for (int filter = top_k ? 0 : 1; filter < (top_p ? 2 : 1); ++filter) {
      const bool by_count = filter == 0;
      inside = scale_.down_to(search.find(inside, by_count ? measure::count : measure::mass,
                                          by_count ? quota::exactly(asked_.top_k) : nucleus_goal, likely_few,
                                          by_count && top_p ? tallied::histogram : tallied::cdf));
    }
    const rank_t cutoff = max(inside.floor, min_p_cutoff_);
    const bool has_proposals = top_p && !top_k;
    if (const int token = has_proposals ? proposals<Part>(part_, scale_).first_kept(cutoff) : -1;
        token >= 0) {
      return from_leader(token);
    }
    row_cdf<Part> cdf(part_, scale_, summand::kept_masses, cutoff);
    if (search.left() == tallied::cdf && cutoff == inside.floor) {
      cdf.build_from_tally();
    } else {
      cdf.build();
    }
    return draw(cdf, has_proposals ? top_p_proposals : 0);
  }

 private:
  LOGITKIT_DEVICE int from_leader(int token) const {
    return Part::team_t::is_leader() && thread_id() == 0 ? token : -1;
  }

  LOGITKIT_DEVICE row_cdf<Part> built(summand kind, rank_t floor) const {
    row_cdf<Part> cdf(part_, scale_, kind, floor);
    cdf.build();
    return cdf;
  }

  LOGITKIT_DEVICE int draw(const row_cdf<Part>& cdf, int index) const {
    if (part_.team().warp() != 0) return -1;
    const rank_t rank = cdf.locate(quota::drawn(part_.memory().bits[index]).of(cdf.total())).rank;
    return rank != 0 && lane_id() == 0 ? token_of_rank(rank) : -1;
  }

  // Shrinks the window if its tokens do not fit.
  LOGITKIT_DEVICE listing list(window& inside) const {
    list_builder<Part> builder(part_);
    part_.revisit_from(inside.floor, [&](Part::slice_t& values) {
      builder.add(values, values.cut_at(inside.floor), ieee::largest);
    });
    const listing listed = builder.finish();
    if (!listed.fits()) inside = builder.shrink(inside, listed);
    return listed;
  }

  LOGITKIT_DEVICE int finish_on_list(int count, rank_t floor, quota nucleus_goal) const {
    if (!Part::team_t::is_leader()) return -1;
    const auto finish = [&](const auto& list) {
      rank_t cutoff = asked_.cutoff_at(list.cutoff(floor, measure::count, quota::exactly(asked_.top_k)));
      if (asked_.has_top_p()) cutoff = asked_.cutoff_at(list.cutoff(cutoff, measure::mass, nucleus_goal));
      return list.draw(max(cutoff, min_p_cutoff_), part_.memory().bits[0]);
    };
    if (count <= Part::memory_t::max_finalists)
      return finish(sorted_list<Part>(part_, scale_, max(count, 1)));
    return finish(unsorted_list<Part>(part_, scale_, count));
  }

  // Turns top-p's share into an amount. Without top-k it goes on to the proposals, and returns the winner. If
  // none is sure it returns -1, with the window raised as far as the maxima allow.
  LOGITKIT_DEVICE int measure_and_propose(window& inside, quota& goal, bool& likely_few) const {
    u64 total = 0;
#pragma unroll 1
    for (bool whole = asked_.needs_row_mass();; whole = false) {
      const row_cdf<Part> cdf =
          built(whole ? summand::whole_groups : summand::kept_masses, whole ? keep_all : inside.floor);
      if (total == 0) total = cdf.total();
      if (asked_.has_top_k() || (whole && asked_.has_min_p_first())) {
        if (asked_.has_top_k()) break;
        continue;
      }
      proposals<Part>(part_, scale_).draw(cdf);
      break;
    }
    goal = quota::exactly(goal.of(total));
    if (asked_.has_top_k()) return -1;

    const bool has_sums = asked_.needs_row_mass() && part_.has_summaries();
    const int token = proposals<Part>(part_, scale_)
                          .first_surely_in({total, goal.amount, min_p_cutoff_, asked_.keep_ties, has_sums});
    if (token >= 0) return token;
    inside.floor = floor_from_maxima(part_, scale_, inside.floor, measure::mass, goal.amount);
    likely_few = goal.amount / (shortlist_capacity / 4) < scale_.weights().mass(value_of(inside.floor_key()));
    return -1;
  }

  Part& part_;
  const request& asked_;
  row_scale scale_;
  rank_t min_p_cutoff_;
};

}  // namespace logitkit::detail
