// Spreads a stretch of the ranking over a histogram's bins, earliest first, with an exact inverse.
#pragma once

#include <logitkit/detail/thread/ieee.cuh>
#include <logitkit/detail/thread/rank.cuh>

#include <cuda/std/bit>

namespace logitkit::detail {

/// Bins by the float bits of the distance below an origin. An origin just above the window makes them widen
/// with depth, and one far above makes them even. Bins of keys would spend most of themselves around 0.
template <int Count, int FirstLead = 8>
class value_bins {
 public:
  static constexpr int count = Count;

  /// The window must hold two values. Its first and last get different bins, so that searches end. A first
  /// round suits logits: 1024 bins are 1/32 wide down to 8 below the top, wider down to 120, and the last
  /// takes the rest.
  LOGITKIT_DEVICE value_bins(window inside, bool first_round) {
    constexpr u32 four_doublings = 4U << 23U;
    const float top = value_of(inside.ceiling);
    const float bottom = value_of(inside.floor_key());
    const float lead =
        ieee::min(ieee::subtract_toward_zero(top, bottom), first_round ? float{FirstLead} : 0x1p100F);
    origin_ = ieee::min(ieee::add_up(top, lead), ieee::largest);
    nearest_ = distance_bits(top);
    const u32 span = min(distance_bits(bottom) - nearest_, first_round ? four_doublings - 1 : UINT32_MAX);
    shift_ = cuda::std::bit_width(span / count);
    last_ = span >> shift_;
  }

  [[nodiscard]] LOGITKIT_DEVICE int bin(float value) const {
    return static_cast<int>(min((distance_bits(value) - nearest_) >> shift_, last_));
  }

  [[nodiscard]] LOGITKIT_DEVICE window part_of(window inside, int bin) const {
    const auto index = static_cast<u32>(bin);
    return inside.clamped(index >= last_ ? 0 : highest_key(index + 1) + 1, highest_key(index));
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE u32 distance_bits(float value) const {
    return __float_as_uint(ieee::subtract_toward_zero(origin_, value));
  }

  // Rounding down both ways makes "distance >= edge" and "value <= origin - edge" the same statement.
  [[nodiscard]] LOGITKIT_DEVICE u32 highest_key(u32 bin) const {
    return key_of(ieee::subtract_down(origin_, __uint_as_float(nearest_ + (bin << shift_))));
  }

  float origin_;
  u32 nearest_;
  u32 shift_;
  u32 last_;
};

using row_bins = value_bins<1024>;
/// In a first round, 1/16 wide down to 2 below the top, and wider down to 30.
using peak_bins = value_bins<128, 2>;
using list_bins = value_bins<256>;

}  // namespace logitkit::detail
