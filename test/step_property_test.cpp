// Generated steps, and steps on every route, against the reference. On the reference itself they check its
// addressing and its commits against the suite's own statement of them.
#include <algorithm>
#include <array>

#include "support/step_trial.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

void check_generated(backend where, std::size_t per_sampler, std::uint64_t first_seed,
                     const trial_size& size) {
  const std::vector<sampler> samplers = all_samplers(where);
  check_step_trials(per_sampler * samplers.size(), [&](std::size_t index) {
    return random_step_trial(samplers[index % samplers.size()], first_seed + index, size);
  });
}

step_trial routes_trial(const sampler& subject, std::int64_t vocab, std::uint64_t seed,
                        std::size_t rows = 1) {
  return {.seed = seed, .requests = requests_on_every_route(subject.type, vocab, seed, rows)};
}

}  // namespace

TEST_ON_BOTH("Generated steps on short rows are right", "[step][property]") {
  check_generated(where, 14, 60'000, {.least_vocab = 1, .most_vocab = 2500, .most_logits = 10'000});
}

TEST_ON_BOTH("Generated steps on rows of a model's length are right", "[step][property]") {
  const bool on_gpu = where == backend::gpu;
  check_generated(where, on_gpu ? 5 : 1, 70'000,
                  {.least_vocab = 2049,
                   .most_vocab = on_gpu ? 200'000 : 40'000,
                   .most_logits = on_gpu ? 300'000 : 30'000});
}

TEST_ON_BOTH("Generated long rows are right whether or not their groups are ranked first",
             "[step][property][ranking]") {
  const std::vector<sampler> samplers = all_samplers(where);
  constexpr auto vocabularies = std::to_array({16'385, 50'257, 128'256, 50'257});
  check_step_trials(where == backend::gpu ? 4 * samplers.size() : 2, [&](std::size_t index) {
    return random_ranking_trial(samplers[index % samplers.size()], 80'000 + index,
                                vocabularies[index % vocabularies.size()], where == backend::gpu ? 8 : 3);
  });
}

TEST_ON_BOTH("Top-k, top-p and min-p together keep their order under processors",
             "[step][property][filters]") {
  const std::vector<sampler> samplers = all_samplers(where);
  constexpr auto vocabularies = std::to_array({70, 1000, 20'011});
  check_step_trials(where == backend::gpu ? 3 * samplers.size() : 2, [&](std::size_t index) {
    return combined_filters_trial(samplers[index / 3], 90'000 + index, vocabularies[index % 3]);
  });
}

TEST_ON_BOTH("Penalties and sparse biases are right without top-k", "[step][property][penalties]") {
  // The library's own builds come up most, since they differ in how many tokens a thread holds.
  std::vector<sampler> samplers = all_samplers(where);
  for (const sampler& each : {sampler_for<__nv_bfloat16>(where), sampler_for<float>(where)})
    samplers.insert(samplers.end(), 2, each);
  constexpr auto vocabularies = std::to_array({301, 4099, 50'257, 128'256});
  check_step_trials(where == backend::gpu ? 4 * samplers.size() : 2, [&](std::size_t index) {
    return uncapped_penalties_trial(samplers[index / 4], 100'000 + index, vocabularies[index % 4]);
  });
}

TEST_ON_BOTH("Every route through a step is right in every build", "[step][paths]") {
  const std::vector<sampler> samplers = all_samplers(where);
  const std::vector<launch_options> launches = launch_shapes(where);
  check_step_trials(2 * samplers.size(), [&](std::size_t index) {
    const sampler& subject = samplers[index / 2];
    step_trial made =
        index % 2 == 0 ? routes_trial(subject, 4099, index) : routes_trial(subject, 70, index, 2);
    const step_layout layout{.max_length = routes_max_length, .memory = {.offset = 1}};
    made.place(subject, layout, each_step_call(launches[index % launches.size()]));
    if (where == backend::gpu) {
      made.place(subject, {.max_length = routes_max_length, .has_workspace = true},
                 each_step_call({.blocks_per_row = 2, .max_summary_bytes = 1}));
    }
    return made;
  });
}

TEST_CASE("Every route through a step gives the same bits on long rows in any team",
          "[step][paths][ranking][gpu]") {
  require_gpu();
  const std::vector<sampler> samplers = all_samplers(backend::gpu);
  check_step_trials(samplers.size(), [&](std::size_t index) {
    step_trial made = routes_trial(samplers[index], index % 2 == 0 ? 128'256 : 50'257, index);
    std::vector<query> queries;
    for (const int blocks : {1, 2, 3, 8, 16}) {
      for (const query& each : untempered_draws({blocks})) queries.push_back(each);
    }
    queries.push_back(everything_from(entry::sample, {1}));
    made.place(samplers[index], {.max_length = routes_max_length}, queries);
    return made;
  });
}

// Up to 32 entries are searched, up to 6144 indexed, and more bisected if they are sorted.
TEST_ON_BOTH("A sparse bias of any length and order is added in its order", "[step][paths]") {
  constexpr auto lengths = std::to_array({32, 33, 129, 6144, 6145});
  constexpr std::int64_t vocab = 70'001;
  const sampler subject = sampler_for<__nv_bfloat16>(where);
  check_step_trials(lengths.size(), [&](std::size_t index) {
    dice random(index);
    step_trial made{.seed = index};
    for (const row_params params : {row_params{.top_k = 40}, row_params{.top_p = 0.9F}}) {
      for (const bool is_sorted : {false, true}) {
        served_request request{.rows = {make_row("peaked", vocab, subject.type, random).logits},
                               .params = params};
        token_list& tokens = request.biased_tokens;
        for (int entry = 0; entry < lengths[index]; ++entry) {
          const bool repeats = entry % 16 == 15;
          tokens.push_back(repeats ? tokens[entry / 2]
                                   : static_cast<std::int32_t>(random.between(0, vocab - 1)));
          request.bias_values.push_back(random.uniform(-5, 30));
        }
        if (is_sorted) std::ranges::sort(tokens);
        made.requests.push_back(request);
      }
    }
    std::vector<query> queries = untempered_draws({});
    queries.push_back(everything_from(entry::log_softmax, {1}));
    made.place(subject, {}, queries);
    return made;
  });
}

// Without clusters, one block's bitmap of so many tokens does not fit in shared memory.
TEST_CASE("Token lists mask the longest rows", "[step][paths][gpu]") {
  require_gpu();
  const std::array samplers{sampler_for<__nv_bfloat16>(backend::gpu), retuned("bf16 without clusters")};
  constexpr auto last = static_cast<std::int32_t>(max_vocab - 1);
  check_step_trials(samplers.size(), [&](std::size_t index) {
    step_trial made{.seed = index,
                    .requests = {{.rows = {logit_row(max_vocab, 1)},
                                  .params = {.top_k = 3},
                                  .repetition = 2,
                                  .allowed = {last, 5, 3'000'001, 70, 1 << 21},
                                  .banned = {70},
                                  .history = {5}}}};
    made.place(samplers[index], {.has_workspace = true}, untempered_draws({}));
    return made;
  });
}

}  // namespace logitkit::test
