#include "support/placed_requests.hpp"

#include <catch2/catch_test_macros.hpp>

#include <exception>

#include "support/failure_log.hpp"

namespace logitkit::test {

staged_slots slots_with(backend where, const std::vector<const served_request*>& requests,
                        const step_layout& layout) {
  const std::int64_t count = layout.slots.empty() ? std::ssize(requests) : std::ranges::max(layout.slots) + 1;
  staged_slots slots(where, count, requests.front()->vocab(), layout.max_length, layout.memory.guard_bytes);
  constexpr std::size_t most_one_by_one = 12;
  token_list own(requests.size());
  for (std::size_t i = 0; i < own.size(); ++i) own[i] = layout.slot_of(i);
  if (own.size() > most_one_by_one) {
    slots.admit_all(requests, own);
  } else {
    for (std::size_t i = 0; i < own.size(); ++i) slots.admit(*requests[i], own[i]);
  }
  return slots;
}

run_options accepted_options(const staged_step& step, run_options options) {
  options.as_values = step.adapted({.options = options}).options.as_values;
  return options;
}

void check_each(std::size_t count, const std::function<std::string(std::size_t)>& subject_of,
                const std::function<void(std::size_t)>& run_trial) {
  const std::string failures = run_logged(count, [&](std::size_t index, failure_log& log) {
    try {
      run_trial(index);
    } catch (const std::exception& error) {
      log.add("failed trials", subject_of(index), text("trial ", index, ": ", error.what()));
    }
  });
  INFO(failures);
  CHECK(failures.empty());
}

}  // namespace logitkit::test
