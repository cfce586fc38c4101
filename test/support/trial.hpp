// Runs a batch many times, with random bits aimed at its cutoffs, and has every token judged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "support/generate.hpp"

namespace logitkit::test {

/// What the random bits of one run aim at.
enum class probe : std::uint8_t {
  philox,
  last_kept,
  first_dropped,
  /// As the last two, after every top-p proposal has been aimed at a dropped token.
  last_kept_by_fallback,
  first_dropped_by_fallback,
  all_zeros,
  all_ones,
};

struct probed_run {
  probe aim;
  run_options options;
};

struct trial {
  trial(sampler tested, std::uint64_t first_seed, const memory_layout& placement)
      : subject(std::move(tested)), seed(first_seed), layout(placement) {}

  sampler subject;
  std::uint64_t seed;
  memory_layout layout;
  std::vector<shaped_row> rows;
  std::vector<row_params> params;
  std::vector<probed_run> runs;
};

struct trial_size {
  std::int64_t least_vocab = 1;
  std::int64_t most_vocab = 1;
  std::int64_t most_logits = 1;  ///< Limits the rows, though there are always two.
};

/// Everything follows from the arguments.
trial random_trial(const sampler& subject, std::uint64_t seed, const trial_size& size);

/// Makes and runs trials 0 to `count` - 1 on all cores. Returns a report on the failures: empty for none.
std::string run_trials(std::size_t count, const std::function<trial(std::size_t)>& make_trial);

}  // namespace logitkit::test
