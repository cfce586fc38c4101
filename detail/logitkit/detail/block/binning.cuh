// Ways to spread a stretch of the ranking over the tally's bins, earliest first, each with an exact inverse.
#pragma once

#include <logitkit/detail/block/tally.cuh>
#include <logitkit/detail/thread/rank.cuh>

#include <cuda/std/bit>

namespace logitkit::detail {

/// Equal shares of an integer range. Each round over these cuts a range by 512 or more, so searches end.
template <class Key>
class even_bins {
 public:
  __device__ even_bins(Key low, Key high)
      : low_(low), high_(high), shift_(cuda::std::bit_width(static_cast<Key>((high - low) / tally::bins))) {}

  [[nodiscard]] __device__ int bin(Key key) const { return static_cast<int>((high_ - key) >> shift_); }
  [[nodiscard]] __device__ Key high(int bin) const { return high_ - (static_cast<Key>(bin) << shift_); }

  [[nodiscard]] __device__ Key low(int bin) const {
    return high(bin) - min(high(bin) - low_, (Key{1} << shift_) - 1);
  }

 private:
  Key low_;
  Key high_;
  int shift_;
};

/// By distance below the top: bins of 1/32 down to 8, ever wider down to 120, and one for the rest. That suits
/// a first round over logits, where even bins of keys would spend most of themselves around 0.
class distance_bins {
 public:
  __device__ explicit distance_bins(u32 top_key) : origin_(ieee::add_up(value_of(top_key), nearest)) {}

  [[nodiscard]] __device__ int bin(float value) const {
    const u32 steps = (__float_as_uint(ieee::subtract_down(origin_, value)) - nearest_bits) >> shift;
    return static_cast<int>(min(steps, u32{tally::bins - 1}));
  }

  // Rounding down both ways makes "distance >= edge" and "value <= origin - edge" the same statement.
  [[nodiscard]] __device__ u32 high(int bin) const {
    return key_of(ieee::subtract_down(origin_, __uint_as_float(nearest_bits + (static_cast<u32>(bin) << shift))));
  }

  [[nodiscard]] __device__ u32 low(int bin) const { return bin == tally::bins - 1 ? 0 : high(bin + 1) + 1; }

 private:
  static constexpr float nearest = 8.0F;
  static constexpr u32 nearest_bits = 0x41000000U;
  static constexpr u32 shift = 15;  // Leaves 8 bits of mantissa: 256 bins each time the distance doubles.

  float origin_;
};

}  // namespace logitkit::detail
