#include <curand_kernel.h>
#include <logitkit/detail/listed_slots.cuh>

#include <cmath>
#include <vector>

#include "device_memory.hpp"
#include "histories.hpp"

namespace logitkit::bench {
namespace {

__global__ void draw_by_cdf(const double* cdf, const std::int32_t* ids, int vocab, std::int32_t* tokens,
                            std::int64_t count) {
  detail::for_each_index(count, [&](std::int64_t i) {
    curandStatePhilox4_32_10_t state;
    curand_init(0, i, 0, &state);
    const double drawn = curand_uniform_double(&state) * cdf[vocab - 1];
    int low = 0;
    for (int high = vocab - 1; low < high;) {
      if (const int middle = (low + high) / 2; cdf[middle] < drawn) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    tokens[i] = ids[low];
  });
}

}  // namespace

void draw_zipf_tokens(std::span<const std::int32_t> ids, std::int32_t* tokens, std::int64_t count) {
  // A smaller vocabulary's is the start of a larger one's.
  static std::vector<double> cdf{1};
  while (cdf.size() < ids.size())
    cdf.push_back(cdf.back() + std::pow(static_cast<double>(cdf.size() + 1), -1.1));
  const device_buffer<double> device_cdf(std::span<const double>(cdf).first(ids.size()));
  const device_buffer<std::int32_t> device_ids(ids);
  check(detail::launch_over(count, draw_by_cdf, nullptr, device_cdf.data(), device_ids.data(),
                            static_cast<int>(ids.size()), tokens, count));
  check(cudaDeviceSynchronize());
}

}  // namespace logitkit::bench
