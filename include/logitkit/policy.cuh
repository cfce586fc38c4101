// Compile-time tuning. A policy changes speed, never a result.
#pragma once

#include <cub/block/block_reduce.cuh>

namespace logitkit {

/// The tuned policy for logits of type T. Derive from it and hide the members that you want to change.
template <class T>
struct default_policy {
  /// Threads in a block: 128, 256, 512 or 1024.
  static constexpr int block_threads = 512;
  /// Consecutive logits that a thread loads at once: 4, 8, 16 or 32, and a multiple of 16 bytes.
  static constexpr int items_per_thread = sizeof(T) >= 4 && sizeof(T) % 2 == 0 ? 8 : 16;
  /// How a block reduces.
  static constexpr cub::BlockReduceAlgorithm reduction = cub::BLOCK_REDUCE_WARP_REDUCTIONS;
};

}  // namespace logitkit
