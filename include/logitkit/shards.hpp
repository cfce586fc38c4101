// Sampling from logits whose vocabulary is split over several GPUs, without gathering them. The transport is
// the caller's; <logitkit/nccl.hpp> supplies NCCL's.
#pragma once

#include <logitkit/detail/shard_layout.hpp>
#include <logitkit/sample.hpp>

#include <cstddef>
#include <cstdint>

namespace logitkit {

/// What a row without top-k may be.
enum class without_top_k : std::uint8_t { anything, no_top_p, greedy };

/// A promise about the values in the parameter arrays, which shortens the sequence of exchanges. A row that
/// breaks it gets `bad_parameter`. Greedy rows break none, and single values need none.
struct shard_bound {
  std::int32_t max_top_k = INT32_MAX;  ///< Not negative. A k that is off is within any bound.
  without_top_k others = without_top_k::anything;
};

/// Where a rank's logits lie. The ranks' slices follow each other in rank order and make up the vocabulary,
/// or else every row gets `bad_parameter`. A slice may be empty.
struct vocab_shard {
  std::int64_t vocab = 0;   ///< Of the whole row.
  std::int64_t offset = 0;  ///< The token of the slice's first column.
  shard_bound bound{};
};

struct shard_rank {
  std::int32_t index = 0;
  std::int32_t count = 1;  ///< Up to `max_shards`.
};

inline constexpr std::int32_t max_shards = 1024;

/// An all-gather: every rank's `bytes` from `sent` go to each rank's `gathered`, in rank order. Both are in
/// the workspace, and `bytes` is a multiple of 8 and the same on all ranks.
struct shard_exchange {
  const void* sent = nullptr;
  void* gathered = nullptr;
  std::size_t bytes = 0;  ///< 0 after the last phase.
};

/// For `options.workspace`. It is enough for any parameters, and for fewer rows or a shorter slice.
constexpr std::size_t shard_workspace_bytes(std::int64_t rows, std::int64_t slice_vocab,
                                            std::int32_t shards) noexcept {
  return static_cast<std::size_t>(rows) * detail::shard_layout::of(slice_vocab, shards).bytes_per_row();
}

/// Enqueues one kernel of a sharded `sample`, and says in `next` what to exchange before the following one.
/// Start with phase 0, and pass the same arguments to all. The last writes the outputs and commits the
/// token: the bits that `sample` gives for the whole row, on every rank.
///
/// `slice.vocab` is the slice's length. All else is indexed by the whole vocabulary, and each rank has its
/// own copy with the same contents: parameters, random states and sequences. The exchanges depend only on
/// what the host passes, so a graph can capture them. The kept set is not among the outputs, and
/// `stats.top.n` is at most 2048 / `rank.count`.
template <logit_type T, class Options = launch_options>
result sample_phase(int phase, logits_view<T> slice, const vocab_shard& shard, shard_rank rank,
                    const sampling_params& params, const random_source& random, const sample_outputs& outputs,
                    const Options& options, shard_exchange& next, cudaStream_t stream) noexcept;

/// All the phases, with `all_gather(exchange)` between them. It enqueues on the stream, and returns a
/// `result`.
template <logit_type T, class Options, class AllGather>
result sample_sharded(logits_view<T> slice, const vocab_shard& shard, shard_rank rank,
                      const sampling_params& params, const random_source& random,
                      const sample_outputs& outputs, const Options& options, AllGather all_gather,
                      cudaStream_t stream) {
  for (int phase = 0;; ++phase) {
    shard_exchange next;
    const result ran =
        sample_phase(phase, slice, shard, rank, params, random, outputs, options, next, stream);
    if (!ran || next.bytes == 0) return ran;
    if (const result gathered = all_gather(next); !gathered) return gathered;
  }
}

}  // namespace logitkit
