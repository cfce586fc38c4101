// A batch and its random states on the GPU, with room for the results of many calls.
#pragma once

#include <logitkit/sample.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

#include "draw.hpp"
#include "support.hpp"

namespace example {

template <class T>
class gpu_batch {
 public:
  gpu_batch(logitkit::logits_view<T> host, logitkit::shared_seed seed, std::int64_t draws)
      : logits_(std::span(host.data, static_cast<std::size_t>(host.rows * host.vocab))),
        view_{logits_.data(), host.rows, host.vocab},
        states_(host.rows),
        status_(host.rows),
        entropy_(host.rows),
        tokens_(host.rows * draws),
        logprobs_(host.rows * draws) {
    check(logitkit::seed(states_.data(), host.rows, seed, nullptr));
  }

  /// Entropy is the same for every draw, so only the first asks for it.
  [[nodiscard]] logitkit::sample_outputs outputs(std::int64_t draw) const {
    return {.tokens = tokens_.data() + draw * view_.rows,
            .status = status_.data(),
            .stats = {.raw_logprob = logprobs_.data() + draw * view_.rows,
                      .entropy = draw == 0 ? entropy_.data() : nullptr}};
  }

  /// The call advances the states on the device, so nothing waits between draws.
  void enqueue(const logitkit::sampling_params& params, const logitkit::sample_outputs& into,
               cudaStream_t stream) const {
    check(logitkit::sample(view_, params, {.states = states_.data()}, into, stream));
  }

  [[nodiscard]] drawn_batch to_host() const {
    return {.status = status_.to_host(),
            .entropy = entropy_.to_host(),
            .tokens = tokens_.to_host(),
            .logprobs = logprobs_.to_host()};
  }

 private:
  device_buffer<T> logits_;
  logitkit::logits_view<T> view_;
  device_buffer<logitkit::random_state> states_;
  device_buffer<logitkit::row_status> status_;
  device_buffer<float> entropy_;
  device_buffer<std::int32_t> tokens_;
  device_buffer<float> logprobs_;
};

}  // namespace example
