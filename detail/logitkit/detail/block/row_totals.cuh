// The totals of a stretch of the ranking: what normalises it, how many it holds, and which they are.
//
// A total always adds up groups' own masses, with the tokens outside left out of each group's sum. So it is
// the same bits from the summaries or from a second look, and from a cutoff or from a mask.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/normaliser.cuh>
#include <logitkit/detail/thread/row_plan.cuh>

#include <cuda/std/functional>

namespace logitkit::detail {

/// What the first pass found of the stages that hold a whole row. What it did not keep is 0.
struct whole_totals {
  u64 raw_mass;
  u64 processed_mass;
  u64 moment;
  u64 larger;  ///< Than the scored token's value.
};

struct warp_summer {
  LOGITKIT_DEVICE u64 operator()(u64 word) const { return warp_sum(word); }
};

/// One of so many threads' share of the totals of one channel's summaries.
template <bool WithMoments, int Threads, class Part>
LOGITKIT_DEVICE row_totals add_summaries(const Part& part, row_scale scale, int maxima_plane, int sums_plane,
                                         int thread) {
  const weigher weights = scale.weights();
  const auto add = [&](row_totals& own, int group) {
    const float maximum = part.plane(maxima_plane)[group];
    const float sum = part.plane(sums_plane)[group];
    own.mass += weights.group_mass(maximum, sum);
    if (WithMoments)
      own.moment += weights.group_moment(maximum, {sum, part.plane(part.planes().moments)[group]});
  };
  row_totals own{};
  int group = thread;
#pragma unroll 1
  for (; group + (3 * Threads) < part.groups(); group += 4 * Threads) {
#pragma unroll
    for (int i = 0; i < 4; ++i) add(own, group + (i * Threads));
  }
#pragma unroll 1
  for (; group < part.groups(); group += Threads) add(own, group);
  return own;
}

/// For every thread. `counted` is its result of the first pass.
template <class Part>
LOGITKIT_DEVICE whole_totals total_summaries(Part& part, const row_plan& plan, u32 raw_top_key, u32 top_key,
                                             u32 counted) {
  const auto add_channel = [&](channel_plan channel, row_scale scale, int maxima_plane, int sums_plane) {
    if (channel.moments)
      return add_summaries<true, Part::threads>(part, scale, maxima_plane, sums_plane, thread_id());
    return channel.sums
               ? add_summaries<false, Part::threads>(part, scale, maxima_plane, sums_plane, thread_id())
               : row_totals{};
  };
  const row_totals raw =
      add_channel(Part::job_t::has_stats ? plan.raw : channel_plan{}, {raw_top_key, tempering::unit()},
                  Part::job_t::has_serving ? plan.raw_maxima : 0, part.planes().raw_sums);
  const row_totals processed = add_channel(plan.processed, {top_key, plan.by}, 0, summary_planes::sums);
  if (plan.style == pass_style::one_sum) {
    const u64 mass = part.team().reduce(words<1>{raw.mass + processed.mass}, warp_summer{})[0];
    return {mass, mass, 0, 0};
  }
  const words<4> all = part.team().reduce(
      words<4>{raw.mass, processed.mass, raw.moment + processed.moment, counted}, warp_summer{});
  return {all[0], all[1], all[2], all[3]};
}

/// The rank that one thread of the team passes, while the others pass it too or 0. For every thread.
template <class Part>
LOGITKIT_DEVICE rank_t share_rank(Part& part, rank_t rank) {
  return part.team().reduce(words<1>{rank}, [](u64 word) { return warp_max(word); })[0];
}

/// A token's value, from the block that holds it. For every thread.
template <class Part>
LOGITKIT_DEVICE float share_value(Part& part, int token) {
  const bool reads = thread_id() == 0 && part.holds(token);
  return __uint_as_float(
      static_cast<u32>(share_rank(part, reads ? __float_as_uint(part.reader().at(token)) : 0)));
}

/// A group's totals in its first lane, and 0 in the others. Every lane must call this.
template <int Items>
LOGITKIT_DEVICE row_totals totals_of_group(const slice<Items>& values, row_scale scale, bool with_moment) {
  const float maximum = slice<Items>::group_max(values.max());
  const group_moments sums = with_moment ? values.group_sum_and_moment(scale.by, maximum)
                                         : group_moments{values.group_sum(scale.by, maximum), 0};
  if (!slice<Items>::starts_group()) return {};
  const weigher weights = scale.weights();
  return {weights.group_mass(maximum, sums.sum), with_moment ? weights.group_moment(maximum, sums) : 0};
}

/// A second look at the tokens from a floor up. For every thread.
template <class Part>
class survey {
  using slice_t = Part::slice_t;

