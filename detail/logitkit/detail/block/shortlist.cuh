// The shortlist: every token of a window, collected in the leader's shared memory when they are few enough.
#pragma once

#include <logitkit/detail/block/key_extent.cuh>
#include <logitkit/detail/block/row_part.cuh>

namespace logitkit::detail {

/// No policy may change this: whether the kept set fits decides how a draw rounds.
inline constexpr int shortlist_capacity = 2048;

/// The ranks of the listed tokens, in no particular order.
__device__ __forceinline__ rank_t* shortlist_entries() {
  __shared__ rank_t entries[shortlist_capacity];
  return entries;
}

struct listing {
  int count;      ///< Exact if it fits.
  window inside;  ///< If it does not fit, the window shrunk to the keys that it really holds.

  [[nodiscard]] __device__ bool fits() const { return count <= shortlist_capacity; }
};

/// Lists the block's own tokens of a window. Returns their count, exact if they fit, and adds their keys.
template <class Part>
__device__ int list_own_tokens(const Part& part, window inside, key_extent& extent) {
  __shared__ int listed;
  rank_t* entries = shortlist_entries();
  __syncthreads();
  if (thread_id() == 0) listed = 0;
  __syncthreads();
  bool full = false;
  part.revisit(inside, [&](const typename Part::slice_t& values) {
    u32 hits = 0;
#pragma unroll
    for (int i = 0; i < Part::items; ++i) hits |= values.is_kept(i) ? 1U << static_cast<u32>(i) : 0;
    if (hits == 0) return;
    // Only ids for now: picking values out of registers would cost every slice, not just every hit.
    int at = full ? shortlist_capacity : atomicAdd(&listed, __popc(hits));
    for (; hits != 0 && at < shortlist_capacity; hits &= hits - 1) entries[at++] = values.first + first_bit(hits);
    if (hits == 0) return;
    full = true;
    float highest = -ieee::infinity;
    float lowest_negated = -ieee::infinity;
#pragma unroll
    for (int i = 0; i < Part::items; ++i) {
      highest = ieee::max(highest, values.values[i]);
      if (values.is_kept(i)) lowest_negated = ieee::max(lowest_negated, ieee::multiply(values.values[i], -1.0F));
    }
    extent.add(key_of(highest));
    extent.add(0 - key_of(lowest_negated));
  });
  __syncthreads();
  const int count = listed;
#pragma unroll 1
  for (int i = thread_id(); i < min(count, shortlist_capacity); i += Part::threads) {
    const int token = static_cast<int>(entries[i]);
    const u32 key = key_of(part.reader().at(token));
    entries[i] = rank_of(key, token);
    extent.add(key);
  }
  return count;
}

/// Tries to put all tokens of a window on the leader's shortlist.
template <class Part>
__device__ __noinline__ listing list_tokens(const Part& part, window inside) {
  key_extent extent;
  const int own = list_own_tokens(copy_of_shared(part), inside, extent);
  const int2 counts = from_first_warp([&] {
    const team_total all = team_total::of(own);
    const int total = static_cast<int>(all.total);
    if (is_leader() && total <= shortlist_capacity) team::await_delivery(total - own);
    return int2{static_cast<int>(all.before), total};
  });
  if (counts.y > shortlist_capacity) {
    extent.publish();
    return {counts.y, from_first_warp([&] {
              const key_extent all = key_extent::collect(Part::warps, scope::team);
              return inside.clamped(all.low(), all.high());
            })};
  }
  if (!is_leader()) {
    rank_t* entries = shortlist_entries();
#pragma unroll 1
    for (int i = thread_id(); i < own; i += Part::threads) team::deliver(entries + counts.x + i, entries[i]);
  }
  return {counts.y, inside};
}

}  // namespace logitkit::detail
