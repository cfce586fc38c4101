#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <exception>
#include <numeric>

#include "support/describe.hpp"
#include "support/examiner.hpp"

namespace logitkit::test {
namespace {

class draw_runner {
 public:
  draw_runner(const trial& plan, std::span<const judge> judges, failure_log& log)
      : plan_(plan), log_(log), runs_(plan.runs), judges_(judges) {
    dice random(~plan.seed);
    for (probed_run& run : runs_) {
      run.options.inject = run.aim != probe::philox;
      std::vector<request>& requests = requests_.emplace_back();
      for (const judge& row : judges_) {
        requests.push_back({row.expected().params(), any_state(random), bits_for(run.aim, row, random)});
      }
    }
  }

  void run() {
    const std::vector<outcome> outcomes = launch_all();
    for (std::size_t slot = 0; slot < judges_.size(); ++slot) {
      // One report a row, which says whether its other runs failed too.
      std::string first;
      std::string failed_runs;
      for (std::size_t index = 0; index < outcomes.size(); ++index) {
        const std::string fault = find_fault(index, slot, outcomes[index]);
        if (fault.empty()) continue;
        if (first.empty()) first = heading(index) + fault;
        failed_runs += text(' ', index);
      }
      if (!first.empty()) log_.add("draws", plan_.subject.name, text(first, "\n  failed runs:", failed_runs));
    }
  }

 private:
  std::vector<outcome> launch_all() {
    std::vector<logit_row> logits(plan_.rows.size());
    std::ranges::transform(plan_.rows, logits.begin(), &shaped_row::logits);

    std::vector<outcome> outcomes;
    std::size_t index = 0;
    try {
      staged_batch batch(plan_.subject, logits, plan_.layout, plan_.form);
      for (std::size_t next = 0; next < runs_.size(); ++next) {
        index = next;
        outcomes.push_back(batch.run(requests_[index], runs_[index].options));
      }
      batch.require_inputs_unchanged();
    } catch (const std::exception& error) {
      log_.add(error.what(), plan_.subject.name, text(heading(index), "\n  ", error.what()));
    }
    return outcomes;
  }

  [[nodiscard]] std::string heading(std::size_t index) const {
    return text(plan_.subject.name, ", seed ", plan_.seed, ", ", plan_.rows.size(), " x ",
                plan_.rows.front().logits.size(), ' ', plan_.form, ", ", plan_.layout, "\n  run ", index,
                ": ", runs_[index].options, ", aimed at ", to_string(runs_[index].aim));
  }

  [[nodiscard]] std::string find_fault(std::size_t index, std::size_t slot, const outcome& got) const {
    const run_options& options = runs_[index].options;
    const request& asked = requests_[index][slot];
    const judge& row = judges_[slot];
    const token_bits bits =
        options.inject ? asked.injected : reference::random_bits(asked.state, options.purpose);
    random_state next = asked.state;
    if (options.advance) ++next.position;

    std::string fault;
    if (got.status[slot] != row.expected().status()) {
      fault = text("status ", got.status[slot], ", expected ", row.expected().status());
    } else if (got.states[slot] != next) {
      fault = text("state ", got.states[slot], ", expected ", next);
    } else if (!row.allows(got.tokens[slot], bits)) {
      fault = text("token ", row.describe_token(got.tokens[slot]), ", expected ",
                   row.describe_token(row.expected().draw(bits)));
    } else {
      return {};
    }
    return text("\n  row ", slot, " (", plan_.rows[slot].shape, "): ", asked.params, "\n  ", fault, "\n  ",
                row.describe_cutoff(), "\n  ", bits);
  }

  const trial& plan_;
  failure_log& log_;
  std::vector<probed_run> runs_;
  std::span<const judge> judges_;
  std::vector<std::vector<request>> requests_;  // By run, then by row.
};

void run_trial(const trial& plan, failure_log& log) {
  std::vector<judge> judges;
  judges.reserve(plan.rows.size());
  for (std::int64_t slot = 0; slot < std::ssize(plan.rows); ++slot) {
    judges.emplace_back(plan.subject.expected(plan.rows[slot].logits, plan.params[slot], slot, plan.form));
  }
  if (!plan.runs.empty()) draw_runner(plan, judges, log).run();
  examine_placements(plan, judges, log);
}

}  // namespace

placement& trial::place(std::vector<query> queries) {
  std::vector<std::size_t> in_order(rows.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  placements.push_back({subject, layout, std::move(in_order), std::move(queries)});
  return placements.back();
}

std::string run_trials(std::size_t count, const std::function<trial(std::size_t)>& make_trial) {
  return run_logged(count, [&](std::size_t index, failure_log& log) { run_trial(make_trial(index), log); });
}

void check_trials(std::size_t count, const std::function<trial(std::size_t)>& make_trial) {
  const std::string failures = run_trials(count, make_trial);
  INFO(failures);
  CHECK(failures.empty());
}

}  // namespace logitkit::test
