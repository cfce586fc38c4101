// Runs a batch many times and has every result judged: draws with their bits aimed at the cutoffs, and
// queries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "support/generate.hpp"
#include "support/probe.hpp"

namespace logitkit::test {

struct probed_run {
  probe aim;
  run_options options;
};

/// A trial's rows in some order and layout, and what to ask about them there.
struct placement {
  sampler subject;  ///< The trial's own, or a build that must give the same bits.
  memory_layout layout{};
  std::vector<std::size_t> rows{};
  std::vector<query> queries{};
};

struct trial {
  trial(sampler tested, std::uint64_t first_seed, const memory_layout& rows_layout)
      : subject(std::move(tested)), seed(first_seed), layout(rows_layout) {}

  /// Adds a placement of all the rows in order, with the trial's own subject and layout.
  placement& place(std::vector<query> queries);

  sampler subject;
  std::uint64_t seed;
  memory_layout layout;
  std::vector<shaped_row> rows;
  std::vector<row_params> params;
  input_form form;
  std::vector<probed_run> runs;
  std::vector<placement> placements;
};

/// The subject, or sometimes another build that must give the same bits.
sampler equivalent_build(const sampler& subject, dice& random);

/// A trial of draws. Everything follows from the arguments.
trial random_trial(const sampler& subject, std::uint64_t seed, const trial_size& size);

/// The same rows, with queries in place of the draws.
trial random_query_trial(const sampler& subject, std::uint64_t seed, const trial_size& size);

/// Every call, with each kind of target for `score`. The first settles the kept sets.
std::vector<query> query_every_call(const dtype& type, dice& random);

/// Makes and runs trials 0 to `count` - 1 on all cores, or a single one on this thread. Returns a report
/// on the failures: empty for none.
std::string run_trials(std::size_t count, const std::function<trial(std::size_t)>& make_trial);

/// `run_trials`, as an assertion.
void check_trials(std::size_t count, const std::function<trial(std::size_t)>& make_trial);

}  // namespace logitkit::test
