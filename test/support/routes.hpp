// One batch with a row for each route through the kernels, in allocations of the exact size.
#pragma once

#include <cstdint>

#include "support/trial.hpp"

namespace logitkit::test {

struct route_setting {
  std::int64_t vocab = 0;
  std::int64_t offset = 0;
  std::int64_t padding = 0;
  bool biased = false;
  input_kind kind = input_kind::logits;
};

/// The caller adds the runs and the queries.
trial trial_of_routes(const sampler& subject, std::uint64_t seed, const route_setting& setting);

}  // namespace logitkit::test
