// From a row's totals to what users see. Every output goes through here, so equal inputs give equal bits.
#pragma once

#include <logitkit/detail/thread/row_scale.cuh>

namespace logitkit::detail {

struct row_totals {
  u64 mass;
  u64 moment;  ///< Each mass times its depth below the top in bits, added up.
};

/// (x * prescale + offset) * factor + shift, which covers log-probs and tempered logits.
struct linear_map {
  float prescale;
  float offset;
  float factor;
  float shift;

  LOGITKIT_DEVICE float operator()(float x) const {
    return ieee::fma(ieee::fma(x, prescale, offset), factor, shift);
  }
};

class normaliser {
 public:
  /// Without totals only `tempered` means anything.
  LOGITKIT_DEVICE normaliser(row_scale scale, const row_totals& totals)
      : weights_(scale.weights()),
        inverse_temperature_(weights_.inverse_temperature(scale.by)),
        log_total_(ieee::multiply(ieee::log2(to_weight(totals.mass)), ln_2)),
        inverse_total_(ieee::reciprocal(to_weight(totals.mass))) {}

  [[nodiscard]] LOGITKIT_DEVICE float probability(float x) const {
    return ieee::multiply(weights_.weight(x), inverse_total_);
  }

  /// Never gives -0, so that the two zeros get the same bits.
  [[nodiscard]] LOGITKIT_DEVICE linear_map logprob() const {
    return {weights_.prescale(), weights_.offset(), inverse_temperature_, ieee::subtract(0, log_total_)};
  }

  /// A token's, in the distribution of the ranks from `floor` up.
  [[nodiscard]] LOGITKIT_DEVICE float logprob_of(float x, int token, rank_t floor) const {
    return ieee::at_least(x, lowest_kept(floor, token)) ? logprob()(x) : -ieee::infinity;
  }

  /// x / temperature, or with `shifted` (x - top) / temperature. Adding -0 changes nothing, not even a zero.
  [[nodiscard]] LOGITKIT_DEVICE linear_map tempered(bool shifted) const {
    return {weights_.prescale(), shifted ? weights_.offset() : -0.0F, inverse_temperature_, -0.0F};
  }

  [[nodiscard]] LOGITKIT_DEVICE float log_sum_exp(float top) const {
    return ieee::add(tempered(false)(top), log_total_);
  }

  [[nodiscard]] LOGITKIT_DEVICE float entropy(u64 moment) const {
    return ieee::fma(ieee::multiply(to_weight(moment), ln_2), inverse_total_, log_total_);
  }

 private:
  static constexpr float ln_2 = 0.69314718056F;

  weigher weights_;
  float inverse_temperature_;
  float log_total_;
  float inverse_total_;
};

}  // namespace logitkit::detail
