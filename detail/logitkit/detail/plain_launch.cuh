// Launches a kernel that needs no clusters, no dynamic shared memory and no dependent launch.
#pragma once

#include <logitkit/detail/launch_check.hpp>

namespace logitkit::detail {

template <class... Params, class... Args>
result launch_plain(void (*kernel)(Params...), dim3 blocks, unsigned threads, cudaStream_t stream,
                    const Args&... args) noexcept {
  cudaLaunchConfig_t config{};
  config.gridDim = blocks;
  config.blockDim = threads;
  config.stream = stream;
  return after_launch(cudaLaunchKernelEx(&config, kernel, args...), stream);
}

}  // namespace logitkit::detail
