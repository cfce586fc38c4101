// Checks of a row's outputs that are known in advance, over every launch shape and every type that holds it.
#pragma once

#include <map>
#include <vector>

#include "support/bounds.hpp"
#include "support/query.hpp"

namespace logitkit::test {

struct known_input {
  logit_row logits;
  row_params params{};
  input_form form{};
  target_lists targets{};
};

/// An output's values. Where there are fewer than it has, the last stands for the rest.
using known_outputs = std::map<field, std::vector<bounds>>;

/// Asks for exactly these outputs. A cutoff is its logit and its token.
void expect_outputs(backend where, const known_input& input, query asked, const known_outputs& expected);

std::vector<bounds> exactly(const std::vector<double>& values, dense_type type = dense_type::f32);
std::vector<bounds> near(const std::vector<double>& log_probs, dense_type type = dense_type::f32);

}  // namespace logitkit::test
