#include <curand_kernel.h>
#include <logitkit/detail/listed_slots.cuh>

#include "draft_noise.hpp"

namespace logitkit::bench {
namespace {

constexpr unsigned seed = 100;  // Not one that made the targets.

template <class T>
__global__ void add_noise(logits_view<T> targets, std::int64_t count, float deviation, void* drafted,
                          bool widened) {
  detail::for_each_index(count, [&](std::int64_t i) {
    curandStatePhilox4_32_10_t state;
    curand_init(seed, i, 0, &state);
    const std::int64_t request = i / (drafts_per_request * targets.vocab);
    const float noisy = dtype_traits<T>::widen(targets.data[i + (request * targets.vocab)]) +
                        (deviation * curand_normal(&state));
    if (widened) {
      static_cast<float*>(drafted)[i] = noisy;
    } else {
      static_cast<T*>(drafted)[i] = T(noisy);
    }
  });
}

}  // namespace

void write_draft_logits(const row_pool& targets, std::int64_t requests, void* drafted, bool widened) {
  std::visit(
      [&]<class T>(logits_view<T> view) {
        const std::int64_t count = requests * drafts_per_request * view.vocab;
        check(detail::launch_over(count, add_noise<T>, nullptr, view, count, 0.5F / targets.stored().scale,
                                  drafted, widened));
      },
      targets.all());
}

}  // namespace logitkit::bench
