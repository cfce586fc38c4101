#include "shards/generate_shards.hpp"

#include <algorithm>
#include <utility>

#include "support/generate_layouts.hpp"
#include "support/generate_served.hpp"
#include "support/step_trial.hpp"

namespace logitkit::test {
namespace {

std::vector<std::int64_t> random_ends(std::int64_t vocab, std::int64_t count, std::int64_t hot,
                                      dice& random) {
  const std::int64_t kind = random.between(0, 4);
  std::vector<std::int64_t> ends{vocab};
  while (std::ssize(ends) < count) {
    const std::int64_t anywhere = random.between(0, vocab);
    const std::int64_t own_kind = kind == 4 ? random.between(0, 3) : kind;
    std::int64_t end = anywhere;
    if (own_kind == 1) end = anywhere - (anywhere % 32) + random.between(-1, 1);
    if (own_kind == 2) end = hot + random.between(-20, 20);
    if (own_kind == 3)
      end = random.pick<std::int64_t>({0, vocab, ends.back(), hot, hot + 1, vocab - 1, anywhere});
    ends.push_back(std::clamp<std::int64_t>(end, 0, vocab));
  }
  std::ranges::sort(ends);
  return ends;
}

// What all requests share can be passed as a single value, which may shorten the sequence of exchanges.
void share_some_params(std::vector<served_request>& requests, dice& random) {
  const double neutral = random.pick({0.0, 0.3, 0.6});
  const double shared = random.pick({0.0, 0.5, 1.0});
  for_each_param([&](std::size_t, auto member, auto) {
    const bool is_neutral = random.chance(neutral);
    if (!is_neutral && !random.chance(shared)) return;
    const auto value = is_neutral ? row_params{}.*member : requests.front().params.*member;
    for (served_request& each : requests) each.params.*member = value;
  });
}

// A batch of any parameters nearly always needs the longest sequence, so this makes it keep a tighter bound.
void tame_params(std::vector<served_request>& requests, dice& random) {
  const auto others = random.pick({without_top_k::anything, without_top_k::no_top_p, without_top_k::greedy});
  const auto most_k = random.pick<std::int64_t>({0, 1, 8, 50, 256, 1024, 20'000});
  for (served_request& each : requests) {
    row_params& params = each.params;
    if (params.top_k > most_k && params.top_k < each.vocab()) {
      params.top_k = static_cast<std::int32_t>(random.pick({most_k, random.between(0, most_k)}));
    }
    if (params.top_k > 0 && params.top_k < each.vocab()) continue;
    if (others == without_top_k::no_top_p) params.top_p = random.pick({1.0F, 1.5F});
    if (others == without_top_k::greedy) params.temperature = 0;
  }
}

shard_bound any_kept_bound(const shard_bound& tightest, dice& random) {
  if (random.chance(0.5)) return tightest;
  if (random.chance(0.4)) return {};
  const std::int32_t k = tightest.max_top_k;
  return {random.pick({k, k + 1, (2 * k) + 40, k + 2048, INT32_MAX}),
          static_cast<without_top_k>(random.between(0, static_cast<std::int64_t>(tightest.others)))};
}

feature_mix any_mix(dice& random) {
  if (random.chance(0.3)) return {};
  feature_mix mix = feature_mix::any(random);
  // Masks alone leave the values those of the dtype.
  if (random.chance(0.25)) mix.dense_bias = mix.sparse_bias = mix.penalties = 0;
  return mix;
}

}  // namespace

split split_at(const std::vector<std::int64_t>& ends) {
  split slices;
  std::int64_t offset = 0;
  for (const std::int64_t end : ends) {
    slices.push_back({offset, end - offset});
    offset = end;
  }
  return slices;
}

split even_split(std::int64_t vocab, std::int64_t count, std::int64_t unit) {
  const std::int64_t width = (vocab + (count * unit) - 1) / (count * unit) * unit;
  std::vector<std::int64_t> ends;
  for (std::int64_t rank = 1; rank <= count; ++rank) ends.push_back(std::min(rank * width, vocab));
  split slices = split_at(ends);
  for (slice_plan& each : slices) each.padding = width - each.length;
  return slices;
}

split random_split(std::int64_t vocab, std::int64_t count, std::int64_t hot, dice& random) {
  if (random.chance(0.3)) return even_split(vocab, count, random.pick({1, 1, 8, 64}));
  split slices = split_at(random_ends(vocab, count, hot, random));
  for (slice_plan& each : slices) {
    const memory_layout layout = random_layout(random);
    each.lead = layout.offset;
    each.padding = layout.padding;
  }
  return slices;
}

shard_run random_run(const shard_trial& made, const dtype& type, std::int64_t count, dice& random) {
  const logit_row& row = made.requests[random.between(0, std::ssize(made.requests) - 1)].rows.front();
  shard_run run{.slices = random_split(std::ssize(row), count, best_tokens(row, 1).front(), random),
                .asked = random_query(entry::sample, type, random),
                .omits_states = random.chance(0.3)};
  if (random.chance(0.35)) run.asked.fields.clear();
  run_options& options = run.asked.options;
  if (random.chance(0.5)) options.launch = {};
  options.launch.dependent = random.pick({dependent_launch::off, dependent_launch::on});
  options.as_values = random.chance(0.7);
  options.advance = random.chance(0.9);
  options.logprobs_of = random.pick({stage::raw, stage::tempered, stage::final});
  options.keeps_logprobs = random.chance(0.6);
  return run;
}

shard_trial random_shard_trial(const dtype& type, std::uint64_t seed, const trial_size& size,
                               const std::vector<std::int64_t>& counts) {
  dice random(seed);
  const std::int64_t vocab = random_vocab(size, random);
  const std::int64_t rows = random.pick({1, 1, 1, 1, 2, 3});
  const step_layout base{
      .max_length = static_cast<std::int32_t>(random.log_between(1, random.pick({40, 2000}))),
      .kind = random.chance(0.15) ? input_kind::probabilities : input_kind::logits};
  const feature_mix mix = any_mix(random);

  shard_trial made;
  made.requests.resize(std::clamp<std::int64_t>(size.most_logits / (vocab * rows), 2, 12 / rows));
  std::vector<float> spreads;
  spreads.reserve(made.requests.size());
  for (served_request& request : made.requests)
    spreads.push_back(add_rows(request, type, base.kind, vocab, rows, random));
  if (random.chance(0.5)) tame_params(made.requests, random);
  share_some_params(made.requests, random);
  for (std::size_t i = 0; i < spreads.size(); ++i)
    add_features(made.requests[i], spreads[i], base.max_length, mix, random);
  made.layout = random.chance(0.25) ? base : random_step_layout(base, made.requests.size(), random);

  using enum probe;
  for (const probe aim :
       {philox, random.pick({philox, philox, all_zeros, all_ones}), random.pick({last_kept, first_dropped}),
        random.pick({last_kept_by_fallback, first_dropped_by_fallback})}) {
    shard_run& run = made.runs.emplace_back(random_run(made, type, random.pick_from(counts), random));
    run.aim = aim;
    run.bound = any_kept_bound(bound_of(made.requests), random);
  }
  return made;
}

std::vector<served_request> plain_requests(const std::vector<std::string_view>& shapes, const dtype& type,
                                           std::int64_t vocab, dice& random) {
  std::vector<served_request> requests;
  requests.reserve(shapes.size());
  for (const std::string_view shape : shapes) {
    requests.push_back({.rows = {make_row(shape, vocab, type, random).logits}, .state = any_state(random)});
  }
  return requests;
}

query all_outputs(stage of) {
  query made = everything_from(entry::sample);
  made.of = made.options.logprobs_of = of;
  made.n = 20;
  return made;
}

shard_trial decoding_trial(const dtype& type, std::uint64_t seed, std::int64_t count) {
  constexpr std::int64_t vocab = 5003;
  shard_trial made{.requests = requests_on_every_route(type, vocab, seed),
                   .layout = {.max_length = routes_max_length}};
  made.requests.front().max_new_tokens = static_cast<std::int32_t>(made.requests.front().history.size()) + 4;
  for (const query& asked : {query{}, all_outputs(stage::final)}) {
    made.runs.push_back(
        {.slices = even_split(vocab, count), .asked = asked, .eager_steps = 2, .replayed_steps = 5});
  }
  made.runs.push_back(made.runs.front());
  made.runs.back().values = {.top_k = 50, .top_p = 0.9F};
  made.runs.back().asked.options.launch.dependent = dependent_launch::on;
  return made;
}

}  // namespace logitkit::test
