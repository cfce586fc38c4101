// A running total over a row in id order, and the token at any point of it.
//
// It has four levels: the team's parts, a segment of groups for each thread, groups, and tokens. Only the
// first two are stored. All of it is integers that belong to a token or a group, so no division of the row
// changes it.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/thread/row_scale.cuh>

#include <cuda/std/functional>

namespace logitkit::detail {

/// What a CDF adds up.
enum class summand : std::uint8_t {
  whole_groups,  ///< Every group's own rounded mass, which the first pass can provide. For unfiltered rows.
  kept_masses,   ///< The mass of each token from a floor up.
  ties,          ///< 1 for each token from a floor up that has the floor's value.
  custom,        ///< What a `Custom` gives for the tokens from a floor up.
};

struct no_custom {};

/// The token at which the amounts of a group's tokens from `floor` up reach a target. Each lane has one
/// token.
LOGITKIT_DEVICE located_token locate_in_group(int first, float value, u64 amount, rank_t floor, u64 target) {
  const u32 key = key_of(value);
  if (rank_of(key, first + lane_id()) < floor) amount = 0;
  // A whole group may have a little more mass than its tokens. The last one with any takes the difference.
  const int last_with_any = cuda::std::bit_width(ballot(amount != 0) | 1U) - 1;
  const crossing reached = warp_crossing(amount, target);
  const int lane = reached.found() ? reached.index : last_with_any;
  const u32 chosen = from_lane(lane, key);
  return {rank_of(chosen, first + lane), __popc(ballot(key == chosen) & low_bits(lane))};
}

/// It lives in the row's tally, and is valid until that is used again. For every thread, but for `locate`.
template <class Part, class Custom = no_custom>
class row_cdf {
  static constexpr bool is_custom = !std::is_same_v<Custom, no_custom>;
  using slice_t = Part::slice_t;

 public:
  LOGITKIT_DEVICE row_cdf(Part& part, row_scale scale, summand kind, rank_t floor)
      : part_(part), scale_(scale), kind_(kind), floor_(floor) {}

  LOGITKIT_DEVICE row_cdf(Part& part, row_scale scale, rank_t floor, const Custom& custom)
      : part_(part), scale_(scale), kind_(summand::custom), floor_(floor), custom_(custom) {}

  /// Builds it from the first pass's sums where they serve, and otherwise by a pass of its own.
  LOGITKIT_DEVICE void build() {
    if (uses_sums()) return scan(segment_from_sums());
    part_.fresh_tally();
    if constexpr (is_custom) {
      part_.revisit_from(
          floor_,
          [&](slice_t& values, const auto& fetched) {
            add_group(part_, values, custom_.of_group(values, fetched));
          },
          [&](int first, int later) { return custom_.fetch(first, later); });
    } else {
      part_.revisit_from(floor_, [&](slice_t& values) { add_group(part_, values, group_amount(values)); });
    }
    build_from_tally();
  }

  /// Builds it from what another pass has added to a fresh tally.
  LOGITKIT_DEVICE void build_from_tally() {
    __syncthreads();
    u64 own = 0;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot)
      own += part_.used_tally().get((slot * Part::threads) + thread_id());
    scan(own);
  }

  LOGITKIT_DEVICE static void add_token(Part& part, bool wanted, int token, u64 amount) {
    const auto group = static_cast<u32>(part.group_of(token));
    part.used_tally().add_if(
        wanted, static_cast<int>((group % slots * Part::threads) + (group >> segment_shift(part))), amount);
  }

  /// For a whole warp, with the group's amount in its first lane.
  LOGITKIT_DEVICE static void add_group(Part& part, const slice_t& values, u64 amount) {
    if (slice_t::starts_group() && amount != 0) add_token(part, true, values.first, amount);
  }

  /// The mass of a group's values from `low` up. For a whole warp.
  LOGITKIT_DEVICE static u64 group_mass_from(const slice_t& values, float low, const weigher& weights) {
    return slice_t::across_group(values.mass_from(low, weights), cuda::std::plus<>{});
  }

  [[nodiscard]] LOGITKIT_DEVICE u64 total() const { return parts_.total; }

  /// The token at which the CDF reaches a target in [1, total]. For a whole warp.
  [[nodiscard]] LOGITKIT_DEVICE located_token locate(u64 target) const {
    if (target <= parts_.before || target - parts_.before > through(Part::threads - 1)) return {0, 0};
    const crossing segment = find_segment(target - parts_.before);
    return find_token(segment_shift(part_) == 0 ? segment : find_group(segment));
  }

  /// Inverse-CDF sampling. One thread of the team gets the token, and the others -1.
  [[nodiscard]] LOGITKIT_DEVICE int draw(u64 bits) const {
    if (part_.team().warp() != 0) return -1;
    const rank_t rank = locate(quota::drawn(bits).of(total())).rank;
    return rank != 0 && lane_id() == 0 ? token_of_rank(rank) : -1;
  }

 private:
  // A segment's groups take turns at several counters, so that fewer lanes add to the same one.
  static constexpr int slots = row_bins::count / Part::threads;

