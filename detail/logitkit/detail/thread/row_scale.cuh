// What the first pass settles about a row: its top, and with it the mass of every token.
#pragma once

#include <logitkit/detail/thread/mass.cuh>
#include <logitkit/detail/thread/rank.cuh>

namespace logitkit::detail {

struct row_scale {
  u32 top_key;
  tempering by;

  [[nodiscard]] LOGITKIT_DEVICE weigher weights() const { return {by, value_of(top_key)}; }

  /// The ranking from the top down to a cutoff.
  [[nodiscard]] LOGITKIT_DEVICE window down_to(rank_t cutoff) const { return {cutoff, top_key}; }
};

}  // namespace logitkit::detail
