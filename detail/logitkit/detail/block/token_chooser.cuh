// The filters and the draw of one summarised row: which block algorithm serves which request.
#pragma once

#include <logitkit/detail/block/cutoff_search.cuh>
#include <logitkit/detail/block/proposals.cuh>
#include <logitkit/detail/thread/request.cuh>

namespace logitkit::detail {

/// Returned in the blocks that did not end up with the token.
inline constexpr int chosen_elsewhere = -1;

template <class Part>
class token_chooser {
 public:
  /// `bits` has the row's draws, and `min_p_cutoff` is `keep_all` without min-p.
  __device__ token_chooser(const Part& part, const request& asked, row_scale scale, bool has_sums,
                           rank_t min_p_cutoff, const u64* bits)
      : part_(part), asked_(asked), scale_(scale), has_sums_(has_sums), min_p_cutoff_(min_p_cutoff), bits_(bits) {}

  /// Returns the token in the first warp of exactly one block.
  [[nodiscard]] __device__ int choose() const {
    rank_t cutoff = asked_.min_p_last ? keep_all : min_p_cutoff_;
    int draw = 0;
    if (asked_.has_top_k()) {
      quota nucleus_goal = quota::nucleus(asked_.top_p);
      if (asked_.has_top_p() && asked_.top_p_unfiltered) nucleus_goal = quota::exactly(nucleus_goal.of(row_mass()));
      const top_k_set set = apply_top_k(cutoff);
      if (set.listed.fits()) return is_leader() ? finish_on_shortlist(set, nucleus_goal) : chosen_elsewhere;
      cutoff = set.floor;
      if (asked_.has_top_p()) cutoff = search(scale_.down_to(cutoff), measure::mass, nucleus_goal, false);
    } else if (asked_.has_top_p()) {
      if (const int token = propose(cutoff); token >= 0) return is_leader() ? token : chosen_elsewhere;
      draw = top_p_proposals;
    }
    const row_cdf<Part> cdf = cdf_from(max(cutoff, min_p_cutoff_));
    if (warp_id() != 0) return chosen_elsewhere;
    const rank_t rank = cdf.locate(quota::drawn(bits_[draw]).of(cdf.total())).rank;
    return rank == 0 ? chosen_elsewhere : token_of_rank(rank);
  }

 private:
  struct top_k_set {
    listing listed;  // Fits exactly when the set itself does.
    rank_t floor;
    bool is_exact;  // Otherwise the shortlist also holds tokens behind the first k.
  };

  [[nodiscard]] __device__ row_cdf<Part> cdf_from(rank_t floor) const {
    return {part_, scale_, floor, has_sums_ && floor == keep_all};
  }

  [[nodiscard]] __device__ u64 row_mass() const { return cdf_from(keep_all).total(); }

  [[nodiscard]] __device__ rank_t search(window inside, measure by, quota goal, bool likely_few) const {
    return asked_.cutoff_at(find_cutoff(part_, scale_, inside, by, goal, likely_few));
  }

  [[nodiscard]] __device__ top_k_set apply_top_k(rank_t floor) const {
    const int k = asked_.top_k;
    if (k <= part_.max_groups() * team::size()) floor = floor_from_summaries(part_, scale_, floor, measure::count, k);
    // A large k may still leave few tokens, after min-p or a mask, but it would cost a pass to find out.
    if (k > shortlist_capacity) {
      return {{INT32_MAX, {}}, search(scale_.down_to(floor), measure::count, quota::exactly(k), false), true};
    }
#pragma unroll 1
    for (bool is_exact = false;; is_exact = true) {
      const listing listed = list_tokens(part_, scale_.down_to(floor));
      if (listed.fits() || is_exact) return {listed, floor, is_exact};
      floor = search(listed.inside, measure::count, quota::exactly(k), false);
    }
  }

  [[nodiscard]] __device__ int finish_on_shortlist(const top_k_set& set, quota nucleus_goal) const {
    const shortlist<Part::threads> list(set.listed.count, part_.vocab(), scale_);
    rank_t cutoff = set.floor;
    if (!set.is_exact) cutoff = asked_.cutoff_at(list.cutoff(cutoff, measure::count, quota::exactly(asked_.top_k)));
    if (asked_.has_top_p()) cutoff = asked_.cutoff_at(list.cutoff(cutoff, measure::mass, nucleus_goal));
    return list.draw(max(cutoff, min_p_cutoff_), bits_[0]);
  }

  // The first proposal from `cutoff` up that is in the nucleus. If none is, -1, with the nucleus in `cutoff`.
  [[nodiscard]] __device__ int propose(rank_t& cutoff) const {
    const bool measures_more = asked_.top_p_unfiltered && cutoff != keep_all;
    const u64 unfiltered_total = measures_more ? row_mass() : 0;
    const row_cdf<Part> cdf = cdf_from(cutoff);
    const u64 total = measures_more ? unfiltered_total : cdf.total();
    const u64 goal = quota::nucleus(asked_.top_p).of(total);

    const proposals<Part> drawn(part_, scale_, cdf, bits_);
    const int token = drawn.first_surely_in({total, goal, min_p_cutoff_, asked_.keep_ties, has_sums_});
    if (token >= 0) return token;

    cutoff = floor_from_summaries(part_, scale_, cutoff, measure::mass, goal);
    const bool likely_few = goal / (shortlist_capacity / 4) < scale_.weights().mass(value_of(key_of_rank(cutoff)));
    cutoff = search(scale_.down_to(cutoff), measure::mass, quota::exactly(goal), likely_few);
    return drawn.first_kept(max(cutoff, min_p_cutoff_));
  }

  const Part& part_;
  const request& asked_;
  row_scale scale_;
  bool has_sums_;
  rank_t min_p_cutoff_;
  const u64* bits_;
};

}  // namespace logitkit::detail