 public:
  /// `exported` names the outputs that describe those tokens, if any.
  LOGITKIT_DEVICE survey(Part& part, row_scale scale, rank_t floor, const kept_set& exported, int row)
      : part_(part), scale_(scale), floor_(floor), exported_(exported), row_(row) {}

  /// With `exports` it also writes the kept set.
  LOGITKIT_DEVICE row_totals run(bool with_moments, bool exports) {
    if (exports && exported_.mask != nullptr) {
      reset_mask(part_, exported_.mask, row_, -1);
      __syncthreads();
    }
    row_totals own{};
    u32 count = 0;
    part_.revisit_from(floor_, [&](slice_t& values) {
      const float low = values.cut_at(floor_);
      if (exports) count += note_kept(values, low);
      values.drop_below(low);
      const row_totals of_group = totals_of_group(values, scale_, with_moments);
      own = {own.mass + of_group.mass, own.moment + of_group.moment};
    });
    if (exports && exported_.cutoff != nullptr) {
      const rank_t last = ~share_rank(part_, ~last_);
      if (part_.team().is_first_thread())
        exported_.cutoff[row_] = {value_of(key_of_rank(last)), token_of_rank(last)};
    }
    const words<3> all = part_.team().reduce(words<3>{own.mass, own.moment, count}, warp_summer{});
    if (exports && exported_.size != nullptr && part_.team().is_first_thread())
      exported_.size[row_] = static_cast<std::int32_t>(all[2]);
    return {all[0], all[1]};
  }

  /// Leaves in the part's words only the bit of `token`, which may be -1.
  LOGITKIT_DEVICE static void reset_mask(const Part& part, std::int32_t* mask, int row, int token) {
#pragma unroll 1
    for (int group = thread_id(); group < part.groups(); group += Part::threads) {
      const auto bit = static_cast<u32>(token - part.first_token(group));
      *word_of(part, mask, row, part.first_token(group)) =
          static_cast<std::int32_t>(bit < group_tokens ? 1U << bit : 0);
    }
  }

 private:
  LOGITKIT_DEVICE static std::int32_t* word_of(const Part& part, std::int32_t* mask, int row, u32 token) {
    return mask + (row * mask_words(part.vocab())) + (token / group_tokens);
  }

  LOGITKIT_DEVICE int note_kept(const slice_t& values, float low) {
    const u32 kept = values.within(low, ieee::largest);
    if (exported_.mask != nullptr) {
      const u32 word = slice_t::across_group(kept << (static_cast<u32>(values.first) % group_tokens),
                                             cuda::std::bit_or<>{});
      if (slice_t::starts_group() && word != 0)
        *word_of(part_, exported_.mask, row_, values.first) = static_cast<std::int32_t>(word);
    }
    if (exported_.cutoff != nullptr && kept != 0) {
      float lowest = ieee::infinity;
#pragma unroll
      for (const float x : values.values) lowest = ieee::at_least(x, low) ? ieee::min(lowest, x) : lowest;
      const u32 key = key_of(lowest);
      const int last_tie = cuda::std::bit_width(values.within(value_of(key), value_of(key))) - 1;
      last_ = min(last_, rank_of(key, values.first + last_tie));
    }
    return __popc(kept);
  }

  Part& part_;
  row_scale scale_;
  rank_t floor_;
  const kept_set& exported_;
  int row_;
  rank_t last_ = UINT64_MAX;
};

/// The number of tokens from a floor up. For every thread.
template <class Part>
LOGITKIT_DEVICE u64 count_from(Part& part, rank_t floor) {
  u64 own = 0;
  part.revisit_from(floor, [&](Part::slice_t& values) {
    own += __popc(values.within(values.cut_at(floor), ieee::largest));
  });
  return part.team().reduce(words<1>{own}, warp_summer{})[0];
}

}  // namespace logitkit::detail
