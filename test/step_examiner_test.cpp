// The tests of a step are only as good as their examiner, so it must catch a wrong commit or a stray write.
#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <functional>

#include "support/step_trial.hpp"

namespace logitkit::test {
namespace {

// The reference, spoiled after each `sample`. Slot 0 draws, slot 1 is skipped and slot 2 has finished.
std::string report_on(const std::function<void(const call&)>& spoil) {
  sampler subject = sampler_for<float>(backend::reference);
  subject.launch = [=](const call& args) {
    const result outcome = call_reference<float>(args);
    if (args.which == entry::sample) spoil(args);
    return outcome;
  };
  const std::vector<logit_row> rows{{0, 1, 2}};
  step_trial made{.requests = {{.rows = rows},
                               {.rows = rows, .skip = true},
                               {.rows = rows, .finish = finish_reason::length}}};
  made.place(subject, {}, each_step_call());
  return run_step_trials(1, [&](std::size_t) { return made; });
}

bool is_reported(const char* kind, const std::function<void(const sequences_view&)>& spoil) {
  return report_on([&](const call& args) { spoil(args.params.sequences); }).find(kind) != std::string::npos;
}

}  // namespace

TEST_CASE("The step's examiner catches a wrong commit", "[step][judge][cpu]") {
  CHECK(report_on([](const call&) {}).empty());
  CHECK(is_reported("tokens[0]", [](const auto& slots) { ++slots.tokens[0]; }));
  CHECK(is_reported("tokens[1]", [](const auto& slots) { slots.tokens[1] = 0; }));
  CHECK(is_reported("the state", [](const auto& slots) { slots.states[0].logprob_sum += 1e-12; }));
  CHECK(is_reported("the state", [](const auto& slots) { slots.states[0].finish = finish_reason::end_id; }));
  CHECK(is_reported("host_finish", [](const auto& slots) { slots.host_finish[2] = finish_reason::none; }));
  CHECK(is_reported("outside host_finish",
                    [](const auto& slots) { slots.host_finish[3] = finish_reason::none; }));
  CHECK(is_reported("counts", [](const auto& slots) { slots.counts[count_words(3, slots.max_length)] = 1; }));
  CHECK(is_reported("recorded",
                    [](const auto& slots) { slots.logprobs[0] = std::nextafter(slots.logprobs[0], -inf); }));
  CHECK(report_on([](const call& args) { ++args.random.states[2].position; }).find("random state") !=
        std::string::npos);
}

TEST_CASE("The step's examiner catches a write to a skipped row", "[step][judge][cpu]") {
  CHECK(report_on([](const call& args) { args.outputs.tokens[1] = 0; }).find("stray write") !=
        std::string::npos);
}

TEST_CASE("Each trial of combined filters catches min-p out of its turn", "[step][judge][cpu]") {
  // Only where no kept set is asked for, as a shortcut of the serving kernel would err.
  sampler subject = sampler_for<__nv_bfloat16>(backend::reference);
  subject.launch = [](call args) {
    if (args.outputs.stats.kept.size == nullptr) args.params.min_p_last = true;
    return call_reference<__nv_bfloat16>(args);
  };
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const std::string report =
        run_step_trials(1, [&](std::size_t) { return combined_filters_trial(subject, seed, 200); });
    CHECK(report.find("sample token") != std::string::npos);
  }
}

}  // namespace logitkit::test
