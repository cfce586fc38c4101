// The team: the blocks that share a row. Its collectives are all that crosses from one part to another.
#pragma once

#include <logitkit/detail/block/cluster.cuh>

#include <cuda/std/array>

namespace logitkit::detail {

enum class scope : std::uint8_t { block, team };

/// The sum of one word from each block, and of those from the blocks before this one.
template <class Word>
struct team_total {
  Word before;
  Word total;
};

/// The smallest and the largest of some keys.
struct key_extent {
  u32 low = UINT32_MAX;
  u32 high = 0;

  LOGITKIT_DEVICE void add(u32 key) {
    low = min(low, key);
    high = max(high, key);
  }
};

template <std::size_t Count>
using words = cuda::std::array<u64, Count>;

template <std::size_t Count, class OverWarp>
LOGITKIT_DEVICE words<Count> each_over_warp(words<Count> own, OverWarp over_warp) {
#pragma unroll
  for (u32 i = 0; i < Count; ++i) own[i] = over_warp(own[i]);
  return own;
}

struct team_memory {
  u64 barriers[3];  ///< One for each inbox buffer, and one for deliveries.
  alignas(16) unsigned char mailbox[32];
  u64 of_warps[4][warp_threads];
};

/// Only a block's first warp talks to the others, and all must make the same exchanges in the same order. A
/// block may leave after any exchange, since by then it has received all that was sent to it.
template <int Threads, bool IsAlone>
class team {
 public:
  static constexpr int threads = Threads;
  static constexpr int warps = Threads / warp_threads;

  /// Every thread must also `join` before the first exchange. Loads issued in between hide the wait.
  LOGITKIT_DEVICE team(team_memory& memory, u64* inbox)
      // The shuffle tells the compiler that branches on the warp do not diverge.
      : memory_(memory), inbox_(inbox), warp_(from_lane(0, static_cast<int>(threadIdx.x / warp_threads))) {
    if (size() > 1) cluster::open(memory.barriers);
  }

  LOGITKIT_DEVICE static void join() {
    if (size() > 1) cluster::join();
  }

  LOGITKIT_DEVICE static int size() { return IsAlone ? 1 : cluster::size(); }
  LOGITKIT_DEVICE static int rank() { return IsAlone ? 0 : cluster::rank(); }

  /// The leader finishes what no longer needs the whole team.
  LOGITKIT_DEVICE static bool is_leader() { return rank() == 0; }

  LOGITKIT_DEVICE static bool is_first_thread() { return is_leader() && thread_id() == 0; }

  [[nodiscard]] LOGITKIT_DEVICE int warp() const { return warp_; }

  /// For chores, which wrap around in a block with fewer warps.
  [[nodiscard]] LOGITKIT_DEVICE bool is_warp(int index) const { return warp_ == index % warps; }

  /// Runs `compute` on the first warp and gives every thread its lane 0's result. A barrier must come first.
  template <class Compute>
  LOGITKIT_DEVICE auto on_first_warp(Compute compute) {
    using result_t = decltype(compute());
    static_assert(sizeof(result_t) <= sizeof memory_.mailbox);
    auto& shared_result = reinterpret_cast<result_t&>(memory_.mailbox);
    if (warp_ == 0) {
      const result_t result = compute();
      if (lane_id() == 0) shared_result = result;
    }
    __syncthreads();
    return result_t{shared_result};
  }

  /// `on_first_warp`, after that barrier.
  template <class Compute>
  LOGITKIT_DEVICE auto from_first_warp(Compute compute) {
    __syncthreads();
    return on_first_warp(compute);
  }

  /// For the first warp, whose lanes all pass the same words. Lane r gets block r's, and the rest get 0.
  template <std::size_t Count>
  LOGITKIT_DEVICE words<Count> gather(words<Count> own) {
    if (size() == 1) return lane_id() == 0 ? own : words<Count>{};
    const u64* inbox = exchange(Count, [&](const u64* buffer, const u64* barrier) {
#pragma unroll
      for (u32 i = 0; i < Count; ++i) {
        const u32 slot = (i * size()) + rank();
        if (lane_id() < size()) cluster::send(lane_id(), buffer + slot, own[i], barrier);
      }
    });
#pragma unroll
    for (u32 i = 0; i < Count; ++i) own[i] = lane_id() < size() ? inbox[(i * size()) + lane_id()] : 0;
    return own;
  }

  LOGITKIT_DEVICE u64 gather(u64 word) { return gather(words<1>{word})[0]; }

  /// For the first warp, whose lanes all pass the same word.
  template <class Word>
  LOGITKIT_DEVICE team_total<Word> total(Word word) {
    if (size() == 1) return {0, word};
    return total_of(static_cast<Word>(gather(word)));
  }

