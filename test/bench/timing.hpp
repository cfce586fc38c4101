// How a call is timed: in a graph, between events.
#pragma once

#include <functional>

#include "jobs.hpp"

namespace logitkit::bench {

/// Enqueues the nth call of a graph.
using nth_call = std::function<void(int, cudaStream_t)>;

struct timing {
  double microseconds;  ///< Of one call.
  int calls;            ///< All that were made, which is at most `calls_per_timing`.
};

/// The microseconds of a call in a graph of `calls`, by the median of the replays after the first.
/// `before_replay` is not timed.
double median_replay(
    const nth_call& enqueue, int calls, int replay_count, const std::function<void()>& before_replay = [] {});

/// One call, and then a graph of `calls_per_graph`: the median of five replays after a first one.
timing time_fully(const nth_call& enqueue);

/// Within about 4 ms, or two calls: fewer replays, of a graph that is the shorter the longer a call takes.
timing time_briefly(const nth_call& enqueue);

/// Times the calls on the pool's batches in turn, and checks what they did.
double microseconds(const call& timed, const setting& on, timing (*method)(const nth_call&));

}  // namespace logitkit::bench
