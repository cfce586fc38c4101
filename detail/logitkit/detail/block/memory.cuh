// The layout of a block's shared memory: up to 32 KB for any row, and then what `part_shape` describes.
#pragma once

#include <logitkit/detail/block/tally.cuh>
#include <logitkit/detail/row_job.hpp>
#include <logitkit/detail/thread/bias_index.cuh>
#include <logitkit/detail/thread/bins.cuh>
#include <logitkit/random.hpp>

#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include <type_traits>

namespace logitkit::detail {

inline constexpr int shortlist_capacity = 2048;
inline constexpr int hot_list_capacity = 2048;

/// Top-p proposals that one pass judges. At p = 0.9 a second batch is needed once in 10,000 rows.
inline constexpr int proposal_batch = 4;

struct alignas(8) listed_token {
  float value;
  int token;

  [[nodiscard]] LOGITKIT_DEVICE rank_t rank() const { return rank_of(key_of(value), token); }
};

/// One of few enough tokens to compare all pairs. A larger place comes first.
struct alignas(16) finalist {
  u64 place;
  u64 amount;
};

struct located_token {
  rank_t rank;      ///< 0 if the token is in another block's part.
  int ties_before;  ///< Tokens of its group with the same value and a lower id.
};

/// What any pass over a part needs.
template <class Policy>
struct part_memory {
  static constexpr int threads = Policy::block_threads;
  static constexpr int max_finalists = threads < 256 ? threads : 256;
  using reduce = cub::BlockReduce<u32, threads, Policy::reduction>;

  /// Zero whenever no pass is adding to them.
  struct counts {
    int hot[2];  // Passes take turns, so that each can zero the next one's.
    int listed;
    int candidates;
    u32 contenders;
    u32 finalists;
    u32 ahead[2 *
              proposal_batch];  // For each proposal the mass known to be ahead, then the mass that may be.
  };

  team_memory team;
  counts count;
  reduce::TempStorage reduce_storage[2];
  union {
    std::uint16_t hot[hot_list_capacity];
    finalist finalists[max_finalists];
  };

  /// For every thread, before the first barrier.
  LOGITKIT_DEVICE void initialise() {
    if (thread_id() == threads - 1) count = {};
  }
};

/// What draws and searches need besides.
template <class Policy>
struct search_memory : part_memory<Policy> {
  using part_memory<Policy>::threads;
  using scan = cub::BlockScan<u64, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  using sort = cub::BlockMergeSort<rank_t, threads, shortlist_capacity / threads>;

  u64 winner;
  u64 bits[draws_per_token];
  located_token proposals[top_p_proposals];
  scan::TempStorage scan_storage;
  union {
    tally<row_bins::count> row_tally;
    int candidates[shortlist_capacity];
  };
  union {
    listed_token shortlist[shortlist_capacity];
    sort::TempStorage sort_storage;
  };
  union {
    tally<list_bins::count> list_tally;
    u64 mass_through[part_memory<Policy>::max_finalists];
  };

  LOGITKIT_DEVICE void initialise() {
    row_tally.template zero<threads>();
    part_memory<Policy>::initialise();
  }
};

/// All that a block of one warp needs.
struct warp_memory {
  u64 bits[draws_per_token];
  u32 mask_words[warp_threads];

  LOGITKIT_DEVICE static void initialise() {}
};

template <class Policy>
concept one_warp = Policy::block_threads == warp_threads;

template <kernel_kind Kind, class Policy>
using block_memory = std::conditional_t<
    one_warp<Policy>, warp_memory,
    std::conditional_t<has(Kind, feature::search), search_memory<Policy>, part_memory<Policy>>>;

/// The start of dynamic shared memory. From sm_90 that address is made of a slow special register, and
/// passing it through a shuffle stops the compiler from making it again before every access.
LOGITKIT_DEVICE void* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char logitkit_dynamic_shared[];
  return __builtin_assume_aligned(
      __cvta_shared_to_generic(from_lane(0, cluster::shared_address(logitkit_dynamic_shared))), 16);
}

/// Null if there is no room for so many.
LOGITKIT_DEVICE bias_index* index_in(const part_shape& shape, int biases) {
  if (biases > shape.indexed_biases) return nullptr;
  return reinterpret_cast<bias_index*>(static_cast<char*>(dynamic_shared()) + shape.bias_index_at);
}

}  // namespace logitkit::detail
