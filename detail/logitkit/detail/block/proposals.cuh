// Top-p by rejection: draw proposals from the whole distribution, and keep the first one in the nucleus.
//
// A token is in the nucleus if the mass ranked ahead of it is short of the quota. Here that mass is only
// bracketed, which is much cheaper than finding the cutoff. A verdict needs a margin that covers every
// rounding, so it always agrees with the cutoff; a closer call is left to the cutoff itself.
#pragma once

#include <logitkit/detail/block/row_cdf.cuh>
#include <logitkit/random.hpp>

#include <cuda/std/utility>

namespace logitkit::detail {

struct nucleus {
  u64 total;       ///< The mass that p is a share of.
  u64 goal;        ///< That share.
  rank_t floor;    ///< Of another filter, which rejects what is below it.
  bool keep_ties;  ///< Whether only larger values count as ahead.
  bool has_sums;   ///< Whether the first pass kept sums, and `total` is theirs.
};

template <class Part>
class proposals {
 public:
  LOGITKIT_DEVICE proposals(Part& part, row_scale scale) : part_(part), scale_(scale) {}

  /// Comes first. The proposals stay in shared memory for the other calls.
  LOGITKIT_DEVICE void draw(const row_cdf<Part>& cdf) const {
    located_token* drawn = part_.memory().proposals;
#pragma unroll 1
    for (int i = part_.team().warp(); i < top_p_proposals; i += Part::team_t::warps) {
      const located_token token = cdf.locate(quota::drawn(part_.memory().bits[i]).of(cdf.total()));
      // One block holds it, or none if the logits changed under the kernel.
      if (token.rank != 0 || (cdf.total() == 0 && Part::team_t::is_leader())) {
        part_.team().announce(reinterpret_cast<u64*>(drawn + i),
                              words<2>{token.rank, static_cast<u64>(token.ties_before)});
      }
    }
    if (part_.team().warp() == 0) part_.team().await_delivery(2 * top_p_proposals);
    __syncthreads();
  }

  /// The token of the first proposal from a cutoff up, or -1.
  [[nodiscard]] LOGITKIT_DEVICE int first_kept(rank_t cutoff) const {
    const int first = first_bit(from(cutoff));
    return first < 0 ? -1 : token_of_rank(part_.memory().proposals[first].rank);
  }

  /// The token of the first proposal in the nucleus, or -1 if there is none or the call is too close.
  [[nodiscard]] LOGITKIT_DEVICE int first_surely_in(const nucleus& set) const {
    const units unit(set, part_.vocab());
    u32 alive = from(set.floor);
    // Nothing but the rest of the row can be ahead of a token, which settles a heavy one for free.
    u32 accepted =
        alive & each([&](const located_token& token) {
          return units::whole - min(unit.of(weight_of(token)), units::whole) + unit.margin < unit.goal;
        });
#pragma unroll 1
    for (int first = 0; first < top_p_proposals; first += batch) {
      const u32 members = low_bits(batch) << static_cast<u32>(first);
#pragma unroll 1
      for (int pass = set.has_sums ? 0 : 1; pass < 2; ++pass) {
        const u32 before_accepted = (accepted - 1) & ~accepted;
        const u32 pending = alive & members & before_accepted;
        if (pending == 0) break;
        const verdicts found = judge(set, unit, first, pending, pass == 0);
        accepted |= found.accepted & pending;
        alive &= ~(found.rejected & pending);
      }
      if ((alive & members) != 0) {
        const int winner = first_bit(alive);
        return first_bit(accepted) == winner ? token_of_rank(part_.memory().proposals[winner].rank) : -1;
      }
    }
    return -1;
  }

 private:
  static constexpr int batch = proposal_batch;

  struct verdicts {
    u32 accepted;
    u32 rejected;
  };

  // Brackets are kept in 32 bits, where warps add in one instruction.
  struct units {
    static constexpr u32 whole = 1U << 30U;
    float per_weight;
    u32 goal;
    // Weights that are computed by way of a group's maximum differ from direct ones by under 2^-17 of
    // themselves, and each slice and group is rounded by half a unit.
    u32 margin;

    LOGITKIT_DEVICE units(const nucleus& set, int vocab)
        : per_weight(static_cast<float>(whole) / to_weight(set.total)),
          goal(of(to_weight(set.goal))),
          margin((whole >> 16U) + (vocab / Part::items) + (vocab / group_tokens)) {}

    [[nodiscard]] LOGITKIT_DEVICE u32 of(float weight) const { return __float2uint_rn(weight * per_weight); }
  };

  // A bit for each proposal.
  template <class Predicate>
  LOGITKIT_DEVICE u32 each(Predicate holds) const {
    return ballot(holds(part_.memory().proposals[lane_id() % top_p_proposals])) & low_bits(top_p_proposals);
  }

  [[nodiscard]] LOGITKIT_DEVICE u32 from(rank_t floor) const {
    return each([&](const located_token& token) { return token.rank >= floor; });
  }

