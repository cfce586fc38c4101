// One row's messages in one phase: every rank's from the last exchange, and this rank's for the next.
#pragma once

#include <logitkit/detail/shards/messages.hpp>
#include <logitkit/detail/thread/warp.cuh>
#include <logitkit/shards.hpp>

namespace logitkit::detail {

/// An amount of the ranks before this one, of this one, and of all.
struct rank_share {
  u64 before;
  u64 own;
  u64 total;

  LOGITKIT_DEVICE void add(const rank_share& more) {
    *this = {before + more.before, own + more.own, total + more.total};
  }

  /// Of only the first so much, in rank order.
  [[nodiscard]] LOGITKIT_DEVICE rank_share up_to(u64 amount) const {
    return {min(before, amount), min(before + own, amount) - min(before, amount), min(total, amount)};
  }
};

/// A block's row is its index.
struct mailbox {
  message_layout received;
  message_layout sent;
  const u64* gathered;
  u64* outgoing;
  shard_rank rank;

  template <class Section = u64>
  [[nodiscard]] LOGITKIT_DEVICE const Section* from(int sender, int section) const {
    const std::int64_t message = (std::int64_t{sender} * gridDim.x) + blockIdx.x;
    return reinterpret_cast<const Section*>(gathered + (message * received.words) + section);
  }

  template <class Section = u64>
  [[nodiscard]] LOGITKIT_DEVICE Section* own(int section) const {
    return reinterpret_cast<Section*>(outgoing + (std::int64_t{blockIdx.x} * sent.words) + section);
  }

  /// For every thread, and a barrier must follow.
  LOGITKIT_DEVICE void clear() const {
    for (int word = thread_id(); word < sent.words; word += static_cast<int>(blockDim.x)) *own(word) = 0;
  }

  /// Of one received word.
  [[nodiscard]] LOGITKIT_DEVICE rank_share share_of(int word) const {
    rank_share all{};
#pragma unroll 8
    for (int sender = 0; sender < rank.count; ++sender) {
      const u64 amount = *from(sender, word);
      all.add({sender < rank.index ? amount : 0, sender == rank.index ? amount : 0, amount});
    }
    return all;
  }
};

}  // namespace logitkit::detail
