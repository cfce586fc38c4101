// A sharded `sample` with all its ranks on one GPU.
#pragma once

#include "requests.hpp"

namespace logitkit::bench {

struct sharded_job {
  filters asked;
  bool with_logprob = false;
  bool served = false;  ///< With all that `serving_step` has. `asked` then gives only the bound.
};

struct sharded_figures {
  std::size_t collectives = 0;
  std::size_t gathered_bytes = 0;  ///< What one rank ends up with, its own part included, over all of them.
  double slowest_rank_us = 0;
};

double unsharded_microseconds(const sharded_job& asked, const setting& on);

/// Throws unless every rank's tokens and log-probs are those of the unsharded call.
sharded_figures measure_sharded(const sharded_job& asked, const setting& on, std::int32_t rank_count);

}  // namespace logitkit::bench
