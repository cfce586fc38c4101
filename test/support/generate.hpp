// Rows and parameters for generated tests, leaning towards the awkward.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "support/dice.hpp"
#include "support/query.hpp"

namespace logitkit::test {

struct shaped_row {
  std::string_view shape;
  logit_row logits;
  /// About how far apart the logits are. At a temperature near it, cutoffs fall on tokens that can be drawn.
  float spread = 1;
};

struct trial_size {
  std::int64_t least_vocab = 1;
  std::int64_t most_vocab = 1;
  std::int64_t most_logits = 1;  ///< Limits the rows, though there are always two.
  std::int64_t most_rows = 40;
  std::int64_t most_requests = 12;  ///< Of a step.
  bool has_bias = true;             ///< Whether a trial of rows may.
};

std::int64_t random_vocab(const trial_size& size, dice& random);

/// The names of the shapes that leave something to draw.
std::vector<std::string_view> row_shapes();

/// `shape` is one of `row_shapes()`, or "NaN", "+inf" or "all -inf".
shaped_row make_row(std::string_view shape, std::int64_t vocab, const dtype& type, dice& random);

/// Sometimes turns the rows into probabilities, and sometimes makes a bias for them.
input_form random_form(std::vector<shaped_row>& rows, const dtype& type, dice& random);

/// Keeps the row's order and most of its ties. A row with a NaN may get a negative value in its place.
void make_probabilities(shaped_row& row, const dtype& type, dice& random);

/// A bias that leaves the row valid, though it may ban every token.
logit_row random_bias(const shaped_row& row, dice& random);

/// Valid parameters, with every mix of filters and switches.
row_params random_params(const shaped_row& row, dice& random);

/// Puts one parameter out of its range.
void spoil(row_params& params, dice& random);

/// Moves top-p or min-p onto a token's boundary, or to just beyond the tolerance on either side of it.
void move_to_boundary(row_params& params, const sampler& subject, const logit_row& logits, std::int64_t slot,
                      const input_form& form, dice& random);

/// Any seed and stream, and a position that is often about to carry.
random_state any_state(dice& random);

token_bits any_bits(dice& random);

memory_layout random_layout(dice& random);

launch_options random_launch(dice& random);

/// Some of the outputs that the call has, in any form. `type` is that of the logits.
query random_query(entry which, const dtype& type, dice& random);

}  // namespace logitkit::test
