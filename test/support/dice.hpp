// Seeded choices for generated tests.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace logitkit::test {

class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }

  /// From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// As `between`, with every order of magnitude equally likely.
  std::int64_t log_between(std::int64_t low, std::int64_t high) {
    const auto drawn =
        static_cast<std::int64_t>(log_uniform(static_cast<double>(low), static_cast<double>(high + 1)));
    return drawn > high ? high : drawn;
  }

  float uniform(double low, double high) { return static_cast<float>(low + ((high - low) * unit())); }
  float log_uniform(double low, double high) {
    return static_cast<float>(low * std::pow(high / low, unit()));
  }
  float normal() { return normal_(engine_); }
  bool chance(double probability) { return unit() < probability; }

  template <class Range>
  auto pick_from(const Range& options) {
    return *std::next(std::begin(options), between(0, std::ssize(options) - 1));
  }

  template <class T>
  T pick(std::initializer_list<T> options) {
    return pick_from(options);
  }

 private:
  double unit() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

  std::mt19937_64 engine_;
  std::normal_distribution<float> normal_;
};

}  // namespace logitkit::test
