// What the kernels compute, on the CPU and written to be plainly right: sort the row, cut the ranking, add up
// masses in fp64. Use it to check results, not to serve them. Every pointer here is a host pointer.
#pragma once

#include <logitkit/detail/validate.hpp>
#include <logitkit/sample.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace logitkit::reference {

/// `sampling_params` for a single row.
struct row_params {
  float scale = 1.0F;
  float temperature = 1.0F;
  std::int32_t top_k = 0;
  float top_p = 1.0F;
  float min_p = 0.0F;
  bool top_p_unfiltered = false;
  bool min_p_last = false;
  bool keep_ties = false;
};

row_params params_of_row(const sampling_params& params, std::int64_t row);

/// All the random bits that one token can use, indexed by draw.
using token_bits = std::array<std::uint64_t, draws_per_token>;

/// The bits for the token at `state.position`, from cuRAND's Philox4x32-10.
token_bits random_bits(const random_state& state, random_purpose purpose = random_purpose::sample);

/// The bits that a call with this source uses for `row`.
token_bits random_bits(const random_source& random, std::int64_t row);

enum class stage : std::uint8_t {
  raw,       ///< After the scale and the functor.
  tempered,  ///< Then divided by the temperature. One-hot when greedy.
  final,     ///< Then filtered and renormalised.
};

/// One row under one set of parameters. Building it sorts the row; after that a draw is a binary search.
class distribution {
 public:
  /// `raw` already has the scale and the functor applied, as `distribution_of` does.
  distribution(std::vector<float> raw, const row_params& params);

  [[nodiscard]] row_status status() const { return status_; }
  [[nodiscard]] const row_params& params() const { return params_; }
  [[nodiscard]] std::span<const float> raw() const { return raw_; }

  /// The ids of the tokens above -inf, by value descending and then by id. Empty for a flagged row.
  [[nodiscard]] std::span<const std::int32_t> ranking() const { return ranking_; }

  /// The tokens that the filters leave, which are always a prefix of the ranking.
  [[nodiscard]] std::span<const std::int32_t> kept() const { return ranking().first(kept_count_); }
  [[nodiscard]] bool is_kept(std::int32_t token) const;

  /// Both are indexed by token, and NaN throughout for a flagged row.
  [[nodiscard]] std::vector<double> log_probs(stage which) const;
  [[nodiscard]] std::vector<double> softmax(stage which) const;

  /// A draw with u = bits / 2^64 takes the first token, in id order, whose cumulative mass exceeds u times
  /// the total. A flagged row gives 0.
  [[nodiscard]] std::int32_t draw(const token_bits& bits) const;

 private:
  [[nodiscard]] double log_mass(std::int32_t token, double temperature) const;
  [[nodiscard]] double mass(std::int32_t token) const;
  [[nodiscard]] double mass_of_first(std::size_t count) const;
  [[nodiscard]] std::vector<double> cumulative_mass_of_first(std::size_t count) const;
  [[nodiscard]] std::size_t with_ties(std::size_t count) const;
  [[nodiscard]] std::size_t min_p_count() const;
  [[nodiscard]] std::size_t top_p_count(std::size_t available) const;
  void apply_filters();

  std::vector<float> raw_;
  row_params params_;
  row_status status_;
  std::vector<std::int32_t> ranking_;
  std::size_t kept_count_ = 0;
  std::vector<double> kept_cumulative_;
  std::vector<double> proposal_cumulative_;  // Empty unless top-p is on and top-k is off.
};

/// The functor that changes nothing. Functors here are called on the host.
struct unchanged {
  float operator()(float logit, std::int32_t /*row*/, std::int32_t /*token*/) const { return logit; }
};

/// Widens and scales one row of `logits` in fp32, applies the functor, and ranks and filters the result.
template <logit_type T, class Functor = unchanged>
distribution distribution_of(logits_view<T> logits, std::int64_t row, const row_params& params,
                             const Functor& functor = {}) {
  const T* const first = logits.data + (row * logits.stride);
  std::vector<float> raw(static_cast<std::size_t>(logits.vocab));
  for (std::int32_t token = 0; float& value : raw) {
    // Stored, so that no compiler fuses the product with an addition in the functor.
    const volatile float scaled = dtype_traits<T>::widen(first[token]) * params.scale;
    value = functor(float{scaled}, static_cast<std::int32_t>(row), token++);
  }
  return {std::move(raw), params};
}

/// The mirror of `logitkit::sample`: the same errors, statuses, tokens and advancing of positions.
template <logit_type T, class Functor = unchanged>
result sample(logits_view<T> logits, const sampling_params& params, const random_source& random,
              const sample_outputs& outputs, const Functor& functor = {}) {
  if (const result valid = detail::validate(logits, params, random, outputs); !valid) return valid;
  for (std::int64_t row = 0; row < logits.rows; ++row) {
    const distribution each = distribution_of(logits, row, params_of_row(params, row), functor);
    outputs.tokens[row] = each.draw(random_bits(random, row));
    outputs.status[row] = each.status();
    if (random.advance && random.states != nullptr) ++random.states[row].position;
  }
  return {};
}

}  // namespace logitkit::reference
