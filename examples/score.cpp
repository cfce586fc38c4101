// An RL round trip: sample with top-p and keep the mask, then score the tokens under that mask.
#include <logitkit/sample.hpp>
#include <logitkit/score.hpp>

#include <iomanip>
#include <iostream>

#include "support.hpp"

int main() try {
  using example::check;
  using example::device_buffer;
  constexpr int rows = 2;
  constexpr int vocab = 4;
  constexpr float temperature = 0.8F;
  const device_buffer<float> logits(std::vector<float>{1, 4, 3, 0, 5, 3, 2.9F, 1});
  // After a training step. Top-p would now keep other tokens of the second row, so the trainer needs the
  // mask.
  const device_buffer<float> updated(std::vector<float>{1, 4.1F, 2.9F, 0, 5, 2.9F, 3.1F, 1});
  const device_buffer<logitkit::random_state> states(rows);
  const device_buffer<std::int32_t> tokens(rows);
  const device_buffer<std::int32_t> mask(rows * logitkit::mask_words(vocab));
  const device_buffer<float> logprobs(rows);
  const device_buffer<logitkit::row_status> status(rows);
  cudaStream_t stream = nullptr;

  const auto print = [](const char* label, const auto& buffer) {
    std::cout << label << ':' << std::setprecision(9);
    for (const auto value : buffer.to_host()) std::cout << ' ' << value;
    std::cout << '\n';
  };

  check(logitkit::seed(states.data(), rows, logitkit::shared_seed{.seed = 42}, stream));
  check(logitkit::sample(logitkit::logits_view{logits.data(), rows, vocab},
                         {.temperature = temperature, .top_p = 0.9F}, {.states = states.data()},
                         {.tokens = tokens.data(),
                          .status = status.data(),
                          .stats = {.final_logprob = logprobs.data(), .kept = {.mask = mask.data()}}},
                         stream));
  print("tokens", tokens);
  print("kept masks", mask);
  print("log-probs when sampled", logprobs);

  const auto score = [&](const device_buffer<float>& scored) {
    check(logitkit::score(logitkit::logits_view{scored.data(), rows, vocab}, {.temperature = temperature},
                          {.tokens = tokens.data(), .kept_mask = mask.data()},
                          {.status = status.data(), .stats = {.final_logprob = logprobs.data()}}, stream));
  };
  score(logits);
  print("scored on the same logits", logprobs);
  score(updated);
  print("scored on updated logits", logprobs);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
