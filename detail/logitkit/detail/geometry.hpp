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

/// A sparse bias between these lengths gets an index in shared memory.
inline constexpr int max_short_biases = 32;
inline constexpr int max_indexed_biases = 6144;

/// The index has 2^bits buckets, about one for every two entries.
__host__ __device__ constexpr u32 bias_bucket_bits(int entries) {
  u32 bits = 6;
  while (2 << bits < entries) ++bits;
  return bits;
}

__host__ __device__ constexpr int bias_index_bytes(int entries) {
  return entries == 0 ? 0 : 8 + (4 << bias_bucket_bits(entries)) + (8 * entries);
}

/// Each block of a row's team takes one contiguous part of the row. In shared memory, after the block's fixed
/// storage, come the part's summaries, the team's inbox, the bitmap of the masks that are lists, and the
/// index of a sparse bias.
struct part_shape {
  int vocab = 0;
  int groups = 0;        ///< In every part but the last ones, which may be short or empty.
  int plane_length = 0;  ///< `groups` rounded up to what a block visits at once, or 0 if shared memory is too
                         ///< small for summaries.
  summary_planes planes;
  int head_start_ns = 0;         ///< Of the first half of the rows that start at once.
  int rows_at_once = 0;          ///< About how many the device works on, or 0 if that is not known.
  u32* spilled_masks = nullptr;  ///< For whole rows, if shared memory is too small for that bitmap.
  int indexed_biases = 0;        ///< How many that index has room for.
  int bias_index_at = 0;         ///< In bytes from the start of shared memory.

  /// After so many bytes of shared memory. Returns how many are then in use.
  constexpr int place_bias_index(int entries, int taken) {
    indexed_biases = entries;
    bias_index_at = (taken + 7) / 8 * 8;
    return bias_index_at + bias_index_bytes(entries);
  }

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
