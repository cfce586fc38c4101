// Picks the launch shape. A pure function, and one that no result depends on.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/launch_options.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace logitkit::detail {

inline constexpr int portable_team = 8;

/// What a device allows one kernel.
struct kernel_limits {
  int fixed_shared = 0;  ///< Bytes that a block needs whatever the row.
  int max_shared = 0;
  int max_team = 1;
  bool can_depend = false;  ///< Whether the kernel waits for the one before it by itself.
  std::array<int, max_blocks_per_row + 1> resident_teams{};  ///< How many run at once, by their size.
};

struct launch_plan {
  int team = 1;  ///< Blocks for each row.
  int shared_bytes = 0;
  part_shape shape{};
  bool needs_workspace = false;
};

struct workload {
  std::int64_t rows;
  int vocab;
  int item_bytes;
  summary_planes planes;
  int groups_at_once;
  bool writes_rows;
  bool reads_twice;  ///< Every logit, whatever the parameters.
  bool has_mask_lists;
  int indexed_biases;
  bool is_uneven;  ///< A few rows take several times as long as the rest.
};

constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

constexpr int preferred_team(const workload& work, const kernel_limits& limits) {
  // Below this, a block spends longer on exchanges than sharing the row saves.
  constexpr int min_part_bytes = 7 << 10;
  // Above this, fewer blocks fit on a multiprocessor.
  constexpr int roomy_summary_bytes = 79 << 10;
  // Above this, a part has left the cache before it is read again.
  constexpr int max_cached_bytes = 32 << 10;

  const int row_bytes = work.vocab * work.item_bytes;
  // As large as still lets all rows run at once.
  int team = 1;
  while (team < limits.max_team && work.rows <= limits.resident_teams[team + 1] &&
         row_bytes >= min_part_bytes * (team + 1))
    ++team;
  // Two large teams that share multiprocessors wait for each other, which only a long second pass makes up
  // for.
  if (!work.writes_rows && team > portable_team && 2 * work.rows > limits.resident_teams[limits.max_team])
    team = portable_team;
  // The slowest row sets the time, unless there are many waves to even it out.
  if (work.is_uneven && work.rows / 2 <= limits.resident_teams[1] && row_bytes > 2 * max_cached_bytes)
    team = std::max(team, 2);
  const int summary_bytes = ceil_div(work.vocab, group_tokens) *
                            (work.planes.count + (work.has_mask_lists ? 1 : 0)) *
                            static_cast<int>(sizeof(float));
  return std::max({team, ceil_div(summary_bytes, roomy_summary_bytes - bias_index_bytes(work.indexed_biases)),
                   work.reads_twice ? ceil_div(row_bytes, max_cached_bytes) : 1});
}

/// Room for a few hundred biases often goes unused, and is not worth a larger team.
constexpr bool is_worth_an_index(workload work, const kernel_limits& limits) {
  const int team = preferred_team(work, limits);
  return std::exchange(work.indexed_biases, 0) > 512 || team == preferred_team(work, limits);
}

/// Blocks that start together would also filter together, and leave memory idle meanwhile. Half of them start
/// later by about half of a first pass, if enough rows follow to make up for the wait. Only `draw` heeds it.
constexpr int head_start_ns(const workload& work, int part_tokens, int rows_at_once) {
  constexpr int bytes_per_ns = 32;
  constexpr int longest = 8000;
  if (rows_at_once == 0 || work.rows < 3 * std::int64_t{rows_at_once}) return 0;
  return std::min(part_tokens * work.item_bytes / bytes_per_ns, longest);
}

/// For a row that one warp holds. A bias with more entries than it has tokens is too rare to keep room for.
constexpr launch_plan plan_warp_launch(int vocab, int indexed_biases, int fixed_shared) {
  launch_plan plan;
  plan.shape.vocab = vocab;
  plan.shape.groups = ceil_div(vocab, group_tokens);
  plan.shared_bytes = plan.shape.place_bias_index(std::min(indexed_biases, vocab), fixed_shared);
  return plan;
}

constexpr launch_plan plan_launch(workload work, const kernel_limits& limits, const launch_options& options) {
  if (work.indexed_biases > 0 && !is_worth_an_index(work, limits)) work.indexed_biases = 0;
  launch_plan plan;
  plan.team = std::min(options.blocks_per_row > 0 ? options.blocks_per_row : preferred_team(work, limits),
                       limits.max_team);
  const int groups = ceil_div(ceil_div(work.vocab, group_tokens), plan.team);
  plan.shape = {work.vocab, groups, ceil_div(groups, work.groups_at_once) * work.groups_at_once, work.planes};

  plan.shape.rows_at_once = limits.resident_teams[plan.team];
  plan.shape.head_start_ns = head_start_ns(work, groups * group_tokens, plan.shape.rows_at_once);
  plan.shared_bytes = limits.fixed_shared + inbox_bytes(plan.team);
  if (work.has_mask_lists) {
    const int bytes = groups * static_cast<int>(sizeof(u32));
    const bool is_limited = options.max_summary_bytes > 0 && options.workspace.data != nullptr;
    plan.needs_workspace =
        bytes > limits.max_shared - plan.shared_bytes || (is_limited && bytes > options.max_summary_bytes);
    if (plan.needs_workspace) plan.shape.spilled_masks = static_cast<u32*>(options.workspace.data);
    if (!plan.needs_workspace) plan.shared_bytes += bytes;
  }
  // The bitmap can leave the index misaligned.
  const int index_bytes = bias_index_bytes(work.indexed_biases) + static_cast<int>(sizeof(u32));
  const bool has_index = work.indexed_biases > 0 && index_bytes <= limits.max_shared - plan.shared_bytes;
  int budget = limits.max_shared - plan.shared_bytes - (has_index ? index_bytes : 0);
  if (options.max_summary_bytes > 0) budget = std::min(budget, options.max_summary_bytes);
  if (plan.shape.summary_bytes() > budget) plan.shape.plane_length = 0;
  plan.shared_bytes += plan.shape.summary_bytes();
  if (has_index) plan.shared_bytes = plan.shape.place_bias_index(work.indexed_biases, plan.shared_bytes);
  return plan;
}

}  // namespace logitkit::detail
