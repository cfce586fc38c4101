// Splits the vocabulary over every GPU, and samples without gathering the logits: eagerly, then in a graph.
#include <logitkit/nccl.hpp>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>

#include "../support.hpp"

namespace {

using example::check;
using example::device_buffer;
using token_vector = std::vector<std::int32_t>;

constexpr std::int64_t rows = 4;
constexpr std::int64_t vocab = 151936;
constexpr int steps = 2;
constexpr logitkit::sampling_params params{.temperature = 0.8F, .top_k = 50, .top_p = 0.9F};

// Stands in for the output layer of a rank that has these columns.
std::vector<float> logits_of(std::int64_t offset, std::int64_t columns) {
  std::vector<float> logits;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t token = offset; token < offset + columns; ++token)
      logits.push_back(8 * std::sin(static_cast<float>((row + 1) * token)));
  }
  return logits;
}

// Every rank has its own, with the same seed.
struct requests {
  device_buffer<logitkit::random_state> states{rows};
  device_buffer<std::int32_t> tokens{steps * rows};
  device_buffer<logitkit::row_status> status{rows};

  requests() { check(logitkit::seed(states.data(), rows, logitkit::shared_seed{.seed = 42}, nullptr)); }

  [[nodiscard]] logitkit::sample_outputs outputs(int step) const {
    return {.tokens = tokens.data() + (step * rows), .status = status.data()};
  }
};

token_vector sample_whole_rows() {
  const device_buffer<float> logits(logits_of(0, vocab));
  const requests batch;
  for (int step = 0; step < steps; ++step) {
    check(logitkit::sample(logitkit::logits_view{logits.data(), rows, vocab}, params,
                           {.states = batch.states.data()}, batch.outputs(step), nullptr));
  }
  return batch.tokens.to_host();
}

token_vector sample_shard(int rank, int ranks, ncclComm_t communicator) {
  check(cudaSetDevice(rank));
  // Otherwise another thread's capture would forbid this one to allocate and copy.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
  check(cudaThreadExchangeStreamCaptureMode(&mode));

  const std::int64_t offset = vocab * rank / ranks;
  const std::int64_t columns = (vocab * (rank + 1) / ranks) - offset;
  const device_buffer<float> slice(logits_of(offset, columns));
  const std::size_t bytes = logitkit::shard_workspace_bytes(rows, columns, ranks);
  const device_buffer<std::byte> workspace(bytes);
  const requests batch;
  const auto stream = example::make_stream();
  const auto enqueue = [&](int step) {
    check(logitkit::sample(logitkit::logits_view{slice.data(), rows, columns},
                           {.vocab = vocab, .offset = offset}, params, {.states = batch.states.data()},
                           batch.outputs(step), {.workspace = {workspace.data(), bytes}}, communicator,
                           stream.get()));
  };

  enqueue(0);
  check(cudaStreamSynchronize(stream.get()));
  const auto graph = example::capture(stream.get(), [&] { enqueue(1); });
  check(cudaGraphLaunch(graph.get(), stream.get()));
  return batch.tokens.to_host();
}

std::vector<token_vector> sample_on_each_gpu(int gpus) {
  std::vector<ncclComm_t> communicators(gpus);
  if (const ncclResult_t code = ncclCommInitAll(communicators.data(), gpus, nullptr); code != ncclSuccess)
    throw std::runtime_error(std::string("ncclCommInitAll: ") + ncclGetErrorString(code));
  std::vector<token_vector> tokens(gpus);
  std::vector<std::jthread> threads(gpus);
  for (int rank = 0; rank < gpus; ++rank) {
    threads[rank] = std::jthread([&, rank] {
      try {
        tokens[rank] = sample_shard(rank, gpus, communicators[rank]);
      } catch (const std::exception& error) {
        // The other ranks would wait for this one for ever.
        std::cerr << "rank " << rank << ": " << error.what() << '\n';
        std::_Exit(1);
      }
    });
  }
  threads.clear();
  for (ncclComm_t communicator : communicators) ncclCommDestroy(communicator);
  return tokens;
}

}  // namespace

int main() try {
  int gpus = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&gpus); error != cudaSuccess)
    throw std::runtime_error(std::string("needs a GPU: ") + cudaGetErrorString(error));

  const token_vector expected = sample_whole_rows();
  for (const token_vector& tokens : sample_on_each_gpu(gpus)) {
    if (tokens != expected) throw std::runtime_error("a rank's tokens differ from the unsharded call's");
  }
  std::cout << "GPUs that agree with the unsharded call: " << gpus << '\n';
  for (int step = 0; step < steps; ++step) {
    std::cout << (step == 0 ? "eagerly:" : "in a graph:");
    for (std::int64_t row = 0; row < rows; ++row) std::cout << ' ' << expected[(step * rows) + row];
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
