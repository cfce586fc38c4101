#include "timing.hpp"

#include <logitkit/diagnostics/timer.hpp>

#include <algorithm>
#include <vector>

#include "../support/graph.hpp"

namespace logitkit::bench {
namespace {

void warm_up(const nth_call& enqueue) {
  enqueue(0, nullptr);
  check(cudaDeviceSynchronize());
}

double microseconds_of(diagnostics::event_timer& timer) {
  timer.stop();
  return 1000 * timer.elapsed().count();
}

}  // namespace

double median_replay(const nth_call& enqueue, int calls, int replay_count,
                     const std::function<void()>& before_replay) {
  const test::captured_graph graph([&](cudaStream_t stream) {
    for (int i = 0; i < calls; ++i) enqueue(i, stream);
  });
  diagnostics::event_timer timer(graph.stream());
  std::vector<double> elapsed(replay_count);
  for (double& each : elapsed) {
    before_replay();
    timer.restart();
    graph.replay();
    each = microseconds_of(timer);
  }
  std::sort(elapsed.begin() + 1, elapsed.end());
  return elapsed[replay_count / 2] / calls;
}

timing time_fully(const nth_call& enqueue) {
  warm_up(enqueue);
  return {median_replay(enqueue, calls_per_graph, replays), calls_per_timing};
}

timing time_briefly(const nth_call& enqueue) {
  constexpr double graph_microseconds = 1000;
  constexpr double dwarfs_the_launch = 3000;
  constexpr int few_replays = 4;
  warm_up(enqueue);
  diagnostics::event_timer timer;
  enqueue(1, nullptr);
  const double once = microseconds_of(timer);
  if (once > dwarfs_the_launch) return {once, 2};
  const int calls = static_cast<int>(std::clamp<double>(graph_microseconds / once, 1, calls_per_graph));
  return {median_replay(enqueue, calls, few_replays), 2 + (calls * few_replays)};
}

double microseconds(const call& timed, const setting& on, timing (*method)(const nth_call&)) {
  const timing taken = method([&](int n, cudaStream_t stream) { timed(on.pool->batch(on.rows, n), stream); });
  timed.verify(taken.calls);
  return taken.microseconds;
}

}  // namespace logitkit::bench
