// The top of the ranking: its value, which every request needs, and its token, which is the greedy choice.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/result.hpp>

#include <cuda/functional>
#include <cuda/std/utility>

namespace logitkit::detail {

struct row_top {
  u32 key;
  int block;  ///< The first whose part holds that key.
  u32 raw_key;

  /// For every thread, after the first pass.
  template <class Part>
  LOGITKIT_DEVICE static row_top of(Part& part) {
    return of(part, [] {}, nullptr);
  }

  /// The same, while the other warps run `meanwhile`. A `word` is replaced by the leader's.
  template <class Part, class Meanwhile, class Word>
  LOGITKIT_DEVICE static row_top of(Part& part, Meanwhile meanwhile, Word word) {
    constexpr bool has_raw = Part::job_t::has_serving;
    constexpr bool has_word = !std::is_null_pointer_v<Word>;
    const u32 in_block = reduce(part, key_of(part.peak_value()), cuda::maximum<>{});
    const u32 raw_in_block = has_raw ? reduce<1>(part, key_of(part.raw_peak()), cuda::maximum<>{}) : 0;
    meanwhile();
    const auto [top, leaders] = part.team().on_first_warp([&] {
      words<has_word ? 2 : 1> each{u64{has_raw ? from_lane(0, raw_in_block) : 0} << 32U |
                                   from_lane(0, in_block)};
      if constexpr (has_word) each[1] = *word;
      each = part.team().gather(each);
      const u32 key = __reduce_max_sync(all_lanes, static_cast<u32>(each[0]));
      const u32 raw_key = has_raw ? __reduce_max_sync(all_lanes, static_cast<u32>(each[0] >> 32U)) : key;
      return cuda::std::pair{row_top{key, first_bit(ballot(static_cast<u32>(each[0]) == key)), raw_key},
                             static_cast<u32>(each.back())};
    });
    if constexpr (has_word) *word = leaders;
    return {top.key, top.block, has_raw ? top.raw_key : top.key};
  }

  [[nodiscard]] LOGITKIT_DEVICE row_status status() const {
    if (raw_key >= infinity_key) return row_status::bad_logit;
    if (key >= infinity_key) return row_status::bad_bias;
    return key < lowest_finite_key ? row_status::nothing_to_draw : row_status::ok;
  }

  /// For all threads of `block`. Its first thread gets the token, and the others -1.
  template <class Part>
  [[nodiscard]] LOGITKIT_DEVICE int token(Part& part) const {
    const u32 slice =
        reduce(part, key_of(part.peak_value()) == key ? part.peak_slice() : UINT32_MAX, cuda::minimum<>{});
    if (part.team().warp() != 0) return -1;
    const int first = static_cast<int>(from_lane(0, slice));
    const int offset = first_bit(ballot(key_of(part.reader().at(first + lane_id())) == key));
    return lane_id() == 0 ? first + max(0, offset) : -1;
  }

  template <class Part>
    requires Part::holds_values
  [[nodiscard]] LOGITKIT_DEVICE int token(Part& part) const {
    const int first = part.row().first_with(key);
    return lane_id() == 0 ? first : -1;
  }

 private:
  template <int Storage = 0, class Part, class Combine>
  LOGITKIT_DEVICE static u32 reduce(Part& part, u32 value, Combine combine) {
    return typename Part::memory_t::reduce(part.memory().reduce_storage[Storage]).Reduce(value, combine);
  }
};

}  // namespace logitkit::detail
