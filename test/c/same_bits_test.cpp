// Each C call changes memory exactly as its C++ call does.
#include <logitkit/score.hpp>
#include <logitkit/softmax.hpp>
#include <logitkit/top_k.hpp>
#include <logitkit/verify.hpp>

#include <catch2/catch_template_test_macros.hpp>

#include "scene.hpp"

using namespace logitkit;
using namespace logitkit::test;

namespace {

// Every output is asked for, so that any change of the distribution shows.
struct reporting : scene {
  row_stats stats{.raw_logprob = memory.array<float>(rows),
                  .tempered_logprob = memory.array<float>(rows),
                  .final_logprob = memory.array<float>(rows),
                  .of = stage::final,
                  .rank = memory.array<std::int32_t>(rows),
                  .entropy = memory.array<float>(rows),
                  .log_sum_exp = memory.array<float>(rows),
                  .top = {top_n, memory.array<std::int32_t>(std::int64_t{rows} * top_n),
                          memory.array<float>(std::int64_t{rows} * top_n)},
                  .kept = {memory.array<std::int32_t>(rows * mask_words(vocab)),
                           memory.array<std::int32_t>(rows), memory.array<kept_cutoff>(rows)}};
  logitkit_outputs c_outputs{.size = sizeof c_outputs,
                             .tokens = tokens,
                             .status = as<std::uint8_t>(status),
                             .raw_logprob = stats.raw_logprob,
                             .tempered_logprob = stats.tempered_logprob,
                             .final_logprob = stats.final_logprob,
                             .of = LOGITKIT_STAGE_FINAL,
                             .top_n = top_n,
                             .rank = stats.rank,
                             .entropy = stats.entropy,
                             .log_sum_exp = stats.log_sum_exp,
                             .top_ids = stats.top.ids,
                             .top_logprobs = stats.top.logprobs,
                             .kept_mask = stats.kept.mask,
                             .kept_size = stats.kept.size,
                             .kept_cutoff = as<logitkit_cutoff>(stats.kept.cutoff)};

  arena::contents sampled() {
    return agreed([&] { return logitkit_sample(&c_logits, &c_params, &c_random, &c_outputs, nullptr); },
                  [&] { return sample(logits, params, random, {tokens, status, stats}, nullptr); });
  }

  /// A change that made no difference would not show whether its member is passed on.
  void check_change(const char* name, const std::function<void()>& change) {
    INFO(name);
    const arena::contents before = sampled();
    change();
    CHECK(bool{sampled() != before});
  }
};

}  // namespace

#define CHECK_CHANGE(...) check_change(#__VA_ARGS__, [&] { __VA_ARGS__; })
#define CHECK_VALUE(member, c_member, value) \
  CHECK_CHANGE(params.member = (value); c_params.c_member = LOGITKIT_VALUE(value))
#define CHECK_LIST(member, c_member, data, length) \
  CHECK_CHANGE(params.member = {(data), (length)}; c_params.c_member = {(data), LOGITKIT_VALUE(length), 0})

TEST_CASE_METHOD(reporting, "filters") {
  const float* const temperatures = memory.of({0.5F, 0.7F, 0.9F, 1.2F});
  const std::int32_t* const sizes = memory.of({14, 15, 16, 17});
  const bool* const switches = memory.of({true, false, true, true});
  CHECK_VALUE(scale, scale, 1.5F);
  CHECK_CHANGE(params.temperature = temperatures; c_params.temperature = LOGITKIT_ARRAY(temperatures));
  CHECK_CHANGE(params.top_k = sizes; c_params.top_k = LOGITKIT_ARRAY(sizes));
  CHECK_VALUE(top_p, top_p, 0.8F);
  SECTION("min-p") {
    CHECK_VALUE(min_p, min_p, 0.6F);
    CHECK_VALUE(min_p_last, min_p_last, true);
  }
  SECTION("switches") {
    CHECK_VALUE(top_p_unfiltered, top_p_unfiltered, true);
    CHECK_CHANGE(params.keep_ties = switches; c_params.keep_ties = LOGITKIT_ARRAY(switches));
  }
  CHECK_VALUE(temperature, temperature, 0.0F);
}

