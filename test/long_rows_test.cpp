// Every call on rows that no cluster can hold at once, and on batches as large as a prompt's.
#include <algorithm>
#include <array>
#include <utility>

#include "support/test_on_both.hpp"
#include "support/trial.hpp"

namespace logitkit::test {
namespace {

struct long_row {
  sampler (*subject)(backend);
  std::string_view shape;
  std::int64_t vocab;
  row_params params{};
  bool biased = false;
};

// No token of the tail weighs as much as 2^-41 of the first, yet at 2^22 they add 3e-5 to the entropy.
constexpr std::string_view faint_tail = "faint tail";

constexpr auto long_rows = std::to_array<long_row>({
    {sampler_for<float>, faint_tail, max_vocab},
    {sampler_for<__nv_bfloat16>, faint_tail, max_vocab, {.top_k = 4'000'000}},
    {sampler_for<float>, "flat", max_vocab - 3, {.temperature = 0.7F, .top_p = 0.9F}, true},
    {sampler_for<__half>, "peaked", max_vocab, {.temperature = 1.5F}},
    {sampler_for<__nv_fp8_e4m3>, "tied", 1'500'001, {.top_k = 100'000, .min_p = 0.01F}},
    {sampler_for<float>, faint_tail, 262'144, {.temperature = 1.5F}},
    {sampler_for<float>, "peaked", 262'144},
    {sampler_for<float>, "peaked", 262'144, {.temperature = 0.7F}, true},
    {sampler_for<float>, "ascending", 262'144, {.top_p = 0.9F}},
    {sampler_for<float>, "flat", 262'144, {.top_k = 50, .top_p = 0.9F}},
    {sampler_for<float>, "all equal", 262'144, {.min_p = 0.5F}},
});

shaped_row make_long_row(const long_row& row, const dtype& type, dice& random) {
  if (row.shape != faint_tail) return make_row(row.shape, row.vocab, type, random);
  logit_row logits(row.vocab);
  std::ranges::generate(logits, [&] { return random.uniform(-29, -28.6); });
  logits.front() = 0;
  return {faint_tail, std::move(logits)};
}

trial trial_of(const long_row& row, std::uint64_t seed) {
  dice random(seed);
  trial made(row.subject(backend::gpu), seed, random_layout(random));
  const dtype& type = made.subject.type;
  made.rows = {make_long_row(row, type, random)};
  made.params = {row.params};
  if (row.biased) made.form.bias = {random_bias(made.rows.front(), random)};

  std::vector<query> queries = query_every_call(type, random);
  queries.front().of = stage::final;
  // The library gives a row of a large batch as few blocks as it can, and a lone row as many.
  for (const int blocks : {1, 0}) {
    queries.push_back(everything_from(entry::softmax, {blocks}));
    queries.back().fields.erase(field::processed);
  }
  made.place(std::move(queries));
  return made;
}

}  // namespace

TEST_CASE("Every call is right on the longest rows", "[property][queries][long_rows][gpu]") {
  require_gpu();
  check_trials(long_rows.size(),
               [](std::size_t index) { return trial_of(long_rows[index], 60'000 + index); });
}

// The size of the batch picks the kernel, and only parameters passed as values rule out the filtered one.
TEST_CASE("An unfiltered softmax is the same in a small and a large batch", "[property][queries][gpu]") {
  require_gpu();
  const std::vector<sampler> samplers = plain_samplers(backend::gpu);
  check_trials(samplers.size(), [&](std::size_t index) {
    dice random(index);
    trial made(samplers[index], 65'000 + index, random_layout(random));
    for (const std::string_view shape : {"peaked", "flat", "tied"})
      made.rows.push_back(make_row(shape, 50'257, made.subject.type, random));
    made.params = {{}, {.temperature = 0.7F}, {.min_p = 0.01F}};
    made.place({everything_from(entry::sample)});

    std::vector<query> dense{everything_from(entry::softmax), everything_from(entry::log_softmax)};
    for (query& each : dense) {
      each.fields.erase(field::processed);
      each.options.as_values = true;
    }
    for (const std::size_t repeats : {1, 60}) made.place(dense).layout.repeats = repeats;
    return made;
  });
}

TEST_ON_BOTH("Tens of thousands of rows each get their own score", "[property][queries]") {
  const std::vector<sampler> samplers = plain_samplers(where);
  const std::size_t rows = where == backend::gpu ? 70'000 : 2000;
  check_trials(3, [&](std::size_t index) {
    trial made = random_trial(samplers[index], 70'000 + index,
                              {.least_vocab = 30, .most_vocab = 100, .most_logits = 3700});
    made.runs.clear();
    made.place({everything_from(entry::sample)});

    std::vector<query> scores(4, everything_from(entry::score));
    scores[0].fields = {field::raw_logprob};
    scores[1].scores_drawn = false;
    scores[2].kept = kept_source::own_mask;
    scores[3].kept = kept_source::own_cutoff;
    scores[3].options.launch.blocks_per_row = 2;
    made.place(scores).layout.repeats = rows / made.rows.size();
    return made;
  });
}

}  // namespace logitkit::test
