// What a step leaves in a slot: tokens, log-probs, counts and the reason for finishing.
#include <algorithm>
#include <cmath>

#include "support/bounds.hpp"
#include "support/describe.hpp"
#include "support/serving_loop.hpp"
#include "support/step_trial.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

constexpr row_params greedy{.temperature = 0};

struct known_run {
  served_request request;
  token_list tokens;  ///< What each step yields, those after the finish included.
  finish_reason finish = finish_reason::none;
  std::int32_t length = 0;
};

void expect_runs(const sampler& subject, const std::vector<known_run>& runs, std::int32_t max_length) {
  for (const auto& [request, tokens, finish, length] : runs) {
    INFO(text(subject.name, ", ", request));
    serving_loop loop(subject, 2, request.vocab(), {.max_length = max_length});
    loop.admit(request, 1);
    token_list drawn;
    while (drawn.size() < tokens.size()) drawn.push_back(loop.step().tokens.front());
    const slot_contents slot = loop.contents().back();
    CHECK(drawn == tokens);
    CHECK(slot.state.finish == finish);
    CHECK(slot.host_finish == finish);
    CHECK(slot.state.length == length);
  }
}

void expect_runs(backend where, const std::vector<known_run>& runs, std::int32_t max_length = 8) {
  for (const sampler& subject : {sampler_for<float>(where), sampler_for<__nv_bfloat16>(where)})
    expect_runs(subject, runs, max_length);
}

// Yields 3, 2, 1, 0 and so on round, after a prompt that no penalty sees.
served_request counting_down(served_request request) {
  request.rows = {{0, 1, 2, 3}};
  request.params = greedy;
  request.frequency = 4;
  request.history = {1, 0};
  return request;
}

// Forces each token of each script, and after each step has every processed logit of every slot checked.
void check_counts(backend where, std::int64_t vocab, const std::vector<token_list>& scripts) {
  const auto steps = static_cast<std::int32_t>(scripts.front().size());
  constexpr std::int32_t prompt = 3;
  serving_loop loop(sampler_for<float>(where), std::ssize(scripts), vocab, {.max_length = steps});
  for (std::int32_t slot = 0; slot < std::ssize(scripts); ++slot) {
    loop.admit({.rows = {logit_row(vocab, 1)},
                .repetition = 2,
                .presence = 0.125,
                .frequency = 1,
                .history = {scripts[slot].begin(), scripts[slot].begin() + prompt},
                .repetition_start = 7 * (slot % 2),
                .presence_start = slot % 3 == 0 ? 40 : -1,
                .frequency_start = slot == 1 ? 0 : 9},
               slot);
  }
  for (std::int32_t step = prompt; step < steps; ++step) {
    for (auto& [slot, request] : loop.requests()) request.allowed.clear();
    loop.step({.which = entry::softmax, .fields = {field::processed}});
    for (auto& [slot, request] : loop.requests()) request.allowed = {scripts[slot][step]};
    loop.step({.options = {.launch = {.blocks_per_row = step % 4}}});
  }
  for (std::size_t slot = 0; const slot_contents& each : loop.contents()) {
    CHECK(each.tokens == scripts[slot++]);
    CHECK(each.state.finish == finish_reason::length);
  }
}

template <class TokenAt>
token_list script(std::int32_t length, TokenAt token_at) {
  token_list tokens(length);
  for (std::int32_t position = 0; std::int32_t& token : tokens) token = token_at(position++);
  return tokens;
}

}  // namespace

TEST_ON_BOTH("An end id waits for the minimum length", "[step][sequences][cases]") {
  expect_runs(where, {{{.rows = {{0, 9}}, .params = greedy, .end_ids = {1}, .min_new_tokens = 2},
                       {0, 0, 1, 1},
                       finish_reason::end_id,
                       3}});
}

