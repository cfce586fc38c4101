// The calls that the custom_*.cu examples share.
#pragma once

#include <logitkit/logitkit.cuh>

#include <iomanip>
#include <iostream>

#include "support.hpp"

namespace example {

/// Prints a line for each of 8 draws from each row: the row, the token and its log-prob before the filters.
template <class T, class Options>
void draw_and_print(logitkit::logits_view<T> logits, const logitkit::sampling_params& params,
                    const Options& options) {
  const device_buffer<logitkit::random_state> states(logits.rows);
  const device_buffer<std::int32_t> tokens(logits.rows);
  const device_buffer<float> logprobs(logits.rows);
  const device_buffer<logitkit::row_status> status(logits.rows);
  const logitkit::sample_outputs outputs{
      .tokens = tokens.data(), .status = status.data(), .stats = {.tempered_logprob = logprobs.data()}};
  cudaStream_t stream = nullptr;

  check(logitkit::seed(states.data(), logits.rows, logitkit::shared_seed{.seed = 42}, stream));
  for (int draw = 0; draw < 8; ++draw) {
    check(logitkit::sample(logits, params, {.states = states.data()}, outputs, options, stream));
    const std::vector<std::int32_t> drawn = tokens.to_host();
    const std::vector<float> their_logprobs = logprobs.to_host();
    for (std::size_t row = 0; row < drawn.size(); ++row) {
      std::cout << row << ' ' << drawn[row] << ' ' << std::setprecision(9) << their_logprobs[row] << '\n';
    }
  }
}

}  // namespace example
