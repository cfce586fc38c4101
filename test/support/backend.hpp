// Where a test runs. Most are written once and run both on the CPU reference and on the GPU.
#pragma once

#include <cstdint>
#include <functional>

namespace logitkit::test {

enum class backend : std::uint8_t { reference, gpu };

/// Skips the test without a GPU, or fails it if LOGITKIT_REQUIRE_GPU is 1.
void require_gpu();

/// Enqueues and waits, while no other thread does, so that a kernel that breaks the context gets the blame.
void run_alone_on_gpu(const std::function<void()>& enqueue);

}  // namespace logitkit::test
