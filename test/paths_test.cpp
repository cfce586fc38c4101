// One batch with a row for each route through the kernel, in allocations of the exact size. It is small
// enough to run under compute-sanitizer.
#include <array>

#include "support/test_on_both.hpp"
#include "support/trial.hpp"

namespace logitkit::test {
namespace {

struct route {
  std::string_view shape;
  row_params params;  // The temperature is in units of the row's spread.
};

constexpr auto routes = std::to_array<route>({
    {"peaked", {.temperature = 0}},
    {"peaked", {}},
    {"one window", {}},
    {"flat", {.min_p = 0.1F}},
    // Few candidates, which are finished from a list.
    {"peaked", {.temperature = 4, .top_k = 50, .top_p = 0.9F}},
    {"flat", {.top_k = 1000, .top_p = 0.05F, .min_p = 0.01F, .top_p_unfiltered = true}},
    {"mostly -inf", {.top_k = 2000, .keep_ties = true}},
    // Too many for the list, so the cutoff is searched for.
    {"flat", {.top_k = 2049}},
    {"ascending", {.top_k = 3000, .top_p = 0.8F, .min_p = 0.01F, .min_p_last = true}},
    {"all equal", {.top_k = 50}},
    {"tied", {.top_k = 2500, .top_p = 0.7F}},
    {"signed zeros", {.top_k = 3, .top_p = 0.5F, .keep_ties = true}},
    // Cutoffs that take the search several rounds.
    {"outlier", {.top_k = 3000}},
    {"huge", {.top_k = 3000}},
    {"last bits", {.top_k = 2500}},
    {"zero crossing", {.top_p = 0.7F}},
    {"subnormal", {.top_p = 0.3F, .keep_ties = true}},
    // Proposals that mostly pass, and ones that mostly fail.
    {"peaked", {.temperature = 2, .top_p = 0.9F}},
    {"flat", {.top_p = 0.5F, .min_p = 0.02F}},
    {"all equal", {.top_p = 1e-3F}},
    {"NaN", {.top_k = 3}},
    {"+inf", {.top_p = 0.5F}},
    {"all -inf", {}},
    {"flat", {.top_p = -1}},
});

struct setting {
  std::int64_t vocab;
  std::int64_t offset;
  std::int64_t padding;
};

constexpr auto settings = std::to_array<setting>({{37, 1, 0}, {4099, 3, 2}, {8192, 0, 0}});

trial trial_of_routes(const sampler& subject, std::uint64_t seed, const setting& shape) {
  dice random(seed);
  trial made(subject, seed, {.offset = shape.offset, .padding = shape.padding, .guard_bytes = 0});
  for (const route& each : routes) {
    made.rows.push_back(make_row(each.shape, shape.vocab, subject.type, random));
    made.params.push_back(each.params);
    made.params.back().temperature *= made.rows.back().spread;
  }
  // The seed turns the list of launch shapes, so that the trials together pair each with every probe.
  const std::vector<launch_options> launches = launch_shapes(subject.where);
  for (const probe aim : {probe::philox, probe::last_kept, probe::first_dropped, probe::last_kept_by_fallback,
                          probe::first_dropped_by_fallback}) {
    made.runs.push_back({aim, {.launch = launches[(seed + made.runs.size()) % launches.size()]}});
  }
  return made;
}

}  // namespace

TEST_ON_BOTH("Every route through the kernel gives allowed tokens", "[paths][sanitize]") {
  const std::vector<sampler> samplers = all_samplers(where);
  const std::string failures = run_trials(samplers.size() * settings.size(), [&](std::size_t index) {
    return trial_of_routes(samplers[index / settings.size()], index, settings[index % settings.size()]);
  });
  INFO(failures);
  CHECK(failures.empty());
}

}  // namespace logitkit::test
