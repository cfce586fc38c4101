// A soft cap on the logits, applied as the kernel reads them. It needs no library.
#include <logitkit/logitkit.cuh>

#include <iostream>

#include "draw_and_print.cuh"

namespace {

struct soft_cap {
  float cap;

  __host__ __device__ float operator()(float logit, std::int32_t /*slot*/, std::int32_t /*token*/) const {
    return cap * tanhf(logit / cap);
  }
};

}  // namespace

int main() try {
  const example::device_buffer<float> logits(std::vector<float>{100, 70, 60, -20, 4, 5, 3, -90});
  using capped = logitkit::custom_kernel<logitkit::default_policy<float>, soft_cap>;

  example::draw_and_print(logitkit::logits_view{logits.data(), 2, 4}, {.temperature = 0.8F},
                          capped{.functor = {.cap = 30}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
