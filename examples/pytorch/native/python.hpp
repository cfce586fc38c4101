// References, errors and arguments in CPython's limited API.
#pragma once

// One build serves Python 3.10 and later.
#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace logitkit_torch {

// Thrown once Python's own error is set.
struct python_error {};

struct release_reference {
  void operator()(PyObject* reference) const { Py_DECREF(reference); }
};
using object = std::unique_ptr<PyObject, release_reference>;

template <class T>
T* checked(T* result) {
  if (result == nullptr) throw python_error{};
  return result;
}

inline object own(PyObject* result) { return object(checked(result)); }

template <class... Values>
[[noreturn]] void fail(PyObject* type, const char* format, Values... values) {
  PyErr_Format(type, format, values...);
  throw python_error{};
}

inline std::int64_t integer_of(PyObject* value) {
  const std::int64_t integer = PyLong_AsLongLong(value);
  if (integer == -1 && PyErr_Occurred()) throw python_error{};
  return integer;
}

inline bool is_true(PyObject* value) {
  const int truth = PyObject_IsTrue(value);
  if (truth < 0) throw python_error{};
  return truth != 0;
}

inline PyObject* item(PyObject* tuple, Py_ssize_t index) { return checked(PyTuple_GetItem(tuple, index)); }

// Calls a function of _slow_paths.py, with arguments in the format of Py_BuildValue.
template <class... Values>
object slow_path(const char* function, const char* format, Values... values) {
  const object module = own(PyImport_ImportModule("logitkit_torch._slow_paths"));
  return own(PyObject_CallMethod(module.get(), function, format, values...));
}

struct keyword {
  std::string_view name;  // Its data ends with a zero.
  PyObject* value;
};

// The items of a dict that are not None. They are few, so a scan beats making a key to hash.
struct keywords {
  std::vector<keyword> given;

  explicit keywords(PyObject* dict) {
    if (dict == Py_None) return;
    if (!PyDict_Check(dict)) fail(PyExc_TypeError, "expected a dict, not %R", dict);
    given.reserve(PyDict_Size(dict));
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0, length = 0; PyDict_Next(dict, &position, &key, &value) != 0;) {
      const char* name = checked(PyUnicode_AsUTF8AndSize(key, &length));
      if (value != Py_None) given.push_back({std::string_view(name, length), value});
    }
  }

  PyObject* operator[](std::string_view name) const {
    for (const keyword& each : given) {
      if (each.name == name) return each.value;
    }
    return Py_None;
  }
};

}  // namespace logitkit_torch
