// Rows, parameters and splits that are aimed at each route through the phases.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <array>
#include <utility>

#include "shards/generate_shards.hpp"
#include "support/routes.hpp"
#include "support/step_trial.hpp"

namespace logitkit::test {
namespace {

// As single values, each of these may have a sequence of exchanges of its own.
constexpr auto jobs = std::to_array<row_params>({
    {.temperature = 0},
    {},
    {.temperature = 0.8F, .min_p = 0.05F},
    {.top_k = 50},
    {.temperature = 2, .top_k = 50, .top_p = 0.9F, .min_p = 0.01F},
    {.top_k = 3000, .top_p = 0.8F},
    {.top_p = 0.9F},
    {.scale = 0.3F, .top_p = 0.5F, .keep_ties = true},
});

constexpr std::array all_stages{stage::raw, stage::tempered, stage::final};

shard_trial filter_routes(const shard_subject& subject, std::uint64_t seed, const route_setting& setting) {
  const trial routes = trial_of_routes(subject.whole, seed, setting);
  dice random(seed);
  shard_trial made{.layout = {.kind = setting.kind}};
  for (std::size_t row = 0; row < routes.rows.size(); ++row) {
    made.requests.push_back(
        {.rows = {routes.rows[row].logits}, .params = routes.params[row], .state = any_state(random)});
    if (setting.biased) made.requests.back().bias = routes.form.bias[row];
  }
  return made;
}

// A tiny slice, an empty one and two long ones, none of which is aligned.
split ragged_split(std::int64_t vocab) {
  split slices = split_at({(vocab / 3) | 1, ((vocab / 3) | 1) + 2, ((vocab / 3) | 1) + 2, vocab});
  for (slice_plan& each : slices) each.lead = 1;
  return slices;
}

void check_without_guards(std::uint64_t seed, const shard_trial_maker& make_trial) {
  check_shard_trials(1, seed, [&](const shard_subject& subject, std::uint64_t own_seed) {
    shard_trial made = make_trial(subject, own_seed);
    made.layout.memory.guard_bytes = 0;
    return made;
  });
}

}  // namespace

TEST_CASE("Each job on 151936 tokens over 8 shards gives the unsharded bits", "[shards][routes][gpu]") {
  check_shard_trials(jobs.size(), 5000, [](const shard_subject& subject, std::uint64_t seed) {
    constexpr std::int64_t vocab = 151'936;
    dice random(seed);
    shard_trial made{.requests = plain_requests({"peaked", "flat", "one hill", "tied"}, subject.whole.type,
                                                vocab, random)};
    const shard_run bare{.slices = even_split(vocab, 8), .values = jobs[seed % jobs.size()]};
    made.runs.assign(2, bare);
    made.runs.back().aim = probe::last_kept_by_fallback;
    for (const stage of : all_stages) made.runs.emplace_back(bare).asked = all_outputs(of);
    return made;
  });
}

TEST_CASE("Every top-k under every switch gives the unsharded bits", "[shards][routes][gpu]") {
  static constexpr auto ks =
      std::to_array({1, 2, 31, 33, 255, 256, 257, 512, 513, 1024, 1025, 2048, 2049, 20'000});
  check_shard_trials(ks.size(), 6000, [](const shard_subject& subject, std::uint64_t seed) {
    constexpr std::int64_t vocab = 24'001;
    const dtype& type = subject.whole.type;
    const std::int32_t k = ks[seed - 6000];
    dice random(seed);
    shard_trial made;
    for (unsigned switches = 0; switches < 8; ++switches) {
      for (served_request& each :
           plain_requests({random.pick({"flat", "ascending", "one hill"}), "tied"}, type, vocab, random)) {
        each.params = {.top_k = k,
                       .top_p = random.pick({1.0F, 0.9F, 0.3F, 0.01F}),
                       .min_p = random.pick({0.0F, 0.2F, 0.6F}),
                       .top_p_unfiltered = (switches & 1U) != 0,
                       .min_p_last = (switches & 2U) != 0,
                       .keep_ties = (switches & 4U) != 0};
        made.requests.push_back(std::move(each));
      }
    }
    made.runs = {
        {.slices = even_split(vocab, 8),
         .asked = all_outputs(stage::final),
         .bound = bound_of(made.requests)},
        {.slices = random_split(vocab, 2, vocab / 2, random),
         .asked = {.options = {.as_values = true}},
         .aim = probe::last_kept},
        {.slices = even_split(vocab, 4), .aim = probe::first_dropped, .values = row_params{.top_k = k}}};
    return made;
  });
}

TEST_CASE("Ties that straddle shards are cut at the same token", "[shards][routes][gpu]") {
  check_shard_trials(5, 7000, [](const shard_subject& subject, std::uint64_t seed) {
    // The plateau runs from before one boundary to past several, and the cutoffs fall on and beside them.
    constexpr std::int64_t vocab = 9000;
    constexpr std::int64_t plateau = 990;
    dice random(seed);
    shard_trial made;
    for (const std::int32_t kept : {1, 10, 11, 13, 14, 50, 3010, 3011}) {
      logit_row row(vocab, -300);
      std::fill_n(row.begin() + plateau, 4096, 1.0F);
      const bool keep_ties = random.chance(0.2);
      made.requests.push_back(
          {.rows = {row}, .params = {.top_k = kept, .keep_ties = keep_ties}, .state = any_state(random)});
      made.requests.push_back(
          {.rows = {row}, .params = {.top_p = static_cast<float>(kept) / 4096}, .state = any_state(random)});
    }
    made.requests.push_back({.rows = made.requests.front().rows, .params = {.temperature = 0}});
    for (const probe aim : {probe::all_ones, probe::first_dropped, probe::last_kept_by_fallback}) {
      shard_run& run = made.runs.emplace_back(random_run(made, subject.whole.type, 1, random));
      run.slices = split_at({plateau + 10, plateau + 13, plateau + 13, plateau + 3010, vocab});
      run.aim = aim;
    }
    made.runs.front().asked = all_outputs(stage::final);
    return made;
  });
}

TEST_CASE("The longest row gives the unsharded bits over one and two shards", "[shards][routes][gpu]") {
  check_shard_trials(2, 8000, [](const shard_subject& subject, std::uint64_t seed) {
    dice random(seed);
    shard_trial made{.requests = plain_requests({"flat"}, subject.whole.type, max_vocab, random)};
    made.requests.front().banned = {0, 1 << 21, max_vocab - 2};
    const split slices = seed % 2 == 0 ? split_at({max_vocab}) : split_at({(max_vocab / 2) + 5, max_vocab});
    made.runs = {{.slices = slices, .values = row_params{.top_k = 50}},
                 {.slices = slices, .asked = all_outputs(stage::tempered)},
                 {.slices = slices,
                  .asked = all_outputs(stage::final),
                  .values = row_params{.top_k = 20'000, .top_p = 0.9F}},
                 {.slices = slices, .asked = all_outputs(stage::final), .values = row_params{.top_p = 0.9F}}};
    return made;
  });
}

TEST_CASE("Every route of the filters gives the unsharded bits", "[shards][routes][gpu]") {
  check_shard_trials(5, 9000, [](const shard_subject& subject, std::uint64_t seed) {
    constexpr std::int64_t vocab = 9001;
    shard_trial made = filter_routes(subject, seed, {.vocab = vocab, .biased = seed % 2 == 1});
    made.runs = {{.slices = even_split(vocab, 8), .asked = all_outputs(stage::final)},
                 {.slices = ragged_split(vocab), .aim = probe::first_dropped_by_fallback}};
    return made;
  });
}

TEST_CASE("Sharded filters are clean", "[shards][sanitize][gpu]") {
  check_without_guards(10'000, [](const shard_subject& subject, std::uint64_t seed) {
    shard_trial made = filter_routes(subject, seed, {.vocab = 4099});
    made.runs = {{.slices = ragged_split(4099), .asked = all_outputs(stage::final)},
                 {.slices = split_at({2048, 4099}), .aim = probe::last_kept_by_fallback}};
    return made;
  });
}

TEST_CASE("Sharded steps are clean", "[shards][sanitize][gpu]") {
  check_without_guards(10'001, [](const shard_subject& subject, std::uint64_t seed) {
    return shard_trial{.requests = requests_on_every_route(subject.whole.type, 4099, seed),
                       .layout = {.max_length = routes_max_length, .source = logit_source::row_pointers},
                       .runs = {{.slices = ragged_split(4099), .asked = all_outputs(stage::tempered)}}};
  });
}

TEST_CASE("Sharded jobs of single values are clean", "[shards][sanitize][gpu]") {
  check_without_guards(10'002, [](const shard_subject& subject, std::uint64_t seed) {
    dice random(seed);
    shard_trial made{.requests = plain_requests({"peaked", "tied"}, subject.whole.type, 4099, random)};
    for (const row_params& job : jobs) made.runs.push_back({.slices = split_at({1001, 4099}), .values = job});
    made.runs.emplace_back(made.runs.front()).asked = all_outputs(stage::raw);
    return made;
  });
}

}  // namespace logitkit::test
