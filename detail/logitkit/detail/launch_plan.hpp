// Picks the launch shape. A pure function, and one that no result depends on.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/launch_options.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

namespace logitkit::detail {

/// What a device allows one kernel.
struct kernel_limits {
  int fixed_shared = 0;  ///< Bytes that a block needs whatever the row.
  int max_shared = 0;
  int max_team = 1;
  std::array<int, max_blocks_per_row + 1> resident_teams{};  ///< How many run at once, by their size.
};

struct launch_plan {
  int team = 1;  ///< Blocks for each row.
  int shared_bytes = 0;
  part_shape shape;
};

constexpr int preferred_team(std::int64_t rows, int groups, int item_bytes, const kernel_limits& limits) {
  const std::int64_t row_bytes = std::int64_t{groups} * group_tokens * item_bytes;
  // Below this, a block spends longer on exchanges than sharing the row saves.
  constexpr std::int64_t min_part_bytes = 7 << 10;
  // Above this, the summaries take so much shared memory that fewer blocks fit on a multiprocessor.
  constexpr int max_part_groups = 8192;
  // As large as still lets all rows run at once.
  int team = 1;
  while (team < limits.max_team && rows <= limits.resident_teams[team + 1] &&
         row_bytes >= min_part_bytes * (team + 1))
    ++team;
  return std::max(team, (groups + max_part_groups - 1) / max_part_groups);
}

constexpr launch_plan plan_launch(std::int64_t rows, int vocab, int item_bytes, const kernel_limits& limits,
                                  const launch_options& options) {
  const auto ceil_div = [](int a, int b) { return (a + b - 1) / b; };
  const int groups = ceil_div(vocab, group_tokens);
  const int wanted =
      options.blocks_per_row > 0 ? options.blocks_per_row : preferred_team(rows, groups, item_bytes, limits);
  launch_plan plan;
  plan.team = std::min(wanted, limits.max_team);
  plan.shape.groups = ceil_div(groups, plan.team);
  plan.shape.summaries = ceil_div(plan.shape.groups, warp_threads) * warp_threads;

  plan.shared_bytes = limits.fixed_shared + inbox_bytes(plan.team);
  int budget = limits.max_shared - plan.shared_bytes;
  if (options.max_summary_bytes > 0) budget = std::min(budget, options.max_summary_bytes);
  if (plan.shape.summary_bytes() > budget) plan.shape.summaries = 0;
  plan.shared_bytes += plan.shape.summary_bytes();
  return plan;
}

}  // namespace logitkit::detail
