// The top of the ranking: its value, which every request needs, and its token, which is the greedy choice.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/result.hpp>

namespace logitkit::detail {

struct row_top {
  u32 key;
  int block;  ///< The first whose part holds that key.

  /// From each thread's result of the first pass.
  template <class Part>
  __device__ static row_top of(typename Part::peak own) {
    const u32 in_block = Part::reduce(own.key, cuda::maximum<>{});
    return from_first_warp([&] {
      const auto each = static_cast<u32>(team::gather(in_block));
      const u32 key = __reduce_max_sync(all_lanes, each);
      return row_top{key, first_bit(ballot(each == key))};
    });
  }

  [[nodiscard]] __device__ row_status status() const {
    if (key >= infinity_key) return row_status::bad_logit;
    return key < lowest_finite_key ? row_status::nothing_to_draw : row_status::ok;
  }

  /// For all threads of `block`. Its first warp gets the token.
  template <class Part>
  [[nodiscard]] __device__ int token(const Part& part, typename Part::peak own) const {
    const u32 near = Part::reduce(own.key == key ? own.near_token : UINT32_MAX, cuda::minimum<>{});
    if (warp_id() != 0) return 0;
    const int first = static_cast<int>(near) & -group_tokens;
    return first + max(0, first_bit(ballot(key_of(part.reader().at(first + lane_id())) == key)));
  }
};

}  // namespace logitkit::detail
