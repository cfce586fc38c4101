#include "support/step_trial.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <exception>
#include <numeric>
#include <utility>

#include "support/failure_log.hpp"
#include "support/placed_requests.hpp"
#include "support/step_examiner.hpp"

namespace logitkit::test {
namespace {

class step_runner {
 public:
  step_runner(const step_trial& plan, failure_log& log) : plan_(plan), log_(log), random_(plan.seed + 1) {
    const step_placement& first = plan.placements.front();
    examiners_.reserve(plan.requests.size());
    for (std::size_t i = 0; i < plan.requests.size(); ++i) {
      examiners_.emplace_back(first.subject, plan.requests[i], first.layout.slot_of(i), first.layout);
    }
  }

  void run(const step_placement& place) {
    const served_request& first = plan_.requests.front();
    const std::string placed = text(place.subject.name, ", seed ", plan_.seed, ", ", place.requests.size(),
                                    " x ", first.rows.size(), " x ", first.vocab(), ", ", place.layout);
    heading_ = placed;
    try {
      make_calls(place, placed);
    } catch (const std::exception& error) {
      log_.add(error.what(), place.subject.name, text(heading_, "\n  ", error.what()));
    }
  }

 private:
  void make_calls(const step_placement& place, const std::string& placed) {
    const step_layout& layout = place.layout;
    std::vector<const served_request*> requests;
    std::vector<request_examiner*> examiners;
    for (const std::size_t index : place.requests) {
      requests.push_back(&plan_.requests[index]);
      examiners.push_back(&examiners_[index]);
    }
    staged_slots slots = slots_with(place.subject.where, requests, layout);
    const std::vector<slot_contents> admitted = slots.read();

    staged_step step(place.subject, slots, requests, layout);
    for (const query& asked : place.queries) {
      heading_ = text(placed, "\n  query ", query_index_, ": ", step.adapted(asked));
      const step_verdict verdict = examine_step(step, examiners, asked, query_index_++, random_);
      if (verdict.wrong) {
        log_.add(text(to_string(asked.which), ' ', verdict.wrong->output), place.subject.name,
                 text(heading_, "\n  ", verdict.wrong->detail));
      }
      const auto is_unchanged = [](const slot_contents& now, const slot_contents& before) {
        return now.difference_from(before).empty();
      };
      if (!std::ranges::equal(verdict.slots, admitted, is_unchanged)) slots.write_from(0, admitted);
    }
    step.require_inputs_unchanged();
  }

  const step_trial& plan_;
  failure_log& log_;
  dice random_;
  std::vector<request_examiner> examiners_;
  std::string heading_;
  std::size_t query_index_ = 0;  // Counts on through the placements.
};

}  // namespace

step_placement& step_trial::place(sampler subject, step_layout layout, std::vector<query> queries) {
  std::vector<std::size_t> in_order(requests.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  placements.push_back({std::move(subject), std::move(layout), std::move(in_order), std::move(queries)});
  return placements.back();
}

std::vector<query> each_step_call(const launch_options& launch) {
  std::vector<query> queries{everything_from(entry::sample, launch),
                             {.options = {.launch = launch, .as_values = true, .keeps_logprobs = false}},
                             everything_from(entry::score, launch),
                             everything_from(entry::softmax, launch),
                             everything_from(entry::log_softmax, launch)};
  queries[0].options.logprobs_of = stage::tempered;
  queries[2].of = stage::final;
  queries[2].scores_drawn = false;
  return queries;
}

std::vector<query> untempered_draws(const launch_options& launch) {
  using enum field;
  return {{.fields = {raw_logprob, final_logprob, entropy, top_ids, top_values, mask, size, cutoff},
           .of = stage::final,
           .options = {.launch = launch, .logprobs_of = stage::final}},
          {.options = {.launch = launch}},
          {.options = {.launch = launch, .keeps_logprobs = false}}};
}

std::string run_step_trials(std::size_t count, const std::function<step_trial(std::size_t)>& make_trial) {
  return run_logged(count, [&](std::size_t index, failure_log& log) {
    const step_trial plan = make_trial(index);
    step_runner runner(plan, log);
    for (const step_placement& place : plan.placements) runner.run(place);
  });
}

void check_step_trials(std::size_t count, const std::function<step_trial(std::size_t)>& make_trial) {
  const std::string failures = run_step_trials(count, make_trial);
  INFO(failures);
  CHECK(failures.empty());
}

}  // namespace logitkit::test
