// Generated trials of every kind against the reference, until enough distinct rows have been judged. Each
// kind runs eagerly and in graphs, with and without --use_fast_math.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>
#include <unordered_set>

#include "support/failure_log.hpp"
#include "support/step_trial.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

enum class kind : std::uint8_t { draws, queries, steps, filters, penalties };

struct trial_plan {
  const char* name;
  kind what;
  trial_size size;
};

// Mostly short rows in large batches, where a row costs the host least, and a tail of long ones.
constexpr auto schedule = std::to_array<trial_plan>({
    {"every call, no processors",
     kind::queries,
     {.least_vocab = 1, .most_vocab = 1024, .most_logits = 1'500'000, .most_rows = 3000, .has_bias = false}},
    {"draws, no processors",
     kind::draws,
     {.least_vocab = 1, .most_vocab = 1024, .most_logits = 2'500'000, .most_rows = 5000, .has_bias = false}},
    {"every call",
     kind::queries,
     {.least_vocab = 1, .most_vocab = 2500, .most_logits = 200'000, .most_rows = 1000}},
    {"draws", kind::draws, {.least_vocab = 1, .most_vocab = 2500, .most_logits = 400'000, .most_rows = 2000}},
    {"steps",
     kind::steps,
     {.least_vocab = 1, .most_vocab = 200, .most_logits = 150'000, .most_requests = 1500}},
    {"steps",
     kind::steps,
     {.least_vocab = 100, .most_vocab = 2500, .most_logits = 400'000, .most_requests = 1000}},
    {"steps with every filter", kind::filters, {.least_vocab = 8, .most_vocab = 20'000}},
    {"penalties without top-k", kind::penalties, {.least_vocab = 64, .most_vocab = 130'000}},
    {"every call, long rows",
     kind::queries,
     {.least_vocab = 2049, .most_vocab = 140'000, .most_logits = 150'000}},
    {"draws, long rows", kind::draws, {.least_vocab = 2049, .most_vocab = 500'000, .most_logits = 400'000}},
    {"steps, long rows", kind::steps, {.least_vocab = 2049, .most_vocab = 140'000, .most_logits = 100'000}},
});

struct mode {
  std::string name;
  std::vector<sampler> samplers;
};

std::vector<mode> modes_of(backend where) {
  std::vector<sampler> usual = all_samplers(where);
  if (where == backend::reference) return {{"reference", usual}};
  const sampler fast = fast_math_sampler();
  std::erase_if(usual, [&](const sampler& each) { return each.name == fast.name; });
  std::vector<sampler> captured;
  std::ranges::transform(usual, std::back_inserter(captured), through_graphs);
  return {{"eager", usual},
          {"graph", captured},
          {"fast math, eager", {fast}},
          {"fast math, graph", {through_graphs(fast)}}};
}

// Rows count as the same if their stored logits and their filters are, whatever their processors.
std::uint64_t fingerprint(const logit_row& logits, const row_params& params, const dtype& type) {
  std::uint64_t hash = logits.size();
  const auto add = [&](float value) {
    hash = std::rotl(hash ^ std::bit_cast<std::uint32_t>(value), 29) * 0x9E3779B97F4A7C15U;
  };
  for (const float logit : logits) add(type.round(logit));
  for_each_param([&](std::size_t, auto member, auto) { add(static_cast<float>(params.*member)); });
  return hash;
}

struct judged_rows {
  std::vector<std::uint64_t> fingerprints;
  std::string failures;
};

judged_rows judge_rows(const trial_plan& plan, const sampler& subject, std::uint64_t seed) {
  trial made = (plan.what == kind::draws ? random_trial : random_query_trial)(subject, seed, plan.size);
  if (!plan.size.has_bias) {
    // The library may have a kernel of its own for such batches, if the choice is left to it. The first call
    // is left as it is, so that the two are compared.
    for (std::size_t index = 1; index < made.runs.size(); ++index) made.runs[index].options.launch = {};
    for (placement& place : made.placements) {
      for (std::size_t index = 1; index < place.queries.size(); ++index)
        place.queries[index].options.launch = {};
    }
  }
  judged_rows judged;
  for (std::size_t row = 0; row < made.rows.size(); ++row) {
    judged.fingerprints.push_back(fingerprint(made.rows[row].logits, made.params[row], subject.type));
  }
  judged.failures = run_trials(1, [&](std::size_t) { return std::move(made); });
  return judged;
}

step_trial make_steps(const trial_plan& plan, const sampler& subject, std::uint64_t seed) {
  if (plan.what == kind::steps) return random_step_trial(subject, seed, plan.size);
  dice random(~seed);
  return (plan.what == kind::filters ? combined_filters_trial : uncapped_penalties_trial)(
      subject, seed, random_vocab(plan.size, random));
}

judged_rows judge_steps(const trial_plan& plan, const sampler& subject, std::uint64_t seed) {
  step_trial made = make_steps(plan, subject, seed);
  judged_rows judged;
  for (const served_request& request : made.requests) {
    for (std::int32_t row = 0; row < std::ssize(request.rows); ++row) {
      if (request.uses_row(row))
        judged.fingerprints.push_back(fingerprint(request.rows[row], request.params, subject.type));
    }
  }
  judged.failures = run_step_trials(1, [&](std::size_t) { return std::move(made); });
  return judged;
}

class differential_run {
 public:
  /// Batches are `shrunk` times smaller than the schedule's.
  differential_run(backend where, std::uint64_t first_seed, std::int64_t shrunk)
      : modes_(modes_of(where)), first_seed_(first_seed), shrunk_(shrunk) {}

  /// Runs every kind in every mode once, and goes on until it has judged so many rows or has seen enough
  /// fail.
  void check(std::size_t rows) {
    constexpr std::size_t most_failed = 6;
    const std::size_t first_round = schedule.size() * modes_.size();
    const std::string failures = run_logged(first_round + rows, [&](std::size_t index, failure_log& log) {
      if (failed_ < most_failed && (index < first_round || distinct_ < rows)) run_trial(index, log);
    });
    INFO(failures);
    REQUIRE(failures.empty());
    CHECK(distinct_ >= rows);
  }

  [[nodiscard]] std::string summary() const {
    std::string said = text(distinct_.load(), " distinct rows from seed ", first_seed_, '\n');
    for (const auto& [name, rows] : by_mode_) said += text("  ", name, ": ", rows, '\n');
    said += "by kind\n";
    for (const auto& [name, rows] : by_kind_) said += text("  ", name, ": ", rows, '\n');
    return said;
  }

 private:
  // A trial follows from its seed alone, so a run that starts at a failed one repeats it.
  void run_trial(std::size_t index, failure_log& log) {
    const std::uint64_t seed = first_seed_ + index;
    trial_plan plan = schedule[seed % schedule.size()];
    const std::uint64_t round = seed / schedule.size();
    const mode& way = modes_[round % modes_.size()];
    const sampler& subject =
        way.samplers[((round / modes_.size()) + (seed % schedule.size())) % way.samplers.size()];
    plan.size.most_logits /= shrunk_;
    plan.size.most_vocab =
        std::min(plan.size.most_vocab, std::max<std::int64_t>(plan.size.most_vocab / shrunk_, 5000));
    const judged_rows judged = (plan.what <= kind::queries ? judge_rows : judge_steps)(plan, subject, seed);
    if (!judged.failures.empty()) {
      ++failed_;
      log.add(plan.name, way.name, judged.failures);
    }

    const std::scoped_lock lock(mutex_);
    seen_.insert(judged.fingerprints.begin(), judged.fingerprints.end());
    const std::size_t added = seen_.size() - distinct_.exchange(seen_.size());
    by_mode_[way.name] += added;
    by_kind_[plan.name] += added;
  }

  std::vector<mode> modes_;
  std::uint64_t first_seed_;
  std::int64_t shrunk_;
  std::atomic<std::size_t> distinct_ = 0;
  std::atomic<std::size_t> failed_ = 0;
  std::mutex mutex_;
  std::unordered_set<std::uint64_t> seen_;
  std::map<std::string, std::size_t> by_mode_;
  std::map<std::string, std::size_t> by_kind_;
};

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* const given = std::getenv(name);
  return given != nullptr ? std::stoull(given) : otherwise;
}

}  // namespace

TEST_ON_BOTH("A short differential run agrees with the reference", "[differential]") {
  const bool on_gpu = where == backend::gpu;
  differential_run(where, 200'000, on_gpu ? 5 : 100).check(on_gpu ? 10'000 : 100);
}

TEST_CASE("A long differential run agrees with the reference", "[.][long_run]") {
  require_gpu();
  differential_run run(backend::gpu, from_environment("LOGITKIT_FIRST_SEED", 1'000'000), 1);
  run.check(from_environment("LOGITKIT_ROWS", 1'000'000));
  std::cout << run.summary();
}

}  // namespace logitkit::test
