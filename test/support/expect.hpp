// Checks of answers that are known in advance, over every launch shape and every type that holds the logits.
#pragma once

#include <cstdint>
#include <vector>

#include "support/staged_batch.hpp"

namespace logitkit::test {

struct known_row {
  logit_row logits;
  row_params params{};
  std::int32_t token = 0;
  row_status status = row_status::ok;
};

/// The rows, as one batch, give their tokens and statuses under Philox's bits.
void expect_tokens(backend where, const std::vector<known_row>& rows, const memory_layout& layout = {});

/// Draws follow `weights`, which need not sum to 1. A token with none, or beyond their end, is never drawn.
void expect_frequencies(backend where, const logit_row& logits, const row_params& params,
                        std::vector<double> weights, const memory_layout& layout = {});

/// The parameters of each route that finds a token, for rows where they must all agree.
std::vector<row_params> every_mode();

}  // namespace logitkit::test
