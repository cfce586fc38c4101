// Makes calls on the same requests in several placements. Each starts from the same state, and all must agree
// with the reference and, bit for bit, with each other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/staged_step.hpp"
#include "support/trial.hpp"

namespace logitkit::test {

struct step_placement {
  sampler subject;
  step_layout layout{};
  std::vector<std::size_t> requests{};
  std::vector<query> queries{};
};

/// The first placement must hold all the requests in order, and start with a `sample` of the kept size.
struct step_trial {
  std::uint64_t seed = 0;
  std::vector<served_request> requests{};
  std::vector<step_placement> placements{};

  /// Adds a placement of all the requests in order.
  step_placement& place(sampler subject, step_layout layout, std::vector<query> queries);
};

/// `sample` and `score` with every stat, `sample` with none, and both dense calls.
std::vector<query> each_step_call(const launch_options& launch = {});

/// `sample` with no output of the tempered stage, which lets a long part rank its groups before it applies
/// penalties to them.
std::vector<query> untempered_draws(const launch_options& launch);

/// Requests with any mix of features and faults, in three placements. Everything follows from the arguments.
step_trial random_step_trial(const sampler& subject, std::uint64_t seed, const trial_size& size);

/// The same, but with rows that may rank their groups first, in teams that do and in ones that do not.
step_trial random_ranking_trial(const sampler& subject, std::uint64_t seed, std::int64_t vocab,
                                std::size_t count);

/// Top-k, top-p and min-p all at once under processors, each close enough to the others' cutoffs that their
/// order shows in the draws.
step_trial combined_filters_trial(const sampler& subject, std::uint64_t seed, std::int64_t vocab);

/// Penalties and sparse biases on rows without top-k, under histories from a few tokens to most of the row.
step_trial uncapped_penalties_trial(const sampler& subject, std::uint64_t seed, std::int64_t vocab);

/// A request for each route through a step, for a vocabulary from 64 up and this `max_length`.
inline constexpr std::int32_t routes_max_length = 4000;
std::vector<served_request> requests_on_every_route(const dtype& type, std::int64_t vocab, std::uint64_t seed,
                                                    std::size_t rows_per_request = 1);

/// As `run_trials` and `check_trials`.
std::string run_step_trials(std::size_t count, const std::function<step_trial(std::size_t)>& make_trial);
void check_step_trials(std::size_t count, const std::function<step_trial(std::size_t)>& make_trial);

}  // namespace logitkit::test
