// The range of keys that a block or a team has seen.
#pragma once

#include <logitkit/detail/block/team.cuh>

namespace logitkit::detail {

class key_extent {
 public:
  __device__ void add(u32 key) {
    low_ = min(low_, key);
    high_ = max(high_, key);
  }

  /// Leaves every warp's extent where `collect` finds it after a barrier.
  __device__ void publish() const {
    const uint2 extent{__reduce_min_sync(all_lanes, low_), __reduce_max_sync(all_lanes, high_)};
    if (lane_id() == 0) of_warps()[threadIdx.x / warp_threads] = extent;
  }

  /// For a whole warp.
  __device__ static key_extent collect(int warps, scope over) {
    const key_extent block = of_lanes(lane_id() < warps, of_warps()[lane_id() % warps]);
    if (over == scope::block) return block;
    const u64 each = team::gather(u64{block.high_} << 32U | block.low_);
    return of_lanes(lane_id() < team::size(), {static_cast<u32>(each), static_cast<u32>(each >> 32U)});
  }

  [[nodiscard]] __device__ u32 low() const { return low_; }
  [[nodiscard]] __device__ u32 high() const { return high_; }

 private:
  __device__ static key_extent of_lanes(bool present, uint2 extent) {
    key_extent all;
    all.low_ = __reduce_min_sync(all_lanes, present ? extent.x : all.low_);
    all.high_ = __reduce_max_sync(all_lanes, present ? extent.y : all.high_);
    return all;
  }

  __device__ static uint2* of_warps() {
    __shared__ uint2 extents[warp_threads];
    return extents;
  }

  u32 low_ = UINT32_MAX;
  u32 high_ = 0;
};

}  // namespace logitkit::detail
