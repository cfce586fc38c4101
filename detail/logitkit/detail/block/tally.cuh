// 64-bit counters in shared memory: a histogram's bins, or the segments of a CDF.
#pragma once

#include <logitkit/detail/block/team.cuh>
#include <logitkit/detail/thread/mass.cuh>

namespace logitkit::detail {

/// Whether a search adds up tokens or their masses.
enum class measure : std::uint8_t { count, mass };

struct addition {
  bool wanted;
  int bin;
  u64 amount;
};

template <int Bins>
class alignas(uint4) tally {
 public:
  /// Barriers must separate this from other uses.
  template <int Threads>
  LOGITKIT_DEVICE void zero() {
#pragma unroll
    for (int first = 0; first < Bins; first += 4 * Threads) {
      if (const int bin = first + (4 * thread_id()); bin < Bins) {
        reinterpret_cast<uint4&>(low_[bin]) = {};
        reinterpret_cast<uint4&>(high_[bin]) = {};
      }
    }
  }

  // Atomics cannot be predicated. Sending the unwanted ones to spare counters is cheaper than branching.
  LOGITKIT_DEVICE void add_one_if(bool wanted, int bin) { atomicAdd(&low_[wanted ? bin : Bins], 1U); }

  // Shared memory has no 64-bit atomic add, and a carry is cheaper than the compare-and-swap loop in its
  // place. Two low halves go at a time, so that their latencies overlap; more would run out of registers.
  template <int Count, class AdditionAt>
  LOGITKIT_DEVICE void add_each(AdditionAt addition_at) {
    constexpr int batch = Count < 2 ? Count : 2;
#pragma unroll
    for (int first = 0; first < Count; first += batch) {
      int counter[batch];
      u64 carried[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const addition each = addition_at(first + i);
        counter[i] = each.wanted ? each.bin : Bins + lane_id();
        carried[i] = each.amount + atomicAdd(&low_[counter[i]], static_cast<u32>(each.amount));
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) atomicAdd(&high_[counter[i]], static_cast<u32>(carried[i] >> 32U));
    }
  }

  LOGITKIT_DEVICE void add_if(bool wanted, int bin, u64 amount) {
    add_each<1>([&](int /*i*/) { return addition{wanted, bin, amount}; });
  }

  [[nodiscard]] LOGITKIT_DEVICE u64 get(int bin) const { return u64{high_[bin]} << 32U | low_[bin]; }

  LOGITKIT_DEVICE void set(int bin, u64 amount) {
    low_[bin] = static_cast<u32>(amount);
    high_[bin] = static_cast<u32>(amount >> 32U);
  }

  /// The bin at which the bins, added up over the scope, reach a quota. For the first warp.
  template <class Team>
  LOGITKIT_DEVICE crossing find(Team& team, scope over, measure by, quota goal) const {
    return by == measure::count ? find<u32>(team, over, goal) : find<u64>(team, over, goal);
  }

  /// The same over the team in one exchange, for counts in the first 128 bins that add up to under 2^16.
  template <class Team>
  LOGITKIT_DEVICE crossing find_packed(Team& team, u32 goal) const {
    const uint4 own = reinterpret_cast<const uint4*>(low_)[lane_id()];
    const u64 counts = team.sum(u64{own.w << 16U | own.z} << 32U | (own.y << 16U | own.x));
    const u64 running = counts * 0x0001'0001'0001'0001U;
    const crossing lane = warp_crossing(static_cast<u32>(running >> 48U), goal);
    const u64 through = from_lane(lane.index, running);
    const auto field = [](u64 word, u32 index) {
      return static_cast<u32>(word >> (16 * index)) & UINT16_MAX;
    };
    const auto rest = static_cast<u32>(lane.rest);
    u32 bin = 0;
#pragma unroll
    for (u32 i = 0; i < 3; ++i) bin += field(through, i) < rest ? 1 : 0;
    const u32 before = field(through << 16U, bin);
    return {(4 * lane.index) + static_cast<int>(bin), rest - before, field(through, bin) - before};
  }

 private:
  static constexpr int run = Bins / warp_threads;

  // First among 32 runs of bins and then within one, so that a team exchanges 64 words and not the histogram.
  template <class Amount, class Team>
  LOGITKIT_DEVICE crossing find(Team& team, scope over, quota goal) const {
    const auto combined = [&](Amount own) { return over == scope::team ? team.sum(own) : own; };
    auto of_run = run_sum<Amount>(low_);
    if constexpr (sizeof(Amount) == sizeof(u64)) of_run += u64{run_sum<u32>(high_)} << 32U;
    of_run = combined(of_run);
    const crossing coarse =
        warp_crossing(of_run, goal.needs_total() ? goal.of(warp_sum(of_run)) : goal.amount);
    if (!coarse.found()) return coarse;
    const int first = coarse.index * run;
    crossing fine = warp_crossing(combined(lane_id() < run ? static_cast<Amount>(get(first + lane_id())) : 0),
                                  coarse.rest);
    fine.index += first;
    return fine;
  }

  // This lane's run, read in an order that avoids bank conflicts.
  template <class Amount>
  LOGITKIT_DEVICE static Amount run_sum(const u32* words) {
    constexpr u32 vectors = run / 4;
    const u32 first = lane_id() * vectors;
    const auto* own = reinterpret_cast<const uint4*>(words) + first;
    Amount sum = 0;
#pragma unroll
    for (u32 i = 0; i < vectors; ++i) {
      const uint4 four = own[i ^ (threadIdx.x % vectors)];
      sum += Amount{four.x} + four.y + four.z + four.w;
    }
    return sum;
  }

  u32 low_[Bins + warp_threads];
  u32 high_[Bins + warp_threads];
};

}  // namespace logitkit::detail
