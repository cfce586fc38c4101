// Every route through the kernels, in every build.
#include <array>

#include "support/routes.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

constexpr auto settings =
    std::to_array<route_setting>({{37, 1, 0}, {4099, 3, 2}, {8192, 0, 0}, {4099, 1, 0, true}});

void check_routes(backend where, void (*add_work)(trial&)) {
  const std::vector<sampler> samplers = all_samplers(where);
  check_trials(samplers.size() * settings.size(), [&](std::size_t index) {
    trial made = trial_of_routes(samplers[index / settings.size()], index, settings[index % settings.size()]);
    add_work(made);
    return made;
  });
}

}  // namespace

TEST_ON_BOTH("Every route through the kernel gives allowed tokens", "[paths]") {
  check_routes(where, [](trial& made) {
    // The seed turns the list of launch shapes, so that the trials together pair each with every probe.
    const std::vector<launch_options> launches = launch_shapes(made.subject.where);
    for (const probe aim : {probe::philox, probe::last_kept, probe::first_dropped,
                            probe::last_kept_by_fallback, probe::first_dropped_by_fallback}) {
      made.runs.push_back({aim, {.launch = launches[(made.seed + made.runs.size()) % launches.size()]}});
    }
  });
}

TEST_ON_BOTH("Every call is right on every route", "[paths][queries]") {
  check_routes(where, [](trial& made) {
    dice random(made.seed);
    made.place(query_every_call(made.subject.type, random));
  });
}

}  // namespace logitkit::test
