// Random bits that are aimed at a row's cutoff, where a wrong kept set shows in a single draw.
#pragma once

#include <cstdint>

#include "support/dice.hpp"
#include "support/judge.hpp"

namespace logitkit::test {

/// What the random bits of one run aim at.
enum class probe : std::uint8_t {
  philox,
  last_kept,
  first_dropped,
  /// As the last two, after every top-p proposal has been aimed at a dropped token.
  last_kept_by_fallback,
  first_dropped_by_fallback,
  all_zeros,
  all_ones,
};

const char* to_string(probe aim);

reference::token_bits bits_for(probe aim, const judge& row, dice& random);

}  // namespace logitkit::test
