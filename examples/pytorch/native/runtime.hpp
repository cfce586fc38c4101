// The C library, and PyTorch's current device and stream.
#pragma once

#include "dlpack.hpp"
#include "python.hpp"

#include <dlfcn.h>
#include <logitkit/logitkit.h>

namespace logitkit_torch {

// The index of a device, as Tensor.get_device gives it.
inline constexpr int host = -1;

// A C function, found in whichever library is connected.
template <auto& Function>
inline decltype(&Function) connected = nullptr;

// The references are never released, since this outlives the interpreter.
struct torch_runtime {
  PyTypeObject* tensor_type;
  const dlpack::exchange_api* exchange;
  PyObject* empty_strided;
  PyObject* current_device;  // None for a library that works on host memory.
  PyObject* current_stream;
};
inline torch_runtime runtime{};

template <auto& Function>
void find(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) fail(PyExc_ImportError, "the C library has no %s", name);
  connected<Function> = reinterpret_cast<decltype(&Function)>(address);
}

inline void connect(PyObject* handle, PyObject* tensor_type, PyObject* empty_strided,
                    PyObject* current_device, PyObject* current_stream) {
  const object capsule = own(PyObject_GetAttrString(tensor_type, "__dlpack_c_exchange_api__"));
  const auto* exchange = static_cast<const dlpack::exchange_api*>(
      checked(PyCapsule_GetPointer(capsule.get(), "dlpack_exchange_api")));
  while (exchange != nullptr && exchange->major != dlpack::major_version) exchange = exchange->older;
  if (exchange == nullptr || exchange->view == nullptr) {
    fail(PyExc_ImportError, "this PyTorch lacks version %u of DLPack's exchange API", dlpack::major_version);
  }
  void* library = checked(PyLong_AsVoidPtr(handle));
  find<logitkit_seed>(library, "logitkit_seed");
  find<logitkit_load>(library, "logitkit_load");
  find<logitkit_sample>(library, "logitkit_sample");
  find<logitkit_score>(library, "logitkit_score");
  find<logitkit_softmax>(library, "logitkit_softmax");
  find<logitkit_log_softmax>(library, "logitkit_log_softmax");
  find<logitkit_top_k>(library, "logitkit_top_k");
  find<logitkit_verify>(library, "logitkit_verify");
  find<logitkit_workspace_bytes>(library, "logitkit_workspace_bytes");
  runtime = {reinterpret_cast<PyTypeObject*>(Py_NewRef(tensor_type)), exchange, Py_NewRef(empty_strided),
             Py_NewRef(current_device), Py_NewRef(current_stream)};
}

inline bool is_current(int device) {
  if (runtime.current_device == Py_None) return device == host;
  return device != host && device == integer_of(own(PyObject_CallNoArgs(runtime.current_device)).get());
}

inline logitkit_stream current_stream(int device) {
  const object index = own(PyLong_FromLong(device));
  const object stream = own(PyObject_CallFunctionObjArgs(runtime.current_stream, index.get(), nullptr));
  return static_cast<logitkit_stream>(PyLong_AsVoidPtr(stream.get()));
}

template <auto& Function, class... Arguments>
void enqueue(int device, Arguments... arguments) {
  const object entered = is_current(device) ? nullptr : slow_path("enter_device", "(i)", device);
  logitkit_stream stream = current_stream(device);
  // A launch waits when CUDA's queue is full, and other threads should not.
  PyThreadState* thread = PyEval_SaveThread();
  const logitkit_result result = connected<Function>(arguments..., stream);
  PyEval_RestoreThread(thread);
  if (entered) own(PyObject_CallMethod(entered.get(), "close", nullptr));
  if (result.code == LOGITKIT_OK) return;
  fail(result.code == LOGITKIT_INVALID_ARGUMENT ? PyExc_ValueError : PyExc_RuntimeError, "%s",
       result.message);
}

}  // namespace logitkit_torch
