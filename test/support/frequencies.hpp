// Many draws from one row, and whether their counts fit a distribution.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "support/staged_batch.hpp"

namespace logitkit::test {

/// Keeps copies of a row on the GPU, for use under several sets of parameters.
class draw_counter {
 public:
  draw_counter(sampler subject, logit_row logits, memory_layout layout = {});

  /// How often each token came up in at least `draws` seeded draws, shared among all launch shapes. Throws if
  /// the row is flagged or a token is out of range.
  std::vector<double> count(const row_params& params, std::size_t draws);

 private:
  sampler subject_;
  logit_row logits_;
  std::optional<staged_batch> copies_;
  std::uint64_t seed_ = 0;
};

/// Pearson's statistic, as standard deviations above its mean. Outcomes that are next to each other in
/// `order` share a bin until it expects enough draws for the test to hold.
double chi_square_sigmas(std::span<const double> counts, std::span<const double> probabilities,
                         std::span<const std::int32_t> order);

/// The same, in index order.
double chi_square_sigmas(std::span<const double> counts, std::span<const double> probabilities);

/// A right sampler passes this in all but 3 of 10 million seeds.
inline constexpr double most_sigmas = 5;

}  // namespace logitkit::test
