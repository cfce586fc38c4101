// From tensors to addresses. The C library cannot see dtypes, devices or sizes, so they are checked here.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>

#include "runtime.hpp"

namespace logitkit_torch {

using extents = std::span<const std::int64_t>;

struct dtype {
  const char* name;
  dlpack::dtype element;
  std::uint8_t code = 0;
};

inline constexpr dtype boolean{"bool", {6, 8}};
inline constexpr dtype int32{"int32", {0, 32}};
inline constexpr dtype int64{"int64", {0, 64}};
inline constexpr dtype float32{"float32", {2, 32}, LOGITKIT_F32};
inline constexpr std::array logit_dtypes{
    float32,
    dtype{"float16", {2, 16}, LOGITKIT_F16},
    dtype{"bfloat16", {4, 16}, LOGITKIT_BF16},
    dtype{"float8_e4m3fn", {10, 8}, LOGITKIT_E4M3},
    dtype{"float8_e5m2", {12, 8}, LOGITKIT_E5M2},
};

// Converts to the type of whichever member it is assigned to.
struct address {
  void* data = nullptr;

  template <class T>
  operator T*() const {
    return static_cast<T*>(data);
  }
};

struct strided_rows {
  address first;
  std::int64_t stride;
};

inline bool is_tensor(PyObject* value) { return PyObject_TypeCheck(value, runtime.tensor_type) != 0; }

inline object list_of(extents sizes) {
  object list = own(PyList_New(0));
  for (const std::int64_t size : sizes) {
    if (PyList_Append(list.get(), own(PyLong_FromLongLong(size)).get()) < 0) throw python_error{};
  }
  return list;
}

// A view of an argument, which the caller keeps alive.
struct tensor {
  const char* name;
  PyObject* source;
  address data;
  dlpack::dtype element{};
  int device = host;
  extents shape;
  extents strides;

  tensor(const char* argument, PyObject* value) : name(argument), source(value) {
    if (!is_tensor(value)) slow_path("require_tensor", "sO", name, value);
    dlpack::tensor view{};
    if (runtime.exchange->view(value, &view) != 0) {
      PyErr_Clear();
      fail(PyExc_ValueError, "%s has no strided memory: logitkit needs its tensors on a CUDA device", name);
    }
    data = {view.data + view.byte_offset};
    element = view.element;
    if (view.device_type == dlpack::cuda) device = view.device_index;
    shape = extents(view.shape, view.rank);
    strides = extents(view.strides, view.rank);
  }

  std::int64_t length() const { return shape.empty() ? 0 : shape.front(); }

  bool is_contiguous() const {
    std::int64_t elements = 1;
    bool is_packed = true;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      is_packed = is_packed && (shape[axis] == 1 || strides[axis] == elements);
      elements *= shape[axis];
    }
    return is_packed || elements == 0;
  }

  bool has_contiguous_rows() const { return strides.back() == 1 || shape.back() <= 1 || is_contiguous(); }

  // The distance between rows, in two or three dimensions, if they are evenly spaced and do not overlap.
  std::optional<std::int64_t> row_stride() const {
    const bool has_rows_per_request = shape.size() == 3 && shape[1] > 1;
    if (is_contiguous() || (!has_rows_per_request && shape[0] <= 1)) return shape.back();
    if (has_rows_per_request && shape[0] > 1 && strides[0] != shape[1] * strides[1]) return std::nullopt;
    const std::int64_t stride = strides[has_rows_per_request ? 1 : 0];
    return stride >= shape.back() ? std::optional(stride) : std::nullopt;
  }

  const dtype& logit_dtype() const {
    for (const dtype& each : logit_dtypes) {
      if (each.element == element) return each;
    }
    std::string names;
    for (const dtype& each : logit_dtypes) names.append(names.empty() ? "torch." : ", torch.") += each.name;
    fail(PyExc_TypeError, "%s must have one of the dtypes [%s], not %S", name, names.c_str(),
         own(PyObject_GetAttrString(source, "dtype")).get());
  }

  address contiguous(const dtype& type, extents sizes, int on) const {
    if (!is(type, sizes, on) || !is_contiguous()) refuse(type, sizes, on, "be contiguous");
    return data;
  }

  strided_rows rows(const dtype& type, extents sizes, int on) const {
    if (is(type, sizes, on) && has_contiguous_rows()) {
      if (const auto stride = row_stride()) return {data, *stride};
    }
    refuse(type, sizes, on, "have contiguous rows that are evenly spaced and do not overlap");
  }

 private:
  bool is(const dtype& type, extents sizes, int on) const {
    return element == type.element && device == on && std::ranges::equal(shape, sizes);
  }

  [[noreturn]] void refuse(const dtype& type, extents sizes, int on, const char* layout) const {
    const object error =
        slow_path("mismatch", "sOsOis", name, source, type.name, list_of(sizes).get(), on, layout);
    PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
    throw python_error{};
  }
};

inline address optional_address(const char* name, PyObject* value, const dtype& type, extents sizes, int on) {
  return value == Py_None ? address{} : tensor(name, value).contiguous(type, sizes, on);
}

// For tensors that this package allocated, and that therefore need no checks.
inline address own_address(PyObject* value) {
  return value == Py_None ? address{} : tensor("an output", value).data;
}

}  // namespace logitkit_torch
