// Distinct tokens all over the vocabulary, each of which a thread can find alone.
#pragma once

#include <curand_kernel.h>

#include <cstdint>

namespace logitkit::bench {

/// Token `index` of `count`, in id order: 0, and then a random one of each further share of the vocabulary.
__device__ inline std::int32_t spread_token(std::int64_t row, std::int64_t index, std::int64_t count,
                                            std::int64_t vocab) {
  constexpr unsigned seed = 200;
  curandStatePhilox4_32_10_t state;
  curand_init(seed, (row * count) + index, 0, &state);
  const std::int64_t first = index * vocab / count;
  const std::int64_t share = ((index + 1) * vocab / count) - first;
  return static_cast<std::int32_t>(index == 0 || share == 0 ? first : first + (curand(&state) % share));
}

}  // namespace logitkit::bench
