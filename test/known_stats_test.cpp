// Ranks, top tokens and kept sets that are worked out in advance, and so owe nothing to the reference.
#include <cmath>
#include <numeric>

#include "support/known_outputs.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

// The bias turns the ranking 1, 3, 0, 4 into 0, 1, 3, with a tie for the second place. Top-k cuts that tie.
known_input biased_row(std::int32_t token) {
  return {{1, 3, -inf, 3, 0},
          {.temperature = 2, .top_k = 2},
          {.bias = {{4, 0, 0, 0, -inf}}},
          {.tokens = {token}}};
}

// The logarithms of e + 2 e^3 + 1, of e^2.5 + 2 e^1.5, and of e^2.5 + e^1.5.
constexpr double raw_sum = 3.781672;
constexpr double tempered_sum = 3.051445;
constexpr double final_sum = 2.813262;

query scoring(stage of) { return {.which = entry::score, .of = of, .n = 5}; }

}  // namespace

TEST_ON_BOTH("Each stage has its own ranking and normaliser", "[cases][queries]") {
  expect_outputs(where, biased_row(0), scoring(stage::raw),
                 {{field::raw_logprob, near({1 - raw_sum})},
                  {field::tempered_logprob, near({2.5 - tempered_sum})},
                  {field::final_logprob, near({2.5 - final_sum})},
                  {field::rank, exactly({3})},
                  {field::log_sum_exp, near({raw_sum})},
                  {field::top_ids, exactly({1, 3, 0, 4, -1})}});
  expect_outputs(where, biased_row(3), scoring(stage::tempered),
                 {{field::rank, exactly({2})},
                  {field::log_sum_exp, near({tempered_sum})},
                  {field::top_ids, exactly({0, 1, 3, -1})}});
  expect_outputs(where, biased_row(0), {.of = stage::final, .n = 4},
                 {{field::log_sum_exp, near({final_sum})},
                  {field::top_ids, exactly({0, 1, -1})},
                  {field::top_values, near({2.5 - final_sum, 1.5 - final_sum, log_of_zero})},
                  {field::mask, exactly({0b11})},
                  {field::size, exactly({2})},
                  {field::cutoff, exactly({3, 1})}});
}

TEST_ON_BOTH("A token that is not kept ranks after all that are", "[cases][queries]") {
  for (const std::int32_t token : {2, 3, 4}) {
    expect_outputs(where, biased_row(token), scoring(stage::final),
                   {{field::final_logprob, exactly({log_of_zero})}, {field::rank, exactly({3})}});
  }
}

TEST_ON_BOTH("A greedy row holds one token after its raw stage", "[cases][queries]") {
  const known_input input{
      .logits = {3, 3}, .params = {.temperature = 0, .keep_ties = true}, .targets = {.tokens = {1}}};
  for (const stage of : {stage::tempered, stage::final}) {
    expect_outputs(where, input, scoring(of),
                   {{field::raw_logprob, near({std::log(0.5)})},
                    {field::tempered_logprob, exactly({log_of_zero})},
                    {field::rank, exactly({2})},
                    {field::entropy, exactly({0})},
                    {field::log_sum_exp, near({3})},
                    {field::top_ids, exactly({0, -1})},
                    {field::size, exactly({1})}});
  }
}

TEST_ON_BOTH("A given kept set replaces the filters", "[cases][queries]") {
  // Lacks the top, and has two tokens at -inf and every bit past the vocabulary.
  known_input masked = biased_row(3);
  masked.targets.mask = {~1};
  expect_outputs(where, masked, scoring(stage::final),
                 {{field::tempered_logprob, near({1.5 - tempered_sum})},
                  {field::final_logprob, near({std::log(0.5)})},
                  {field::rank, exactly({1})},
                  {field::mask, exactly({0b1010})},
                  {field::cutoff, exactly({3, 3})}});

  known_input cut = biased_row(3);
  cut.targets.cutoffs = {{3, 3}};
  expect_outputs(where, cut, scoring(stage::final), {{field::final_logprob, near({1.5 - tempered_sum})}});
  cut.params.temperature = 0;
  expect_outputs(where, cut, scoring(stage::final),
                 {{field::tempered_logprob, exactly({log_of_zero})},
                  {field::final_logprob, near({-std::log(std::exp(2) + 2)})}});
}

TEST_ON_BOTH("Top-k sorts by biased value and then by id", "[cases][queries]") {
  known_input input = biased_row(0);
  input.params.scale = 2;
  expect_outputs(
      where, input, {.which = entry::top_k, .n = 7},
      {{field::top_ids, exactly({0, 1, 3, -1})}, {field::top_values, exactly({6, 6, 6, log_of_zero})}});

  std::vector<double> lowest_ids(max_top_n);
  std::iota(lowest_ids.begin(), lowest_ids.end(), 0);
  expect_outputs(where, {logit_row(262'144, 1)}, {.which = entry::top_k, .n = max_top_n},
                 {{field::top_ids, exactly(lowest_ids)}, {field::top_values, exactly({1})}});
}

}  // namespace logitkit::test
