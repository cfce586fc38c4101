// The logarithm of probabilities. The reference shares it with the kernels, so no other test would see it
// err.
#include <logitkit/detail/logarithm.hpp>

#include <catch2/catch_test_macros.hpp>

#include <bit>
#include <cmath>
#include <limits>

#include "support/describe.hpp"

namespace logitkit::test {
namespace {

using detail::log_of_probability;
using limits = std::numeric_limits<float>;

// Tries every `step`th float from `first` up to `last`, each with the one before it.
std::string first_fault(float first, float last, std::uint32_t step) {
  for (auto bits = std::bit_cast<std::uint32_t>(first); bits <= std::bit_cast<std::uint32_t>(last);
       bits += step) {
    const auto probability = std::bit_cast<float>(bits);
    const float got = log_of_probability(probability);
    const double exact = std::log(double{probability});
    const double ulp = exact == 0 ? 0 : std::ldexp(double{limits::epsilon()}, std::ilogb(exact));
    if (!(std::abs(got - exact) <= ulp)) return text(probability, " gives ", got, ", not ", exact);
    if (log_of_probability(std::bit_cast<float>(bits - 1)) > got) return text("it falls at ", probability);
  }
  return {};
}

void check_range(float first, float last, std::uint32_t step) {
  const std::string fault = first_fault(first, last, step);
  INFO(fault);
  CHECK(fault.empty());
}

}  // namespace

TEST_CASE("The logarithm is within 1 ulp and never falls", "[logarithm][cpu]") {
  check_range(limits::denorm_min(), limits::max(), 2003);
  check_range(limits::denorm_min(), 0x1p-135F, 1);
  check_range(limits::min() * 0.999F, limits::min() * 1.001F, 1);
  check_range(limits::max(), limits::max(), 1);
  // Near 1 the result is smallest, and so is its ulp.
  check_range(0.5F, 2, 13);
  check_range(0.999F, 1.001F, 1);
}

TEST_CASE("The logarithm does not fall where its exponent steps", "[logarithm][cpu]") {
  std::string faults;
  for (int exponent = -140; exponent < 128; ++exponent) {
    faults += first_fault(std::ldexp(1.3333F, exponent), std::ldexp(1.3334F, exponent), 1);
  }
  INFO(faults);
  CHECK(faults.empty());
}

TEST_CASE("The logarithm of zero is -inf, and of what is no probability NaN", "[logarithm][cpu]") {
  CHECK(log_of_probability(1) == 0);
  CHECK(log_of_probability(0.0F) == -inf);
  CHECK(log_of_probability(-0.0F) == -inf);
  for (const float bad : {-limits::denorm_min(), -1.0F, -inf, inf, not_a_number, -not_a_number}) {
    INFO(bad);
    CHECK(std::isnan(log_of_probability(bad)));
  }
}

}  // namespace logitkit::test
