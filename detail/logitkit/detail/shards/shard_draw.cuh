// The draw from a sharded row that no list decides. The ranks exchange the masses of the sets that it may
// need, and then each finds the draws that fall among its own tokens.
#pragma once

#include <logitkit/detail/block/row_cdf.cuh>
#include <logitkit/detail/shards/shard_state.cuh>

namespace logitkit::detail {

/// For every thread.
template <class Part>
class shard_draw {
 public:
  LOGITKIT_DEVICE shard_draw(Part& part, shard_state& state, const row_plan& plan, const mailbox& mail)
      : part_(part),
        state_(state),
        mail_(mail),
        asked_(plan.asked),
        scale_{state.top_key, plan.by},
        min_p_cutoff_(plan.min_p_cutoff(state.top_key)) {}

  /// After top-k's search. It starts top-p's.
  LOGITKIT_DEVICE void send_totals() const {
    // The top token alone weighs 1, and the margin covers the rounding of any total.
    const rank_t nucleus_floor =
        cutoff_sparing(scale_.top_key, asked_.temperature, 1 - asked_.top_p - 0x1p-14F, part_.vocab());
    state_.update([&] {
      if (!has_last_min_p()) state_.cutoff = max(state_.cutoff, min_p_cutoff_);
      // The quota follows from the totals.
      state_.search = {key_of_rank(nucleus_floor), scale_.top_key, asked_.has_top_p() ? 1U : 0U};
    });
    const bool is_cut = asked_.has_top_k() || (asked_.has_min_p() && !has_last_min_p());
#pragma unroll 1
    for (int set = 0; set < measured_sets; ++set) {
      const auto which = static_cast<measured_set>(set);
      const bool is_whole = which == measured_set::whole;
      const bool is_last = which == measured_set::above_last_min_p;
      if (!(is_whole ? asked_.needs_row_mass() : is_cut && !is_last) && !(is_last && has_last_min_p()))
        continue;
      const u64 total = built(is_whole, is_last ? max(state_.cutoff, min_p_cutoff_) : state_.cutoff).total();
      if (thread_id() == 0) mail_.own(mail_.sent.totals)[set] = total;
    }
  }

  LOGITKIT_DEVICE void receive_totals() const {
    if (thread_id() < measured_sets)
      state_.measured[thread_id()] = mail_.share_of(mail_.received.totals + thread_id());
    state_.update([&] {
      const measured_set base = asked_.needs_row_mass() ? measured_set::whole : measured_set::before_top_p;
      if (asked_.has_top_p())
        state_.search.rest = quota::nucleus(asked_.top_p).of(state_.mass_of(base).total);
    });
  }

  /// After top-p's search. Returns the first draw that has fallen on a kept token here, as its priority
  /// above its token, or 0.
  [[nodiscard]] LOGITKIT_DEVICE u64 draw() const {
    const rank_share kept = kept_mass();
    state_.update([&] { state_.cutoff = max(state_.cutoff, min_p_cutoff_); });
    const bool proposes = asked_.has_proposals();
    const bool proposes_from_whole = !asked_.has_min_p_first();
    source from{proposes_from_whole, min_p_cutoff_,
                state_.mass_of(proposes_from_whole ? measured_set::whole : measured_set::before_top_p), 0,
                top_p_proposals};
    // A loop, so that the CDF is compiled once.
#pragma unroll 1
    for (bool is_last = !proposes;; is_last = true) {
      if (is_last) from = {!asked_.has_filter(), state_.cutoff, kept, proposes ? top_p_proposals : 0, 1};
      if (const u64 found = first_kept(from); found != 0 || is_last) return found;
    }
  }

 private:
  // A set, and the draws that are made from it.
  struct source {
    bool is_whole;
    rank_t floor;
    rank_share mass;
    int first_draw;
    int draws;
  };

  [[nodiscard]] LOGITKIT_DEVICE u64 first_kept(const source& from) const {
    // A warp has at most one draw.
    static_assert(top_p_proposals <= Part::team_t::warps);
    const int index = from.first_draw + part_.team().warp();
    const u64 target =
        part_.team().warp() < from.draws ? quota::drawn(part_.memory().bits[index]).of(from.mass.total) : 0;
    const bool is_own = target > from.mass.before && target - from.mass.before <= from.mass.own;
    if (__syncthreads_or(static_cast<int>(is_own)) == 0) return 0;
    const row_cdf<Part> cdf = built(from.is_whole, from.floor);
    const rank_t rank = is_own ? cdf.locate(target - from.mass.before).rank : 0;
    const u64 found =
        static_cast<u64>(draws_per_token - index) << 32U | static_cast<u32>(token_of_rank(rank));
    return share_rank(part_, rank >= state_.cutoff ? found : 0);
  }

  [[nodiscard]] LOGITKIT_DEVICE bool has_last_min_p() const {
    return asked_.has_top_p() && asked_.has_min_p() && asked_.min_p_last;
  }

  [[nodiscard]] LOGITKIT_DEVICE rank_share kept_mass() const {
    if (!asked_.has_top_p())
      return state_.mass_of(asked_.has_filter() ? measured_set::before_top_p : measured_set::whole);
    const bool min_p_cuts = has_last_min_p() && key_of_rank(min_p_cutoff_) > state_.search.ceiling;
    return min_p_cuts ? state_.mass_of(measured_set::above_last_min_p) : state_.nucleus;
  }

  [[nodiscard]] LOGITKIT_DEVICE row_cdf<Part> built(bool is_whole, rank_t floor) const {
    row_cdf<Part> cdf(part_, scale_, is_whole ? summand::whole_groups : summand::kept_masses,
                      is_whole ? keep_all : floor);
    cdf.build();
    return cdf;
  }

  Part& part_;
  shard_state& state_;
  const mailbox& mail_;
  const request& asked_;
  row_scale scale_;
  rank_t min_p_cutoff_;
};

}  // namespace logitkit::detail
