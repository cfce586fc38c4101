// The first n tokens of a ranking, in order.
#pragma once

#include <logitkit/detail/block/cutoff_search.cuh>

#include <cuda/std/functional>

namespace logitkit::detail {

/// What the leader's shortlist holds: at least the tokens that it was made for, and maybe some behind them.
struct top_list {
  int count = -1;          ///< -1 for no list.
  bool is_sorted = false;  ///< Into the finalists, by `sorted_list`.
};

/// Lists the first n tokens from `floor` up. For every thread.
template <class Part>
LOGITKIT_DEVICE top_list list_top(Part& part, row_scale scale, rank_t floor, int n) {
  static_assert(max_top_n <= shortlist_capacity);
  window inside = scale.down_to(floor_from_maxima(part, scale, floor, measure::count, n));
#pragma unroll 1
  for (bool is_exact = false;; is_exact = true) {
    const listing listed = list_tokens(part, inside);
    if (listed.fits() || is_exact) return {min(listed.count, shortlist_capacity)};
    inside.floor = cutoff_search<Part>(part, scale, false)
                       .find(inside, measure::count, quota::exactly(n), prospect::unknown, tallied::nothing);
  }
}

/// Calls `write(index, rank)` once for each index below n, with rank 0 past the list's end. For all of the
/// leader.
template <class Part, class Write>
LOGITKIT_DEVICE void write_in_order(Part& part, row_scale scale, top_list list, int n, Write write) {
  auto& memory = part.memory();
  if (list.count <= Part::memory_t::max_finalists) {
    if (!list.is_sorted) sorted_list<Part>(part, scale, max(list.count, 1));
#pragma unroll 1
    for (int i = thread_id(); i < n; i += Part::threads)
      write(i, i < list.count ? memory.finalists[i].place : 0);
    return;
  }
  constexpr int per_thread = shortlist_capacity / Part::threads;
  rank_t ranks[per_thread];
#pragma unroll
  for (int i = 0; i < per_thread; ++i) {
    const int index = (i * Part::threads) + thread_id();
    ranks[i] = index < list.count ? memory.shortlist[index].rank() : 0;
  }
  __syncthreads();
  typename Part::memory_t::sort(memory.sort_storage).Sort(ranks, cuda::std::greater<>{});
#pragma unroll
  for (int i = 0; i < per_thread; ++i) {
    if (const int index = (thread_id() * per_thread) + i; index < n) write(index, ranks[i]);
  }
}

}  // namespace logitkit::detail
