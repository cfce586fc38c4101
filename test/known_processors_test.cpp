// Each processor, and each value that flags a request, against rows worked out separately.
#include <set>
#include <utility>

#include "support/describe.hpp"
#include "support/serving_loop.hpp"
#include "support/step_trial.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

struct known_step {
  served_request request;
  logit_row processed{};
  row_status status = row_status::ok;
};

// Each alone gives its processed logits exactly. Then, as one batch, every call agrees in every build.
void expect_steps(backend where, const std::vector<known_step>& steps, std::int32_t max_length = 16) {
  std::vector<served_request> requests;
  serving_loop loop(sampler_for<float>(where), 1, steps.front().request.vocab(), {.max_length = max_length});
  for (const auto& [request, processed, status] : steps) {
    INFO(text(request));
    requests.push_back(request);
    loop.admit(request, 0);
    const report got = loop.step({.which = entry::softmax, .fields = {field::processed}});
    CHECK(got.status.front() == status);
    if (status == row_status::ok) CHECK(got.row<float>(field::processed, 0) == processed);
  }

  const std::vector<sampler> samplers = plain_samplers(where);
  const std::vector<launch_options> launches = launch_shapes(where);
  check_step_trials(samplers.size(), [&](std::size_t index) {
    step_trial made{.seed = index, .requests = requests};
    made.place(samplers[index], {.max_length = max_length},
               each_step_call(launches[index % launches.size()]));
    return made;
  });
}

std::vector<logit_row> zeros() { return {logit_row(4, 0)}; }

known_step flagged(served_request request) {
  request.rows = zeros();
  return {request, {}, row_status::bad_parameter};
}

known_step sound() { return {{.rows = {{0, 1, 2, 3}}, .banned = {2}}, {0, 1, -inf, 3}}; }

}  // namespace

TEST_ON_BOTH("Repetition applies once for each distinct token", "[step][processors][cases]") {
  expect_steps(where, {{{.rows = {{-1, -1.5}}, .repetition = 2, .history = {0, 0, 0}}, {-2, -1.5}},
                       {{.rows = {{3, 0}}, .repetition = 2, .history = {1, 0, 1}}, {1.5, 0}},
                       {{.rows = {{3, -3}}, .repetition = 0.5, .history = {1, 0}}, {6, -1.5}}});
}

TEST_ON_BOTH("Under penalties, top-p is a share of what min-p leaves", "[step][processors]") {
  // Min-p leaves masses 1, 0.6 and 0.3, and top-p two of them. With the fourth in the total it would keep
  // three.
  const served_request request{.rows = {{0, -0.51F, -1.2F, -1.7F, -9, 5}},
                               .params = {.top_k = 5, .top_p = 0.82F, .min_p = 0.2F},
                               .presence = 20,
                               .history = {5},
                               .prompt_length = 0};
  serving_loop loop(sampler_for<float>(where), 1, request.vocab(), {.max_length = 4});
  std::set<std::int32_t> drawn;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    served_request seeded = request;
    seeded.state.seed = seed;
    loop.admit(seeded, 0);
    drawn.insert(loop.step({}).tokens.front());
  }
  CHECK(drawn == std::set{0, 1});
}

// Greedy and top-k rows look only near the top of the row, unless a penalty can raise a token from below.
TEST_ON_BOTH("Any one penalty can raise the last token to the top", "[step][processors][raising]") {
  logit_row row(5000);
  for (std::size_t token = 0; token < row.size(); ++token)
    row[token] = 8 - (static_cast<float>(token) / 1000);
  const std::int32_t last = 4999;
  for (const sampler& subject : plain_samplers(where)) {
    INFO(subject.name);
    serving_loop loop(subject, 1, std::ssize(row), {.max_length = 4});
    for (const row_params params : {row_params{.temperature = 0}, row_params{.top_k = 2, .top_p = 0.5F}}) {
      for (served_request request : {served_request{.repetition = 0.125F}, served_request{.presence = -20},
                                     served_request{.frequency = -20}}) {
        request.rows = {row};
        request.params = params;
        request.history = {last};
        request.prompt_length = 0;
        loop.admit(request, 0);
        CHECK(loop.step({}).tokens.front() == last);
      }
    }
  }
}

