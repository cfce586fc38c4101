#include "draw.hpp"

#include <logitkit/reference.hpp>
#include <logitkit/sample.hpp>

#include <algorithm>
#include <span>

#include "support.hpp"

namespace example {
namespace {

using logitkit::logits_view;

constexpr std::int64_t max_batch_elements = std::int64_t{1} << 26U;
constexpr int timed_calls = 1000;

std::size_t as_size(std::int64_t count) { return static_cast<std::size_t>(count); }

/// A batch and its random states on the GPU, with room for the tokens of `draws` calls.
template <class T>
class gpu_batch {
 public:
  gpu_batch(logits_view<T> host, logitkit::shared_seed seed, std::int64_t draws)
      : logits_(std::span(host.data, as_size(host.rows * host.vocab))),
        view_{logits_.data(), host.rows, host.vocab},
        states_(as_size(host.rows)),
        status_(as_size(host.rows)),
        tokens_(as_size(host.rows * draws)) {
    check(logitkit::seed(states_.data(), host.rows, seed, nullptr));
  }

  /// The call advances the states on the device, so nothing waits between draws.
  void enqueue(const logitkit::sampling_params& params, std::int64_t draw) const {
    check(logitkit::sample(view_, params, {.states = states_.data()},
                           {.tokens = tokens_.data() + draw * view_.rows, .status = status_.data()},
                           nullptr));
  }

  [[nodiscard]] drawn_batch to_host() const { return {status_.to_host(), tokens_.to_host()}; }

 private:
  device_buffer<T> logits_;
  logits_view<T> view_;
  device_buffer<logitkit::random_state> states_;
  device_buffer<logitkit::row_status> status_;
  device_buffer<std::int32_t> tokens_;
};

template <class T>
drawn_batch draw_on_gpu(logits_view<T> logits, const logitkit::sampling_params& params,
                        logitkit::shared_seed seed, std::int64_t draws) {
  const gpu_batch batch(logits, seed, draws);
  for (std::int64_t draw = 0; draw < draws; ++draw) batch.enqueue(params, draw);
  return batch.to_host();
}

/// Unlike repeated calls of `reference::sample`, this sorts each row only once.
template <class T>
drawn_batch draw_on_cpu(logits_view<T> logits, const logitkit::sampling_params& params,
                        logitkit::shared_seed seed, std::int64_t draws) {
  namespace reference = logitkit::reference;
  drawn_batch drawn;
  drawn.tokens.resize(as_size(logits.rows * draws));
  for (std::int64_t row = 0; row < logits.rows; ++row) {
    const auto distribution = reference::distribution_of(logits, row, reference::params_of_row(params, row));
    drawn.status.push_back(distribution.status());
    logitkit::random_state state{.seed = seed.seed,
                                 .stream = seed.first_stream + static_cast<std::uint32_t>(row)};
    for (std::int64_t draw = 0; draw < draws; ++draw, ++state.position) {
      drawn.tokens[as_size(draw * logits.rows + row)] = distribution.draw(reference::random_bits(state));
    }
  }
  return drawn;
}

microseconds time_of(auto work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

template <class T>
microseconds time_on_gpu(logits_view<T> logits, const logitkit::sampling_params& params) {
  const gpu_batch batch(logits, {}, 1);
  const auto calls = [&] {
    for (int call = 0; call < timed_calls; ++call) batch.enqueue(params, 0);
    check(cudaDeviceSynchronize());
  };
  calls();  // Loads the kernel and raises the clocks.
  return time_of(calls) / timed_calls;
}

auto with_view(const host_logits& logits, row_range batch, auto work) {
  return std::visit(
      [&](const auto& values) {
        return work(logits_view{values.data() + batch.first * logits.vocab, batch.count, logits.vocab});
      },
      logits.values);
}

}  // namespace

processor choose_processor() {
  const auto cpu = [](const std::string& why) {
    return processor{.description = "the CPU reference, as there is no usable GPU (" + why + ")"};
  };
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

microseconds time_call(const processor& where, const host_logits& logits, row_range batch,
                       const options& chosen) {
  return with_view(logits, batch, [&](auto view) {
    return where.is_gpu ? time_on_gpu(view, chosen.params)
                        : time_of([&] { draw_on_cpu(view, chosen.params, {}, 1); });
  });
}

}  // namespace example
