// Wider blocks with fewer loads in flight. A policy changes speed and never a result. It needs no library.
#include <logitkit/logitkit.cuh>

#include <iostream>

#include "draw_and_print.cuh"

namespace {

struct wide_blocks : logitkit::default_policy<float> {
  static constexpr int block_threads = 512;
  static constexpr int loads_per_thread = 2;
};

}  // namespace

int main() try {
  constexpr int rows = 2;
  constexpr int vocab = 32000;
  std::vector<float> values(std::size_t{rows} * vocab);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 7919 % 64007) / 64;
  const example::device_buffer<float> logits(values);

  example::draw_and_print(logitkit::logits_view{logits.data(), rows, vocab}, {.top_k = 50},
                          logitkit::custom_kernel<wide_blocks>{});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
