// The totals of a stretch of the ranking: what normalises it, how many it holds, and which they are.
//
// A total always adds up groups' own masses, with the tokens outside left out of each group's sum. So it is
// the same bits from the summaries or from a second look, and from a cutoff or from a mask.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/normaliser.cuh>

#include <cuda/std/functional>

namespace logitkit::detail {

/// This thread's share of the whole row's. Planes of 0 were not kept.
template <class Part>
LOGITKIT_DEVICE row_totals totals_from_summaries(const Part& part, row_scale scale, int sums_plane,
                                                 int moments_plane) {
  const weigher weights = scale.weights();
  row_totals own;
#pragma unroll 4
  for (int group = thread_id(); group < part.groups(); group += Part::threads) {
    const float sum = part.plane(sums_plane)[group];
    own.mass += weights.group_mass(part.group_max(group), sum);
    if (moments_plane != 0)
      own.moment += weights.group_moment(part.group_max(group), {sum, part.plane(moments_plane)[group]});
  }
  return own;
}

/// For every thread, from its share.
template <class Part>
LOGITKIT_DEVICE row_totals add_up(Part& part, const row_totals& own, bool mass_alone) {
  const auto sum = [](u64 word) { return warp_sum(word); };
  if (mass_alone) return {part.team().reduce(words<1>{own.mass}, sum)[0]};
  const words<3> all = part.team().reduce(words<3>{own.mass, own.moment, own.count}, sum);
  return {all[0], all[1], all[2]};
}

/// The rank that one thread of the team passes, while the others pass it too or 0. For every thread.
template <class Part>
LOGITKIT_DEVICE rank_t share_rank(Part& part, rank_t rank) {
  return part.team().reduce(words<1>{rank}, [](u64 word) { return warp_max(word); })[0];
}

/// A second look at the tokens from a floor up. For every thread.
template <class Part>
class survey {
  using slice_t = Part::slice_t;

 public:
  /// `exported` names the outputs that describe those tokens, if any.
  LOGITKIT_DEVICE survey(Part& part, row_scale scale, rank_t floor, const kept_set& exported, int row)
      : part_(part), scale_(scale), floor_(floor), exported_(exported), row_(row) {}

  /// This thread's share of the totals. It also writes the mask and the cutoff.
  LOGITKIT_DEVICE row_totals run(bool with_moments, bool exports) {
    if (exports && exported_.mask != nullptr) {
      clear_mask(part_, exported_.mask, row_);
      __syncthreads();
    }
    const weigher weights = scale_.weights();
    row_totals own;
    part_.revisit_from(floor_, [&](slice_t& values) {
      const float low = values.cut_at(floor_);
      if (exports) own.count += note_kept(values, low);
      values.drop_below(low);
      const float maximum = slice_t::group_max(values.max());
      const group_moments sums = with_moments ? values.group_sum_and_moment(scale_.by, maximum)
                                              : group_moments{values.group_sum(scale_.by, maximum), 0};
      if (!slice_t::starts_group()) return;
      own.mass += weights.group_mass(maximum, sums.sum);
      if (with_moments) own.moment += weights.group_moment(maximum, sums);
    });
    if (exports && exported_.cutoff != nullptr) {
      const rank_t last = ~share_rank(part_, ~last_);
      if (part_.team().is_first_thread())
        exported_.cutoff[row_] = {value_of(key_of_rank(last)), token_of_rank(last)};
    }
    return own;
  }

  /// Zeroes the part's words.
  LOGITKIT_DEVICE static void clear_mask(const Part& part, std::int32_t* mask, int row) {
#pragma unroll 1
    for (int group = thread_id(); group < part.groups(); group += Part::threads)
      *word_of(part, mask, row, part.first_token(group)) = 0;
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
  return part.team().reduce(words<1>{own}, [](u64 word) { return warp_sum(word); })[0];
}

}  // namespace logitkit::detail
