// Where a test runs. Most are written once and run both on the CPU reference and on the GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <shared_mutex>

namespace logitkit::test {

enum class backend : std::uint8_t { reference, gpu };

/// Skips the test without a GPU, or fails it if LOGITKIT_REQUIRE_GPU is 1.
void require_gpu();

/// A capture fails if another thread copies, allocates or waits meanwhile. So those share this, and a capture
/// among running trials holds it alone.
std::shared_mutex& capture_gate();

/// Throws if some kernel has failed.
void wait_for(backend where);

/// Enqueues and waits, while no other thread does, so that a kernel that breaks the context gets the blame.
void run_alone_on_gpu(const std::function<void()>& enqueue);

}  // namespace logitkit::test
