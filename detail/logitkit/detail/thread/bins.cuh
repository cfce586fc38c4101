// Ways to spread a stretch of the ranking over a histogram's bins, earliest first, each with an exact inverse.
#pragma once

#include <logitkit/detail/thread/ieee.cuh>
#include <logitkit/detail/thread/rank.cuh>

#include <cuda/std/bit>

namespace logitkit::detail {

/// Bins by the float bits of the distance below an origin. An origin just above the window makes them widen
/// with depth, and one far above makes them even. Bins of keys would spend most of themselves around 0.
class value_bins {
 public:
  static constexpr int count = 1024;

  /// The window must hold two values. Its first and last get different bins, so that searches end. A first
  /// round suits logits: bins of 1/32 down to 8 below the top, wider ones down to 120, and the last for the rest.
  LOGITKIT_DEVICE value_bins(window inside, bool first_round) {
    constexpr u32 four_doublings = 4U << 23U;
    const float top = value_of(inside.ceiling);
    const float bottom = value_of(inside.floor_key());
    const float lead = ieee::min(ieee::subtract_toward_zero(top, bottom), first_round ? 8.0F : 0x1p100F);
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

/// Equal shares of a range of integers, which unlike values also tell ties apart.
class even_bins {
 public:
  static constexpr int count = 256;

  LOGITKIT_DEVICE even_bins(u64 low, u64 high) : low_(low), high_(high), shift_(cuda::std::bit_width((high - low) / count)) {}

  [[nodiscard]] LOGITKIT_DEVICE int bin(u64 place) const { return static_cast<int>((high_ - place) >> shift_); }
  [[nodiscard]] LOGITKIT_DEVICE u64 high(int bin) const { return high_ - (static_cast<u64>(bin) << shift_); }
  [[nodiscard]] LOGITKIT_DEVICE u64 low(int bin) const { return high(bin) - min(high(bin) - low_, (u64{1} << shift_) - 1); }

 private:
  u64 low_;
  u64 high_;
  u32 shift_;
};

}  // namespace logitkit::detail
