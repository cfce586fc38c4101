// From keyword arguments to the members of the C structs that have the same names.
#pragma once

#include <concepts>

#include "tensors.hpp"

namespace logitkit_torch {

template <class Struct>
Struct sized() {
  Struct zeroed{};
  zeroed.size = sizeof(Struct);
  return zeroed;
}

// Each of these offers members to `visit` by name, until it returns true.
#define LOGITKIT_OFFER(member) visit(#member, to.member)

bool offer_filters(auto& to, auto visit) {
  return LOGITKIT_OFFER(scale) || LOGITKIT_OFFER(temperature) || LOGITKIT_OFFER(top_k) ||
         LOGITKIT_OFFER(top_p) || LOGITKIT_OFFER(min_p) || LOGITKIT_OFFER(top_p_unfiltered) ||
         LOGITKIT_OFFER(min_p_last) || LOGITKIT_OFFER(keep_ties);
}

bool offer_per_slot(logitkit_drafts& to, auto visit) { return offer_filters(to, visit); }

bool offer_per_slot(logitkit_params& to, auto visit) {
  return offer_filters(to, visit) || LOGITKIT_OFFER(repetition_penalty) || LOGITKIT_OFFER(presence_penalty) ||
         LOGITKIT_OFFER(frequency_penalty) || LOGITKIT_OFFER(no_repeat_ngram) ||
         LOGITKIT_OFFER(min_new_tokens) || LOGITKIT_OFFER(max_new_tokens) || LOGITKIT_OFFER(row_count) ||
         LOGITKIT_OFFER(skip);
}

bool offer_per_slot(logitkit_histories& to, auto visit) {
  return LOGITKIT_OFFER(prompt_length) || LOGITKIT_OFFER(repetition_start) ||
         LOGITKIT_OFFER(presence_start) || LOGITKIT_OFFER(frequency_start);
}

bool offer_lists(logitkit_params& to, auto visit) {
  return LOGITKIT_OFFER(sparse_bias_tokens) || LOGITKIT_OFFER(allowed) || LOGITKIT_OFFER(banned) ||
         LOGITKIT_OFFER(banned_sequences) || LOGITKIT_OFFER(end_ids) || LOGITKIT_OFFER(stop_sequences);
}

#undef LOGITKIT_OFFER

constexpr const dtype& dtype_of(const logitkit_float& /*member*/) { return float32; }
constexpr const dtype& dtype_of(const logitkit_int& /*member*/) { return int32; }
constexpr const dtype& dtype_of(const logitkit_bool& /*member*/) { return boolean; }

// Each of these says whether the number fits, and leaves Python's error set if it is no number.
inline bool read_number(PyObject* value, float& to) {
  to = static_cast<float>(PyFloat_AsDouble(value));
  return true;
}

template <std::integral Integer>
bool read_number(PyObject* value, Integer& to) {
  int overflow = 0;
  const std::int64_t wide = PyLong_AsLongLongAndOverflow(value, &overflow);
  to = static_cast<Integer>(wide);
  return overflow == 0 && to == wide;
}

inline bool read_number(PyObject* value, bool& to) {
  to = is_true(value);
  return PyObject_RichCompareBool(value, to ? Py_True : Py_False, Py_EQ) == 1;
}

// Binds the arguments that have something for each slot.
struct slot_binder {
  std::int64_t slots;
  int device;

  void bind(const char* name, PyObject* value, auto& to) const {
    if (value == Py_None) return;
    const dtype& type = dtype_of(to);
    if (is_tensor(value)) {
      to.array = tensor(name, value).contiguous(type, std::array{slots}, device);
      return;
    }
    to.has_value = read_number(value, to.value);
    if (PyErr_Occurred()) {
      if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw python_error{};
      PyErr_Clear();
      fail(PyExc_TypeError, "%s must be a number or a tensor of torch.%s, not %R", name, type.name, value);
    }
    if (!to.has_value) fail(PyExc_ValueError, "%s must fit torch.%s, but is %R", name, type.name, value);
  }

  // False if the struct has no such member that takes a number or a tensor.
  bool try_bind(const keyword& argument, auto& to) const {
    return offer_per_slot(to, [&](const char* name, auto& member) {
      if (argument.name != name) return false;
      bind(name, argument.value, member);
      return true;
    });
  }

  void bind_all(const keywords& arguments, auto& to) const {
    for (const keyword& argument : arguments.given) {
      if (try_bind(argument, to)) continue;
      std::string names;
      offer_per_slot(to, [&](const char* name, auto& /*member*/) {
        names.append(names.empty() ? "'" : ", '").append(name) += "'";
        return false;
      });
      fail(PyExc_TypeError, "%s is not one of [%s]", std::string(argument.name).c_str(), names.c_str());
    }
  }

  logitkit_lists lists(const tensor& tokens, const char* lengths_name, PyObject* lengths) const {
    const bool is_shared = tokens.shape.size() == 1 && lengths == Py_None;
    const std::int64_t width = tokens.shape.empty() ? 1 : tokens.shape.back();
    const std::array shape{slots, width};
    const address data = tokens.contiguous(int32, extents(shape).last(is_shared ? 1 : 2), device);
    if (width == 0) return {};
    logitkit_int length{static_cast<std::int32_t>(width), true, nullptr};
    if (lengths != Py_None) {
      length = {0, false, tensor(lengths_name, lengths).contiguous(int32, std::array{slots}, device)};
    }
    return {data, length, is_shared ? 0 : width};
  }

  void bind_bias(PyObject* value, std::int64_t vocab, auto& to) const {
    const tensor bias("bias", value);
    const strided_rows rows = bias.shape.size() == 1
                                  ? strided_rows{bias.contiguous(float32, std::array{vocab}, device), 0}
                                  : bias.rows(float32, std::array{slots, vocab}, device);
    to.bias = rows.first;
    to.bias_stride = rows.stride;
  }
};

}  // namespace logitkit_torch
