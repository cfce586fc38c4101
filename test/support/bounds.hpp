// The contract's accuracy, as the least and the most that an output may hold.
#pragma once

#include <logitkit/reference.hpp>

#include <limits>
#include <string>

namespace logitkit::test {

inline constexpr double log_of_zero = -std::numeric_limits<double>::infinity();

class bounds {
 public:
  /// In all of these, an expected NaN or infinity allows only the same.
  static bounds exactly(double value);
  /// Entropy and log-sum-exp have a log-prob's tolerance.
  static bounds of_log_prob(double value, dense_type type = dense_type::f32);
  static bounds of_probability(double log_prob, dense_type type);
  /// For a logit that is divided by the temperature, or shifted.
  static bounds of_quotient(double value, dense_type type);

  [[nodiscard]] bounds in(dense_type type) const { return {least_, most_, type}; }
  [[nodiscard]] bool hold(float got) const;
  [[nodiscard]] std::string describe() const;

 private:
  bounds(double least, double most, dense_type type) : least_(least), most_(most), type_(type) {}

  // Before rounding to the type.
  double least_;
  double most_;
  dense_type type_;
};

}  // namespace logitkit::test
