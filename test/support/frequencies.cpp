#include "support/frequencies.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "support/describe.hpp"

namespace logitkit::test {

draw_counter::draw_counter(sampler subject, logit_row logits, memory_layout layout)
    : subject_(std::move(subject)), logits_(std::move(logits)) {
  if (subject_.where == backend::reference) return;
  layout.repeats = std::clamp<std::size_t>((std::size_t{1} << 24U) / logits_.size(), 8, 2048);
  copies_.emplace(subject_, std::vector<logit_row>{logits_}, layout);
}

std::vector<double> draw_counter::count(const row_params& params, std::size_t draws) {
  ++seed_;
  std::vector<double> counts(logits_.size());
  const auto tally = [&](row_status status, std::int32_t token, const launch_options& launch) {
    if (status != row_status::ok || token < 0 || token >= std::ssize(counts)) {
      throw std::runtime_error(text("token ", token, " with status ", status, ", ", launch));
    }
    ++counts[token];
  };

  if (!copies_) {
    // The mirror call would sort the row again for every draw.
    const reference::distribution row = subject_.expected(logits_, params);
    for (random_state state{.seed = seed_}; state.position < draws; ++state.position) {
      tally(row.status(), row.draw(reference::random_bits(state)), {});
    }
    return counts;
  }

  const std::vector<launch_options> launches = launch_shapes(subject_.where);
  copies_->load(like_requests(copies_->rows(), params, seed_));
  for (std::size_t step = 0; step < launches.size() || step * copies_->rows() < draws; ++step) {
    const launch_options& launch = launches[step % launches.size()];
    const outcome got = copies_->step({.launch = launch, .as_values = step % 3 == 0});
    for (std::size_t row = 0; row < got.tokens.size(); ++row) tally(got.status[row], got.tokens[row], launch);
  }
  return counts;
}

double chi_square_sigmas(std::span<const double> counts, std::span<const double> probabilities,
                         std::span<const std::int32_t> order) {
  struct bin {
    double seen = 0;
    double expected = 0;
  };
  const double draws = std::accumulate(counts.begin(), counts.end(), 0.0);
  // Few large bins show a small shift of mass better than many small ones.
  const double enough = std::max(25.0, draws / 100);
  std::vector<bin> bins(1);
  double remaining = draws;
  for (const std::int32_t outcome : order) {
    if (bins.back().expected >= enough && remaining >= 25) bins.emplace_back();
    bins.back().seen += counts[outcome];
    bins.back().expected += draws * probabilities[outcome];
    remaining -= draws * probabilities[outcome];
  }
  if (bins.size() < 2) throw std::logic_error("a chi-square test needs two likely outcomes");

  double statistic = 0;
  for (const bin& each : bins) statistic += std::pow(each.seen - each.expected, 2) / each.expected;
  // The cube root of a chi-square variable is close to normal (Wilson and Hilferty).
  const auto freedom = static_cast<double>(bins.size() - 1);
  const double variance = 2 / (9 * freedom);
  return (std::cbrt(statistic / freedom) - 1 + variance) / std::sqrt(variance);
}

double chi_square_sigmas(std::span<const double> counts, std::span<const double> probabilities) {
  std::vector<std::int32_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  return chi_square_sigmas(counts, probabilities, order);
}

}  // namespace logitkit::test
