#include "arguments.hpp"

#include <cstddef>

#define LOGITKIT_C_ASSIGN_LISTS(to, from) \
  assign_lists(to, from, #from ".length must be LOGITKIT_VALUE(x) or LOGITKIT_ARRAY(p) if there is data")

namespace logitkit::c {
namespace {

// Device memory is passed on as it is, so the two languages must agree on its layout and codes.
#define LOGITKIT_C_SAME_MEMBER(type, member) \
  static_assert(offsetof(logitkit_##type, member) == offsetof(type, member))
static_assert(sizeof(logitkit_random_state) == sizeof(random_state));
LOGITKIT_C_SAME_MEMBER(random_state, position);
LOGITKIT_C_SAME_MEMBER(random_state, stream);
static_assert(sizeof(logitkit_sequence_state) == sizeof(sequence_state));
LOGITKIT_C_SAME_MEMBER(sequence_state, prompt_length);
LOGITKIT_C_SAME_MEMBER(sequence_state, repetition_start);
LOGITKIT_C_SAME_MEMBER(sequence_state, presence_start);
LOGITKIT_C_SAME_MEMBER(sequence_state, frequency_start);
LOGITKIT_C_SAME_MEMBER(sequence_state, finish);
LOGITKIT_C_SAME_MEMBER(sequence_state, logprob_sum);
static_assert(sizeof(logitkit_cutoff) == sizeof(kept_cutoff));
static_assert(offsetof(logitkit_cutoff, token) == offsetof(kept_cutoff, token));

template <class Enum>
constexpr bool same(int code, Enum value) {
  return code == static_cast<int>(value);
}
static_assert(same(LOGITKIT_OK, cudaSuccess) && same(LOGITKIT_INVALID_ARGUMENT, cudaErrorInvalidValue));
static_assert(same(LOGITKIT_STAGE_TEMPERED, stage::tempered) && same(LOGITKIT_STAGE_FINAL, stage::final));
static_assert(same(LOGITKIT_PURPOSE_DRAFT, random_purpose::draft));
static_assert(same(LOGITKIT_ROW_BAD_PARAMETER, row_status::bad_parameter) &&
              same(LOGITKIT_ROW_BAD_LOGIT, row_status::bad_logit) &&
              same(LOGITKIT_ROW_BAD_BIAS, row_status::bad_bias) &&
              same(LOGITKIT_ROW_NOTHING_TO_DRAW, row_status::nothing_to_draw) &&
              same(LOGITKIT_ROW_BAD_DRAFT, row_status::bad_draft));
static_assert(same(LOGITKIT_FINISH_ERROR, finish_reason::error) &&
              same(LOGITKIT_FINISH_END_ID, finish_reason::end_id) &&
              same(LOGITKIT_FINISH_STOP_SEQUENCE, finish_reason::stop_sequence) &&
              same(LOGITKIT_FINISH_LENGTH, finish_reason::length));

void assign_lists(token_lists& to, const logitkit_lists& from, const char* if_malformed) {
  require(from.data == nullptr || from.length.has_value || from.length.array != nullptr, if_malformed);
  to = {.data = from.data, .stride = from.stride};
  assign(to.length, from.length, if_malformed);
}

void assign_processors(sampling_params& to, const logitkit_params& params) {
  to.bias = {params.bias, params.bias_stride};
  LOGITKIT_C_ASSIGN_LISTS(to.sparse_bias.tokens, params.sparse_bias_tokens);
  to.sparse_bias.values = params.sparse_bias_values;
  LOGITKIT_C_ASSIGN(to.penalties.repetition, params.repetition_penalty);
  LOGITKIT_C_ASSIGN(to.penalties.presence, params.presence_penalty);
  LOGITKIT_C_ASSIGN(to.penalties.frequency, params.frequency_penalty);
  to.masks.grammar = {params.grammar, params.grammar_rows, params.grammar_stride, params.grammar_row};
  LOGITKIT_C_ASSIGN_LISTS(to.masks.allowed, params.allowed);
  LOGITKIT_C_ASSIGN_LISTS(to.masks.banned, params.banned);
  LOGITKIT_C_ASSIGN_LISTS(to.masks.banned_sequences, params.banned_sequences);
  LOGITKIT_C_ASSIGN(to.masks.no_repeat_ngram, params.no_repeat_ngram);
}

void assign_stop(stop_params& to, const logitkit_params& params) {
  LOGITKIT_C_ASSIGN_LISTS(to.end_ids, params.end_ids);
  LOGITKIT_C_ASSIGN_LISTS(to.sequences, params.stop_sequences);
  LOGITKIT_C_ASSIGN(to.min_new_tokens, params.min_new_tokens);
  LOGITKIT_C_ASSIGN(to.max_new_tokens, params.max_new_tokens);
}

void assign_batch(batch_layout& to, const logitkit_params& params) {
  to.slots = params.slots;
  to.slot_count = params.slot_count;
  if (params.rows_per_request != 0) to.rows_per_request = params.rows_per_request;
  LOGITKIT_C_ASSIGN(to.row_count, params.row_count);
  LOGITKIT_C_ASSIGN(to.skip, params.skip);
  if (params.logits_by_slot) to.logits = indexed_by::slot;
  if (params.dense_outputs_by_slot) to.dense_outputs = indexed_by::slot;
}

dense_rows rows_of(const logitkit_dense_rows& from, std::int64_t vocab, const char* if_other_dtype) {
  if (from.data == nullptr) return {};
  const std::int64_t stride = from.stride != 0 ? from.stride : vocab;
  const std::int64_t columns = from.columns != 0 ? from.columns : stride;
  switch (from.dtype) {
    case LOGITKIT_F32:
      return {static_cast<float*>(from.data), stride, columns};
    case LOGITKIT_F16:
      return {static_cast<__half*>(from.data), stride, columns};
    case LOGITKIT_BF16:
      return {static_cast<__nv_bfloat16*>(from.data), stride, columns};
    default:
      throw refusal{if_other_dtype};
  }
}

}  // namespace

settings settings_of(const logitkit_params* given) {
  settings to;
  if (given == nullptr) return to;
  const auto params = LOGITKIT_C_READ(params, given);
  LOGITKIT_C_ASSIGN_FILTERS(to.params, params);
  assign_processors(to.params, params);
  assign_stop(to.params.stop, params);
  if (params.sequences != nullptr) to.params.sequences = sequences_of(params.sequences);
  assign_batch(to.params.batch, params);
  to.options.workspace = {params.workspace, params.workspace_bytes};
  return to;
}

sequences_view sequences_of(const logitkit_sequences* given) {
  const auto sequences = LOGITKIT_C_READ(sequences, given);
  return {.slots = sequences.slots,
          .vocab = sequences.vocab,
          .max_length = sequences.max_length,
          .states = reinterpret_cast<sequence_state*>(sequences.states),
          .tokens = sequences.tokens,
          .logprobs = sequences.logprobs,
          .counts = sequences.counts,
          .host_finish = reinterpret_cast<finish_reason*>(sequences.host_finish),
          .logprobs_of = static_cast<stage>(sequences.logprobs_of),
          .keeps_logprobs = !sequences.omits_logprobs};
}

random_source random_of(const logitkit_random* given) {
  if (given == nullptr) return {};
  const auto random = LOGITKIT_C_READ(random, given);
  require(random.purpose <= LOGITKIT_PURPOSE_DRAFT, "random.purpose is not a LOGITKIT_PURPOSE_*");
  return {.states = reinterpret_cast<random_state*>(random.states),
          .advance = !random.keeps_position,
          .purpose = static_cast<random_purpose>(random.purpose)};
}

sample_outputs outputs_of(const logitkit_outputs* given) {
  const auto outputs = LOGITKIT_C_READ(outputs, given);
  return {.tokens = outputs.tokens,
          .status = status_of(outputs.status),
          .stats = {.raw_logprob = outputs.raw_logprob,
                    .tempered_logprob = outputs.tempered_logprob,
                    .final_logprob = outputs.final_logprob,
                    .of = static_cast<stage>(outputs.of),
                    .rank = outputs.rank,
                    .entropy = outputs.entropy,
                    .log_sum_exp = outputs.log_sum_exp,
                    .top = {outputs.top_n, outputs.top_ids, outputs.top_logprobs},
                    .kept = {outputs.kept_mask, outputs.kept_size,
                             reinterpret_cast<kept_cutoff*>(outputs.kept_cutoff)}}};
}

softmax_outputs outputs_of(const logitkit_softmax_outputs* given, std::int64_t vocab) {
  const auto outputs = LOGITKIT_C_READ(outputs, given);
  return {.values = rows_of(outputs.values, vocab, "outputs.values.dtype must be f32, f16 or bf16"),
          .logits = rows_of(outputs.logits, vocab, "outputs.logits.dtype must be f32, f16 or bf16"),
          .entropy = outputs.entropy,
          .status = status_of(outputs.status)};
}

slot_list slots_of(const logitkit_slots* given) {
  const auto slots = LOGITKIT_C_READ(slots, given);
  return {slots.count, slots.slots, slots.slot_count, status_of(slots.status)};
}

histories histories_of(const logitkit_histories* given) {
  const auto histories = LOGITKIT_C_READ(histories, given);
  logitkit::histories to{.logprobs = histories.logprobs};
  LOGITKIT_C_ASSIGN_LISTS(to.tokens, histories.tokens);
  LOGITKIT_C_ASSIGN(to.prompt_length, histories.prompt_length);
  LOGITKIT_C_ASSIGN(to.repetition_start, histories.repetition_start);
  LOGITKIT_C_ASSIGN(to.presence_start, histories.presence_start);
  LOGITKIT_C_ASSIGN(to.frequency_start, histories.frequency_start);
  return to;
}

}  // namespace logitkit::c
