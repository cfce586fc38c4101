// Picks the launch shape. A pure function, and one that no result depends on.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/launch_options.hpp>

#include <algorithm>
#include <cstdint>

namespace logitkit::detail {

/// What a kernel needs of a device.
struct kernel_needs {
  int threads = 0;
  int fixed_shared = 0;   ///< Bytes, whatever the row.
  int blocks_per_sm = 0;  ///< As far as registers go.
};

/// What a device allows one kernel.
struct kernel_limits {
  int multiprocessors = 0;
  int max_team = 1;
  int max_shared = 0;  ///< Bytes for a block, which is also about what a multiprocessor has.
};

struct launch_plan {
  int team = 1;  ///< Blocks for each row.
  int shared_bytes = 0;
  part_shape shape;
};

constexpr int preferred_team(std::int64_t rows, int groups, int item_bytes, const kernel_limits& limits) {
  const std::int64_t row_bytes = std::int64_t{groups} * group_tokens * item_bytes;
  // Below this, a block spends longer on exchanges than sharing the row saves.
  constexpr std::int64_t min_part_bytes = 8 << 10;
  // Above this, the summaries take so much shared memory that fewer blocks fit on a multiprocessor.
  constexpr int max_part_groups = 5120;
  int team = 1;
  while (rows * team < limits.multiprocessors && row_bytes >= min_part_bytes * 2 * team) team *= 2;
  while (groups > team * max_part_groups) team *= 2;
  return team;
}

constexpr launch_plan plan_launch(std::int64_t rows, int vocab, int item_bytes, const kernel_needs& needs,
                                  const kernel_limits& limits, const launch_options& options) {
  const auto ceil_div = [](int a, int b) { return (a + b - 1) / b; };
  const int groups = ceil_div(vocab, group_tokens);
  const int wanted = options.blocks_per_row > 0 ? options.blocks_per_row : preferred_team(rows, groups, item_bytes, limits);
  launch_plan plan;
  plan.team = std::min(wanted, limits.max_team);
  plan.shape.groups = ceil_div(groups, plan.team);
  plan.shape.summaries = ceil_div(plan.shape.groups, warp_threads) * warp_threads;

  plan.shared_bytes = needs.fixed_shared + inbox_bytes(plan.team);
  int budget = limits.max_shared - plan.shared_bytes;
  if (options.max_summary_bytes > 0) budget = std::min(budget, options.max_summary_bytes);
  if (plan.shape.summary_bytes() > budget) plan.shape.summaries = 0;
  plan.shared_bytes += plan.shape.summary_bytes();

  const int blocks_per_sm = std::min(needs.blocks_per_sm, limits.max_shared / plan.shared_bytes);
  plan.shape.rows_ahead = limits.multiprocessors * blocks_per_sm / plan.team;
  return plan;
}

}  // namespace logitkit::detail
