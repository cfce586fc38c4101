#include <algorithm>
#include <utility>

#include "support/generate_layouts.hpp"
#include "support/generate_served.hpp"
#include "support/step_trial.hpp"

namespace logitkit::test {
namespace {

std::vector<query> for_a_step(std::vector<query> queries, dice& random) {
  std::erase_if(queries, [](const query& each) { return each.which == entry::top_k; });
  for (query& each : queries) {
    each.options.inject = random.chance(0.3);
    each.options.advance = random.chance(0.9);
    each.options.logprobs_of = random.pick({stage::raw, stage::tempered, stage::final});
    each.options.keeps_logprobs = random.chance(0.7);
    each.options.launch.dependent = random.pick({dependent_launch::off, dependent_launch::on});
    if (random.chance(0.1)) each.options.launch.max_summary_bytes = 1;
  }
  return queries;
}

// Another build, layout and choice of requests. One request alone is staged with just its own features.
void place_again(step_trial& made, std::size_t count, std::vector<query> queries, dice& random) {
  const step_placement first = made.placements.front();
  step_placement place{equivalent_build(first.subject, random),
                       random_step_layout(first.layout, count, random),
                       shuffled<std::size_t>(made.requests.size(), random), std::move(queries)};
  place.requests.resize(count);
  if (first.subject.depends_on_slot) {
    place.layout.slots.clear();
    for (const std::size_t index : place.requests) place.layout.slots.push_back(first.layout.slot_of(index));
  }
  made.placements.push_back(std::move(place));
}

}  // namespace

step_trial random_step_trial(const sampler& subject, std::uint64_t seed, const trial_size& size) {
  dice random(seed);
  const std::int64_t vocab = random_vocab(size, random);
  const std::int64_t rows = random.pick({1, 1, 1, 1, 2, 3});
  const std::size_t count =
      std::clamp<std::int64_t>(size.most_logits / (vocab * rows), 2, size.most_requests);
  // Every slot is read back whole after every call.
  const int longest = count > 100 ? 300 : 5000;
  const step_layout base{
      .max_length = static_cast<std::int32_t>(random.log_between(1, random.pick({40, longest}))),
      .kind = random.chance(0.15) ? input_kind::probabilities : input_kind::logits};
  const feature_mix mix = feature_mix::any(random);

  step_trial made{.seed = seed};
  made.requests.resize(count);
  for (served_request& request : made.requests) {
    const float spread = add_rows(request, subject.type, base.kind, vocab, rows, random);
    if (random.chance(0.15)) request.params = {.temperature = random.pick({0.0F, 1.0F})};
    add_features(request, spread, base.max_length, mix, random);
  }
  made.place(subject, random_step_layout(base, count, random),
             for_a_step(query_every_call(subject.type, random), random));
  for (const std::size_t placed : {count, std::size_t{1}}) {
    std::vector<query> queries;
    for (const entry which :
         {entry::sample, entry::score, random.pick({entry::softmax, entry::log_softmax})}) {
      queries.push_back(random_query(which, subject.type, random));
    }
    place_again(made, placed, for_a_step(queries, random), random);
  }
  return made;
}

step_trial random_ranking_trial(const sampler& subject, std::uint64_t seed, std::int64_t vocab,
                                std::size_t count) {
  dice random(seed);
  const step_layout base{.max_length = random.pick({300, 3000, 20'000})};
  const feature_mix mix{.sparse_bias = 0.5,
                        .penalties = 0.9,
                        .grammar = random.pick({0.0, 0.4}),
                        .lists = random.pick({0.0, 0.4}),
                        .phrases = 0.15,
                        .stopping = 0.15};
  step_trial made{.seed = seed};
  made.requests.resize(count);
  for (served_request& request : made.requests) {
    const float spread = add_rows(request, subject.type, base.kind, vocab, 1, random);
    const std::int64_t filter = random.between(0, 4);
    if (filter == 0) request.params.temperature = 0;
    if (filter == 1) request.params.min_p = random.log_uniform(1e-3, 0.9);
    if (filter >= 2)
      request.params.top_k = static_cast<std::int32_t>(random.log_between(1, random.pick({64, 4000})));
    add_features(request, spread, base.max_length, mix, random);
  }

  std::vector<query> queries = untempered_draws({.blocks_per_row = 1});
  for (const query& each : untempered_draws({.blocks_per_row = 2})) queries.push_back(each);
  queries.push_back({.fields = {field::final_logprob},
                     .options = {.launch = {.blocks_per_row = 1, .max_summary_bytes = 1}}});
  queries.push_back(
      {.fields = {field::values, field::entropy}, .options = {.launch = {.blocks_per_row = 1}}});
  queries.back().which = entry::log_softmax;
  made.place(subject, random_step_layout(base, count, random), queries);
  place_again(made, count, {untempered_draws({.blocks_per_row = 16}).front(), untempered_draws({}).back()},
              random);
  return made;
}

}  // namespace logitkit::test
