#include <logitkit/random.cuh>

namespace logitkit {

template result seed(random_state*, std::int64_t, shared_seed, cudaStream_t) noexcept;
template result seed(random_state*, std::int64_t, seed_per_request, cudaStream_t) noexcept;

}  // namespace logitkit
