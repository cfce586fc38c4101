// What the calls share: logits, parameters, sequences and random states.
#pragma once

#include "members.hpp"

namespace logitkit_torch {

inline constexpr std::int64_t state_words = sizeof(logitkit_random_state) / sizeof(std::int64_t);
// Past this, a device without clusters has no room in shared memory for the masks of token lists.
inline constexpr std::int64_t largest_vocab_without_workspace = 1 << 18;

constexpr std::int64_t mask_words(std::int64_t vocab) { return (vocab + 31) / 32; }

inline address states_address(PyObject* value, std::int64_t at_least, int device) {
  if (value == Py_None) return {};
  const tensor states("random", value);
  return states.contiguous(int64, std::array{std::max(states.length(), at_least), state_words}, device);
}

// `Sequences` allocates its parts together, so only their device can be wrong.
inline logitkit_sequences sequences_of(PyObject* dict, int device) {
  const keywords parts(dict);
  const tensor tokens("sequences", parts["tokens"]);
  if (tokens.device != device) {
    fail(PyExc_ValueError, "sequences are on %S, and not on the device of the call's first tensor",
         own(PyObject_GetAttrString(tokens.source, "device")).get());
  }
  auto sequences = sized<logitkit_sequences>();
  sequences.slots = tokens.shape[0];
  sequences.vocab = integer_of(parts["vocab"]);
  sequences.max_length = static_cast<std::int32_t>(tokens.shape[1]);
  sequences.logprobs_of = static_cast<std::uint8_t>(integer_of(parts["logprobs_of"]));
  sequences.states = own_address(parts["states"]);
  sequences.tokens = tokens.data;
  sequences.logprobs = own_address(parts["logprobs"]);
  sequences.omits_logprobs = sequences.logprobs == nullptr;
  sequences.counts = own_address(parts["counts"]);
  return sequences;
}

// Logits of two or three dimensions, as the plans of _outputs.py have checked.
struct logit_rows : tensor {
  logitkit_logits described = sized<logitkit_logits>();
  std::int64_t rows_per_request = shape.size() == 3 ? shape[1] : 1;
  object addresses;

  explicit logit_rows(PyObject* value) : tensor("logits", value) {
    described.dtype = logit_dtype().code;
    described.rows = length() * rows_per_request;
    described.vocab = shape.back();
    if (!has_contiguous_rows()) {
      fail(PyExc_ValueError, "logits must have contiguous rows, but have the strides %S",
           list_of(strides).get());
    }
    if (const auto stride = row_stride()) {
      described.data = data;
      described.stride = *stride;
    } else {
      addresses = slow_path("row_addresses", "(O)", source);
      described.pointers = own_address(addresses.get());
    }
  }
};

// The logits and the parameters of a call, and what keeps their scratch memory alive.
class inputs {
 public:
  logit_rows logits;
  logitkit_params params = sized<logitkit_params>();
  slot_binder binder{logits.length(), logits.device};

  inputs(PyObject* values, PyObject* dict, PyObject* sequences, PyObject* states = Py_None) : logits(values) {
    const keywords arguments(dict);
    params.rows_per_request = static_cast<std::int32_t>(std::max<std::int64_t>(logits.rows_per_request, 1));
    if (sequences != Py_None) {
      sequences_ = sequences_of(sequences, logits.device);
      params.sequences = &sequences_;
    }
    if (arguments["slots"] != Py_None) binder.slots = count_slots(arguments["slot_count"], states);
    bool may_need_masks = params.sequences != nullptr;
    for (const keyword& argument : arguments.given) {
      if (binder.try_bind(argument, params)) continue;
      bind_other(argument, arguments);
      may_need_masks = true;
    }
    if (may_need_masks && logits.described.vocab > largest_vocab_without_workspace) add_workspace();
  }

  // The parameters point into this.
  inputs(const inputs&) = delete;
  inputs& operator=(const inputs&) = delete;

