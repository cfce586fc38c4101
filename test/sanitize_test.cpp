// Every route of every call, in cases that are short enough for compute-sanitizer and can run as separate
// processes. Racecheck's time grows with the blocks launched, and synccheck cannot take clusters of more
// than 8.
#include <catch2/catch_test_macros.hpp>

#include <utility>

#include "support/routes.hpp"
#include "support/seeding.hpp"

namespace logitkit::test {
namespace {

constexpr std::size_t most_blocks = 250;
constexpr int no_summaries = 1;

constexpr route_setting ragged{.vocab = 4099, .offset = 3, .padding = 2};
constexpr route_setting aligned{.vocab = 8192};
constexpr route_setting ragged_biased{.vocab = 4099, .offset = 1, .biased = true};
constexpr route_setting aligned_biased{.vocab = 8192, .biased = true};
constexpr route_setting ragged_probabilities{.vocab = 4099, .offset = 1, .kind = input_kind::probabilities};

sampler bf16() { return sampler_for<__nv_bfloat16>(backend::gpu); }

void check_within_budget(const trial& plan) {
  std::size_t blocks = 0;
  for (const probed_run& run : plan.runs) blocks += plan.rows.size() * run.options.launch.blocks_per_row;
  for (const placement& place : plan.placements) {
    for (const query& asked : place.queries)
      blocks += place.rows.size() * asked.options.launch.blocks_per_row;
  }
  REQUIRE(blocks <= most_blocks);
  require_gpu();
  check_trials(1, [&](std::size_t) { return plan; });
}

void check_draws(const route_setting& setting, std::vector<probed_run> runs) {
  trial made = trial_of_routes(bf16(), 1, setting);
  made.runs = std::move(runs);
  check_within_budget(made);
}

void check_queries(const sampler& subject, const route_setting& setting, std::vector<query> queries) {
  trial made = trial_of_routes(subject, 2, setting);
  made.place(std::move(queries));
  check_within_budget(made);
}

query only(std::set<field> fields, query asked) {
  asked.fields = std::move(fields);
  return asked;
}

query sampling(const launch_options& launch, stage of = stage::final, std::int32_t n = 20) {
  query made = everything_from(entry::sample, launch);
  made.of = of;
  made.n = n;
  return made;
}

query scoring(const launch_options& launch, kept_source kept, stage of = stage::final) {
  query made = sampling(launch, of);
  made.which = entry::score;
  made.kept = kept;
  made.scores_drawn = kept == kept_source::own_mask || kept == kept_source::own_cutoff;
  return made;
}

query selecting(const launch_options& launch, std::int32_t k) {
  query made = everything_from(entry::top_k, launch);
  made.n = k;
  return made;
}

query dense(entry which, const launch_options& launch, const dense_request& values = {},
            const dense_request& processed = {}) {
  query made = everything_from(which, launch);
  made.values = values;
  made.processed = processed;
  return made;
}

constexpr dense_request in_place{.type = dense_type::bf16, .extra_columns = 1, .in_place = true};
constexpr dense_request padded_fp16{.type = dense_type::f16, .offset = 5, .padding = 40, .extra_columns = 37};
constexpr dense_request shifted_fp32{.offset = 1, .padding = 1};

std::vector<query> each_call(const launch_options& launch) {
  return {sampling(launch), scoring(launch, kept_source::other_mask), selecting(launch, 300),
          dense(entry::softmax, launch, {}, padded_fp16), dense(entry::log_softmax, launch, shifted_fp32)};
}

std::vector<query> each_dense_form(entry which) {
  return {sampling({1}),
          only({field::values}, dense(which, {1}, in_place)),
          dense(which, {2}, {}, in_place),
          dense(which, {3}, padded_fp16, shifted_fp32),
          only({field::values, field::entropy}, dense(which, {2, no_summaries}, {.type = dense_type::bf16})),
          only({field::processed}, dense(which, {1}, {}, padded_fp16))};
}

}  // namespace

TEST_CASE("Draws from ragged rows are clean", "[sanitize][gpu]") {
  check_draws(ragged, {{probe::philox, {{1}}},
                       {probe::last_kept, {{3}}},
                       {probe::first_dropped, {{1, no_summaries}}},
                       {probe::last_kept_by_fallback, {{2}}},
                       {probe::first_dropped_by_fallback, {{1}}},
                       {probe::first_dropped, {{2}}}});
}

TEST_CASE("Draws from biased rows are clean", "[sanitize][gpu]") {
  check_draws(aligned_biased, {{probe::philox, {{3, no_summaries}}},
                               {probe::last_kept, {{1}}},
                               {probe::first_dropped, {{2}}},
                               {probe::last_kept_by_fallback, {{1}}},
                               {probe::first_dropped_by_fallback, {{3}}}});
}

TEST_CASE("Stats of aligned rows are clean", "[sanitize][gpu]") {
  check_queries(
      bf16(), aligned,
      {sampling({1}, stage::final, max_top_n), sampling({2}, stage::raw), sampling({3}, stage::tempered, 300),
       sampling({2, no_summaries}), only({field::raw_logprob}, sampling({2}))});
}

TEST_CASE("Stats of biased rows are clean", "[sanitize][gpu]") {
  check_queries(bf16(), ragged_biased,
                {sampling({3}), sampling({2}, stage::raw, max_top_n), sampling({1}, stage::raw),
                 sampling({1, no_summaries}, stage::tempered), only({field::final_logprob}, sampling({2})),
                 only({field::cutoff}, sampling({1}))});
}

TEST_CASE("Scores under each kind of kept set are clean", "[sanitize][gpu]") {
  check_queries(bf16(), ragged,
                {sampling({1}), scoring({2}, kept_source::filters), scoring({1}, kept_source::own_mask),
                 scoring({2}, kept_source::own_cutoff), scoring({3}, kept_source::other_mask),
                 scoring({1, no_summaries}, kept_source::other_cutoff)});
}

TEST_CASE("Scores of probabilities are clean", "[sanitize][gpu]") {
  check_queries(bf16(), ragged_probabilities,
                {sampling({1}), only({field::raw_logprob}, scoring({1}, kept_source::filters)),
                 only({field::raw_logprob, field::rank, field::entropy},
                      scoring({3}, kept_source::filters, stage::raw)),
                 scoring({2, no_summaries}, kept_source::other_mask),
                 scoring({3}, kept_source::other_cutoff, stage::tempered)});
}

TEST_CASE("Top-k is clean", "[sanitize][gpu]") {
  check_queries(bf16(), ragged,
                {selecting({1}, 1), selecting({2}, 50), selecting({3}, max_top_n), selecting({1}, max_top_n),
                 selecting({2, no_summaries}, 300), selecting({1}, 50)});
}

TEST_CASE("Softmax is clean", "[sanitize][gpu]") {
  check_queries(bf16(), aligned, each_dense_form(entry::softmax));
}

TEST_CASE("Log-softmax of biased rows is clean", "[sanitize][gpu]") {
  check_queries(bf16(), ragged_biased, each_dense_form(entry::log_softmax));
}

TEST_CASE("Each call is clean on fp32", "[sanitize][gpu]") {
  check_queries(sampler_for<float>(backend::gpu), ragged_biased, each_call({2}));
}

TEST_CASE("Each call is clean on fp8", "[sanitize][gpu]") {
  check_queries(sampler_for<__nv_fp8_e4m3>(backend::gpu), ragged, each_call({2}));
}

TEST_CASE("Each call is clean under another policy", "[sanitize][gpu]") {
  check_queries(retuned("bf16 narrow blocks"), ragged, each_call({2}));
}

TEST_CASE("Each call is clean without clusters", "[sanitize][gpu]") {
  std::vector<query> queries = each_call({1});
  for (const query& asked : each_call({1, no_summaries})) queries.push_back(asked);
  check_queries(retuned("bf16 without clusters"), ragged, queries);
}

TEST_CASE("Seeding is clean, and so is each call when most blocks have no tokens", "[sanitize][gpu]") {
  trial made = trial_of_routes(bf16(), 3, {.vocab = 70, .offset = 1});
  // Greedy, plain, min-p, top-k with top-p, top-p alone, and flagged.
  made.place(each_call({8})).rows = {0, 1, 3, 4, 17, 20};
  check_within_budget(made);

  guarded_array seeds(backend::gpu, "the seeds", 2 * sizeof(std::uint64_t), 0);
  seeds.write<std::uint64_t>({5, 6});
  CHECK(seeded_states(2, seed_per_request{seeds.as<std::uint64_t>()}, 0).back() == random_state{.seed = 6});
  CHECK(seeded_states(257, shared_seed{5}, 0).back() == random_state{.seed = 5, .stream = 256});
}

}  // namespace logitkit::test