  /// The same from what `gather` gave.
  template <class Word>
  LOGITKIT_DEVICE static team_total<Word> total_of(Word each) {
    return {warp_sum(lane_id() < rank() ? each : 0), warp_sum(each)};
  }

  /// For the first warp. Each lane gets the sum of that lane's words over the blocks.
  template <class Word>
  LOGITKIT_DEVICE Word sum(Word word) {
    if (size() == 1) return word;
    const u64* inbox = exchange(warp_threads, [&](const u64* buffer, const u64* barrier) {
      const int slot = (rank() * warp_threads) + lane_id();
      for_each_block([&](int to) { cluster::send(to, buffer + slot, word, barrier); });
    });
    Word all = 0;
    for_each_block([&](int from) { all += static_cast<Word>(inbox[(from * warp_threads) + lane_id()]); });
    return all;
  }

  /// For every thread: hands each warp's words, those of its lane 0, to the first warp.
  template <std::size_t Count>
  LOGITKIT_DEVICE void publish(words<Count> of_warp) {
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      if (lane_id() == 0) memory_.of_warps[i][warp_] = of_warp[i];
    }
  }

  /// After a barrier, lane w gets warp w's words, and the rest get 0.
  template <std::size_t Count>
  [[nodiscard]] LOGITKIT_DEVICE words<Count> published() const {
    words<Count> each{};
#pragma unroll
    for (u32 i = 0; i < Count; ++i) each[i] = lane_id() < warps ? memory_.of_warps[i][lane_id()] : 0;
    return each;
  }

  /// For every thread: each word combined over all threads. `over_warp` combines a warp's, and ignores 0.
  template <std::size_t Count, class OverWarp>
  LOGITKIT_DEVICE words<Count> reduce(words<Count> own, OverWarp over_warp, scope over = scope::team) {
    publish(each_over_warp(own, over_warp));
    return from_first_warp([&] {
      own = each_over_warp(published<Count>(), over_warp);
      return over == scope::block || size() == 1 ? own : each_over_warp(gather(own), over_warp);
    });
  }

  /// For every thread: the extent of all their keys.
  LOGITKIT_DEVICE key_extent extent(key_extent own, scope over) {
    const auto each_half_max = [](u64 word) {
      return u64{__reduce_max_sync(all_lanes, static_cast<u32>(word >> 32U))} << 32U |
             __reduce_max_sync(all_lanes, static_cast<u32>(word));
    };
    const u64 all = reduce(words<1>{u64{own.high} << 32U | ~own.low}, each_half_max, over)[0];
    return {~static_cast<u32>(all), static_cast<u32>(all >> 32U)};
  }

  /// Any thread stores a word at the leader's copy of an address. The leader's first warp must await them
  /// all.
  LOGITKIT_DEVICE void deliver(const u64* address, u64 word) const {
    cluster::send(0, address, word, &memory_.barriers[2]);
  }

  /// A whole warp stores words at every block's copy of an address. Each one's first warp must await them.
  template <std::size_t Count>
  LOGITKIT_DEVICE void announce(u64* address, words<Count> own) const {
    if (lane_id() >= size()) return;
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      if (size() == 1) address[i] = own[i];
      if (size() > 1) cluster::send(lane_id(), address + i, own[i], &memory_.barriers[2]);
    }
  }

  /// An exchange must come between two deliveries.
  LOGITKIT_DEVICE void await_delivery(int words) {
    if (size() > 1) cluster::receive(&memory_.barriers[2], deliveries_++ % 2, words);
  }

 private:
  // Four at a time, without a branch between them, so that their latencies overlap.
  template <class Visit>
  LOGITKIT_DEVICE static void for_each_block(Visit visit) {
    int block = 0;
#pragma unroll 1
    for (; block + 4 <= size(); block += 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(block + i);
    }
#pragma unroll 1
    for (; block < size(); ++block) visit(block);
  }

  // Two buffers are enough: no block starts exchange n + 2 before all have sent n + 1, and so have read n.
  template <class Send>
  LOGITKIT_DEVICE const u64* exchange(int words_per_block, Send send) {
    const u32 count = exchanges_++;
    const u32 offset = count % 2 * size() * warp_threads;
    const u64* buffer = inbox_ + offset;
    u64* barrier = &memory_.barriers[count % 2];
    send(buffer, barrier);
    cluster::receive(barrier, count / 2 % 2, words_per_block * size());
    return buffer;
  }

  team_memory& memory_;
  u64* inbox_;
  int warp_;
  u32 exchanges_ = 0;
  u32 deliveries_ = 0;
};

}  // namespace logitkit::detail
