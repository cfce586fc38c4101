#include "draw.hpp"

#include <logitkit/reference.hpp>

#include <algorithm>
#include <cstdlib>

#include "gpu_batch.hpp"

namespace example {
namespace {

using logitkit::logits_view;

constexpr std::int64_t max_batch_elements = std::int64_t{1} << 26U;

std::size_t as_size(std::int64_t count) { return static_cast<std::size_t>(count); }

template <class T>
drawn_batch draw_on_gpu(logits_view<T> logits, const logitkit::sampling_params& params,
                        logitkit::shared_seed seed, std::int64_t draws) {
  const gpu_batch batch(logits, seed, draws);
  for (std::int64_t draw = 0; draw < draws; ++draw) batch.enqueue(params, batch.outputs(draw), nullptr);
  return batch.to_host();
}

/// Unlike repeated calls of `reference::sample`, this sorts and sums each row only once.
template <class T>
drawn_batch draw_on_cpu(logits_view<T> logits, const logitkit::sampling_params& params,
                        logitkit::shared_seed seed, std::int64_t draws) {
  namespace reference = logitkit::reference;
  drawn_batch drawn;
  drawn.tokens.resize(as_size(logits.rows * draws));
  drawn.logprobs.resize(drawn.tokens.size());
  for (std::int64_t row = 0; row < logits.rows; ++row) {
    const auto distribution = reference::distribution_of(logits, row, reference::params_of_row(params, row));
    const reference::ranked_softmax raw = distribution.at(logitkit::stage::raw);
    drawn.status.push_back(distribution.status());
    drawn.entropy.push_back(static_cast<float>(raw.entropy()));
    logitkit::random_state state{.seed = seed.seed,
                                 .stream = seed.first_stream + static_cast<std::uint32_t>(row)};
    for (std::int64_t draw = 0; draw < draws; ++draw, ++state.position) {
      const std::size_t slot = as_size(draw * logits.rows + row);
      drawn.tokens[slot] = distribution.draw(reference::random_bits(state));
      drawn.logprobs[slot] = static_cast<float>(raw.log_prob(drawn.tokens[slot]));
    }
  }
  return drawn;
}

}  // namespace

processor choose_processor() {
  const auto cpu = [](const std::string& why) {
    return processor{.description = "the CPU reference, as there is no usable GPU (" + why + ")"};
  };
  // The driver would say the same, but starting it can take seconds.
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"); visible != nullptr && *visible == '\0') {
    return cpu("CUDA_VISIBLE_DEVICES is empty");
  }
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0) {
    return cpu("no CUDA driver is installed");
  }
  cudaDeviceProp device{};
  if (const cudaError_t code = cudaGetDeviceProperties(&device, 0); code != cudaSuccess) {
    return cpu(cudaGetErrorString(code));
  }
  if (device.major < 8) return cpu(std::string(device.name) + " is older than sm_80");
  return {.is_gpu = true, .description = std::string("the GPU (") + device.name + ")"};
}

row_range batch_from(std::int64_t first, const host_logits& logits, const options& chosen) {
  const std::int64_t most = max_batch_elements / std::max(logits.vocab, chosen.draws);
  return {.first = first, .count = std::min(std::max<std::int64_t>(most, 1), logits.rows - first)};
}

drawn_batch draw(const processor& where, const host_logits& logits, row_range batch, const options& chosen) {
  const logitkit::shared_seed seed{.seed = chosen.seed,
                                   .first_stream = static_cast<std::uint32_t>(batch.first)};
  return with_view(logits, batch, [&](auto view) {
    return where.is_gpu ? draw_on_gpu(view, chosen.params, seed, chosen.draws)
                        : draw_on_cpu(view, chosen.params, seed, chosen.draws);
  });
}

}  // namespace example
