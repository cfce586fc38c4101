// The exact cutoff of a row, by count or by mass. This is the path that is right for every input.
#pragma once

#include <logitkit/detail/block/row_cdf.cuh>
#include <logitkit/detail/block/shortlist_select.cuh>

namespace logitkit::detail {

/// A window that holds a cutoff, and the quota left for its tokens.
struct bracket {
  window inside;
  quota goal;
  u64 amount;  ///< What the whole window holds, or 0 if the quota is out of reach.
};

/// One round of a search: `fill` adds values to the tally, in the bins that its argument gives them.
template <int Threads, class Fill>
__device__ bracket narrow(bracket from, measure by, bool first_round, Fill fill) {
  const auto round = [&](auto bins, auto bin_of) {
    tally::clear<Threads>();
    fill(bin_of);
    const crossing reached = tally::find(by, scope::team, from.goal);
    if (!reached.found()) return bracket{from.inside, from.goal, 0};
    return bracket{from.inside.clamped(bins.low(reached.index), bins.high(reached.index)),
                   quota::exactly(reached.rest), reached.amount};
  };
  if (first_round && value_of(from.inside.ceiling) - value_of(from.inside.floor_key()) > 1.0F) {
    const distance_bins bins(from.inside.ceiling);
    return round(bins, [&](float value) { return bins.bin(value); });
  }
  const even_bins<u32> bins(from.inside.floor_key(), from.inside.ceiling);
  return round(bins, [&](float value) { return bins.bin(key_of(value)); });
}

/// A floor for a cutoff, from the summaries alone: where their maxima reach an amount, the tokens have too.
/// `floor` keeps all its ties, and is returned if the maxima fall short.
template <class Part>
__device__ rank_t floor_from_summaries(const Part& part, row_scale scale, rank_t floor, measure by, u64 amount) {
  const weigher weights = scale.weights();
  bracket found{scale.down_to(floor), quota::exactly(amount), 0};
#pragma unroll 1
  for (int round = 0; round < 2; ++round) {
    const window inside = found.inside;
    found = narrow<Part::threads>(found, by, round == 0, [&](auto bin_of) {
#pragma unroll 4
      for (int cell = thread_id(); cell < part.cells(); cell += Part::threads) {
        const u32 key = part.cell_key(cell);
        if (key < inside.floor_key() || key > inside.ceiling) continue;
        if (by == measure::count) {
          tally::add_one(bin_of(value_of(key)));
        } else {
          tally::add(bin_of(value_of(key)), weights.mass(value_of(key)));
        }
      }
    });
    // A second round pays only where the logits are so close or so spread that one bin holds a crowd.
    constexpr u64 crowd = 256;
    if (by == measure::mass || found.amount < crowd || found.inside.all_tied()) break;
  }
  return found.inside.floor;
}

template <class Part>
__device__ __noinline__ bracket narrow_by_tokens(const Part& shared_part, row_scale scale, bracket from, measure by, bool first_round) {
  const Part part = copy_of_shared(shared_part);
  const weigher weights = scale.weights();
  return narrow<Part::threads>(from, by, first_round, [&](auto bin_of) {
    part.revisit(from.inside, [&](const typename Part::slice_t& values) {
      if (by == measure::count) {
#pragma unroll
        for (int i = 0; i < Part::items; ++i) {
          if (values.is_kept(i)) tally::add_one(bin_of(values.values[i]));
        }
      } else {
#pragma unroll
        for (int i = 0; i < Part::items; ++i) {
          if (values.is_kept(i)) tally::add(bin_of(values.values[i]), weights.mass(values.values[i]));
        }
      }
    });
  });
}

/// Among equal values the ranking is the id order, so the cutoff is a point of a CDF where each weighs 1.
template <class Part>
__device__ rank_t cutoff_among_ties(const Part& part, row_scale scale, bracket ties, measure by) {
  constexpr auto unit = static_cast<u64>(unit_mass);
  const row_cdf<Part> cdf(part, {ties.inside.ceiling, scale.by}, ties.inside.floor, false);
  const u64 each = by == measure::count ? 1 : scale.weights().mass(value_of(ties.inside.ceiling));
  const u64 total = cdf.total() / unit * each;
  const u64 target = ties.goal.of(total);
  if (target > total) return ties.inside.floor;
  return from_first_warp([&] { return team_total::of(cdf.locate((((target - 1) / each) + 1) * unit).rank).total; });
}

/// The rank at which a window's tokens reach a quota, or the window's floor if they fall short. Set
/// `likely_few` if they may well fit on the shortlist.
template <class Part>
__device__ __noinline__ rank_t find_cutoff(const Part& part, row_scale scale, window inside, measure by, quota goal,
                                           bool likely_few) {
  bracket found{inside, goal, 0};
  for (bool first_round = true;; first_round = false) {
    if ((likely_few || !first_round) && !found.inside.all_tied()) {
      const listing listed = list_tokens(part, found.inside);
      if (listed.fits()) {
        const shortlist<Part::threads> list(listed.count, part.vocab(), scale);
        const rank_t cutoff = is_leader() ? list.cutoff(found.inside.floor, by, found.goal) : 0;
        return from_first_warp([&] { return from_lane(0, team::gather(cutoff)); });
      }
      found.inside = listed.inside;
    }
    if (found.inside.all_tied()) return cutoff_among_ties(part, scale, found, by);
    found = narrow_by_tokens(part, scale, found, by, first_round);
    if (found.amount == 0) return inside.floor;
  }
}

}  // namespace logitkit::detail
