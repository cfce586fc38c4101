// Short rows get a warp each, unless the launch options ask for blocks. Both must give the same bits.
#include <array>

#include "support/routes.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

query for_a_warp(entry which, stage of, const dense_request& values = {}) {
  query made = everything_from(which);
  for (const field left_out :
       {field::top_ids, field::top_values, field::mask, field::size, field::cutoff, field::processed})
    made.fields.erase(left_out);
  made.of = of;
  made.values = values;
  made.scores_drawn = of != stage::tempered;
  return made;
}

std::vector<query> each_short_call() {
  std::vector<query> queries{everything_from(entry::sample, {.blocks_per_row = 1})};
  for (const stage of : {stage::raw, stage::tempered, stage::final}) {
    queries.push_back(for_a_warp(entry::sample, of));
    queries.push_back(for_a_warp(entry::score, of));
  }
  queries.push_back({.which = entry::sample});
  queries.push_back(for_a_warp(entry::softmax, stage::final));
  queries.push_back(for_a_warp(entry::softmax, stage::final, {.type = dense_type::bf16, .padding = 3}));
  queries.push_back(for_a_warp(entry::log_softmax, stage::final, {.offset = 1}));
  queries.push_back(for_a_warp(entry::log_softmax, stage::final, {.type = dense_type::f16}));
  for (std::size_t i = 1, count = queries.size(); i < count; ++i) {
    query in_a_block = queries[i];
    in_a_block.options.launch.blocks_per_row = 1;
    queries.push_back(in_a_block);
  }
  return queries;
}

// In a batch of over 512, rows of up to 1024 tokens get a warp too, and longer ones a narrow block.
trial short_trial(const sampler& subject, std::uint64_t seed, const route_setting& setting) {
  trial made = trial_of_routes(subject, seed, setting);
  for (row_params& params : made.params)
    params.top_k = params.top_k > 1000 ? params.top_k / 25 : params.top_k;
  for (const probe aim : {probe::philox, probe::last_kept, probe::first_dropped, probe::last_kept_by_fallback,
                          probe::first_dropped_by_fallback, probe::all_zeros, probe::all_ones})
    made.runs.push_back({aim, {}});
  placement& place = made.place(each_short_call());
  while (setting.vocab > 256 && subject.where == backend::gpu && place.rows.size() <= 512)
    place.rows.push_back(place.rows.size() % made.rows.size());
  return made;
}

}  // namespace

TEST_ON_BOTH("Short rows are right with a warp for each", "[paths][short]") {
  constexpr auto settings = std::to_array<route_setting>({{1, 0, 0},
                                                          {31, 1, 0},
                                                          {33, 0, 7},
                                                          {255, 3, 2},
                                                          {256, 0, 0},
                                                          {257, 0, 0},
                                                          {512, 0, 0},
                                                          {1000, 1, 1},
                                                          {1024, 0, 0},
                                                          {1025, 0, 0}});
  const std::array samplers{sampler_for<float>(where), sampler_for<__half>(where),
                            sampler_for<__nv_bfloat16>(where), sampler_for<__nv_fp8_e4m3>(where),
                            sampler_for<__nv_fp8_e5m2>(where)};
  check_trials(samplers.size() * settings.size(), [&](std::size_t index) {
    return short_trial(samplers[index / settings.size()], index, settings[index % settings.size()]);
  });
}

TEST_CASE("Short rows are clean", "[sanitize][gpu]") {
  require_gpu();
  check_trials(1, [](std::size_t) {
    return short_trial(sampler_for<__nv_bfloat16>(backend::gpu), 1, {.vocab = 250, .offset = 1});
  });
}

}  // namespace logitkit::test
