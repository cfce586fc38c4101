#include "support/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/describe.hpp"

namespace logitkit::test {
namespace {

// Around the smallest normal fp32, under which the GPU's exponential gives 0.
constexpr double negligible_probability = 1e-37;

double slack(double value, double absolute, double relative) {
  return std::isfinite(value) ? absolute + (relative * std::abs(value)) : 0;
}

}  // namespace

bounds bounds::exactly(double value) { return {value, value, dense_type::f32}; }

bounds bounds::of_log_prob(double value, dense_type type) {
  const double error = slack(value, 1e-5, 1e-6);
  return {value - error, value + error, type};
}

bounds bounds::of_probability(double log_prob, dense_type type) {
  const bounds logs = of_log_prob(log_prob);
  const double least = std::exp(logs.least_);
  const double most = std::exp(logs.most_);
  if (!std::isfinite(log_prob) || least >= negligible_probability) return {least, most, type};
  return {0, std::max(most, negligible_probability), type};
}

bounds bounds::of_quotient(double value, dense_type type) {
  using limits = std::numeric_limits<float>;
  const double error = slack(value, 4.0 * limits::denorm_min(), 4 * limits::epsilon());
  return {value - error, value + error, type};
}

bool bounds::hold(float got) const {
  if (std::isnan(least_)) return std::isnan(got);
  return got >= reference::rounded_to(type_, least_) && got <= reference::rounded_to(type_, most_);
}

std::string bounds::describe() const {
  return text(reference::rounded_to(type_, least_), " to ", reference::rounded_to(type_, most_));
}

}  // namespace logitkit::test