TEST_ON_BOTH("Penalties are exact over 131072 copies of a token", "[step][processors][cases]") {
  const token_list copies(131'072, 0);
  expect_steps(where,
               {{{.rows = {{4, 3}}, .repetition = 2, .history = copies}, {2, 3}},
                {{.rows = {{4, 3}}, .frequency = 0x1p-17F, .history = copies, .prompt_length = 0}, {3, 3}}},
               131'080);
}

TEST_ON_BOTH("Each penalty sees the history from its own start", "[step][processors]") {
  const served_request base{.rows = {{8, 8, 8, 8}},
                            .repetition = 2,
                            .presence = 1,
                            .frequency = 0.25,
                            .history = {0, 0, 1, 2, 1, 2, 2},
                            .prompt_length = 3};
  const auto from = [&](std::int32_t repetition, std::int32_t presence, std::int32_t frequency) {
    served_request request = base;
    request.repetition_start = repetition;
    request.presence_start = presence;
    request.frequency_start = frequency;
    return request;
  };
  expect_steps(where, {{base, {4, 2.75, 2.25, 8}},
                       {from(-1, 0, 0), {6.5, 2.5, 2.25, 8}},
                       {from(5, 1, 6), {7, 7, 2.75, 8}},
                       {from(7, 100, 1), {7.75, 7.5, 7.25, 8}}});
}

TEST_ON_BOTH("Bias and penalties are separate fp32 operations, in order", "[step][processors]") {
  constexpr float big = 0x1p24F;
  expect_steps(
      where,
      {// 2^24 + 1 rounds to 2^24, so any other order leaves a 1.
       {{.rows = {{1, 0}}, .bias = {big, 0}, .biased_tokens = {0}, .bias_values = {-big}}, {0, 0}},
       {{.rows = {{0, 0}}, .biased_tokens = {0, 1, 0, 1, 0, 1}, .bias_values = {big, big, 1, -big, -big, 1}},
        {0, 1}},
       {{.rows = {{1, -1}},
         .biased_tokens = {1, 0},
         .bias_values = {3, -3},
         .repetition = 2,
         .history = {0, 1}},
        {-4, 1}},
       {{.rows = {{1, 0}}, .presence = -big, .frequency = big, .history = {0}, .prompt_length = 0}, {0, 0}},
       // A fused product would leave 2^-23, and a product with the reciprocal would miss 5 / 3.
       {{.rows = {{3 + 0x1p-21F, 0}}, .frequency = 1 + 0x1p-23F, .history = {0, 0, 0}, .prompt_length = 0},
        {0, 0}},
       {{.rows = {{5, 0}}, .repetition = 3, .history = {0}}, {5.0F / 3, 0}},
       {{.rows = {{4, 4}},
         .params = {.scale = 2, .temperature = 4},
         .presence = 4,
         .history = {1},
         .prompt_length = 0},
        {2, 1}},
       {{.rows = {{4, 4}}, .biased_tokens = {1}, .bias_values = {-inf}}, {4, -inf}}});
}

TEST_ON_BOTH("A token must pass the grammar and both lists", "[step][processors]") {
  expect_steps(where, {{{.rows = zeros(), .grammar = {{0b0110}}}, {-inf, 0, 0, -inf}},
                       {{.rows = zeros(), .grammar = {{~0b0111}}}, {-inf, -inf, -inf, 0}},
                       {{.rows = zeros(), .allowed = {3, 1, 3}}, {-inf, 0, -inf, 0}},
                       {{.rows = zeros(), .banned = {0, 0, 2}}, {-inf, 0, -inf, 0}},
                       {{.rows = zeros(), .grammar = {{0b0111}}, .allowed = {1, 2, 3}, .banned = {1}},
                        {-inf, -inf, 0, -inf}},
                       {{.rows = zeros(), .grammar = {{~0b1111}}}, {}, row_status::nothing_to_draw},
                       {{.rows = zeros(), .allowed = {2}, .banned = {2}}, {}, row_status::nothing_to_draw}});
}

TEST_ON_BOTH("A banned sequence matches across the end of the prompt", "[step][processors]") {
  const auto banning = [](token_list phrases) {
    return served_request{
        .rows = zeros(), .banned_sequences = std::move(phrases), .history = {1, 2, 3}, .prompt_length = 2};
  };
  expect_steps(where, {{banning({2, 3, 0}), {-inf, 0, 0, 0}},
                       {banning({1, 2, 3, 1}), {0, -inf, 0, 0}},
                       {banning({0, 1, 2, 3, 1}), {0, 0, 0, 0}},
                       {banning({1, 3, 0, -1, 2, 1}), {0, 0, 0, 0}},
                       {banning({-1, 2, -1, -1, 3, 3, -1}), {0, 0, -inf, -inf}},
                       {banning({-1}), {0, 0, 0, 0}}});
}

TEST_ON_BOTH("The n-gram ban stops each repeat of prompt and output", "[step][processors]") {
  const auto banning = [](std::int32_t n, token_list history) {
    return served_request{
        .rows = zeros(), .no_repeat_ngram = n, .history = std::move(history), .prompt_length = 1};
  };
  expect_steps(where, {{banning(1, {3, 1}), {0, -inf, 0, -inf}},
                       {banning(2, {0, 1, 0, 2, 3, 0}), {0, -inf, -inf, 0}},
                       {banning(3, {3, 0, 1, 0, 2, 3, 0}), {0, -inf, 0, 0}},
                       {banning(3, {2, 2, 2}), {0, 0, -inf, 0}},
                       {banning(3, {2, 2}), {0, 0, 0, 0}},
                       {banning(INT32_MAX, {2, 2}), {0, 0, 0, 0}}});
}

TEST_ON_BOTH("Every end id is banned until the minimum has been generated", "[step][processors]") {
  const auto with_prompt = [](std::int32_t length) {
    return served_request{.rows = zeros(),
                          .end_ids = {3, 1},
                          .min_new_tokens = 2,
                          .history = {0, 0, 0},
                          .prompt_length = length};
  };
  expect_steps(where, {{with_prompt(2), {0, -inf, 0, -inf}}, {with_prompt(1), {0, 0, 0, 0}}});
}

TEST_ON_BOTH("An id outside the vocabulary flags its request alone", "[step][flagged][cases]") {
  std::vector<known_step> steps;
  for (const auto list : all_lists) {
    const bool has_phrases =
        list == &served_request::banned_sequences || list == &served_request::stop_sequences;
    for (const std::int32_t id : {has_phrases ? -2 : -1, 4, 5}) {
      served_request request;
      request.*list = {1, id, 2};
      request.bias_values.resize(request.biased_tokens.size());
      steps.insert(steps.end(), {flagged(request), sound()});
    }
  }
  expect_steps(where, steps);
}

TEST_ON_BOTH("A bad value in a step's arrays flags its request alone", "[step][flagged]") {
  std::vector<known_step> steps{sound()};
  for (const float value : {inf, -inf, not_a_number}) {
    steps.insert(steps.end(), {flagged({.repetition = value}), flagged({.presence = value}),
                               flagged({.frequency = value})});
  }
  steps.insert(steps.end(),
               {flagged({.repetition = 0}), flagged({.repetition = -1}), flagged({.no_repeat_ngram = -1}),
                flagged({.min_new_tokens = -1}), flagged({.end_ids = {2}, .max_new_tokens = -1}),
                flagged({.row_count = -2}), flagged({.row_count = 2}), sound()});
  expect_steps(where, steps);
}

TEST_ON_BOTH("A bad slot, pointer, length or index flags its request alone", "[step][flagged]") {
  using enum damage;
  std::vector<known_step> steps{flagged({.broken = null_pointer}), flagged({.broken = misaligned_pointer})};
  for (const std::int32_t excess : {0, -1, INT32_MAX, INT32_MIN}) {
    for (const damage what : {slot, grammar_row, length, prompt_length}) {
      steps.push_back(flagged({.end_ids = {3}, .history = {1, 2}, .broken = what, .excess = excess}));
    }
    for (const auto list : all_lists) {
      steps.push_back(
          flagged({.end_ids = {3}, .broken = list_length, .excess = excess, .broken_list = list}));
    }
    steps.push_back(sound());
  }
  expect_steps(where, steps);
}

TEST_ON_BOTH("A step reports the first status that applies", "[step][flagged]") {
  using enum row_status;
  constexpr float huge = 3e38F;
  const served_request overflowing{
      .rows = {{1, 0}}, .presence = -huge, .frequency = -huge, .history = {0}, .prompt_length = 0};
  served_request masked = overflowing;
  masked.banned = {0};
  const std::vector<known_step> steps{
      {{.rows = {{not_a_number, 0}}, .banned = {2}}, {}, bad_parameter},
      {{.rows = {{inf, 0}}, .biased_tokens = {1}, .bias_values = {inf}, .banned = {0}}, {}, bad_logit},
      {{.rows = {{0, 0}}, .biased_tokens = {0}, .bias_values = {inf}, .banned = {0, 1}}, {}, bad_bias},
      {{.rows = {{-inf, 0}}, .biased_tokens = {0}, .bias_values = {not_a_number}}, {}, bad_bias},
      {{.rows = {{0, 0}}, .bias = {inf, 0}, .grammar = {{0b10}}}, {}, bad_bias},
      {overflowing, {}, bad_bias},
      {masked, {-inf, 0}},
      {{.rows = {{-4, -inf}}, .repetition = huge, .history = {0}}, {}, nothing_to_draw}};
  expect_steps(where, steps);
}

}  // namespace logitkit::test