TEST_ON_BOTH("A request finishes for the first reason that applies, and then yields its end id",
             "[step][sequences]") {
  using enum finish_reason;
  expect_runs(
      where,
      {{counting_down({}), {3, 2, 1, 0, 3}, none, 7},
       {counting_down({.end_ids = {0, 2}}), {3, 2, 0, 0}, end_id, 4},
       {counting_down({.stop_sequences = {3, 1, -1, 2, 1}}), {3, 2, 1, 0}, stop_sequence, 5},
       {counting_down({.stop_sequences = {3}, .min_new_tokens = 4}), {3, 0}, stop_sequence, 3},
       // The prompt ends with 0, but only generated tokens count.
       {counting_down({.stop_sequences = {0, 3}}), {3, 2, 1, 0, 3, 0}, stop_sequence, 7},
       {counting_down({.max_new_tokens = 2}), {3, 2, 0}, length, 4},
       {counting_down({.end_ids = {1}, .max_new_tokens = 0}), {1, 1}, length, 2},
       {counting_down({}), {3, 2, 1, 0, 3, 2, 0}, length, 8},
       {counting_down({.end_ids = {2}, .stop_sequences = {2}, .max_new_tokens = 2}), {3, 2}, end_id, 4},
       {counting_down({.stop_sequences = {2}, .max_new_tokens = 2}), {3, 2}, stop_sequence, 4},
       {counting_down({.no_repeat_ngram = 1, .end_ids = {1}}), {3, 2, 1, 1}, error, 4},
       {counting_down({.end_ids = {4, 2}}), {0, 0}, error, 2}});
  expect_runs(where, {{counting_down({.end_ids = {3}}), {3}, length, 2}}, 2);
}

TEST_ON_BOTH("A step records the log-prob of the chosen stage, or NaN", "[step][sequences]") {
  serving_loop loop(sampler_for<float>(where), 1, 4);
  loop.admit({.rows = {logit_row(4, 0)},
              .params = {.top_k = 1},
              .banned = {0},
              .history = {2, 2},
              .prompt_length = 1,
              .logprobs = {100, -1}},
             0);
  for (const stage which : {stage::raw, stage::tempered, stage::final})
    loop.step({.options = {.logprobs_of = which}});
  const slot_contents kept = loop.contents().front();
  CHECK(bounds::of_log_prob(-std::log(4.0)).hold(kept.logprobs[2]));
  CHECK(bounds::of_log_prob(-std::log(3.0)).hold(kept.logprobs[3]));
  CHECK(kept.logprobs[4] == 0);
  CHECK(kept.state.logprob_sum == -1.0 + kept.logprobs[2] + kept.logprobs[3]);
  CHECK(kept.random.position == 3);

  loop.step({.options = {.keeps_logprobs = false}});
  CHECK(std::isnan(loop.contents().front().state.logprob_sum));
}

TEST_ON_BOTH("A finished request is one-hot in every output, whatever its logits and parameters",
             "[step][sequences]") {
  const served_request finished{.rows = {logit_row(40, not_a_number)},
                                .params = {.temperature = -1},
                                .repetition = 0,
                                .banned = {33, 40},
                                .end_ids = {33, -5},
                                .finish = finish_reason::stop_sequence};
  serving_loop loop(sampler_for<float>(where), 1, 40);
  loop.admit(finished, 0);
  logit_row one_hot(40, 0);
  one_hot[33] = 1;
  CHECK(loop.step(everything_from(entry::softmax)).row<float>(field::values, 0) == one_hot);
  const report drawn = loop.step(everything_from(entry::sample));
  CHECK(drawn.tokens.front() == 33);
  CHECK(drawn.status.front() == row_status::ok);
  CHECK(drawn.row<float>(field::raw_logprob, 0).front() == 0);
  CHECK(drawn.row<std::int32_t>(field::top_ids, 0) == token_list{33, -1, -1, -1, -1});
  CHECK(loop.contents().front().random.position == 0);

  std::vector<served_request> requests(12, finished);
  requests[1].end_ids = {};
  requests[2].end_ids = {40};
  requests[3].broken = damage::null_pointer;
  requests[4].broken = damage::length;
  requests[5].row_count = 7;
  requests[6].finish = finish_reason::none;
  requests[6].max_new_tokens = 0;
  const std::vector<sampler> samplers = all_samplers(where);
  check_step_trials(samplers.size(), [&](std::size_t index) {
    dice random(index);
    std::vector<query> queries = query_every_call(samplers[index].type, random);
    std::erase_if(queries, [](const query& each) { return each.which == entry::top_k; });
    step_trial made{.seed = index, .requests = requests};
    made.place(samplers[index], {}, queries);
    return made;
  });
}

