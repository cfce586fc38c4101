// From logits to masses. A weight is a float, exp((x - top) / T). A mass is a weight in fixed point, so sums
// of masses do not depend on their order, nor therefore on the launch shape.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/detail/thread/ieee.cuh>

namespace logitkit::detail {

/// The mass of weight 1. With it, 2^22 tokens fit in 64 bits and lose under 1e-6 of the total to rounding.
inline constexpr float unit_mass = 0x1p41F;

LOGITKIT_DEVICE u64 to_mass(float weight) { return __float2ull_rn(weight * unit_mass); }

LOGITKIT_DEVICE float to_weight(u64 mass) { return ieee::multiply(__ull2float_rn(mass), 1 / unit_mass); }

/// Division by any positive temperature. A power of two, applied before the subtraction, keeps the difference
/// from overflowing where the quotient would not, and leaves a rest that has a finite reciprocal.
struct tempering {
  float prescale;
  float rest;
  float to_log2;

  LOGITKIT_DEVICE static tempering of(float temperature) {
    float prescale = temperature > 1.0F ? 0.5F : 1.0F;
    if (temperature < 0x1p-64F) prescale = 0x1p32F;
    if (temperature > 0x1p64F) prescale = 0x1p-32F;
    const float rest = ieee::multiply(temperature, prescale);
    return {prescale, rest, __fdiv_rn(log2_e, rest)};
  }

  LOGITKIT_DEVICE static tempering unit() { return {1.0F, 1.0F, log2_e}; }

 private:
  static constexpr float log2_e = 1.44269504089F;
};

/// A group's weights relative to its maximum, added up alone and each times its depth in bits.
struct group_moments {
  float sum;
  float moment;
};

/// Weights relative to one value, for values up to it.
class weigher {
 public:
  LOGITKIT_DEVICE weigher(tempering by, float top)
      // A huge top would overflow when scaled up, and needs no scaling: all below it weighs 0 regardless.
      : prescale_(fabsf(top) < 0x1p64F ? by.prescale : fminf(by.prescale, 1.0F)),
        offset_(ieee::multiply(ieee::max(top, -ieee::largest), -prescale_)),
        to_log2_(by.to_log2) {}

  /// (x * prescale + offset) * inverse_temperature is (x - top) / T.
  [[nodiscard]] LOGITKIT_DEVICE float prescale() const { return prescale_; }
  [[nodiscard]] LOGITKIT_DEVICE float offset() const { return offset_; }

  [[nodiscard]] LOGITKIT_DEVICE float inverse_temperature(tempering by) const {
    return ieee::min(ieee::multiply(ieee::reciprocal(by.rest), prescale_ == by.prescale ? 1.0F : by.prescale),
                     ieee::largest);
  }

  [[nodiscard]] LOGITKIT_DEVICE float weight(float x) const { return ieee::exp2(exponent(x)); }

  /// A weight, and that weight times its depth in bits, which is 0 at -inf.
  [[nodiscard]] LOGITKIT_DEVICE group_moments weight_and_moment(float x) const {
    return {weight(x), ieee::multiply_clamped(weight(x), -exponent(x))};
  }

  [[nodiscard]] LOGITKIT_DEVICE u64 mass(float x) const { return to_mass(weight(x)); }

  /// A group's moment about the top, from that about its own maximum.
  [[nodiscard]] LOGITKIT_DEVICE u64 group_moment(float maximum, group_moments local) const {
    const group_moments heaviest = weight_and_moment(maximum);
    return to_mass(ieee::fma(heaviest.sum, local.moment, ieee::multiply(heaviest.moment, local.sum)));
  }

  /// The mass of a group whose weights, relative to its maximum, add up to `sum`. It is 0 unless one of its
  /// tokens has a mass, so a draw that lands in a group always finds a token.
  [[nodiscard]] LOGITKIT_DEVICE u64 group_mass(float maximum, float sum) const {
    const float heaviest = weight(maximum);
    return to_mass(heaviest > 0.5F / unit_mass ? ieee::multiply(heaviest, sum) : 0);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE float exponent(float x) const {
    return ieee::multiply(ieee::fma(x, prescale_, offset_), to_log2_);
  }

  float prescale_;
  float offset_;
  float to_log2_;
};

/// A point in a running total, which may be given as a share of a total that is not known yet. The item that
/// reaches it is the first whose inclusive sum is at least `of(total)`.
struct quota {
  u64 share;  ///< In units of 2^-64.
  u64 amount;

  LOGITKIT_DEVICE static quota exactly(u64 amount) { return {0, amount}; }

  /// For inverse-CDF sampling: the first sum above bits / 2^64 of the total.
  LOGITKIT_DEVICE static quota drawn(u64 bits) { return {bits, 1}; }

  /// For top-p: the first sum that is positive and at least p < 1 of the total.
  LOGITKIT_DEVICE static quota nucleus(float p) {
    return {max(u64{__float2ull_rz(p * 0x1p64F)}, u64{1}) - 1, 1};
  }

  [[nodiscard]] LOGITKIT_DEVICE bool needs_total() const { return share != 0; }
  [[nodiscard]] LOGITKIT_DEVICE u64 of(u64 total) const { return __umul64hi(share, total) + amount; }
};

}  // namespace logitkit::detail
