// The extension module logitkit_torch._native.
#include "calls.hpp"

#include <new>
#include <utility>

namespace logitkit_torch {
namespace {

// The outputs of a plan of _outputs.py, or None if `beside` is not on the current device.
object allocate(PyObject* beside, PyObject* plan) {
  if (!is_current(tensor("logits", beside).device)) return object(Py_NewRef(Py_None));
  PyObject* layouts = item(plan, 1);
  const Py_ssize_t count = PyTuple_Size(layouts);
  const object fields = own(PyTuple_New(count));
  for (Py_ssize_t field = 0; field < count; ++field) {
    PyObject* layout = item(layouts, field);
    PyObject* output =
        layout == Py_None ? Py_NewRef(Py_None) : PyObject_CallObject(runtime.empty_strided, layout);
    PyTuple_SetItem(fields.get(), field, checked(output));
  }
  // A named tuple's own constructor is written in Python.
  static const auto new_tuple = reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
  const object arguments = own(PyTuple_Pack(1, fields.get()));
  return own(new_tuple(reinterpret_cast<PyTypeObject*>(item(plan, 0)), arguments.get(), nullptr));
}

template <class Result, class... Objects>
PyObject* invoke(Result (*function)(Objects...), std::span<PyObject* const> arguments) {
  if (arguments.size() != sizeof...(Objects))
    fail(PyExc_TypeError, "expected %zu arguments", sizeof...(Objects));
  return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    if constexpr (std::is_void_v<Result>) {
      function(arguments[Index]...);
      return Py_NewRef(Py_None);
    } else {
      return function(arguments[Index]...).release();
    }
  }(std::index_sequence_for<Objects...>{});
}

template <auto Function>
PyObject* entry(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) {
  try {
    return invoke(Function, std::span(arguments, count));
  } catch (const python_error&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

template <auto Function>
PyMethodDef method(const char* name) {
  using any_function = void (*)();
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<any_function>(entry<Function>)), METH_FASTCALL,
          nullptr};
}

}  // namespace
}  // namespace logitkit_torch

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): Python looks for this name.
PyMODINIT_FUNC PyInit__native() {
  using namespace logitkit_torch;
  using rows = logitkit_softmax_outputs;
  static std::array methods{
      method<logitkit_torch::connect>("connect"),
      method<allocate>("allocate"),
      method<seed>("seed"),
      method<load>("load"),
      method<sample>("sample"),
      method<score>("score"),
      method<whole_rows<logitkit_softmax, &rows::values>>("softmax"),
      method<whole_rows<logitkit_log_softmax, &rows::values>>("log_softmax"),
      method<whole_rows<logitkit_softmax, &rows::logits>>("processed_logits"),
      method<top_k>("top_k"),
      method<verify>("verify"),
      PyMethodDef{},
  };
  static PyModuleDef definition{
      PyModuleDef_HEAD_INIT, "_native", nullptr, -1, methods.data(), nullptr, nullptr, nullptr, nullptr};
  return PyModule_Create(&definition);
}
