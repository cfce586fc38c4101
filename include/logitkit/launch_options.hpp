// Overrides for the launch shape, for tests and tuning. None of them can change a result.
#pragma once

namespace logitkit {

inline constexpr int max_blocks_per_row = 16;

struct launch_options {
  /// How many blocks share a row, from 1 to `max_blocks_per_row`; 0 lets the library choose. It is lowered to
  /// what the device allows, which is 1 without thread-block clusters.
  int blocks_per_row = 0;
  /// A limit on the shared memory that a block spends on summaries of its part of the row; 0 for none. Past
  /// the limit it keeps none, and reads its part again whenever it needs it.
  int max_summary_bytes = 0;
};

}  // namespace logitkit
