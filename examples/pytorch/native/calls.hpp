// A function for each C call. Each takes what it reads, and then what it writes.
// `outputs` has the fields of the call's result in _types.py.
#pragma once

#include "inputs.hpp"

namespace logitkit_torch {

template <class... Pointers>
void point_to(PyObject* outputs, Pointers&... members) {
  Py_ssize_t field = 0;
  ((members = own_address(item(outputs, field++))), ...);
}

inline std::int32_t width_of(PyObject* output) {
  return output == Py_None ? 0 : static_cast<std::int32_t>(tensor("an output", output).shape.back());
}

inline logitkit_outputs token_outputs(PyObject* outputs, PyObject* stage) {
  constexpr Py_ssize_t top_ids_field = 8;
  auto to = sized<logitkit_outputs>();
  point_to(outputs, to.tokens, to.status, to.raw_logprob, to.tempered_logprob, to.final_logprob, to.rank,
           to.entropy, to.log_sum_exp, to.top_ids, to.top_logprobs, to.kept_mask, to.kept_size,
           to.kept_cutoff);
  to.of = static_cast<std::uint8_t>(integer_of(stage));
  to.top_n = width_of(item(outputs, top_ids_field));
  return to;
}

inline void sample(PyObject* logits, PyObject* params, PyObject* stage, PyObject* advance, PyObject* purpose,
                   PyObject* states, PyObject* sequences, PyObject* outputs) {
  const inputs call(logits, params, sequences, states);
  logitkit_random random = call.random_of(states);
  random.keeps_position = !is_true(advance);
  random.purpose = static_cast<std::uint8_t>(integer_of(purpose));
  call.launch<logitkit_sample>(random, token_outputs(outputs, stage));
}

inline void score(PyObject* logits, PyObject* params, PyObject* stage, PyObject* tokens, PyObject* kept_mask,
                  PyObject* kept_cutoff, PyObject* sequences, PyObject* outputs) {
  const inputs call(logits, params, sequences);
  const int device = call.logits.device;
  std::vector<std::int64_t> shape(call.logits.shape.begin(), call.logits.shape.end());
  auto targets = sized<logitkit_targets>();
  targets.tokens = tensor("tokens", tokens).contiguous(int32, extents(shape).first(shape.size() - 1), device);
  shape.back() = mask_words(call.logits.described.vocab);
  targets.kept_mask = optional_address("kept_mask", kept_mask, int32, shape, device);
  shape.back() = sizeof(logitkit_cutoff) / sizeof(std::int32_t);
  targets.kept_cutoff = optional_address("kept_cutoff", kept_cutoff, int32, shape, device);
  call.launch<logitkit_score>(targets, token_outputs(outputs, stage));
}

template <auto& Function, logitkit_dense_rows logitkit_softmax_outputs::* Written>
void whole_rows(PyObject* logits, PyObject* params, PyObject* sequences, PyObject* out, PyObject* outputs) {
  const inputs call(logits, params, sequences);
  const tensor values("out", out == Py_None ? item(outputs, 0) : out);
  // The library checks for overlap itself, except where it is given the rows' addresses.
  if (call.logits.addresses) slow_path("refuse_shared_memory", "OO", values.source, logits);
  const dtype& type = values.logit_dtype();
  const strided_rows rows = values.rows(type, call.logits.shape, call.logits.device);
  auto to = sized<logitkit_softmax_outputs>();
  to.*Written = {rows.first, type.code, rows.stride, call.logits.described.vocab};
  to.status = own_address(item(outputs, 1));
  to.entropy = own_address(item(outputs, 2));
  call.launch<Function>(to);
}

inline void top_k(PyObject* logits, PyObject* dict, PyObject* outputs) {
  const keywords arguments(dict);
  const logit_rows rows(logits);
  const slot_binder binder{rows.described.rows, rows.device};
  auto params = sized<logitkit_top_k_params>();
  params.k = width_of(item(outputs, 0));
  binder.bind("scale", arguments["scale"], params.scale);
  if (PyObject* bias = arguments["bias"]; bias != Py_None)
    binder.bind_bias(bias, rows.described.vocab, params);
  auto to = sized<logitkit_top_k_outputs>();
  point_to(outputs, to.values, to.ids, to.status);
  enqueue<logitkit_top_k>(rows.device, &rows.described, &params, &to);
}

inline void verify(PyObject* logits, PyObject* params, PyObject* tokens, PyObject* draft_probabilities,
                   PyObject* draft_logits, PyObject* drafter, PyObject* states, PyObject* sequences,
                   PyObject* outputs) {
  inputs call(logits, params, sequences, states);
  const logit_rows& target = call.logits;
  const std::array shape{target.length(), target.rows_per_request - 1, target.described.vocab};
  auto drafts = sized<logitkit_drafts>();
  drafts.tokens = tensor("drafts", tokens).contiguous(int32, extents(shape).first(2), target.device);
  const auto bind_rows = [&](const char* name, PyObject* value, const dtype& type, auto& member) {
    if (value == Py_None) return;
    const strided_rows rows = tensor(name, value).rows(type, shape, target.device);
    member = rows.first;
    drafts.stride = rows.stride;
  };
  bind_rows("draft_probabilities", draft_probabilities, float32, drafts.probabilities);
  bind_rows("draft_logits", draft_logits, target.logit_dtype(), drafts.logits);
  if (drafts.logits != nullptr) call.add_workspace();
  call.binder.bind_all(keywords(drafter), drafts);
  auto to = sized<logitkit_verify_outputs>();
  point_to(outputs, to.tokens, to.emitted, to.accepted, to.status, to.logprobs);
  call.launch<logitkit_verify>(drafts, call.random_of(states), to);
}

inline logitkit_slots slots_of(PyObject* slots, std::int64_t slot_count, const tensor& status) {
  auto listed = sized<logitkit_slots>();
  listed.count = status.length();
  listed.slots = optional_address("slots", slots, int32, status.shape, status.device);
  listed.slot_count = slot_count;
  listed.status = status.data;
  return listed;
}

inline void seed(PyObject* seeds, PyObject* first_stream, PyObject* position, PyObject* slots,
                 PyObject* states, PyObject* output) {
  const tensor status("status", output);
  logitkit_random_state* seeded = states_address(states, 0, status.device);
  auto given = sized<logitkit_seeds>();
  const bool fits = read_number(first_stream, given.first_stream);
  if (PyErr_Occurred()) throw python_error{};
  if (!fits) fail(PyExc_ValueError, "first_stream must be from 0 to 2^32 - 1, but is %S", first_stream);
  if (is_tensor(seeds)) {
    given.seeds = tensor("seeds", seeds).contiguous(int64, status.shape, status.device);
  } else {
    given.seed = static_cast<std::uint64_t>(integer_of(seeds));
  }
  slot_binder{status.length(), status.device}.bind("position", position, given.position);
  const logitkit_slots listed = slots_of(slots, tensor("states", states).length(), status);
  enqueue<logitkit_seed>(status.device, seeded, &listed, &given);
}

inline void load(PyObject* values, PyObject* lengths, PyObject* logprobs, PyObject* starts, PyObject* slots,
                 PyObject* parts, PyObject* output) {
  const tensor status("status", output);
  const tensor tokens("tokens", values);
  const slot_binder binder{status.length(), status.device};
  const logitkit_sequences sequences = sequences_of(parts, status.device);
  auto histories = sized<logitkit_histories>();
  histories.tokens = binder.lists(tokens, "tokens_lengths", lengths);
  histories.logprobs = optional_address("logprobs", logprobs, float32, tokens.shape, status.device);
  binder.bind_all(keywords(starts), histories);
  const logitkit_slots listed = slots_of(slots, sequences.slots, status);
  enqueue<logitkit_load>(status.device, &sequences, &listed, &histories);
}

}  // namespace logitkit_torch
