// The workspace of a sharded `sample`: what each row keeps between phases, its message, and every rank's.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/stats.hpp>

#include <cstddef>

namespace logitkit::detail {

struct shard_layout {
  static constexpr int state_bytes = 2048;
  static constexpr int planes = 6;  ///< Five of summaries, and the bitmap of list masks.
  static constexpr int groups_at_once = 256;
  static constexpr int max_bins = 256;
  static constexpr int max_fixed_words = 24;  ///< Of a message, beside its histogram or list.

  int plane_length;
  int message_words;
  int shards;

  static constexpr shard_layout of(std::int64_t slice_vocab, int shards) noexcept {
    // A slice can start and end within a group.
    const auto groups = static_cast<int>(slice_vocab / group_tokens) + 2;
    const int listed = max_top_n / (shards > 1 ? shards : 1);
    return {(groups + groups_at_once - 1) / groups_at_once * groups_at_once,
            max_fixed_words + (listed > max_bins ? listed + (listed % 2) : max_bins), shards};
  }

  [[nodiscard]] constexpr std::size_t kept_bytes() const noexcept {
    return state_bytes + (sizeof(float) * planes * plane_length);
  }
  [[nodiscard]] constexpr std::size_t message_bytes() const noexcept { return sizeof(u64) * message_words; }
  [[nodiscard]] constexpr std::size_t bytes_per_row() const noexcept {
    return kept_bytes() + (message_bytes() * (shards + 1));
  }
};

}  // namespace logitkit::detail
