// Generated batches against the reference. On the reference itself they check its mirror call against the
// judge, which states the filters and the draw a second time.
#include "support/test_on_both.hpp"
#include "support/trial.hpp"

namespace logitkit::test {
namespace {

void check_random_trials(backend where, std::size_t per_sampler, std::uint64_t first_seed,
                         const trial_size& size) {
  const std::vector<sampler> samplers = all_samplers(where);
  const std::string failures = run_trials(per_sampler * samplers.size(), [&](std::size_t index) {
    return random_trial(samplers[index % samplers.size()], first_seed + index, size);
  });
  INFO(failures);
  CHECK(failures.empty());
}

}  // namespace

TEST_ON_BOTH("Generated short rows give allowed tokens", "[property]") {
  check_random_trials(where, 40, 10'000, {.least_vocab = 1, .most_vocab = 2500, .most_logits = 40'000});
}

TEST_ON_BOTH("Generated rows of a model's length give allowed tokens", "[property]") {
  const bool gpu = where == backend::gpu;
  check_random_trials(where, gpu ? 24 : 1, 20'000,
                      {.least_vocab = 2049, .most_vocab = 270'000, .most_logits = gpu ? 400'000 : 100'000});
}

TEST_CASE("Generated rows up to the longest give allowed tokens", "[property][gpu]") {
  require_gpu();
  const std::vector<sampler> samplers = all_samplers(backend::gpu);
  const std::vector<trial_size> sizes{
      {max_vocab, max_vocab}, {max_vocab - 40, max_vocab - 1}, {270'000, 2'000'000}};
  // Every sampler gets the smaller size; the reference is too slow to give each of them the larger ones.
  constexpr std::size_t longest_trials = 5;
  const std::string failures = run_trials(longest_trials + samplers.size(), [&](std::size_t index) {
    const trial_size& size = index < longest_trials ? sizes[index % 2] : sizes.back();
    return random_trial(samplers[(2 * index) % samplers.size()], 30'000 + index, size);
  });
  INFO(failures);
  CHECK(failures.empty());
}

}  // namespace logitkit::test
