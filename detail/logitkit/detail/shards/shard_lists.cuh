// The first n tokens of a sharded ranking are among the first n of each rank.
#pragma once

#include <logitkit/detail/block/top_tokens.cuh>
#include <logitkit/detail/shards/mailbox.cuh>

namespace logitkit::detail {

/// Sends the part's first n tokens from `floor` up. For every thread.
template <class Part>
LOGITKIT_DEVICE void send_list(Part& part, const mailbox& mail, row_scale scale, rank_t floor, int n) {
  if (key_of_rank(floor) > scale.top_key) return;
  const top_list listed = list_top(part, scale, floor, n);
  write_in_order(part, scale, listed, n,
                 [&](int index, rank_t rank) { mail.own(mail.sent.list)[index] = rank; });
}

/// Puts on the shortlist the received tokens from `floor` up that can be among the first n, and returns how
/// many those are. For every thread.
template <class Part>
LOGITKIT_DEVICE int merge_lists(Part& part, const mailbox& mail, rank_t floor, int n) {
  const auto listed = [&](int sender, int index) { return mail.from(sender, mail.received.list)[index]; };
#pragma unroll 8
  for (int sender = 0; sender < mail.rank.count; ++sender) floor = max(floor, listed(sender, n - 1));
  auto& memory = part.memory();
  for (int i = thread_id(); i < n * mail.rank.count; i += Part::threads) {
    const rank_t rank = listed(i / n, i % n);
    if (rank < floor) continue;
    memory.shortlist[atomicAdd(&memory.count.listed, 1)] = {value_of(key_of_rank(rank)), token_of_rank(rank)};
  }
  return part.team().from_first_warp(
      [&] { return lane_id() == 0 ? cuda::std::exchange(memory.count.listed, 0) : 0; });
}

}  // namespace logitkit::detail
