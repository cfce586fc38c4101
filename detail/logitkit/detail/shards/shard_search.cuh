// The exact cutoff of a sharded row, by count or by mass, in a fixed number of exchanges.
//
// Each exchange is a histogram of the keys that may still hold it. Its bins are even in the keys, where a
// lone GPU's are even in the values, since only that bounds the rounds.
#pragma once

#include <logitkit/detail/block/cutoff_search.cuh>
#include <logitkit/detail/block/row_totals.cuh>
#include <logitkit/detail/shards/schedule.hpp>
#include <logitkit/detail/shards/shard_state.cuh>

namespace logitkit::detail {

/// For every thread, while the state has a search.
template <class Part>
class shard_search {
 public:
  LOGITKIT_DEVICE shard_search(Part& part, shard_state& state, const row_plan& plan, const mailbox& mail,
                               key_digits digits)
      : part_(part),
        state_(state),
        mail_(mail),
        search_(state.search),
        scale_{state.top_key, plan.by},
        keep_ties_(plan.asked.keep_ties),
        bins_(digits.bins()),
        shift_(max(digits.zero_bits, cuda::std::bit_width(search_.ceiling - search_.floor) - digits.bits)),
        is_last_(shift_ == digits.zero_bits) {}

  LOGITKIT_DEVICE void send(measure by, int section) const {
    const rank_t floor = max(state_.cutoff, with_all_ties(search_.floor));
    fill_histogram(part_, scale_, {floor, search_.ceiling}, by,
                   [&](float x) { return static_cast<int>((search_.ceiling - key_of(x)) >> shift_); });
    __syncthreads();
    for (int bin = thread_id(); bin < bins_; bin += Part::threads)
      mail_.own(section)[bin] = part_.used_tally().get(bin);
  }

  LOGITKIT_DEVICE void receive(measure by, int section) const {
    // A thread has at most one bin.
    static_assert(shard_layout::max_bins <= Part::threads);
    const rank_share own = thread_id() < bins_ ? mail_.share_of(section + thread_id()) : rank_share{};
    auto& counters = part_.fresh_tally();
    counters.set(thread_id(), own.total);
    const crossing reached = part_.team().from_first_warp([&] {
      return counters.find(part_.team(), scope::block, measure::mass, quota::exactly(search_.rest));
    });
    const bool is_above = !reached.found() || thread_id() < reached.index;
    const words<3> above =
        part_.team().reduce(is_above ? words<3>{own.before, own.own, own.total} : words<3>{}, warp_summer{});

    rank_share kept{above[0], above[1], above[2]};
    key_search next{};
    rank_t cutoff = state_.cutoff;
    if (reached.found()) {
      next.ceiling = search_.ceiling - (static_cast<u32>(reached.index) << shift_);
      next.floor = next.ceiling - min(next.ceiling - search_.floor, (1U << shift_) - 1);
      next.rest = is_last_ ? 0 : reached.rest;
      if (is_last_)
        kept.add(split_ties(by, mail_.share_of(section + reached.index), reached.rest, next.ceiling, cutoff));
    }
    state_.update([&] {
      state_.search = next;
      state_.cutoff = cutoff;
      if (by == measure::mass) state_.nucleus.add(kept);
    });
  }

 private:
  // The ranks are in id order, so at most one keeps some of its ties and not all. Returns what is kept.
  LOGITKIT_DEVICE rank_share split_ties(measure by, rank_share tied, u64 rest, u32 key,
                                        rank_t& cutoff) const {
    cutoff_search<Part> own(part_, scale_, false);
    const u64 each = max(own.amount_of(key, by), u64{1});
    const rank_share kept = keep_ties_ ? tied : tied.up_to((rest + each - 1) / each * each);
    cutoff = max(cutoff, with_all_ties(kept.own == 0 ? key + 1 : key));
    if (kept.own != 0 && kept.own != tied.own)
      cutoff = own.cutoff_among_ties(cutoff, by, quota::exactly(kept.own));
    return kept;
  }

  Part& part_;
  shard_state& state_;
  const mailbox& mail_;
  key_search search_;
  row_scale scale_;
  bool keep_ties_;
  int bins_;
  int shift_;
  bool is_last_;  // Whether each bin is one key.
};

}  // namespace logitkit::detail
