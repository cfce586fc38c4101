// Splits, forms and bounds for tests of the sharded `sample`.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "shards/shard_trial.hpp"
#include "support/generate.hpp"

namespace logitkit::test {

/// Contiguous and aligned slices that end at these tokens. The last is the vocabulary.
split split_at(const std::vector<std::int64_t>& ends);

/// As an engine would: equal slices of a multiple of `unit` tokens, until the vocabulary runs out.
split even_split(std::int64_t vocab, std::int64_t count, std::int64_t unit = 1);

/// Even, uneven, empty or tiny slices in any layout. Some crowd around the token `hot`.
split random_split(std::int64_t vocab, std::int64_t count, std::int64_t hot, dice& random);

/// Any outputs, options and launch shape, under a random split over `count` ranks.
shard_run random_run(const shard_trial& made, const dtype& type, std::int64_t count, dice& random);

/// Requests with any mix of features and faults, whose parameters come in any form, under any bound that they
/// keep. Everything follows from the arguments.
shard_trial random_shard_trial(const dtype& type, std::uint64_t seed, const trial_size& size,
                               const std::vector<std::int64_t>& counts);

/// A request without processors for each of these shapes.
std::vector<served_request> plain_requests(const std::vector<std::string_view>& shapes, const dtype& type,
                                           std::int64_t vocab, dice& random);

/// Every output, with the stats and the recorded log-probs of this stage.
query all_outputs(stage of);

/// Several steps of a mixed batch, first eager and then replayed, in which requests grow and some finish.
shard_trial decoding_trial(const dtype& type, std::uint64_t seed, std::int64_t count);

}  // namespace logitkit::test
