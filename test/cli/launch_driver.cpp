// What the tests of launches need a process of their own for.
//
//     launch_driver MILLISECONDS    says which launches wait for a stream that is held up for so long
//     launch_driver reset           samples before and after resets of the device
#include <logitkit/diagnostics/check.hpp>
#include <logitkit/diagnostics/compare.hpp>
#include <logitkit/diagnostics/scan.hpp>
#include <logitkit/diagnostics/stall.hpp>
#include <logitkit/diagnostics/summary.hpp>
#include <logitkit/sample.hpp>

#include <chrono>
#include <functional>
#include <iostream>
#include <semaphore>
#include <string>
#include <tuple>

#include "support.hpp"
#include "support/graph.hpp"

namespace {

using namespace logitkit;
using example::device_buffer;
using launch = std::function<void(cudaStream_t)>;

struct gate {
  std::chrono::milliseconds patience;
  std::binary_semaphore opened{0};

  static void pass(void* which) {
    auto& [patience, opened] = *static_cast<gate*>(which);
    std::ignore = opened.try_acquire_for(patience);
  }
};

bool waits(const launch& enqueue, cudaStream_t stream, std::chrono::milliseconds patience) {
  gate closed{patience};
  LOGITKIT_CHECK(cudaLaunchHostFunc(stream, gate::pass, &closed));
  enqueue(stream);
  const bool finished = cudaStreamQuery(stream) == cudaSuccess;
  closed.opened.release();
  LOGITKIT_CHECK(cudaStreamSynchronize(stream));
  return finished;
}

// One such row takes a large cluster, and many take much shared memory. A new context allows neither.
void print_peak(std::int64_t rows, bool captures) {
  constexpr std::int64_t vocab = 128256;
  std::vector<float> host(rows * vocab);
  host.back() = 1;
  const device_buffer<float> logits(host);
  const device_buffer<std::int32_t> tokens(rows);
  const device_buffer<row_status> status(rows);
  const auto enqueue = [&](cudaStream_t on) {
    LOGITKIT_CHECK(sample(logits_view{logits.data(), rows, vocab}, {.temperature = 0}, {},
                          {tokens.data(), status.data()}, on));
  };
  if (captures) {
    const test::captured_graph graph(enqueue);
    graph.replay();
    LOGITKIT_CHECK(cudaDeviceSynchronize());
  } else {
    enqueue(nullptr);
  }
  LOGITKIT_CHECK(cudaGetLastError());
  std::cout << tokens.to_host().back() << '\n';
}

void sample_across_resets() {
  for (const bool captures : {false, true}) {
    for (const std::int64_t rows : {1, 300}) {
      print_peak(rows, captures);
      LOGITKIT_CHECK(cudaDeviceReset());
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  LOGITKIT_CHECK(argc == 2);
  if (std::string(argv[1]) == "reset") {
    sample_across_resets();
    return 0;
  }
  const std::chrono::milliseconds patience(std::stoi(argv[1]));
  const auto stream = test::make_stream();
  const device_buffer<float> values(std::vector<float>{1, 2, 3});
  const logits_view logits{values.data(), 1, 3};
  const device_buffer<random_state> states(1);
  const device_buffer<std::int32_t> tokens(1);
  const device_buffer<row_status> status(1);
  diagnostics::scan_watch watch;
  diagnostics::summary_probe summaries;
  diagnostics::compare_probe comparisons;

  const std::vector<std::pair<std::string, launch>> launches{
      {"scan", [&](cudaStream_t on) { watch.checkpoint("logits", logits, on); }},
      {"summary", [&](cudaStream_t on) { summaries.enqueue(logits, on); }},
      {"compare", [&](cudaStream_t on) { comparisons.enqueue(logits, logits, {}, on); }},
      {"stall", [&](cudaStream_t on) { diagnostics::stall(std::chrono::microseconds(1), on); }},
      {"seed", [&](cudaStream_t on) { LOGITKIT_CHECK(seed(states.data(), 1, shared_seed{1}, on)); }},
      {"sample",
       [&](cudaStream_t on) {
         LOGITKIT_CHECK(sample(logits, {}, {states.data()}, {tokens.data(), status.data()}, on));
       }},
  };
  for (const auto& each : launches) {
    const launch& enqueue = each.second;
    enqueue(stream.get());  // Loading a kernel may wait too.
    const bool waited = waits(enqueue, stream.get(), patience);
    // Neither a captured launch nor one beside it may spoil the capture.
    const test::captured_graph graph([&](cudaStream_t capturing) {
      enqueue(capturing);
      enqueue(stream.get());
    });
    LOGITKIT_CHECK(graph.is_one_kernel());
    std::cout << each.first << (waited ? " waits\n" : " returns\n");
  }

  // The second row is far outside any allocation.
  watch.checkpoint("stray", {values.data(), 2, 1, std::int64_t{1} << 44}, stream.get());
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
