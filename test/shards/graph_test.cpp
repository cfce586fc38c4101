// The phases and their exchanges in a CUDA graph.
#include <catch2/catch_test_macros.hpp>

#include "shards/generate_shards.hpp"

namespace logitkit::test {

TEST_CASE("Sharded steps in a replayed graph equal eager ones", "[shards][graph][gpu]") {
  check_shard_trials(1, 16'000, [](const shard_subject& subject, std::uint64_t seed) {
    return decoding_trial(subject.whole.type, seed, 4);
  });
}

}  // namespace logitkit::test