TEST_CASE_METHOD(reporting, "processors") {
  const float* const bias = wavy<float>(rows * (vocab + 1));
  const std::int32_t* const ids = memory.of({4, 5, 6, 7, 8, 9, 10, 11});
  const std::int32_t* const lengths = memory.of({2, 1, 0, 2});
  const std::int32_t* const phrase = memory.of({2, 1, 12});
  const std::int32_t* const words = memory.of({0x7FFFFFFF, 1, 0, 0x3FFFFFFF, 2, 0, -1, 3, 0, -1, 4, 0});
  const std::int32_t* const mask_rows = memory.of({3, -1, 0, 1});
  CHECK_CHANGE(params.bias = {bias, vocab + 1}; c_params.bias = bias; c_params.bias_stride = vocab + 1);
  CHECK_CHANGE(params.sparse_bias = {{ids, lengths, 2}, bias + 1};
               c_params.sparse_bias_tokens = {ids, LOGITKIT_ARRAY(lengths), 2};
               c_params.sparse_bias_values = bias + 1);
  CHECK_VALUE(penalties.repetition, repetition_penalty, 1.5F);
  CHECK_VALUE(penalties.presence, presence_penalty, 0.25F);
  CHECK_VALUE(penalties.frequency, frequency_penalty, 0.5F);
  CHECK_CHANGE(params.masks.grammar = {words, rows, 3}; c_params.grammar = words;
               c_params.grammar_rows = rows; c_params.grammar_stride = 3);
  CHECK_CHANGE(params.masks.grammar.row = mask_rows; c_params.grammar_row = mask_rows);
  CHECK_LIST(masks.banned, banned, ids, 2);
  CHECK_LIST(masks.banned_sequences, banned_sequences, phrase, 3);
  CHECK_VALUE(masks.no_repeat_ngram, no_repeat_ngram, 2);
  CHECK_LIST(masks.allowed, allowed, ids, 8);
}

TEST_CASE_METHOD(reporting, "stopping") {
  const std::int32_t* const ids = memory.of({4, 5});
  CHECK_LIST(masks.allowed, allowed, ids, 2);
  CHECK_LIST(stop.end_ids, end_ids, ids, 1);
  CHECK_VALUE(stop.min_new_tokens, min_new_tokens, 5);
  CHECK_VALUE(stop.max_new_tokens, max_new_tokens, 5);
  CHECK_LIST(stop.sequences, stop_sequences, ids + 1, 1);
  CHECK_CHANGE(params.sequences.logprobs_of = stage::final; c_sequences.logprobs_of = LOGITKIT_STAGE_FINAL);
  CHECK_CHANGE(params.sequences.keeps_logprobs = false; c_sequences.omits_logprobs = true);
}

TEST_CASE_METHOD(reporting, "addressing and randomness") {
  const std::int32_t* const slots = memory.of({1, 0, 3, 2});
  const bool* const skips = memory.of({false, true, false, false});
  const float* const* const pointers = memory.of<const float*>({values + 5, values, values + 1, values + 9});
  CHECK_CHANGE(params.batch.slots = c_params.slots = slots;
               params.batch.slot_count = c_params.slot_count = rows);
  CHECK_CHANGE(params.batch.logits = indexed_by::slot; c_params.logits_by_slot = true);
  CHECK_CHANGE(params.batch.skip = skips; c_params.skip = LOGITKIT_ARRAY(skips));
  CHECK_CHANGE(random.purpose = random_purpose::draft; c_random.purpose = LOGITKIT_PURPOSE_DRAFT);
  CHECK_CHANGE(random.advance = false; c_random.keeps_position = true);
  CHECK_CHANGE(c_logits.data = logits.data = nullptr; logits.pointers = pointers;
               c_logits.pointers = as<const void* const>(pointers));
  CHECK_CHANGE(params.batch.rows_per_request = c_params.rows_per_request = 2;
               params.batch.slots = c_params.slots = nullptr);
  CHECK_CHANGE(logits.points_to = pointee::request; c_logits.has_pointer_per_request = true);
  CHECK_VALUE(batch.row_count, row_count, 1);
  CHECK_CHANGE(logits.kind = input_kind::probabilities; c_logits.are_probabilities = true);
}

TEST_CASE_METHOD(reporting, "no parameters are the default ones") {
  agreed([&] { return logitkit_sample(&c_logits, nullptr, &c_random, &c_outputs, nullptr); },
         [&] { return sample(logits, {}, random, {tokens, status, stats}, nullptr); });
}