TEST_ON_BOTH("A reused slot equals a fresh one", "[step][sequences][cases]") {
  const served_request newcomer{.rows = {logit_row(100, 0)},
                                .state = {.seed = 3},
                                .presence = 2,
                                .frequency = 1,
                                .no_repeat_ngram = 2,
                                .history = {7}};
  serving_loop loop(sampler_for<__half>(where), 2, 100);
  loop.admit({.rows = {logit_row(100, 0)}, .repetition = 3, .max_new_tokens = 20, .history = {1, 2, 3}}, 1);
  while (loop.requests().at(1).finish == finish_reason::none) loop.step();
  for (const std::int32_t slot : {0, 1}) loop.admit(newcomer, slot);
  for (int step = 0; step < 30; ++step) loop.step();
  const std::vector<slot_contents> slots = loop.contents();
  CHECK(loop.requests().at(0).history == loop.requests().at(1).history);
  CHECK(slots[0].state == slots[1].state);
  CHECK(slots[1].state.length == 31);
}

// A group's entries move when it reaches 5, 9 and 17 tokens, so these scripts waste the most room.
TEST_ON_BOTH("Counts stay exact as groups fill up one token at a time", "[step][sequences][counts]") {
  constexpr std::int32_t length = 128;
  const auto in_groups_of = [](std::int32_t size) {
    return script(length, [=](std::int32_t at) { return (at / size * 32) + (at % size * 13 % 32); });
  };
  check_counts(where, 4099,
               {in_groups_of(1), in_groups_of(5), in_groups_of(9), in_groups_of(17), in_groups_of(32),
                script(length, [](std::int32_t at) { return 4098 - ((at % 4 * 32) + (at / 4)); }),
                script(length, [](std::int32_t at) { return at * at % 37; })});
}

TEST_ON_BOTH("Counts stay exact when a history covers the vocabulary many times",
             "[step][sequences][counts]") {
  check_counts(where, 128,
               {script(200, [](std::int32_t at) { return at * 45 % 128; }),
                script(200, [](std::int32_t at) { return 127 - (at % 128); }),
                script(200, [](std::int32_t) { return 31; })});
}

TEST_ON_BOTH("Loading fills in a slot's state, or refuses the history", "[step][sequences][load]") {
  constexpr std::int32_t count = 8;
  const staged_slots slots(where, count, 10, 3);
  input_arrays inputs(where, default_guard_bytes);
  guarded_array status(where, "the statuses", count);
  token_list tokens(std::size_t{4} * count, 9);
  tokens[(4 * 4) + 1] = 10;
  const slot_list listed(count, inputs.add("the slots", token_list{7, 1, 2, 3, 4, 5, 6, 8}), count,
                         status.as<row_status>());
  REQUIRE(load_on(where, slots.view(), listed,
                  {.tokens = {inputs.add("the tokens", tokens),
                              inputs.add("lengths", token_list{3, 2, 4, -1, 2, 2, 2, 2}), 4},
                   .prompt_length = inputs.add("prompt lengths", token_list{1, -1, 0, 0, 0, 3, 0, 0}),
                   .presence_start = inputs.add("starts", token_list{50, -1, 0, 0, 0, 0, -2, 0})})
              .ok());

  const std::vector<slot_contents> loaded = slots.read();
  std::vector expected(count, row_status::bad_parameter);
  expected[0] = expected[1] = row_status::ok;
  CHECK(status.read<row_status>() == expected);
  CHECK(loaded[1].state ==
        sequence_state{.length = 2, .prompt_length = 2, .presence_start = 2, .frequency_start = 2});
  CHECK(loaded[7].tokens == token_list{9, 9, 9});
  CHECK(loaded[7].state.presence_start == 50);
  CHECK(loaded[7].state.frequency_start == 1);
  CHECK(loaded[7].host_finish == finish_reason::none);
  CHECK(std::isnan(loaded[7].state.logprob_sum));
  for (std::size_t slot = 2; slot < 7; ++slot) {
    INFO(slot);
    CHECK(loaded[slot].state.length == 0);
    CHECK(loaded[slot].state.finish == finish_reason::error);
    CHECK(loaded[slot].host_finish == finish_reason::error);
  }

  REQUIRE(
      (where == backend::gpu ? reset(slots.view(), count, nullptr) : reference::reset(slots.view(), count))
          .ok());
  for (const slot_contents& each : slots.read()) CHECK(each.state == sequence_state{});
  CHECK_FALSE(load_on(where, slots.view(), count + 1, {}).ok());
}

}  // namespace logitkit::test
