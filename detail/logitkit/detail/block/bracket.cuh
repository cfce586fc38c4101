// Brackets around a cutoff, narrowed by histograms, and a first one that needs no second look at the row.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/row_scale.cuh>

namespace logitkit::detail {

/// A window that holds a cutoff, and the quota left for its tokens.
struct bracket {
  window inside;
  u64 rest;
  u64 amount;  ///< What the whole window holds, or 0 if the quota is out of reach.
};

template <class Bins>
LOGITKIT_DEVICE bracket bracket_at(const crossing& reached, window inside, const Bins& bins) {
  return reached.found() ? bracket{bins.part_of(inside, reached.index), reached.rest, reached.amount}
                         : bracket{inside, 0, 0};
}

/// The bin of the row's tally where the team's histograms of a window reach a quota. For every thread.
template <class Part>
LOGITKIT_DEVICE bracket narrow(Part& part, window inside, const row_bins& bins, measure by, quota goal) {
  return part.team().from_first_warp([&] {
    return bracket_at(part.memory().row_tally.find(part.team(), scope::team, by, goal), inside, bins);
  });
}

/// A rough bracket of where the threads' peaks reach a count. For every thread.
template <class Part>
LOGITKIT_DEVICE bracket narrow_by_peaks(Part& part, window inside, u32 count) {
  const peak_bins bins(inside, true);
  part.fresh_tally().add_one_if(inside.has_key(key_of(part.peak_value())), bins.bin(part.peak_value()));
  return part.team().from_first_warp(
      [&] { return bracket_at(part.memory().row_tally.find_packed(part.team(), count), inside, bins); });
}

/// A floor for a cutoff, from maxima that the first pass left: where they reach an amount, the tokens have
/// too. `floor` keeps all its ties, and is returned if the maxima fall short.
template <class Part>
LOGITKIT_DEVICE rank_t floor_from_maxima(Part& part, row_scale scale, rank_t floor, measure by, u64 amount) {
  bracket found{scale.down_to(floor), amount, 0};
  // A further round pays only where the logits are so close together that one bin holds a crowd.
  const auto is_close = [&] { return found.amount <= amount / 2 + 16; };
  // The threads' peaks are at hand, but give a close floor only while most of them are below it.
  const bool is_few = amount * 4 <= u64{Part::threads} * part.team().size();
  // Rough bins save a team one of two exchanges.
  if (by == measure::count && is_few && part.team().size() > 1 && !found.inside.all_tied()) [[likely]] {
    found = narrow_by_peaks(part, found.inside, static_cast<u32>(amount));
    if (is_close()) [[likely]]
      return found.inside.floor;
  }
  if (by == measure::count &&
      amount > static_cast<u64>(max(Part::threads, part.max_groups())) * part.team().size())
    return floor;
  const bool of_groups = by == measure::count && part.has_summaries() && !is_few;
#pragma unroll 1
  for (int round = 0; round < 2 && !found.inside.all_tied(); ++round) {
    const row_bins bins(found.inside, round == 0);
    auto& counters = part.fresh_tally();
    const auto is_inside = [&](float x) { return found.inside.has_key(key_of(x)); };
    if (of_groups) {
#pragma unroll 4
      for (int group = thread_id(); group < part.groups(); group += Part::threads) {
        counters.add_one_if(is_inside(part.group_max(group)), bins.bin(part.group_max(group)));
      }
    } else if (by == measure::count) {
      counters.add_one_if(is_inside(part.peak_value()), bins.bin(part.peak_value()));
    } else {
      counters.add_if(is_inside(part.peak_value()), bins.bin(part.peak_value()),
                      scale.weights().mass(part.peak_value()));
    }
    found = narrow(part, found.inside, bins, by, quota::exactly(found.rest));
    if (by == measure::mass || is_close()) break;
  }
  return found.inside.floor;
}

}  // namespace logitkit::detail
