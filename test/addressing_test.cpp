// Slots, pointers, several rows a request and skips: which logits a row reads, and where its outputs go.
#include <set>

#include "support/describe.hpp"
#include "support/refusals.hpp"
#include "support/serving_loop.hpp"
#include "support/step_trial.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

std::vector<step_layout> every_addressing() {
  using enum logit_source;
  std::vector<step_layout> layouts{{}};
  for (const logit_source source : {strided, row_pointers, request_pointers}) {
    for (const indexed_by logits : {indexed_by::batch, indexed_by::slot}) {
      for (const indexed_by dense : {indexed_by::batch, indexed_by::slot}) {
        // With an odd stride the rows start at every alignment.
        layouts.push_back({.slots = {6, 0, 3, 1, 7},
                           .logits = logits,
                           .dense_outputs = dense,
                           .source = source,
                           .memory = {.offset = 1, .padding = 2},
                           .indexes_grammar = logits == indexed_by::slot});
      }
    }
  }
  return layouts;
}

std::vector<served_request> distinct_requests(std::int32_t rows, dice& random) {
  constexpr std::int64_t vocab = 301;
  std::vector<served_request> requests(5);
  for (std::int32_t index = 0; served_request& request : requests) {
    for (std::int32_t row = 0; row < rows; ++row) {
      request.rows.push_back(make_row("peaked", vocab, dtype_of<float>(), random).logits);
      if (index == 0) request.grammar.push_back(mask_of(vocab, {row, 100 + row, 300}));
    }
    request.params = {.temperature = 3, .top_k = 10 * index};
    request.state = any_state(random);
    request.history = {index++};
  }
  requests[1].skip = true;
  requests[2].row_count = rows - 1;
  requests[3].bias = random_bias({"", requests[3].rows.front()}, random);
  return requests;
}

}  // namespace

TEST_ON_BOTH("Parameters follow the slot, not the row", "[step][addressing][cases]") {
  serving_loop loop(sampler_for<float>(where), 2, 2);
  for (const std::int32_t slot : {0, 1}) loop.admit({.rows = {{1, 0}}, .params = {.top_k = slot + 1}}, slot);
  std::set<std::int32_t> first_row;
  std::set<std::int32_t> second_row;
  for (int step = 0; step < 32; ++step) {
    const report got = loop.step({}, {1, 0});
    first_row.insert(got.tokens[0]);
    second_row.insert(got.tokens[1]);
  }
  CHECK(first_row == std::set{0, 1});
  CHECK(second_row == std::set{0});
}

TEST_ON_BOTH("Every addressing mode gives the same bits, and leaves unused rows alone",
             "[step][addressing]") {
  const std::vector<sampler> samplers{sampler_for<float>(where), sampler_for<__nv_bfloat16>(where),
                                      sampler_for<__nv_fp8_e4m3>(where)};
  check_step_trials(2 * samplers.size(), [&](std::size_t index) {
    const sampler& subject = samplers[index / 2];
    dice random(index);
    step_trial made{.seed = index, .requests = distinct_requests(index % 2 == 0 ? 1 : 3, random)};
    if (index % 3 == 0) made.requests[4].broken = damage::slot;
    for (const step_layout& layout : every_addressing()) {
      std::vector<query> queries = each_step_call(random_launch(random));
      queries[1].options.inject = true;
      queries.back().values = {.type = subject.type.size == 4 ? dense_type::f32 : dense_type::bf16,
                               .in_place = subject.type.size > 1};
      made.place(subject, layout, queries);
    }
    return made;
  });
}

TEST_ON_BOTH("A request's rows draw what as many steps would, and commit nothing", "[step][addressing]") {
  constexpr std::int32_t rows = 6;
  served_request request{
      .rows = {logit_row(1000, 0)}, .state = {.seed = 9, .position = UINT32_MAX - 2}, .history = {1}};
  serving_loop loop(sampler_for<float>(where), 1, 1000);
  loop.admit(request, 0);
  token_list one_by_one;
  while (one_by_one.size() < rows) one_by_one.push_back(loop.step().tokens.front());

  request.rows.resize(rows, request.rows.front());
  loop.admit(request, 0);
  const slot_contents before = loop.contents().front();
  CHECK(loop.step().tokens == one_by_one);
  loop.requests().at(0).rows[2][0] = not_a_number;
  CHECK(loop.step().status[2] == row_status::bad_logit);
  CHECK(loop.contents().front().difference_from(before).empty());
}

