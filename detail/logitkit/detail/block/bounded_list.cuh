// The shortlist of a processed row, made without processing the row.
//
// Penalties that only lower logits leave the masked maxima as upper bounds. So the tokens that can end up
// above a floor are those that start above it, and those with a sparse bias. A thread evaluates each. If too
// few stay above the floor, it is lowered.
#pragma once

#include <logitkit/detail/block/bracket.cuh>
#include <logitkit/detail/block/row_totals.cuh>
#include <logitkit/detail/block/shortlist.cuh>

namespace logitkit::detail {

/// How many bounds to start with. Only speed depends on it. A frequency penalty pushes more of the best
/// tokens down as the history grows.
LOGITKIT_DEVICE u32 first_try(int wanted, const processors& steps, int history) {
  if (steps.is_only_mask()) return wanted;
  const float spare = 0.25F + fminf(2, steps.penalty.frequency * static_cast<float>(history) * (1 / 6000.0F));
  return wanted + static_cast<u32>(static_cast<float>(wanted) * spare) + 2;
}

/// For every thread, after `masked_pass::find_bounds`.
template <class Part>
class bounded_list {
  using slice_t = Part::slice_t;

 public:
  struct outcome {
    rank_t top;
    u64 raw_mass;
    listing listed;
  };

  LOGITKIT_DEVICE bounded_list(Part& part, const processors& steps) : part_(part), steps_(steps) {}

  /// Gives the leader every token from `floor()` up: at least `wanted`, or all that there are. It starts with
  /// the `tried` best bounds. `raw_mass(thread)` is one thread's share, among half of a block's, of a sum
  /// that travels along. The tokens may not fit.
  template <class RawMass>
  LOGITKIT_DEVICE outcome make(u32 bound_key, int wanted, u64 tried, RawMass raw_mass) {
#pragma unroll 1
    for (;; tried *= 3) {
      floor_ = floor_from_maxima(part_, {bound_key, tempering::unit()}, keep_all, measure::count, tried);
      collect_candidates();
      // The later warps usually have no candidates.
      const bool sums = part_.team().warp() >= Part::team_t::warps / 2;
      const rank_t best = evaluate_candidates();
      const outcome found = count(best, sums ? warp_sum(raw_mass(thread_id() - (Part::threads / 2))) : 0);
      hand_in(part_, found.listed);
      if (found.listed.count >= wanted || floor_ == keep_all) return found;
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE rank_t floor() const {
    if (!has(Part::kind, feature::beams) || floor_ == keep_all) return floor_;
    // Rounding can give a logit below the floor the log-prob of one above it.
    return with_all_ties(key_of(steps_.input<Part::kind>(value_of(key_of_rank(floor_) - 1))) + 1);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE float low() const { return value_of(key_of_rank(floor_)); }

  LOGITKIT_DEVICE void collect_candidates() {
    auto& memory = part_.memory();
    part_.used_tally();  // They share its memory.
    part_.revisit([&](int /*group*/, float bound) { return ieee::at_least(bound, low()); },
                  [&](const slice_t& values, const processors::fetched& group) {
                    const u32 skipped = static_cast<u32>(values.first) % group_tokens;
                    u32 hits = values.within(low(), ieee::largest) & (group.allowed >> skipped);
                    if (hits == 0) return;
                    const token_counts::run seen =
                        steps_.penalty.counts.part_of(group.seen, skipped, Part::items);
                    if ((hits & seen.seen) != 0) steps_.penalty.counts.prefetch(seen);
                    int at = atomicAdd(&memory.count.candidates, __popc(hits));
#pragma unroll 1
                    for (; hits != 0 && at < shortlist_capacity; hits &= hits - 1)
                      memory.candidates[at++] = values.first + first_bit(hits);
                  },
                  [&](int first, int /*later*/) {
                    return part_.holds(first) ? steps_.fetch<Part::kind>(first) : processors::fetched{};
                  });
    __syncthreads();
  }

  // Returns the best rank that this thread has listed.
  LOGITKIT_DEVICE rank_t evaluate_candidates() {
    auto& memory = part_.memory();
    const int collected = memory.count.candidates;
    const int in_all = collected > shortlist_capacity ? 0 : collected + steps_.sparse.size();
    const rank_t listed_from = floor();
    rank_t best = 0;
#pragma unroll 1
    for (int i = thread_id(); i < in_all; i += Part::threads) {
      const bool is_collected = i < collected;
      const int token = is_collected ? memory.candidates[i] : steps_.sparse.token_at(i - collected);
      if (!part_.holds(token)) continue;
      const float raw = part_.reader().raw_at(token);
      slice<1> one{token, {steps_.input<Part::kind>(raw)}};
      const int first_bias = steps_.sparse.add_to(one.values[0], token, i - collected, steps_.touched);
      if (key_of(one.values[0]) < key_of_rank(listed_from)) continue;
      const processors::facts known = steps_.look_up<1>(steps_.fetch<Part::kind>(token), token);
      const bool is_collected_too = ieee::at_least(raw, low()) && (known.allowed & 1U) != 0;
      if (!is_collected && (is_collected_too || first_bias != i - collected)) continue;
      steps_.mask_and_penalise<Part::kind>(one, known);
      const listed_token listed{one.values[0], token};
      if (listed.rank() < listed_from) continue;
      best = max(best, listed.rank());
      if (const int at = atomicAdd(&memory.count.listed, 1); at < shortlist_capacity)
        memory.shortlist[at] = listed;
    }
    return best;
  }

  LOGITKIT_DEVICE outcome count(rank_t best, u64 mass_of_warp) {
    auto& team = part_.team();
    team.publish(words<2>{warp_max(best), mass_of_warp});
    return team.from_first_warp([&] {
      auto& counts = part_.memory().count;
      const int own = counts.candidates > shortlist_capacity ? counts.candidates : counts.listed;
      const words<2> of_warps = team.template published<2>();
      const words<3> each =
          team.gather(words<3>{static_cast<u64>(own), warp_max(of_warps[0]), warp_sum(of_warps[1])});
      __syncwarp();
      if (lane_id() == 0) counts.candidates = counts.listed = 0;
      return outcome{warp_max(each[1]), warp_sum(each[2]),
                     await_list(part_, own, team.total_of(static_cast<u32>(each[0])))};
    });
  }

  Part& part_;
  const processors& steps_;
  rank_t floor_ = keep_all;
};

}  // namespace logitkit::detail
