// What the ranks of a sharded `sample` tell each other about a row. All zeros say nothing.
#pragma once

#include <logitkit/detail/geometry.hpp>

namespace logitkit::detail {

/// What a rank finds in its own columns.
struct alignas(u64) opening {
  u32 is_live;
  int offset;
  int end;
  u32 top_key;
  u32 raw_top_key;
  int top_token;             ///< Only for a greedy row.
  float head[group_tokens];  ///< The raw values of its first group, for the rank that owns that.
};

/// The sets whose masses a draw or top-p may need.
enum class measured_set : std::uint8_t { whole, before_top_p, above_last_min_p };
inline constexpr int measured_sets = 3;

/// The first draw of a row that has fallen on a kept token of this rank.
struct alignas(u64) drawn_token {
  u32 priority;  ///< Larger for an earlier draw.
  int token;
  float raw;
  float processed;
};

/// A rank's share of the totals of `row_findings`.
inline constexpr int reported_words = 10;

/// Where each section of a row's message starts, in words, or -1.
struct message_layout {
  int opening = -1;
  int counts = -1;  ///< A histogram, as is the next.
  int masses = -1;
  int totals = -1;  ///< Of the measured sets.
  int draw = -1;
  int report = -1;
  int list = -1;  ///< Of ranks, in order: the candidates for top-k, or the top n.
  int words = 0;

  constexpr int add(int count) { return (words += count) - count; }
};

template <class Section>
inline constexpr int words_of = sizeof(Section) / sizeof(u64);

}  // namespace logitkit::detail
