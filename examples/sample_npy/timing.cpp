#include "timing.hpp"

#include <chrono>
#include <iomanip>
#include <memory>
#include <sstream>
#include <type_traits>

#include "gpu_batch.hpp"

namespace example {
namespace {

using microseconds = std::chrono::duration<double, std::micro>;
using std::chrono::steady_clock;

constexpr int calls_per_graph = 100;
constexpr int timed_replays = 10;
constexpr std::chrono::milliseconds warm_up{100};

/// Owns the CUDA handle that `create` writes.
template <class Handle>
auto owned(auto create, cudaError_t (*destroy)(Handle)) {
  Handle handle = nullptr;
  check(create(&handle));
  return std::unique_ptr<std::remove_pointer_t<Handle>, decltype(destroy)>(handle, destroy);
}

auto graph_of_calls(auto enqueue, cudaStream_t stream) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int call = 0; call < calls_per_graph; ++call) enqueue(stream);
  const auto graph =
      owned([&](cudaGraph_t* out) { return cudaStreamEndCapture(stream, out); }, cudaGraphDestroy);
  return owned([&](cudaGraphExec_t* out) { return cudaGraphInstantiate(out, graph.get(), 0); },
               cudaGraphExecDestroy);
}

/// A host can take longer to launch a small call than the GPU takes to run it, so the calls go in a graph.
microseconds gpu_time_of(auto enqueue) {
  const auto stream = owned(cudaStreamCreate, cudaStreamDestroy);
  const auto start = owned(cudaEventCreate, cudaEventDestroy);
  const auto stop = owned(cudaEventCreate, cudaEventDestroy);
  enqueue(stream.get());  // Loads the kernel outside the capture.
  const auto graph = graph_of_calls(enqueue, stream.get());
  const auto replay = [&] { check(cudaGraphLaunch(graph.get(), stream.get())); };

  for (const auto warm = steady_clock::now() + warm_up; steady_clock::now() < warm;) {
    replay();
    check(cudaStreamSynchronize(stream.get()));
  }
  replay();  // Keeps the GPU busy while the host launches the first timed replay.
  check(cudaEventRecord(start.get(), stream.get()));
  for (int i = 0; i < timed_replays; ++i) replay();
  check(cudaEventRecord(stop.get(), stream.get()));
  check(cudaEventSynchronize(stop.get()));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return std::chrono::duration<double, std::milli>(milliseconds) / (timed_replays * calls_per_graph);
}

template <class T>
void describe_gpu_time(std::ostream& note, logitkit::logits_view<T> logits,
                       const logitkit::sampling_params& params) {
  const gpu_batch batch(logits, {}, 1);
  const auto time_with = [&](const logitkit::sample_outputs& outputs) {
    return gpu_time_of([&](cudaStream_t stream) { batch.enqueue(params, outputs, stream); }).count();
  };
  const logitkit::sample_outputs all = batch.outputs(0);
  note << time_with({.tokens = all.tokens, .status = all.status}) << " us for tokens alone, and "
       << time_with(all) << " us with log-probs and entropy.\n"
       << "That is GPU time: the mean of " << timed_replays * calls_per_graph
       << " warm calls on the same logits in a CUDA graph, without host launches or copies.\n";
}

}  // namespace

std::string timing_note(const processor& where, const host_logits& logits, row_range batch,
                        const options& chosen) {
  std::ostringstream note;
  note << "One call on " << batch.count << " x " << logits.vocab << " logits takes " << std::fixed
       << std::setprecision(1);
  if (where.is_gpu) {
    with_view(logits, batch, [&](auto view) { describe_gpu_time(note, view, chosen.params); });
  } else {
    options one_draw = chosen;
    one_draw.draws = 1;
    const auto start = steady_clock::now();
    draw(where, logits, batch, one_draw);
    note << microseconds(steady_clock::now() - start).count() << " us with log-probs and entropy.\n"
         << "That is the wall time of the CPU reference, which sorts every row.\n";
  }
  return note.str();
}

}  // namespace example
