// How a row is divided among blocks, shared by the launch planner and the kernels.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace logitkit::detail {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline constexpr int warp_threads = 32;

/// A group is the unit of summaries, and the only place where masses are added in floating point.
inline constexpr int group_tokens = 32;

/// Each block of a row's team takes one contiguous part of the row. In shared memory, after the block's fixed
/// storage, come the maxima of the part's groups, their sums, and the team's inbox.
struct part_shape {
  int groups = 0;     ///< In every part but the last ones, which may be short or empty.
  int summaries = 0;  ///< `groups` rounded up to whole warps, or 0 if shared memory is too small for them.

  [[nodiscard]] __host__ __device__ constexpr int summary_bytes() const {
    return 2 * summaries * static_cast<int>(sizeof(float));
  }
};

/// Two buffers, each with a word for every lane of every block.
constexpr int inbox_bytes(int blocks) {
  return blocks == 1 ? 0 : 2 * blocks * warp_threads * static_cast<int>(sizeof(u64));
}

}  // namespace logitkit::detail
