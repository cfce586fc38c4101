// What the admission kernels share: their slot list and their launch.
#pragma once

#include <logitkit/detail/plain_launch.cuh>
#include <logitkit/per_request.hpp>
#include <logitkit/slot_list.hpp>

#include <cuda/cmath>

#include <algorithm>
#include <cstdint>

namespace logitkit::detail {

/// The i-th slot of the list, or -1 if that is out of range.
__device__ inline std::int64_t listed_slot(const slot_list& list, std::int64_t i) {
  if (list.slots == nullptr) return i;
  const std::int32_t slot = list.slots[i];
  return slot >= 0 && slot < list.slot_count ? slot : -1;
}

__device__ inline void report_admission(const slot_list& list, std::int64_t i, bool accepted) {
  if (list.status != nullptr) list.status[i] = accepted ? row_status::ok : row_status::bad_parameter;
}

/// Whether a list lies within its own array, and fits where it is going.
template <class T>
__device__ bool list_fits(const lists<T>& from, std::int32_t length, std::int64_t capacity) {
  return length >= 0 && length <= capacity && (from.stride == 0 || length <= from.stride);
}

/// For a kernel that calls `for_each_index(count, ...)`.
template <class Kernel, class... Args>
result launch_over(std::int64_t count, Kernel kernel, cudaStream_t stream, const Args&... args) noexcept {
  constexpr unsigned threads = 256;
  constexpr std::int64_t max_blocks = 1 << 16;
  const auto blocks =
      static_cast<unsigned>(std::min(cuda::ceil_div(count, std::int64_t{threads}), max_blocks));
  return launch_plain(kernel, blocks, threads, stream, args...);
}

template <class Visit>
__device__ void for_each_index(std::int64_t count, Visit visit) {
  const std::int64_t threads = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < count; i += threads)
    visit(i);
}

}  // namespace logitkit::detail