TEST_CASE_METHOD(reporting, "score") {
  score_targets targets{memory.of({1, 2, 3, 4})};
  SECTION("with a mask") { targets.kept_mask = memory.of({30, 1, 30, 2, 30, 3, 30, 4}); }
  SECTION("with a cutoff") { targets.cutoff = memory.of<kept_cutoff>({{0, 9}, {-1, 9}, {1, 9}, {0, 20}}); }
  const logitkit_targets c_targets{sizeof c_targets, targets.tokens, targets.kept_mask,
                                   as<const logitkit_cutoff>(targets.cutoff)};
  c_outputs.tokens = nullptr;
  agreed([&] { return logitkit_score(&c_logits, &c_params, &c_targets, &c_outputs, nullptr); },
         [&] { return score(logits, params, targets, {status, stats}, nullptr); });
}

TEST_CASE_METHOD(scene, "softmax and log_softmax") {
  auto* const wide = memory.array<float>(std::int64_t{rows} * vocab);
  auto* const halves = memory.array<__half>(std::int64_t{rows} * stride);
  auto* const bfloat = memory.array<__nv_bfloat16>(std::int64_t{rows} * stride);
  softmax_outputs outputs{{wide, vocab}, {halves, stride, vocab + 1}, memory.array<float>(rows), status};
  logitkit_softmax_outputs c_outputs{sizeof c_outputs,
                                     {wide, LOGITKIT_F32, 0, 0},
                                     {halves, LOGITKIT_F16, stride, vocab + 1},
                                     outputs.entropy,
                                     as<std::uint8_t>(status)};
  params.top_k = 5;
  c_params.top_k = LOGITKIT_VALUE(5);
  agreed([&] { return logitkit_softmax(&c_logits, &c_params, &c_outputs, nullptr); },
         [&] { return softmax(logits, params, outputs, nullptr); });

  outputs.values = {bfloat, stride};
  c_outputs.values = {bfloat, LOGITKIT_BF16, stride, 0};
  params.batch = {.slots = memory.of({1, 0, 3, 2}), .slot_count = rows, .dense_outputs = indexed_by::slot};
  c_params.slots = params.batch.slots;
  c_params.slot_count = rows;
  c_params.dense_outputs_by_slot = true;
  agreed([&] { return logitkit_log_softmax(&c_logits, &c_params, &c_outputs, nullptr); },
         [&] { return log_softmax(logits, params, outputs, nullptr); });
}

TEMPLATE_TEST_CASE_SIG("top_k of each dtype", "", ((class T, int Code), T, Code), (float, LOGITKIT_F32),
                       (__half, LOGITKIT_F16), (__nv_bfloat16, LOGITKIT_BF16), (__nv_fp8_e4m3, LOGITKIT_E4M3),
                       (__nv_fp8_e5m2, LOGITKIT_E5M2)) {
  scene on;
  constexpr std::int64_t places = std::int64_t{scene::rows} * scene::top_n;
  const logits_view<T> logits{on.wavy<T>(scene::rows * scene::vocab), scene::rows, scene::vocab};
  const logitkit_logits c_logits{sizeof c_logits, logits.data, Code,   logits.rows, logits.vocab, 0,
                                 false,           false,       nullptr};
  const top_k_params params{scene::top_n, 2.0F, {on.values, scene::stride}};
  const logitkit_top_k_params c_params{sizeof c_params, params.k, LOGITKIT_VALUE(2), on.values,
                                       scene::stride};
  const top_k_outputs outputs{on.memory.array<std::int32_t>(places), on.memory.array<float>(places),
                              on.status};
  const logitkit_top_k_outputs c_outputs{sizeof c_outputs, outputs.ids, outputs.values,
                                         as<std::uint8_t>(on.status)};
  on.agreed([&] { return logitkit_top_k(&c_logits, &c_params, &c_outputs, nullptr); },
            [&] { return top_k(logits, params, outputs, nullptr); });
}

