// Where a test runs. Most are written once and run both on the CPU reference and on the GPU.
#pragma once

#include <cstdint>

namespace logitkit::test {

enum class backend : std::uint8_t { reference, gpu };

/// Skips the test without a GPU, or fails it if LOGITKIT_REQUIRE_GPU is 1.
void require_gpu();

}  // namespace logitkit::test