  LOGITKIT_DEVICE static u32 segment_shift(const Part& part) {
    return cuda::std::bit_width(static_cast<u32>(part.max_groups() - 1) / Part::threads);
  }

  [[nodiscard]] LOGITKIT_DEVICE bool uses_sums() const {
    return kind_ == summand::whole_groups && part_.has_summaries();
  }
  [[nodiscard]] LOGITKIT_DEVICE u64 through(int segment) const {
    return part_.memory().row_tally.get(segment);
  }

  [[nodiscard]] LOGITKIT_DEVICE u64 summarised_mass(int group, int end) const {
    const int stored = min(group, part_.max_groups() - 1);
    const float maximum = group < end ? part_.group_max(stored) : -ieee::infinity;
    return scale_.weights().group_mass(maximum, part_.group_sum(stored));
  }

  [[nodiscard]] LOGITKIT_DEVICE u64 group_amount(slice_t& values) const {
    if constexpr (is_custom) return custom_.of_group(values, custom_.fetch(values.first, values.first));
    if (kind_ == summand::whole_groups) {
      const float maximum = slice_t::group_max(values.max());
      return scale_.weights().group_mass(maximum, values.group_sum(scale_.by, maximum));
    }
    const float low = values.cut_at(floor_);
    if (kind_ == summand::kept_masses) return group_mass_from(values, low, scale_.weights());
    return slice_t::across_group(__popc(values.within(low, value_of(key_of_rank(floor_)))),
                                 cuda::std::plus<>{});
  }

  [[nodiscard]] LOGITKIT_DEVICE u64 segment_from_sums() const {
    const int length = 1 << segment_shift(part_);
    const int first = thread_id() * length;
    if (length == 1) return summarised_mass(first, part_.groups());
    if (length == 2)
      return summarised_mass(first, part_.groups()) + summarised_mass(first + 1, part_.groups());
    // Threads start at different places of their segments to avoid bank conflicts.
    const int twist = static_cast<int>(static_cast<u32>(first) / warp_threads * 4) & (length - 1);
    const weigher weights = scale_.weights();
    u64 sum = 0;
#pragma unroll 2
    for (int i = 0; i < length; i += 4) {
      const int group = first + (i ^ twist);
      const int stored = group < part_.groups() ? group : 0;
      const auto maxima = part_.four_maxima(stored);
      const auto sums = part_.four_sums(stored);
      u64 of_four = 0;
#pragma unroll
      for (int j = 0; j < 4; ++j) of_four += weights.group_mass(maxima[j], sums[j]);
      sum += group < part_.groups() ? of_four : 0;
    }
    return sum;
  }

  LOGITKIT_DEVICE void scan(u64 own) {
    u64 of_part = 0;
    typename Part::memory_t::scan(part_.memory().scan_storage).InclusiveSum(own, own, of_part);
    part_.used_tally().set(thread_id(), own);
    parts_ = part_.team().on_first_warp([&] { return part_.team().total(of_part); });
  }

  [[nodiscard]] LOGITKIT_DEVICE crossing find_segment(u64 target) const {
    constexpr int run = Part::threads / warp_threads;
    const int first = run * __popc(ballot(through((lane_id() * run) + run - 1) < target));
    const int segment = first + __popc(ballot(through(first + (lane_id() % run)) < target) &
                                       (all_lanes >> (warp_threads - run)));
    return {segment, target - (segment == 0 ? 0 : through(segment - 1)), 0};
  }

  [[nodiscard]] LOGITKIT_DEVICE crossing find_group(crossing segment) const {
    const int end = min((segment.index + 1) << segment_shift(part_), part_.groups());
    u64 rest = segment.rest;
#pragma unroll 1
    for (int first = segment.index << segment_shift(part_); first < end;
         first += uses_sums() ? warp_threads : Part::groups_per_warp) {
      u64 amount = 0;
      if (uses_sums()) {
        amount = summarised_mass(first + lane_id(), end);
      } else {
        const int group = first + (lane_id() / Part::lanes_per_group);
        slice_t values = part_.reader().load(part_.first_of_slice(group < end ? group : part_.groups()));
        amount = group_amount(values);
        if (!slice_t::starts_group()) amount = 0;
      }
      const crossing lane = warp_crossing(amount, rest);
      if (lane.found())
        return {first + (uses_sums() ? lane.index : lane.index / Part::lanes_per_group), lane.rest, 0};
      rest = lane.rest;
    }
    return {end - 1, rest, 0};  // Only if the logits changed under the kernel.
  }

  [[nodiscard]] LOGITKIT_DEVICE located_token find_token(crossing group) const {
    const int first = part_.first_token(group.index);
    const float value = part_.reader().at(first + lane_id());
    u64 amount =
        kind_ == summand::ties ? u64{key_of(value) == key_of_rank(floor_)} : scale_.weights().mass(value);
    if constexpr (is_custom) amount = custom_.of_token(value, first + lane_id());
    return locate_in_group(first, value, amount, floor_, group.rest);
  }

  Part& part_;
  row_scale scale_;
  summand kind_;
  rank_t floor_;
  Custom custom_{};
  team_total<u64> parts_{};
};

}  // namespace logitkit::detail
