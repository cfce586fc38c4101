// The kernels. They are one program compiled with different features left out: a block runs through most of
// its code once, so at small batches it is mostly waiting for instructions, and each jump over unused ones
// costs.
#pragma once

#include <logitkit/detail/geometry.hpp>

namespace logitkit::detail {

namespace feature {
inline constexpr u32 draw = 1U << 0U;
inline constexpr u32 search = 1U << 1U;  ///< For a top-k or top-p cutoff.
inline constexpr u32 stats = 1U << 2U;   ///< Log-probs and the like, of any stage.
inline constexpr u32 top_n = 1U << 3U;
inline constexpr u32 score = 1U << 4U;
inline constexpr u32 dense = 1U << 5U;    ///< Dense values, and the final entropy.
inline constexpr u32 serving = 1U << 6U;  ///< Slots, processors and sequences.
inline constexpr u32 rest = 1U << 7U;     ///< Probabilities as input, kept sets and dense logits.
inline constexpr u32 drafts = 1U << 8U;
inline constexpr u32 beams = 1U << 9U;
inline constexpr u32 shards = 1U << 10U;
}  // namespace feature

/// Each is its set of features.
enum class kernel_kind : std::uint16_t {
  draw = feature::draw | feature::search,
  draw_with_stats = draw | feature::stats | feature::top_n,
  serving = draw_with_stats | feature::serving,
  score = feature::score | feature::stats,
  softmax = feature::dense,
  filtered_softmax = feature::dense | feature::search,
  short_rows = draw | score | feature::dense,
  any_draw = serving | feature::rest,  ///< Stands in for `full` under a policy without `all_kernels`.
  full = (feature::rest << 1U) - 1,
  verify = draw | feature::stats | feature::serving | feature::drafts,
  beams = feature::search | feature::stats | feature::serving | feature::beams,
  shard = serving | feature::shards,
};

__host__ __device__ constexpr bool has(kernel_kind kind, u32 features) {
  return (features & ~static_cast<u32>(kind)) == 0;
}

/// Whether a row follows tokens that are not in its sequence.
__host__ __device__ constexpr bool has_pending(kernel_kind kind) {
  return has(kind, feature::drafts) || has(kind, feature::beams);
}

}  // namespace logitkit::detail
