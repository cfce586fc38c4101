// Served requests for generated tests. Their lists and histories lean towards the tokens that would be drawn.
#pragma once

#include <cstdint>

#include "support/generate.hpp"
#include "support/served_request.hpp"

namespace logitkit::test {

/// The ids of the largest values, largest first.
token_list best_tokens(const logit_row& logits, std::size_t count);

/// How often a batch's requests have each thing. A batch that never has one is staged without it.
struct feature_mix {
  double dense_bias = 0;
  double sparse_bias = 0;
  double penalties = 0;
  double raising = 0;  ///< Of a penalty that raises logits.
  double grammar = 0;
  double lists = 0;
  double phrases = 0;
  double stopping = 0;
  double idle = 0;  ///< Of a skip, a row count or an earlier finish.
  double faults = 0;

  static feature_mix any(dice& random);
};

/// Gives a request its rows, parameters and random state. Returns the first row's spread.
float add_rows(served_request& request, const dtype& type, input_kind kind, std::int64_t vocab,
               std::int64_t count, dice& random);

/// Adds a history, processors and stopping rules to a request that has its rows and parameters. `spread` is
/// that of its first row.
void add_features(served_request& request, float spread, std::int32_t max_length, const feature_mix& mix,
                  dice& random);

}  // namespace logitkit::test
