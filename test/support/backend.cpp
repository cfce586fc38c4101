#include "support/backend.hpp"

#include <cuda_runtime_api.h>
#include <catch2/catch_test_macros.hpp>

#include <cstdlib>
#include <mutex>
#include <string_view>

#include "support/cuda.hpp"

namespace logitkit::test {
namespace {

// The byte is never freed: while it lives the driver keeps its pool of small allocations mapped, which spares
// each of the suite's thousands of batches a trip to the operating system.
cudaError_t open_gpu() {
  void* byte = nullptr;
  return cudaMalloc(&byte, 1);
}

}  // namespace

void require_gpu() {
  static const cudaError_t opened = open_gpu();
  if (opened == cudaSuccess) return;
  const char* const required = std::getenv("LOGITKIT_REQUIRE_GPU");
  if (required != nullptr && std::string_view(required) == "1") {
    FAIL("LOGITKIT_REQUIRE_GPU is 1, but there is no usable GPU: " << cudaGetErrorString(opened));
  }
  SKIP("no usable GPU: " << cudaGetErrorString(opened));
}

std::shared_mutex& capture_gate() {
  static std::shared_mutex gate;
  return gate;
}

void wait_for(backend where) {
  if (where != backend::gpu) return;
  const std::shared_lock lock(capture_gate());
  throw_if_failed(cudaDeviceSynchronize(), "some kernel");
}

void run_alone_on_gpu(const std::function<void()>& enqueue) {
  static std::mutex gpu;
  const std::scoped_lock lock(gpu);
  enqueue();
  throw_if_failed(cudaDeviceSynchronize(), "the kernel");
}

}  // namespace logitkit::test
