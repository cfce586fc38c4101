// From a row's totals to what users see. Every output goes through here, so equal inputs give equal bits.
#pragma once

#include <logitkit/detail/thread/row_scale.cuh>

namespace logitkit::detail {

struct row_totals {
  u64 mass = 0;
  u64 moment = 0;  ///< Each mass times its depth below the top in bits, added up.
  u64 count = 0;
};

class normaliser {
 public:
  /// Without totals only `tempered` means anything.
  LOGITKIT_DEVICE normaliser(row_scale scale, const row_totals& totals)
      : weights_(scale.weights()),
        inverse_temperature_(weights_.inverse_temperature(scale.by)),
        total_(to_weight(totals.mass)),
        log_total_(ieee::multiply(ieee::log2(total_), ln_2)),
        inverse_total_(ieee::reciprocal(total_)) {}

  [[nodiscard]] LOGITKIT_DEVICE float probability(float x) const {
    return ieee::multiply(weights_.weight(x), inverse_total_);
  }

  [[nodiscard]] LOGITKIT_DEVICE float logprob(float x) const {
    return ieee::fma(weights_.below_top(x), inverse_temperature_, -log_total_);
  }

  /// x / temperature, or with `shifted` (x - top) / temperature.
  [[nodiscard]] LOGITKIT_DEVICE float tempered(float x, bool shifted) const {
    return ieee::multiply(shifted ? weights_.below_top(x) : weights_.prescaled(x), inverse_temperature_);
  }

  [[nodiscard]] LOGITKIT_DEVICE float log_sum_exp(float top) const {
    return ieee::add(tempered(top, false), log_total_);
  }

  [[nodiscard]] LOGITKIT_DEVICE float entropy(u64 moment) const {
    return ieee::fma(ieee::multiply(to_weight(moment), ln_2), inverse_total_, log_total_);
  }

 private:
  static constexpr float ln_2 = 0.69314718056F;

  weigher weights_;
  float inverse_temperature_;
  float total_;
  float log_total_;
  float inverse_total_;
};

}  // namespace logitkit::detail
