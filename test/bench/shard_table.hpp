// What sampling from vocabulary shards exchanges, and what it costs each rank.
#pragma once

#include <string>
#include <vector>

#include "cases.hpp"

namespace logitkit::bench {

std::vector<grid> standard_shard_suite();

/// Runs each case over each number of ranks. Returns whether none failed.
bool run_shard_table(const std::vector<grid>& grids, const std::vector<std::int32_t>& rank_counts,
                     recorded_logits& recorded, const std::string& csv_path);

}  // namespace logitkit::bench
