#pragma once

#include <logitkit/random.hpp>

#include <vector>

#include "support/cuda.hpp"
#include "support/memory.hpp"

namespace logitkit::test {

/// The states that `seed` writes on the GPU.
template <class Seeds>
std::vector<random_state> seeded_states(std::size_t count, Seeds seeds,
                                        std::size_t guard_bytes = default_guard_bytes) {
  const guarded_array states(backend::gpu, "the random states", count * sizeof(random_state), guard_bytes);
  throw_if_failed(seed(states.as<random_state>(), static_cast<std::int64_t>(count), seeds, nullptr), "seed");
  return states.read<random_state>();
}

}  // namespace logitkit::test
