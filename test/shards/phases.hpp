// Drives all the ranks of a sharded `sample` on one GPU, with device copies as the all-gather.
#pragma once

#include <logitkit/shards.hpp>

#include <cstddef>
#include <vector>

#include "support/samplers.hpp"

namespace logitkit::test {

struct rank_call {
  call args;  ///< Its logits are the rank's slice.
  vocab_shard shard{};
  shard_rank rank{};
};

struct shard_subject {
  sampler whole;  ///< The unsharded calls of the same dtype.
  result (*run_phase)(int phase, const rank_call& own, shard_exchange& next);
};

/// The built-in dtypes, or the one that LOGITKIT_SHARD_DTYPE names.
std::vector<shard_subject> shard_subjects();
shard_subject bf16_shards();

/// The bytes that a rank sends in each exchange.
using exchange_sizes = std::vector<std::size_t>;

/// Enqueues every phase of every rank. Throws if one is refused, or if the ranks' exchanges differ in size or
/// leave their workspaces.
exchange_sizes enqueue_phases(const shard_subject& subject, std::vector<rank_call> ranks,
                              cudaStream_t stream);

}  // namespace logitkit::test