TEST_ON_BOTH("Only the rows that lack a mask row or a pointer are flagged", "[step][addressing][flagged]") {
  const served_request request{.rows = std::vector(3, logit_row(3, 0)),
                               .grammar = {{0b010}, {0b100}, {0b010}}};
  staged_slots slots(where, 1, 3, 4);
  slots.admit(request, 0);
  const staged_step step(sampler_for<float>(where), slots, {&request}, {.indexes_grammar = true});
  call args = step.arguments({.advance = false});
  --args.params.masks.grammar.rows;
  input_arrays inputs(where, default_guard_bytes);
  const void* const row = std::exchange(args.data, nullptr);
  args.pointers =
      static_cast<const void*>(inputs.add("the pointers", std::vector<const void*>{nullptr, row, row}));
  step.batch().run_alone(args);
  const outcome got = step.batch().collect();
  CHECK(got.status == std::vector{row_status::bad_parameter, row_status::ok, row_status::bad_parameter});
  CHECK(got.tokens == token_list{0, 2, 0});
}

TEST_ON_BOTH("One list or value serves all requests as an array of them does", "[step][addressing]") {
  const std::vector<sampler> samplers = all_samplers(where);
  check_step_trials(samplers.size(), [&](std::size_t index) {
    dice random(index);
    step_trial made{.seed = index};
    for (std::int32_t request = 0; request < 3; ++request) {
      made.requests.push_back({.rows = {make_row("flat", 70, samplers[index].type, random).logits},
                               .state = any_state(random),
                               .bias = logit_row(70, 0.5),
                               .biased_tokens = {69, 2},
                               .bias_values = {1, -1},
                               .repetition = 1.5,
                               .presence = 1,
                               .frequency = 0.5,
                               .allowed = {0, 1, 2, 3, 4, 5, 6, 69},
                               .banned = {4},
                               .banned_sequences = {1, 5},
                               .no_repeat_ngram = 2,
                               .end_ids = {6},
                               .stop_sequences = {2, 69},
                               .min_new_tokens = 2,
                               .max_new_tokens = 3,
                               .history = {1, 3, request},
                               .prompt_length = request,
                               .row_count = 1});
    }
    std::vector<query> queries = each_step_call();
    for (query shared : each_step_call()) {
      shared.options.as_values = true;
      queries.push_back(shared);
    }
    made.place(samplers[index], {.slots = {3, 0, 1}}, queries);
    return made;
  });
}

TEST_ON_BOTH("Dense outputs may lie between the input's rows, but not touch them", "[addressing]") {
  constexpr std::int64_t vocab = 2;
  constexpr std::int64_t stride = 3 * vocab;
  constexpr float unset = 9;
  const sampler subject = sampler_for<float>(where);
  guarded_array table(where, "the table", 2 * stride * sizeof(float));
  const guarded_array status(where, "the status", 2 * sizeof(row_status));
  table.write(std::vector<float>{unset, unset, 3, 3, unset, unset, unset, unset, -inf, 1, unset, unset});
  const auto softmax_into = [&](std::int64_t values_at, std::int64_t logits_at) {
    return subject.launch({.which = entry::softmax,
                           .data = table.as<float>() + vocab,
                           .rows = 2,
                           .vocab = vocab,
                           .stride = stride,
                           .outputs = {.status = status.as<row_status>()},
                           .values = {table.as<float>() + values_at, stride, vocab},
                           .processed = {table.as<float>() + logits_at, stride, vocab}});
  };
  CHECK(refuses(softmax_into(1, 4), "outputs.values overlaps"));
  CHECK(refuses(softmax_into(0, 3), "outputs.logits overlaps"));
  // Into the next row of the other output.
  CHECK(refuses(softmax_into(0, 5), "outputs.values overlaps outputs.logits"));
  REQUIRE(softmax_into(0, 4).ok());
  wait_for(where);
  CHECK(table.read<float>() == std::vector<float>{0.5, 0.5, 3, 3, 3, 3, 0, 1, -inf, 1, -inf, 1});
}

}  // namespace logitkit::test