TEST_CASE_METHOD(scene, "verify") {
  params.batch.rows_per_request = c_params.rows_per_request = 2;
  const std::size_t bytes = workspace_bytes(rows, vocab);
  // Apart from the rest, since what a call leaves there is no result.
  const allocation workspace = allocate(where, bytes);
  c_params.workspace = workspace.get();
  c_params.workspace_bytes = bytes;
  draft_chains<float> drafts{.tokens = memory.of({1, 2}), .stride = stride};
  auto c_drafts = sized<logitkit_drafts>();
  SECTION("with tokens alone") {}
  SECTION("with probabilities") {
    auto* const uniform = memory.array<float>(std::int64_t{2} * stride);
    std::fill_n(uniform, 2 * stride, 1.0F / vocab);
    c_drafts.probabilities = drafts.probabilities = uniform;
  }
  SECTION("with logits") { c_drafts.logits = drafts.logits = values + 1; }
  SECTION("with a drafter that could not have drawn them") {
    c_drafts.logits = drafts.logits = values + 1;
    drafts.params.top_k = 1;
    c_drafts.top_k = LOGITKIT_VALUE(1);
  }
  c_drafts.tokens = drafts.tokens;
  c_drafts.stride = stride;
  const verify_outputs outputs{tokens, memory.array<std::int32_t>(2), memory.array<std::int32_t>(2),
                               memory.array<float>(rows), status};
  const logitkit_verify_outputs c_outputs{sizeof c_outputs, tokens,           outputs.emitted,
                                          outputs.accepted, outputs.logprobs, as<std::uint8_t>(status)};
  const launch_options options{.workspace = {workspace.get(), bytes}};
  agreed([&] { return logitkit_verify(&c_logits, &c_params, &c_drafts, &c_random, &c_outputs, nullptr); },
         [&] { return verify(logits, params, drafts, random, outputs, options, nullptr); });
}

TEST_CASE_METHOD(scene, "seed") {
  const slot_list slots(3, memory.of({2, 7, 0}), rows, status);
  const logitkit_slots c_slots{sizeof c_slots, 3, slots.slots, rows, as<std::uint8_t>(status)};
  const auto* const own = memory.of<std::uint64_t>({7, 8, 9});
  // The padding of a state holds nothing, so states are compared as values.
  const auto seeded_by = [&](auto call) {
    std::pair<std::vector<random_state>, std::vector<row_status>> outcome;
    memory.after([&] {
      require_ok(call());
      memory.now();
      outcome = {{states, states + rows}, {status, status + rows}};
    });
    return outcome;
  };
  const auto in_c = [&](logitkit_seeds seeds) {
    return seeded_by([&] { return logitkit_seed(c_random.states, &c_slots, &seeds, nullptr); });
  };
  const auto shared = in_c({sizeof(logitkit_seeds), 42, 5, nullptr, LOGITKIT_VALUE(3)});
  CHECK(bool{shared.first[0] == random_state{.seed = 42, .position = 3, .stream = 7}});
  CHECK(bool{shared == seeded_by([&] { return seed(states, slots, shared_seed{42, 5, 3}, nullptr); })});
  CHECK(bool{in_c({sizeof(logitkit_seeds), 0, 0, own, {}}) ==
             seeded_by([&] { return seed(states, slots, seed_per_request{own}, nullptr); })});
}

TEST_CASE_METHOD(scene, "load") {
  const slot_list slots(2, memory.of({3, 1}), rows, status);
  const logitkit_slots c_slots{sizeof c_slots, 2, slots.slots, rows, as<std::uint8_t>(status)};
  const std::int32_t* const lengths = memory.of({5, 4});
  histories from{.tokens = {memory.of({5, 6, 7, 5, 6, 9, 9, 8, 8, 0}), lengths, 5}};
  auto c_from = sized<logitkit_histories>();
  SECTION("a prompt") {}
  SECTION("an evicted request") {
    from = {from.tokens, 4, values, 1, 2, 3};
    c_from = {sizeof c_from,    {}, LOGITKIT_VALUE(4), values, LOGITKIT_VALUE(1), LOGITKIT_VALUE(2),
              LOGITKIT_VALUE(3)};
  }
  c_from.tokens = {from.tokens.data, LOGITKIT_ARRAY(lengths), 5};
  // Where the counts lie in a slot's pool may differ from one load to the next.
  sequences.counts = c_sequences.counts = nullptr;
  agreed([&] { return logitkit_load(&c_sequences, &c_slots, &c_from, nullptr); },
         [&] { return load(sequences, slots, from, nullptr); });
}
