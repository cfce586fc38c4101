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

/// Summaries are planes with a float for each group. The first has the maxima of the processed values. The
/// others are there only if a job can need them, and have the index 0 otherwise.
struct summary_planes {
  static constexpr int sums = 1;  ///< Of the tempered weights, relative to the group's maximum.
  int count = 1;
  int raw_maxima = 0;
  int raw_sums = 0;
  int moments = 0;  ///< For entropy.
};

/// Each block of a row's team takes one contiguous part of the row. In shared memory, after the block's fixed
/// storage, come the part's summaries, the team's inbox, and the bitmap of the masks that are lists.
struct part_shape {
  int vocab = 0;
  int groups = 0;        ///< In every part but the last ones, which may be short or empty.
  int plane_length = 0;  ///< `groups` rounded up to what a block visits at once, or 0 if shared memory is too
                         ///< small for summaries.
  summary_planes planes;
  int rows_at_once = 0;          ///< About how many the device works on, or 0 if that is not known.
  u32* spilled_masks = nullptr;  ///< For whole rows, if shared memory is too small for that bitmap.

  [[nodiscard]] constexpr int summary_bytes() const {
    return planes.count * plane_length * static_cast<int>(sizeof(float));
  }
};

/// What a shard reads of a row. Other tokens of its part count as -inf.
struct held_tokens {
  int part = 0;                 ///< The first token of its part, which starts a group.
  int offset = 0;               ///< The token of its first column.
  int begin = 0;                ///< The first that it reads.
  int end = 0;                  ///< Of its columns.
  const float* rest = nullptr;  ///< The raw values of its last group, of which it reads those from `end` on.
};

/// Two buffers, each with a word for every lane of every block.
__host__ __device__ constexpr int inbox_bytes(int blocks) {
  return blocks == 1 ? 0 : 2 * blocks * warp_threads * static_cast<int>(sizeof(u64));
}

}  // namespace logitkit::detail
