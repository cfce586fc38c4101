// Generated batches, splits, forms and bounds against the unsharded `sample`.
#include <catch2/catch_test_macros.hpp>

#include "shards/generate_shards.hpp"
#include "support/generate_served.hpp"

namespace logitkit::test {
namespace {

void check_generated(std::size_t count, std::uint64_t first_seed, const trial_size& size,
                     const std::vector<std::int64_t>& counts) {
  check_shard_trials(count, first_seed, [&](const shard_subject& subject, std::uint64_t seed) {
    return random_shard_trial(subject.whole.type, seed, size, counts);
  });
}

}  // namespace

TEST_CASE("Shards of generated short rows give the unsharded bits", "[shards][property][gpu]") {
  check_generated(100, 1000, {.least_vocab = 1, .most_vocab = 2500, .most_logits = 30'000},
                  {1, 2, 2, 3, 4, 5, 8});
}

TEST_CASE("Shards of generated rows of a model's length give the unsharded bits", "[shards][property][gpu]") {
  check_generated(60, 2000, {.least_vocab = 2049, .most_vocab = 140'000, .most_logits = 200'000},
                  {1, 2, 3, 4, 8, 8});
}

TEST_CASE("Forty shards give the unsharded bits", "[shards][property][gpu]") {
  check_generated(5, 3000, {.least_vocab = 20, .most_vocab = 30'000, .most_logits = 100}, {40});
}

TEST_CASE("Shards of a batch of many rows give the unsharded bits", "[shards][property][gpu]") {
  check_shard_trials(1, 4000, [](const shard_subject& subject, std::uint64_t seed) {
    dice random(seed);
    shard_trial made{.requests = std::vector<served_request>(60)};
    for (served_request& request : made.requests)
      add_rows(request, subject.whole.type, input_kind::logits, 700, 5, random);
    made.runs = {{.slices = even_split(700, 3), .asked = all_outputs(stage::final)}};
    return made;
  });
}

}  // namespace logitkit::test
