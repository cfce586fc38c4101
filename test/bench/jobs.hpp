// The work that is timed, by name.
#pragma once

#include <logitkit/launch_options.hpp>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace logitkit::bench {

inline constexpr int calls_per_graph = 20;
inline constexpr int replays = 6;
/// One more comes before the graph is captured.
inline constexpr int calls_per_timing = 1 + (replays * calls_per_graph);

/// Enqueues one call. It owns that call's parameters and outputs.
struct call : std::function<void(const any_logits&, cudaStream_t)> {
  using function::function;

  /// Runs after so many calls, and throws if they did other work than the job says.
  std::function<void(int)> verify = [](int /*calls*/) {};
  std::size_t workspace_bytes = 0;
};

/// What a job is prepared for.
struct setting {
  std::int64_t rows;
  std::int64_t vocab;
  launch_options options;
  const row_pool* pool;  ///< Where the calls will get their logits.
  float temperature;     ///< 0 for each job's own.

  [[nodiscard]] float scale() const { return pool->stored().scale; }
  /// Greedy rows stay greedy.
  [[nodiscard]] float temperature_for(float own) const {
    return temperature == 0 || own == 0 ? own : temperature;
  }
};

struct job {
  std::function<call(const setting&)> prepare;
  std::string floor = "read_floor";  ///< The job that only moves as many bytes.
  std::int32_t rows_per_batch = 1;   ///< Above 1 where the batch counts requests that have several rows.
  std::int32_t batch_step = 1;       ///< The batch must be a multiple of this.
};

template <class T>
std::shared_ptr<device_buffer<T>> shared_buffer(std::int64_t size) {
  return std::make_shared<device_buffer<T>>(size);
}

/// `enqueue` takes a view of any dtype and a stream.
template <class Enqueue>
call on_any_dtype(Enqueue enqueue) {
  return [enqueue](const any_logits& logits, cudaStream_t stream) {
    std::visit([&](auto view) { check(enqueue(view, stream)); }, logits);
  };
}

/// A `Batch` is made from `asked` and the setting. Its `step` is timed, and then its `verify` runs.
template <class Batch, class Work>
job stepping(const Work& asked) {
  return {[=](const setting& on) {
    const auto batch = std::make_shared<Batch>(asked, on);
    call step = on_any_dtype([=](auto view, cudaStream_t stream) { return batch->step(view, stream); });
    step.verify = [=](int calls) { batch->verify(calls); };
    if constexpr (requires { batch->workspace(); }) step.workspace_bytes = batch->workspace().bytes;
    return step;
  }};
}

const std::map<std::string, job>& jobs();

}  // namespace logitkit::bench
