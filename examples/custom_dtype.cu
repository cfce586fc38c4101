// Logits quantised to int8, with a scale for each row. It needs no library.
#include <logitkit/logitkit.cuh>

#include <iostream>

#include "draw_and_print.cuh"

template <>
struct logitkit::dtype_traits<std::int8_t> {
  __host__ __device__ static float widen(std::int8_t x) { return x; }
};

int main() try {
  using example::device_buffer;
  const device_buffer<std::int8_t> logits(std::vector<std::int8_t>{-128, 127, 96, 0, 10, -7, 12, 11});
  const device_buffer<float> scales(std::vector<float>{0.015625F, 0.5F});

  example::draw_and_print(logitkit::logits_view{logits.data(), 2, 4}, {.scale = scales.data()},
                          logitkit::launch_options{});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