  [[nodiscard]] LOGITKIT_DEVICE float weight_of(const located_token& token) const {
    return scale_.weights().weight(value_of(key_of_rank(token.rank)));
  }

  // One thread's share of the brackets of a batch of proposals.
  struct brackets {
    // Cutoffs at the start of each proposal's group, so that one bound serves a whole slice.
    rank_t ahead_from[batch];
    u32 most_behind[batch];  // Of a group's mass, when its maximum is ahead.
    u32 sums[2 * batch];     // The masses known to be ahead, then those that may be.

    // Returns false, and adds nothing, if the group hides too much mass behind its maximum.
    LOGITKIT_DEVICE bool add_summary(int first_token, float maximum, u32 heaviest, u32 hidden) {
      if (hidden >= units::whole / 256) return false;
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const bool is_ahead = ieee::at_least(maximum, lowest_kept(ahead_from[i], first_token));
        const u32 doubtful = min(hidden, most_behind[i]);
        sums[i] += is_ahead ? heaviest + hidden - doubtful : 0;
        sums[batch + i] += is_ahead ? doubtful : 0;
      }
      return true;
    }

    // For the first so many of the batch.
    template <int Count>
    LOGITKIT_DEVICE void add_slice(const Part::slice_t& values, const weigher& weights, const units& unit) {
      float least[Count];
      float ahead[Count] = {};
#pragma unroll
      for (int i = 0; i < Count; ++i) least[i] = lowest_kept(ahead_from[i], values.first);
#pragma unroll
      for (const float x : values.values) {
        const float weight = weights.weight(x);
#pragma unroll
        for (int i = 0; i < Count; ++i) ahead[i] = fmaf(ieee::one_if_at_least(x, least[i]), weight, ahead[i]);
      }
#pragma unroll
      for (int i = 0; i < Count; ++i) sums[i] += unit.of(ahead[i]);
    }

    // For a whole warp.
    LOGITKIT_DEVICE void add_to(u32* of_block) const {
      u32 own = 0;
#pragma unroll
      for (int i = 0; i < 2 * batch; ++i) {
        const u32 sum = warp_sum(sums[i]);
        if (lane_id() == i) own = sum;
      }
      if (own != 0) atomicAdd(&of_block[lane_id()], own);
    }
  };

  // With `sparing`, only groups that hide much mass behind their maximum are read again.
  [[nodiscard]] LOGITKIT_DEVICE verdicts judge(const nucleus& set, const units& unit, int first, u32 pending,
                                               bool sparing) const {
    const weigher weights = scale_.weights();
    brackets found{};
    u32 lowest = UINT32_MAX;
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const rank_t rank = part_.memory().proposals[first + i].rank;
      const u32 key =
          (pending >> static_cast<u32>(first + i) & 1U) != 0 ? key_of_rank(rank) : infinity_key - 1;
      found.ahead_from[i] = rank_of(key, (set.keep_ties ? 0 : token_of_rank(rank) & -group_tokens) - 1);
      found.most_behind[i] = unit.of(weights.weight(value_of(key_of_rank(rank))) * (group_tokens - 1));
      lowest = min(lowest, key);
    }
    const auto needs_reading = [&](int group, float maximum) {
      const bool matters = ieee::at_least(maximum, value_of(lowest));
      if (!sparing || !matters) return matters;
      const float heaviest = weights.weight(maximum);
      return !found.add_summary(part_.first_token(group), maximum, unit.of(heaviest),
                                unit.of(heaviest * (part_.group_sum(group) - 1.0F)));
    };
    part_.revisit(needs_reading, [&](const Part::slice_t& values) {
      if (pending == 1U << static_cast<u32>(first)) return found.template add_slice<1>(values, weights, unit);
      found.template add_slice<batch>(values, weights, unit);
    });
    found.add_to(part_.memory().count.ahead);
    return part_.team().from_first_warp([&] { return conclude(set, unit, first); });
  }

  [[nodiscard]] LOGITKIT_DEVICE verdicts conclude(const nucleus& set, const units& unit, int first) const {
    const u32 own =
        lane_id() < 2 * batch ? cuda::std::exchange(part_.memory().count.ahead[lane_id()], 0U) : 0;
    const u32 sum = part_.team().sum(own);
    const located_token& token = part_.memory().proposals[first + (lane_id() % batch)];
    const u32 known =
        sum + (set.keep_ties ? 0 : unit.of(weight_of(token) * static_cast<float>(token.ties_before)));
    const u32 possible = known + __shfl_down_sync(all_lanes, sum, batch);
    const auto bits = [&](bool holds) {
      return (ballot(holds) & low_bits(batch)) << static_cast<u32>(first);
    };
    return {bits(possible + unit.margin < unit.goal), bits(known > unit.goal + unit.margin)};
  }

  Part& part_;
  row_scale scale_;
};

}  // namespace logitkit::detail
