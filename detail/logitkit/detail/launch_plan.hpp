// Picks the launch shape. A pure function, and one that no result depends on.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/launch_options.hpp>

#include <algorithm>
#include <cstdint>

namespace logitkit::detail {

/// What a device allows one kernel.
struct kernel_limits {
  int multiprocessors = 0;
  int max_team = 1;
  int max_dynamic_shared = 0;
};

struct launch_plan {
  int team = 1;  ///< Blocks for each row.
  part_shape shape;

  [[nodiscard]] constexpr int dynamic_shared() const { return inbox_bytes(team) + shape.summary_bytes(); }
};

constexpr int preferred_team(std::int64_t rows, int groups, int item_bytes, const kernel_limits& limits) {
  const std::int64_t row_bytes = std::int64_t{groups} * group_tokens * item_bytes;
  // Below this, a block spends longer on exchanges than sharing the row saves.
  constexpr std::int64_t min_part_bytes = 8 << 10;
  // Above this, the summaries take so much shared memory that fewer blocks fit on a multiprocessor.
  constexpr int max_part_groups = 8192;
  int team = 1;
  while (rows * team < limits.multiprocessors && row_bytes >= 2 * team * min_part_bytes) team *= 2;
  while (groups > team * max_part_groups) team *= 2;
  return team;
}

constexpr launch_plan plan_launch(std::int64_t rows, int vocab, int item_bytes, const kernel_limits& limits,
                                  const launch_options& options) {
  const int groups = (vocab + group_tokens - 1) / group_tokens;
  const int wanted = options.blocks_per_row > 0 ? options.blocks_per_row : preferred_team(rows, groups, item_bytes, limits);
  launch_plan plan;
  plan.team = std::min(wanted, limits.max_team);
  plan.shape.groups = (groups + plan.team - 1) / plan.team;

  int budget = limits.max_dynamic_shared - inbox_bytes(plan.team);
  if (options.max_summary_bytes > 0) budget = std::min(budget, options.max_summary_bytes);
  while (plan.shape.summary_bytes() > budget && plan.shape.cells() > 1) ++plan.shape.cell_shift;
  return plan;
}

}  // namespace logitkit::detail
