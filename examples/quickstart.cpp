// Seed, sample, read back.
#include <logitkit/sample.hpp>

#include <iostream>

#include "support.hpp"

int main() try {
  using example::check;
  using example::device_buffer;
  constexpr int rows = 2;
  constexpr int vocab = 4;
  const device_buffer<float> logits(std::vector<float>{1, 4, 3, 0, 9, 2, 2, 8});
  const device_buffer<logitkit::random_state> states(rows);
  const device_buffer<std::int32_t> tokens(rows);
  const device_buffer<logitkit::row_status> status(rows);
  cudaStream_t stream = nullptr;

  check(logitkit::seed(states.data(), rows, logitkit::shared_seed{.seed = 42}, stream));
  check(logitkit::sample(logitkit::logits_view{logits.data(), rows, vocab},
                         {.temperature = 0.8F, .top_k = 2, .top_p = 0.9F}, {.states = states.data()},
                         {.tokens = tokens.data(), .status = status.data()}, stream));

  for (const std::int32_t token : tokens.to_host()) std::cout << token << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
