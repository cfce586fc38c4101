// The exchanges of a sharded `sample`: those that the slowest row may need, by what the host knows.
#pragma once

#include <logitkit/detail/launch_plan.hpp>
#include <logitkit/detail/row_job.hpp>
#include <logitkit/detail/shards/messages.hpp>
#include <logitkit/shards.hpp>

#include <algorithm>

namespace logitkit::detail {

/// How many leading bits of a widened logit can be set: the sign, fp32's exponent, and T's mantissa.
template <class T>
inline constexpr int widened_bits = 32;
template <>
inline constexpr int widened_bits<__half> = 19;
template <>
inline constexpr int widened_bits<__nv_bfloat16> = 16;
template <>
inline constexpr int widened_bits<__nv_fp8_e4m3> = 12;
template <>
inline constexpr int widened_bits<__nv_fp8_e5m2> = 11;

/// The same of the processed values, if there is no functor. Masks leave the tokens that they keep alone.
template <class T>
constexpr int processed_bits(const logits_view<T>& logits, const sampling_params& params) {
  const bool may_change = logits.kind != input_kind::logits || params.scale.may_differ_from(1) ||
                          params.bias.data != nullptr || params.sparse_bias.tokens.may_hold_any() ||
                          params.penalties.may_apply();
  return may_change ? 32 : widened_bits<T>;
}

/// A search learns a digit of its cutoff's key from each exchange.
struct key_digits {
  int rounds;
  int bits;
  int zero_bits;  ///< At the end of every key.

  // Past two, another exchange costs less than histograms twice as long.
  static constexpr key_digits of(int key_bits) {
    const int rounds = ceil_div(key_bits, key_bits <= 16 ? 8 : 7);
    return {rounds, ceil_div(key_bits, rounds), 32 - key_bits};
  }

  [[nodiscard]] __host__ __device__ constexpr int bins() const { return 1 << bits; }
};

class shard_schedule {
 public:
  constexpr shard_schedule(const row_job& job, const vocab_shard& shard, int shards, key_digits digits)
      : digits_(digits),
        top_n_(job.stats.top.n),
        reports_(!job.reported.is_empty()),
        ranks_(job.stats.rank != nullptr) {
    const sampling_params& params = job.params;
    if (!params.temperature.may_differ_from(0)) return;
    const bool all_have_k = !params.top_k.is_array() && params.top_k[0] > 0 && params.top_k[0] < shard.vocab;
    const std::int64_t given_k = all_have_k ? params.top_k[0] : 0;
    const std::int64_t most_k =
        std::min<std::int64_t>(params.top_k.is_array() ? shard.vocab - 1 : given_k, shard.bound.max_top_k);
    const without_top_k others = all_have_k ? without_top_k::greedy : shard.bound.others;
    const bool may_have_p = params.top_p.is_array() || params.top_p[0] < 1;
    // Under these switches, the first k tokens are not all that matters.
    const bool lists = most_k * shards <= max_top_n && !params.keep_ties.may_differ_from(false) &&
                       !(may_have_p && params.top_p_unfiltered.may_differ_from(false));

    if (most_k > 0 && !lists) count_rounds_ = digits.rounds;
    if (lists) candidates_ = static_cast<int>(most_k);
    measures_ = count_rounds_ > 0 || others != without_top_k::greedy;
    if (may_have_p && (count_rounds_ > 0 || others == without_top_k::anything)) mass_rounds_ = digits.rounds;
  }

  [[nodiscard]] constexpr int exchanges() const {
    return draw_round() + (measures_ || reports_ ? 1 : 0) + (ranks_ ? 1 : 0);
  }

  /// Empty before the first exchange and after the last.
  [[nodiscard]] constexpr message_layout layout(int round) const {
    message_layout at;
    if (round < 0 || round >= exchanges()) return at;
    if (round == 0) at.opening = at.add(words_of<opening>);
    if (round == 0 && candidates_ > 0) at.list = at.add(candidates_);
    if (round < count_rounds_) at.counts = at.add(digits_.bins());
    if (measures_ && round == totals_round()) at.totals = at.add(measured_sets);
    if (round >= totals_round() && round < totals_round() + mass_rounds_) at.masses = at.add(digits_.bins());
    if (round == draw_round()) at.draw = at.add(words_of<drawn_token>);
    if (reports_ && round == exchanges() - 1) {
      at.report = at.add(reported_words);
      if (top_n_ > 0) at.list = at.add(top_n_);
    }
    return at;
  }

 private:
  [[nodiscard]] constexpr int totals_round() const { return std::max(count_rounds_, 1); }
  [[nodiscard]] constexpr int draw_round() const {
    return totals_round() + std::max(mass_rounds_, measures_ ? 1 : 0);
  }

  key_digits digits_;
  int top_n_;
  bool reports_;
  bool ranks_;  // It takes the token, and so an exchange after the draw's.
  bool measures_ = false;
  int candidates_ = 0;
  int count_rounds_ = 0;
  int mass_rounds_ = 0;
};

}  // namespace logitkit::detail
