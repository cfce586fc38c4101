#include <algorithm>
#include <cmath>

#include "support/generate_layouts.hpp"
#include "support/generate_served.hpp"
#include "support/step_trial.hpp"

namespace logitkit::test {
namespace {

token_list any_tokens(std::int64_t count, std::int64_t vocab, dice& random) {
  token_list tokens(count);
  std::ranges::generate(tokens, [&] { return static_cast<std::int32_t>(random.between(0, vocab - 1)); });
  return tokens;
}

// Lifts a few tokens from anywhere in the row by one penalty alone, while the others only lower logits.
void raise_by_one_penalty(served_request& request, float spread, dice& random) {
  request.history = any_tokens(random.between(1, 6), request.vocab(), random);
  request.logprobs.clear();
  request.prompt_length = request.repetition_start = request.presence_start = request.frequency_start = 0;
  request.repetition = 1;
  request.presence = request.frequency = 0;
  const std::int64_t which = random.between(0, 2);
  if (which == 0) request.repetition = random.uniform(0.05, 0.5);
  if (which == 1) request.presence = -spread * random.uniform(3, 12);
  if (which == 2) request.frequency = -spread * random.uniform(3, 12);
}

// The k-th token keeps a good share of the first one's mass, so every token that a filter drops would be
// drawn often. Min-p cuts among the k, or just after them.
void bind_every_filter(served_request& request, const reference::distribution& row, dice& random) {
  const auto ranking = row.ranking();
  if (ranking.size() < 4) return;
  const std::int64_t k =
      random.log_between(3, std::min<std::int64_t>(std::ssize(ranking) - 1, random.pick({12, 60, 600})));
  const auto depth = [&](std::int64_t rank) {
    return double{row.biased()[ranking[0]]} - row.biased()[ranking[rank]];
  };
  const float temperature = depth(k) > 0 ? static_cast<float>(depth(k)) / random.uniform(0.5, 2.5) : 1;
  request.params = {.temperature = temperature,
                    .top_k = static_cast<std::int32_t>(k),
                    .top_p = random.uniform(0.3, 0.97),
                    .min_p = static_cast<float>(0.999 * std::exp(-depth(random.between(1, k)) / temperature)),
                    .top_p_unfiltered = random.chance(0.15),
                    .min_p_last = random.chance(0.35),
                    .keep_ties = random.chance(0.3)};
}

row_params params_without_top_k(float spread, dice& random) {
  const bool has_top_p = random.chance(0.6);
  return {.temperature = spread * random.pick({1.0F, random.log_uniform(0.3, 3)}),
          .top_p = has_top_p ? random.pick({0.9F, random.uniform(0, 1), random.log_uniform(1e-3, 0.1)}) : 1,
          .min_p = random.chance(0.4) ? random.log_uniform(1e-4, 0.5) : 0,
          .top_p_unfiltered = random.chance(0.2),
          .min_p_last = random.chance(0.3),
          .keep_ties = random.chance(0.3)};
}

// The kept size comes first, as the examiners need. The calls that follow ask for little, so that the
// serving kernel takes its shortcuts.
std::vector<query> brief_draws(dice& random) {
  std::vector<query> queries = untempered_draws({});
  queries.push_back(
      {.fields = {field::raw_logprob}, .options = {.launch = {.blocks_per_row = 1}, .as_values = true}});
  queries.push_back({.fields = {field::raw_logprob, field::top_ids, field::top_values},
                     .options = {.launch = random_launch(random)}});
  return queries;
}

}  // namespace

step_trial combined_filters_trial(const sampler& subject, std::uint64_t seed, std::int64_t vocab) {
  dice random(seed);
  const step_layout base{.max_length = random.pick({8, 100})};
  const feature_mix mix{.sparse_bias = random.pick({0.0, 0.5}),
                        .penalties = random.pick({0.3, 1.0}),
                        .grammar = random.pick({0.0, 0.3}),
                        .lists = random.pick({0.0, 0.3})};
  step_trial made{.seed = seed,
                  .requests = std::vector<served_request>(std::clamp<std::int64_t>(200'000 / vocab, 8, 64))};
  const step_layout layout = random_step_layout(base, made.requests.size(), random);
  for (std::size_t index = 0; served_request& request : made.requests) {
    const shaped_row row = make_row(random.pick({"flat", "flat", "peaked", "ascending", "one hill"}), vocab,
                                    subject.type, random);
    request = {.rows = {row.logits}, .state = any_state(random)};
    add_features(request, row.spread, base.max_length, mix, random);
    if (random.chance(0.25)) raise_by_one_penalty(request, row.spread, random);
    bind_every_filter(
        request, request.expected(subject, 0, layout.slot_of(index++), base.max_length, base.kind), random);
  }
  made.place(subject, layout, brief_draws(random));
  return made;
}

step_trial uncapped_penalties_trial(const sampler& subject, std::uint64_t seed, std::int64_t vocab) {
  dice random(seed);
  const step_layout base{
      .max_length = static_cast<std::int32_t>(random.pick<std::int64_t>({12, 300, 4000, 8 + vocab}))};
  const feature_mix mix{.sparse_bias = random.pick({0.0, 0.5, 1.0}),
                        .penalties = random.pick({0.0, 0.9, 1.0, 1.0}),
                        .raising = random.pick({0.0, 0.5}),
                        .grammar = random.pick({0.0, 0.0, 0.3}),
                        .lists = random.pick({0.0, 0.0, 0.3})};
  // Shared filters are passed as single values, which the host can see.
  const bool shares_params = random.chance(0.4);
  step_trial made{.seed = seed,
                  .requests = std::vector<served_request>(std::clamp<std::int64_t>(300'000 / vocab, 4, 32))};
  for (served_request& request : made.requests) {
    const shaped_row row = make_row(random.pick({"peaked", "peaked", "flat", "one hill", "tied", "outlier"}),
                                    vocab, subject.type, random);
    const bool follows = shares_params && &request != made.requests.data();
    request = {.rows = {row.logits},
               .params = follows ? made.requests.front().params : params_without_top_k(row.spread, random),
               .state = any_state(random)};
    feature_mix own = mix;
    if (mix.penalties == 0) own.sparse_bias = 1;
    add_features(request, row.spread, base.max_length, own, random);
    if (mix.penalties > 0 && random.chance(0.15)) raise_by_one_penalty(request, row.spread, random);
  }
  std::vector<query> queries = brief_draws(random);
  for (const stage of : {stage::tempered, stage::final}) {
    queries.push_back({.fields = {field::tempered_logprob, field::rank, field::entropy},
                       .of = of,
                       .options = {.launch = random_launch(random), .as_values = true, .logprobs_of = of}});
  }
  queries.push_back({.options = {.launch = {.blocks_per_row = 2, .max_summary_bytes = 1}}});
  made.place(subject, random_step_layout(base, made.requests.size(), random), queries);
  return made;
}

}  // namespace logitkit::test
