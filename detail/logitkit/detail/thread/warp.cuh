// Collectives over a whole warp.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/detail/thread/inline.cuh>

#include <cub/warp/warp_scan.cuh>

namespace logitkit::detail {

inline constexpr u32 all_lanes = 0xFFFFFFFFU;

LOGITKIT_DEVICE int thread_id() { return static_cast<int>(threadIdx.x); }
LOGITKIT_DEVICE int lane_id() { return static_cast<int>(threadIdx.x % warp_threads); }

/// A mask of the lowest `count` bits, for count < 32.
LOGITKIT_DEVICE u32 low_bits(int count) { return (1U << static_cast<u32>(count)) - 1; }

/// The index of the lowest set bit, or -1.
LOGITKIT_DEVICE int first_bit(u32 mask) { return __ffs(static_cast<int>(mask)) - 1; }

LOGITKIT_DEVICE u32 ballot(bool vote) { return __ballot_sync(all_lanes, static_cast<int>(vote)); }

template <class T>
LOGITKIT_DEVICE T from_lane(int lane, T value) {
  return __shfl_sync(all_lanes, value, lane);
}

LOGITKIT_DEVICE u32 warp_sum(u32 x) { return __reduce_add_sync(all_lanes, x); }

/// Three independent hardware reductions are quicker than a tree of 64-bit shuffles.
LOGITKIT_DEVICE u64 warp_sum(u64 x) {
  constexpr u32 limb = 22;
  constexpr u32 mask = (1U << limb) - 1;
  const u64 low = __reduce_add_sync(all_lanes, static_cast<u32>(x) & mask);
  const u64 middle = __reduce_add_sync(all_lanes, static_cast<u32>(x >> limb) & mask);
  const u64 high = __reduce_add_sync(all_lanes, static_cast<u32>(x >> (2 * limb)));
  return low + (middle << limb) + (high << (2 * limb));
}

LOGITKIT_DEVICE u64 warp_max(u64 x) {
  const u32 high = __reduce_max_sync(all_lanes, static_cast<u32>(x >> 32U));
  return u64{high} << 32U | __reduce_max_sync(all_lanes, x >> 32U == high ? static_cast<u32>(x) : 0);
}

/// Where a running total reaches a target.
struct crossing {
  int index;   ///< Of the item that reaches it, or -1 if the total falls short.
  u64 rest;    ///< The target less the items before that one; less all items if it falls short.
  u64 amount;  ///< That item's own.

  [[nodiscard]] LOGITKIT_DEVICE bool found() const { return index >= 0; }
};

/// The lane at which the lanes' amounts reach a target of at least 1.
template <class Amount>
LOGITKIT_DEVICE crossing warp_crossing(Amount amount, u64 target) {
  using scan = cub::WarpScan<Amount>;
  typename scan::TempStorage storage;  // Never touched: whole warps scan by shuffles.
  Amount sum = 0;
  scan(storage).InclusiveSum(amount, sum);
  const int lane = first_bit(ballot(sum >= target));
  // Lane -1 wraps to the last, which holds the total.
  return {lane, target - from_lane(lane, lane < 0 ? sum : sum - amount), from_lane(lane, amount)};
}

}  // namespace logitkit::detail