  void add_workspace() {
    if (workspace_) return;
    params.workspace_bytes =
        connected<logitkit_workspace_bytes>(logits.described.rows, logits.described.vocab);
    workspace_ = slow_path("new_bytes", "On", logits.source, static_cast<Py_ssize_t>(params.workspace_bytes));
    params.workspace = own_address(workspace_.get());
  }

  logitkit_random random_of(PyObject* states) const {
    auto random = sized<logitkit_random>();
    random.states = states_address(states, binder.slots, logits.device);
    return random;
  }

  template <auto& Function, class... Structs>
  void launch(const Structs&... rest) const {
    enqueue<Function>(logits.device, &logits.described, &params, &rest...);
  }

 private:
  logitkit_sequences sequences_{};
  object workspace_;

  std::int64_t count_slots(PyObject* slot_count, PyObject* states) const {
    if (slot_count != Py_None) return integer_of(own(PyNumber_Long(slot_count)).get());
    if (params.sequences != nullptr) return sequences_.slots;
    if (states != Py_None) return tensor("random", states).length();
    fail(PyExc_TypeError,
         "slots needs slot_count, sequences or random states, to tell how many slots there are");
  }

  void bind_other(const keyword& argument, const keywords& arguments) {
    const auto [name, value] = argument;
    if (name == "grammar") {
      bind_grammar(tensor("grammar", value), arguments["grammar_row"]);
    } else if (name == "bias") {
      binder.bind_bias(value, logits.described.vocab, params);
    } else if (name == "slots") {
      const std::int64_t requests = logits.described.rows / params.rows_per_request;
      params.slots = tensor("slots", value).contiguous(int32, std::array{requests}, logits.device);
      params.slot_count = binder.slots;
    } else if (name == "are_probabilities") {
      logits.described.are_probabilities = is_true(value);
    } else if (!try_bind_lists(argument, arguments)) {
      const char* owner = owner_of(name);
      if (owner == nullptr) fail(PyExc_TypeError, "%s is not a parameter", std::string(name).c_str());
      if (arguments[owner] == Py_None) fail(PyExc_TypeError, "%s needs %s", std::string(name).c_str(), owner);
    }
  }

  // The parameter that this one is read with, if any.
  const char* owner_of(std::string_view name) {
    if (name == "sparse_bias_values") return "sparse_bias_tokens";
    if (name == "grammar_row") return "grammar";
    if (name == "slot_count") return "slots";
    const char* owner = nullptr;
    offer_lists(params, [&](const char* list, logitkit_lists& /*member*/) {
      if (name.starts_with(list) && name.substr(std::string_view(list).size()) == "_lengths") owner = list;
      return owner != nullptr;
    });
    return owner;
  }

  bool try_bind_lists(const keyword& argument, const keywords& arguments) {
    return offer_lists(params, [&](const char* name, logitkit_lists& member) {
      if (argument.name != name) return false;
      const tensor tokens(name, argument.value);
      const std::string lengths = std::string(name) + "_lengths";
      member = binder.lists(tokens, lengths.c_str(), arguments[lengths]);
      if (&member == &params.sparse_bias_tokens) {
        const tensor values("sparse_bias_values", arguments["sparse_bias_values"]);
        params.sparse_bias_values = values.contiguous(float32, tokens.shape, logits.device);
      }
      return true;
    });
  }

  void bind_grammar(const tensor& grammar, PyObject* row) {
    const std::int64_t words = mask_words(logits.described.vocab);
    if (grammar.shape.size() != 2 || grammar.shape[1] < words) {
      fail(PyExc_ValueError, "grammar must have the shape [rows, at least %zd], not %S",
           static_cast<Py_ssize_t>(words), list_of(grammar.shape).get());
    }
    const strided_rows rows = grammar.rows(int32, grammar.shape, logits.device);
    if (grammar.length() == 0 && binder.slots > 0) fail(PyExc_ValueError, "grammar has no rows");
    params.grammar = rows.first;
    params.grammar_rows = grammar.length();
    params.grammar_stride = rows.stride;
    params.grammar_row = optional_address("grammar_row", row, int32, std::array{binder.slots}, logits.device);
  }
};

}  // namespace logitkit_torch
