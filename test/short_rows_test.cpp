// Short rows get a warp each, unless the launch options ask for blocks. Both must give the same bits.
#include <array>

#include "support/routes.hpp"
#include "support/step_trial.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

// Only what the lean kernel has.
query lean(entry which, stage of, const dense_request& values = {}) {
  query made = everything_from(which);
  for (const field left_out :
       {field::top_ids, field::top_values, field::mask, field::size, field::cutoff, field::processed})
    made.fields.erase(left_out);
  made.of = of;
  made.values = values;
  made.scores_drawn = of != stage::tempered;
  return made;
}

// Each of them in a block, and then each as it is.
std::vector<query> with_twins_in_blocks(const std::vector<query>& queries) {
  std::vector<query> both = queries;
  for (query& each : both) each.options.launch.blocks_per_row = 1;
  both.insert(both.end(), queries.begin(), queries.end());
  return both;
}

std::vector<query> each_short_call() {
  std::vector<query> queries{everything_from(entry::sample)};
  for (const stage of : {stage::raw, stage::tempered, stage::final}) {
    queries.push_back(lean(entry::sample, of));
    queries.push_back(lean(entry::score, of));
  }
  queries.push_back({.which = entry::sample});
  queries.push_back(lean(entry::softmax, stage::final));
  queries.push_back(lean(entry::softmax, stage::final, {.type = dense_type::bf16, .padding = 3}));
  queries.push_back(lean(entry::log_softmax, stage::final, {.offset = 1}));
  queries.push_back(lean(entry::log_softmax, stage::final, {.type = dense_type::f16}));
  for (const entry which : all_entries) queries.push_back(everything_from(which));
  for (const std::int32_t n : {1, 33, 64}) {
    queries.push_back({.which = entry::top_k, .fields = {field::top_ids, field::top_values}, .n = n});
    queries.push_back({.fields = {field::top_ids, field::top_values}, .of = stage::final, .n = n});
  }
  for (const kept_source kept : {kept_source::other_mask, kept_source::other_cutoff}) {
    queries.push_back(everything_from(entry::score));
    queries.back().of = stage::final;
    queries.back().kept = kept;
  }
  return queries;
}

// From here on, any row of up to 1024 tokens gets a warp, and a longer one a narrow block.
std::size_t many_rows(const sampler& subject) { return subject.where == backend::gpu ? 513 : 1; }

trial short_trial(const sampler& subject, std::uint64_t seed, const route_setting& setting,
                  const std::vector<query>& queries) {
  trial made = trial_of_routes(subject, seed, setting);
  for (row_params& params : made.params)
    params.top_k = params.top_k > 1000 ? params.top_k / 25 : params.top_k;
  for (const probe aim : {probe::philox, probe::last_kept, probe::first_dropped, probe::last_kept_by_fallback,
                          probe::first_dropped_by_fallback, probe::all_zeros, probe::all_ones})
    made.runs.push_back({aim, {}});
  placement& place = made.place(queries);
  while (place.rows.size() < many_rows(subject)) place.rows.push_back(place.rows.size() % made.rows.size());
  return made;
}

step_trial short_steps(const sampler& subject, std::uint64_t seed, std::int64_t vocab,
                       const memory_layout& memory, const std::vector<query>& queries) {
  step_trial made{.seed = seed};
  while (made.requests.size() < many_rows(subject)) {
    for (served_request& each : requests_on_every_route(subject.type, vocab, seed + made.requests.size()))
      made.requests.push_back(std::move(each));
  }
  made.place(subject, {.max_length = routes_max_length, .memory = memory}, queries);
  return made;
}

}  // namespace

TEST_ON_BOTH("Short rows are right with a warp for each", "[paths][short]") {
  constexpr auto settings = std::to_array<route_setting>({{1, 0, 0},
                                                          {31, 1, 0},
                                                          {33, 0, 7},
                                                          {200, 1, 0, true},
                                                          {255, 3, 2},
                                                          {256, 0, 0},
                                                          {257, 0, 0},
                                                          {512, 0, 0},
                                                          {900, 0, 0, true, input_kind::probabilities},
                                                          {1000, 1, 1},
                                                          {1024, 0, 0},
                                                          {1025, 0, 0}});
  const std::array samplers{sampler_for<float>(where), sampler_for<__half>(where),
                            sampler_for<__nv_bfloat16>(where), sampler_for<__nv_fp8_e4m3>(where),
                            sampler_for<__nv_fp8_e5m2>(where)};
  check_trials(samplers.size() * settings.size(), [&](std::size_t index) {
    return short_trial(samplers[index / settings.size()], index, settings[index % settings.size()],
                       with_twins_in_blocks(each_short_call()));
  });
}

TEST_ON_BOTH("Every route through a step is right with a warp for each row", "[step][paths][short]") {
  const std::vector<sampler> samplers = all_samplers(where);
  constexpr auto vocabularies = std::to_array({64, 256, 999});
  check_step_trials(
      where == backend::gpu ? samplers.size() * vocabularies.size() : 2, [&](std::size_t index) {
        return short_steps(samplers[index / vocabularies.size()], index,
                           vocabularies[index % vocabularies.size()], {.offset = index % 2 == 0 ? 0 : 1},
                           with_twins_in_blocks(each_step_call()));
      });
}

TEST_CASE("Steps on short rows are clean", "[step][sanitize][gpu]") {
  require_gpu();
  check_step_trials(1, [](std::size_t) {
    return short_steps(sampler_for<__nv_bfloat16>(backend::gpu), 1, 250, {.offset = 1, .guard_bytes = 0},
                       each_step_call());
  });
}

TEST_CASE("Short rows are clean", "[sanitize][gpu]") {
  require_gpu();
  check_trials(1, [](std::size_t) {
    return short_trial(sampler_for<__nv_bfloat16>(backend::gpu), 1, {.vocab = 250, .offset = 1},
                       each_short_call());
  });
}

}  // namespace logitkit::test
