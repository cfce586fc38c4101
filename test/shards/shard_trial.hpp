// Samples the same requests under several splits and forms. Every rank must give the bits of the unsharded
// call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "shards/sharded_call.hpp"
#include "support/probe.hpp"

namespace logitkit::test {

struct shard_run {
  split slices{};
  query asked{};        ///< The kept set is left out, and the top n cut to what the ranks allow.
  shard_bound bound{};  ///< The requests that break it are expected to be flagged.
  probe aim = probe::philox;
  /// Single values for all requests, in place of their own.
  std::optional<row_params> values{};
  bool omits_states = false;  ///< If the call can do without them.
  int eager_steps = 1;
  int replayed_steps = 0;  ///< Of a graph, after the eager ones.
  /// Changes the arguments before the first step.
  std::function<void(sharded_call&)> tamper = nullptr;
  std::function<exchange_sizes(const shard_subject&, std::vector<rank_call>, cudaStream_t)> enqueue =
      enqueue_phases;
};

struct shard_trial {
  std::vector<served_request> requests{};
  step_layout layout{};
  std::vector<shard_run> runs{};
};

/// The tightest bound that these requests keep.
shard_bound bound_of(const std::vector<served_request>& requests);

using shard_trial_maker = std::function<shard_trial(const shard_subject& subject, std::uint64_t seed)>;

/// Runs a trial for each of `count` seeds on all cores, with the subjects in turn, and asserts that all pass.
/// A graph can be captured only if `count` is 1. LOGITKIT_SHARD_SEED picks out one trial.
void check_shard_trials(std::size_t count, std::uint64_t first_seed, const shard_trial_maker& make_trial,
                        const std::vector<shard_subject>& subjects = shard_subjects());

}  // namespace logitkit::test
