// Generated batches against the reference. On the reference itself they check its mirror calls against the
// judge, which states the filters and the draw a second time.
#include "support/test_on_both.hpp"
#include "support/trial.hpp"

namespace logitkit::test {
namespace {

constexpr trial_size short_rows{.least_vocab = 1, .most_vocab = 2500, .most_logits = 40'000};

trial_size model_rows(backend where) {
  return {
      .least_vocab = 2049, .most_vocab = 270'000, .most_logits = where == backend::gpu ? 400'000 : 100'000};
}

void check_each_sampler(backend where, decltype(random_trial) make_trial, std::size_t per_sampler,
                        std::uint64_t first_seed, const trial_size& size) {
  const std::vector<sampler> samplers = all_samplers(where);
  check_trials(per_sampler * samplers.size(), [&](std::size_t index) {
    return make_trial(samplers[index % samplers.size()], first_seed + index, size);
  });
}

}  // namespace

TEST_ON_BOTH("Generated short rows give allowed tokens", "[property]") {
  check_each_sampler(where, random_trial, 40, 10'000, short_rows);
}

TEST_ON_BOTH("Generated rows of a model's length give allowed tokens", "[property]") {
  check_each_sampler(where, random_trial, where == backend::gpu ? 24 : 1, 20'000, model_rows(where));
}

TEST_ON_BOTH("Every call is right on generated short rows", "[property][queries]") {
  check_each_sampler(where, random_query_trial, where == backend::gpu ? 16 : 6, 40'000, short_rows);
}

TEST_ON_BOTH("Every call is right on generated rows of a model's length", "[property][queries]") {
  check_each_sampler(where, random_query_trial, where == backend::gpu ? 10 : 1, 50'000, model_rows(where));
}

TEST_CASE("Generated rows up to the longest give allowed tokens", "[property][gpu]") {
  require_gpu();
  const std::vector<sampler> samplers = all_samplers(backend::gpu);
  const std::vector<trial_size> sizes{
      {max_vocab, max_vocab}, {max_vocab - 40, max_vocab - 1}, {270'000, 2'000'000}};
  // Every sampler gets the smaller size; the reference is too slow to give each of them the larger ones.
  constexpr std::size_t longest_trials = 5;
  check_trials(longest_trials + samplers.size(), [&](std::size_t index) {
    const trial_size& size = index < longest_trials ? sizes[index % 2] : sizes.back();
    return random_trial(samplers[(2 * index) % samplers.size()], 30'000 + index, size);
  });
}

}  // namespace logitkit::test
