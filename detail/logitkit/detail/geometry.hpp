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

/// Each block of a row's team takes one contiguous part of the row.
struct part_shape {
  int groups = 0;      ///< In every part but the last ones, which may be short or empty.
  int cell_shift = 0;  ///< 2^cell_shift groups share a summary. Above 0, summaries hold no masses.

  [[nodiscard]] __host__ __device__ constexpr int cells() const { return ((groups - 1) >> cell_shift) + 1; }

  [[nodiscard]] __host__ __device__ constexpr int summary_bytes() const {
    return cells() * static_cast<int>(sizeof(u32) + (cell_shift == 0 ? sizeof(float) : 0));
  }
};

/// Dynamic shared memory starts with the team's inbox: two buffers, each with a word for every lane of every
/// block. The summaries follow.
__host__ __device__ constexpr int inbox_bytes(int blocks) {
  return blocks == 1 ? 0 : 2 * blocks * warp_threads * static_cast<int>(sizeof(u64));
}

}  // namespace logitkit::detail
