// The exact cutoff of a row, by count or by mass. This is the path that is right for every input.
//
// A histogram brackets the cutoff, and the next pass lists the bracket's tokens for the leader to select
// from. Passes are what it costs, so that one also tallies the masses above the bracket for whatever comes
// next.
#pragma once

#include <logitkit/detail/block/bracket.cuh>
#include <logitkit/detail/block/row_cdf.cuh>
#include <logitkit/detail/block/shortlist.cuh>
#include <logitkit/detail/block/unsorted_list.cuh>

namespace logitkit::detail {

/// What the row's tally holds of the tokens from a cutoff up.
enum class tallied : std::uint8_t { nothing, histogram, cdf };

/// What a caller knows of a window's tokens. It decides only how a search starts.
enum class prospect : std::uint8_t { unknown, few, varied };

/// Adds the masses of a slice's values in [low, high] to the row's tally.
template <class Part, class BinOf>
LOGITKIT_DEVICE void tally_masses(Part& part, row_scale scale, const typename Part::slice_t& values,
                                  float low, float high, BinOf bin_of) {
  const weigher weights = scale.weights();
  part.used_tally().template add_each<Part::items>([&](int i) {
    return addition{values.is_within(i, low, high), bin_of(values.values[i]), weights.mass(values.values[i])};
  });
}

/// Makes the row's tally a histogram of a window. For every thread, and a barrier must follow.
template <class Part, class BinOf>
LOGITKIT_DEVICE void fill_histogram(Part& part, row_scale scale, window inside, measure by, BinOf bin_of) {
  auto& counters = part.fresh_tally();
  const float high = value_of(inside.ceiling);
  part.revisit_from(inside.floor, [&](Part::slice_t& values) {
    const float low = values.cut_at(inside.floor);
    if (by == measure::mass) return tally_masses(part, scale, values, low, high, bin_of);
#pragma unroll
    for (int i = 0; i < Part::items; ++i)
      counters.add_one_if(values.is_within(i, low, high), bin_of(values.values[i]));
  });
}

/// For every thread. One object can make several searches, each within what the last one kept.
template <class Part>
class cutoff_search {
  using slice_t = Part::slice_t;

 public:
  LOGITKIT_DEVICE cutoff_search(Part& part, row_scale scale, bool keep_ties)
      : part_(part), scale_(scale), keep_ties_(keep_ties), bins_(scale.down_to(keep_all), true) {}

  /// The rank at which a window's tokens reach a quota, or its floor if they fall short. It tries to leave
  /// `wanted` in the tally.
  LOGITKIT_DEVICE rank_t find(window inside, measure by, quota goal, prospect hint, tallied wanted) {
    const rank_t floor = inside.floor;
    bool has_histogram = cuda::std::exchange(left_, tallied::nothing) == tallied::histogram;
    // Listing a crowd fails, but finds its extent, and costs less than a histogram whose lanes all collide.
    bool crowded = !has_histogram && hint == prospect::unknown && !inside.all_tied() && peaks_all_tie();
    bool lists_next = hint == prospect::few || crowded;
#pragma unroll 1
    for (bool first_round = true; !inside.all_tied(); lists_next = !lists_next) {
      if (lists_next) {
        rank_t cutoff = 0;
        if (select_by_listing(inside, by, goal, crowded ? tallied::nothing : wanted, cutoff)) return cutoff;
        continue;
      }
      if (!cuda::std::exchange(has_histogram, false)) {
        bins_ = row_bins(inside, first_round);
        fill_histogram(part_, scale_, inside, by, bin_of());
      }
      const bracket found = narrow(part_, inside, bins_, by, goal);
      if (found.amount == 0) return floor;
      inside = found.inside;
      goal = quota::exactly(found.rest);
      crowded = found.amount > shortlist_capacity * amount_of(inside.ceiling, by);
      first_round = false;
    }
    return keep_ties_ ? inside.floor : cutoff_among_ties(inside.floor, by, goal);
  }

  [[nodiscard]] LOGITKIT_DEVICE tallied left() const { return left_; }

  /// What one token adds towards a quota.
  [[nodiscard]] LOGITKIT_DEVICE u64 amount_of(u32 key, measure by) const {
    return by == measure::count ? 1 : scale_.weights().mass(value_of(key));
  }

  /// The rank at which the tokens from `floor` up that have its value reach a quota, or `floor`. Among them
  /// the ranking is the id order, so that is a point of a CDF that counts them.
  LOGITKIT_DEVICE rank_t cutoff_among_ties(rank_t floor, measure by, quota goal) {
    row_cdf<Part> ties(part_, scale_, summand::ties, floor);
    ties.build();
    const u64 each = amount_of(key_of_rank(floor), by);
    const u64 target = goal.of(ties.total() * each);
    if (target > ties.total() * each) return floor;
    return part_.team().from_first_warp(
        [&] { return part_.team().total(ties.locate(((target - 1) / each) + 1).rank).total; });
  }

 private:
  LOGITKIT_DEVICE bool peaks_all_tie() {
    key_extent own;
    if (part_.peak_value() != -ieee::infinity) own.add(key_of(part_.peak_value()));
    return part_.team().extent(own, scope::team).low == scale_.top_key;
  }

  [[nodiscard]] LOGITKIT_DEVICE auto bin_of() const {
    return [this](float x) { return bins_.bin(x); };
  }

  // On failure it shrinks the window to the values that it holds.
  LOGITKIT_DEVICE bool select_by_listing(window& inside, measure by, quota goal, tallied wanted,
                                         rank_t& cutoff) {
    bins_ = row_bins(scale_.down_to(inside.floor), true);
    part_.fresh_tally();
    list_builder<Part> list(part_);
    const float high = value_of(inside.ceiling);
    const float above = value_of(inside.ceiling + 1);
    part_.revisit_from(inside.floor, [&](slice_t& values) {
      list.add(values, values.cut_at(inside.floor), high);
      if (wanted == tallied::histogram) tally_masses(part_, scale_, values, above, ieee::infinity, bin_of());
      if (wanted == tallied::cdf) {
        row_cdf<Part>::add_group(part_, values,
                                 row_cdf<Part>::group_mass_from(values, above, scale_.weights()));
      }
    });
    const listing listed = list.finish();
    if (!listed.fits()) {
      inside = list.shrink(inside, listed);
      return false;
    }

    auto& team = part_.team();
    if (team.is_leader())
      cutoff = unsorted_list<Part>(part_, scale_, listed.count).cutoff(inside.floor, by, goal);
    if (team.size() > 1) cutoff = team.from_first_warp([&] { return from_lane(0, team.gather(cutoff)); });
    if (keep_ties_) cutoff = with_all_ties(key_of_rank(cutoff));
    tally_listed(listed.own, cutoff, wanted);
    return true;
  }

  LOGITKIT_DEVICE void tally_listed(int count, rank_t cutoff, tallied wanted) {
    left_ = wanted;
#pragma unroll 1
    for (int i = thread_id(); i < count; i += Part::threads) {
      const listed_token listed = part_.memory().shortlist[i];
      const bool kept = listed.rank() >= cutoff;
      const u64 mass = scale_.weights().mass(listed.value);
      if (wanted == tallied::histogram) part_.used_tally().add_if(kept, bins_.bin(listed.value), mass);
      if (wanted == tallied::cdf) row_cdf<Part>::add_token(part_, kept, listed.token, mass);
    }
  }

  Part& part_;
  row_scale scale_;
  bool keep_ties_;
  row_bins bins_;
  tallied left_ = tallied::nothing;
};

}  // namespace logitkit::detail
