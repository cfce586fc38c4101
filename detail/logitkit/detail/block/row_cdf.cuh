// The cumulative mass of a window's tokens in id order, and the token at any point of it.
//
// It has four levels: the team's parts, a segment of groups for each thread, groups, and tokens. Only the first
// two are stored. A group counts with its own rounded mass, so any way of dividing the row gives the same CDF.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/block/tally.cuh>
#include <logitkit/detail/thread/row_scale.cuh>

#include <cub/block/block_scan.cuh>

namespace logitkit::detail {

struct located_token {
  rank_t rank;      ///< 0 if the token is in another block's part.
  int ties_before;  ///< Tokens of its group with the same value and a lower id.
};

/// Lives in the tally, so it is valid until that is used again.
template <class Part>
class row_cdf {
 public:
  /// With `from_sums`, the window is the whole row and the first pass kept sums. Otherwise it is read again.
  __device__ row_cdf(const Part& part, row_scale scale, rank_t floor, bool from_sums)
      : part_(part), scale_(scale), floor_(floor) {
    const u64 own = from_sums ? segment_from_sums() : segment_from_logits(part, scale, floor);
    using block_scan = cub::BlockScan<u64, Part::threads, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename block_scan::TempStorage storage;
    u64 through_own = 0;
    block_scan(storage).InclusiveSum(own, through_own);
    tally::set(thread_id(), through_own);
    parts_ = from_first_warp([] { return team_total::of(tally::get(Part::threads - 1)); });
  }

  [[nodiscard]] __device__ u64 total() const { return parts_.total; }

  /// The token at which the CDF reaches a target in [1, total]. For a whole warp.
  [[nodiscard]] __device__ located_token locate(u64 target) const {
    if (target <= parts_.before || target - parts_.before > tally::get(Part::threads - 1)) return {0, 0};
    const crossing segment = find_segment(target - parts_.before);
    const crossing group = segment_shift(part_) == 0 ? segment : find_group(segment);
    return find_token(group);
  }

 private:
  using slice_t = typename Part::slice_t;

  __device__ static int segment_shift(const Part& part) {
    return cuda::std::bit_width(static_cast<u32>(part.max_groups() - 1) / Part::threads);
  }

  // In the lane that starts the group, and 0 in the others.
  __device__ static u64 group_mass(const slice_t& values, row_scale scale) {
    const float maximum = values.group_max();
    const float sum = values.group_sum(scale.by, maximum);
    return values.starts_group() ? scale.weights().group_mass(maximum, sum) : 0;
  }

  [[nodiscard]] __device__ u64 segment_from_sums() const {
    const weigher weights = scale_.weights();
    const int length = 1 << segment_shift(part_);
    const int first = thread_id() * length;
    // Threads start at different places of their segments to avoid bank conflicts.
    const int twist = first / warp_threads & (length - 1);
    u64 sum = 0;
#pragma unroll 4
    for (int i = 0; i < length; ++i) {
      if (const int group = first + (i ^ twist); group < part_.groups()) sum += part_.group_mass(group, weights);
    }
    return sum;
  }

  __device__ __noinline__ static u64 segment_from_logits(const Part& shared_part, row_scale scale, rank_t floor) {
    const Part part = copy_of_shared(shared_part);
    tally::clear<Part::threads>();
    const int shift = segment_shift(part);
    part.revisit(scale.down_to(floor), [&](const slice_t& values) {
      if (const u64 mass = group_mass(values, scale); mass != 0) tally::add(part.group_of(values.first) >> shift, mass);
    });
    __syncthreads();
    return tally::get(thread_id());
  }

  [[nodiscard]] __device__ static crossing find_segment(u64 target) {
    constexpr int run = Part::warps;
    const int first = run * __popc(ballot(tally::get((lane_id() * run) + run - 1) < target));
    const int segment = first + __popc(ballot(lane_id() < run && tally::get(first + (lane_id() % run)) < target));
    return {segment, target - (segment == 0 ? 0 : tally::get(segment - 1)), 0};
  }

  [[nodiscard]] __device__ crossing find_group(crossing segment) const {
    const int shift = segment_shift(part_);
    const int end = min((segment.index + 1) << shift, part_.groups());
    u64 rest = segment.rest;
    for (int first = segment.index << shift; first < end; first += Part::groups_per_warp) {
      const int group = first + (lane_id() / Part::lanes_per_group);
      slice_t values = part_.load_group(group < end ? group : part_.groups());
      values.keep(scale_.down_to(floor_));
      const crossing lane = warp_crossing(group_mass(values, scale_), rest);
      if (lane.found()) return {first + (lane.index / Part::lanes_per_group), lane.rest, 0};
      rest = lane.rest;
    }
    return {end - 1, rest, 0};  // Only if the logits changed under the kernel.
  }

  [[nodiscard]] __device__ located_token find_token(crossing group) const {
    const int first = part_.first_token(group.index);
    const float value = part_.reader().at(first + lane_id());
    const u32 key = key_of(value);
    const u64 mass = scale_.down_to(floor_).contains(key, first + lane_id()) ? scale_.weights().mass(value) : 0;
    // The tokens may add up to a little less than their group. The last one with a mass takes the difference.
    const int last_with_mass = cuda::std::bit_width(ballot(mass != 0) | 1U) - 1;
    const crossing reached = warp_crossing(mass, group.rest);
    const int lane = reached.found() ? reached.index : last_with_mass;
    const u32 chosen = from_lane(lane, key);
    return {rank_of(chosen, first + lane), __popc(ballot(key == chosen) & low_bits(lane))};
  }

  const Part& part_;
  row_scale scale_;
  rank_t floor_;
  team_total parts_{};
};

}  // namespace logitkit::detail
