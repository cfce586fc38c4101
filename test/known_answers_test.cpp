// Small inputs with answers worked out in advance. Each is a kind of fault that samplers are known to have.
#include <cmath>

#include "support/describe.hpp"
#include "support/expect.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

logit_row four_token_row() { return {std::log(0.5F), std::log(0.3F), std::log(0.15F), std::log(0.05F)}; }

std::vector<known_row> in_every_mode(const logit_row& logits, std::int32_t token,
                                     row_status status = row_status::ok) {
  std::vector<known_row> rows;
  for (const row_params& params : every_mode()) rows.push_back({logits, params, token, status});
  return rows;
}

}  // namespace

TEST_ON_BOTH("A row of NaN is flagged between two greedy rows", "[cases]") {
  const row_params greedy{.temperature = 0};
  for (const float peak : {9.0F, 8.0F}) {  // e5m2 holds only the second.
    expect_tokens(where, {{{0, peak, 0}, greedy, 1},
                          {logit_row(3, not_a_number), greedy, 0, row_status::bad_logit},
                          {{peak, 0, 0}, greedy, 0}});
  }
}

TEST_ON_BOTH("A row of -inf is flagged and never gives a padding id", "[cases]") {
  expect_tokens(where, in_every_mode(logit_row(4, -inf), 0, row_status::nothing_to_draw),
                {.padding = 4, .filler = 1});
}

TEST_ON_BOTH("Padding is never drawn and has no mass", "[cases]") {
  const memory_layout padded{.padding = 128 - 33, .filler = 100};
  expect_frequencies(where, logit_row(33, 0), {}, std::vector(33, 1.0), padded);
  // Mass in the padding would move this cutoff.
  expect_frequencies(where, logit_row(33, 0), {.top_p = 0.5F}, std::vector(17, 1.0), padded);
}

TEST_ON_BOTH("A tiny temperature does not overflow", "[cases]") {
  for (const logit_row& logits : {logit_row{11, 12}, logit_row{60, 70}, logit_row{56, 64}}) {
    expect_tokens(where,
                  {{logits, {.temperature = 1e-4F}, 1},
                   {logits, {.temperature = 1e-40F}, 1},
                   {logits, {.temperature = 0}, 1}},
                  {.repeats = 16});
  }
}

TEST_ON_BOTH("A small temperature is not greedy", "[cases]") {
  expect_frequencies(where, {0, -0.02F}, {.temperature = 0.01F}, {0.881, 0.119});
  expect_frequencies(where, {0, -0x1p-140F}, {.temperature = 0x1p-141F}, {0.881, 0.119});
}

TEST_ON_BOTH("Greedy and random rows share a batch", "[cases]") {
  const logit_row logits{1, -inf, 2};
  constexpr std::size_t pairs = 4096;
  std::vector<request> requests = like_requests(2 * pairs, {});
  for (std::size_t pair = 0; pair < pairs; ++pair) requests[2 * pair].params.temperature = 0;

  for (const sampler& subject : plain_samplers(where, logits)) {
    INFO(subject.name);
    const outcome got = staged_batch(subject, {logits}, {.repeats = 2 * pairs}).run(requests);
    std::vector<std::vector<std::size_t>> counts(2, std::vector<std::size_t>(3));
    for (std::size_t row = 0; row < got.tokens.size(); ++row) ++counts[row % 2].at(got.tokens[row]);
    CHECK(counts[0] == std::vector<std::size_t>{0, 0, pairs});
    CHECK(counts[1][1] == 0);
    // Five standard deviations.
    CHECK(std::abs((static_cast<double>(counts[1][0]) / pairs) - 0.269) < 0.035);
  }
  expect_frequencies(where, logits, {}, {0.269, 0, 0.731});
}

TEST_ON_BOTH("Top-p keeps at least one token", "[cases]") {
  expect_tokens(where, {{{1, 3, 2}, {.top_p = 0}, 1}, {{1, 3, 2}, {.top_p = 1e-9F}, 1}}, {.repeats = 64});
}

TEST_ON_BOTH("The token that crosses top-p keeps its whole mass", "[cases]") {
  expect_frequencies(where, four_token_row(), {.top_p = 0.6F}, {0.625, 0.375});
}

TEST_ON_BOTH("Top-p is measured after top-k unless switched", "[cases]") {
  expect_frequencies(where, four_token_row(), {.top_k = 3, .top_p = 0.82F}, {0.5, 0.3});
  expect_frequencies(where, four_token_row(), {.top_k = 3, .top_p = 0.82F, .top_p_unfiltered = true},
                     {0.5, 0.3, 0.15});
}

TEST_ON_BOTH("Min-p comes before top-p unless switched", "[cases]") {
  expect_frequencies(where, four_token_row(), {.top_p = 0.82F, .min_p = 0.2F}, {0.5, 0.3});
  expect_frequencies(where, four_token_row(), {.top_p = 0.82F, .min_p = 0.2F, .min_p_last = true},
                     {0.5, 0.3, 0.15});
}

TEST_ON_BOTH("Top-k is off outside 1 to vocab - 1", "[cases]") {
  for (const std::int32_t k : {-1, 0, 4, INT32_MAX})
    expect_frequencies(where, {0, 0, 0}, {.top_k = k}, {1, 1, 1});
}

TEST_ON_BOTH("Ties go to the lower id unless they are kept", "[cases]") {
  const logit_row logits{5, 7, 7, 7};
  expect_tokens(where, {{logits, {.top_k = 1}, 1}, {logits, {.temperature = 0, .keep_ties = true}, 1}},
                {.repeats = 64});
  expect_frequencies(where, logits, {.top_k = 2}, {0, 1, 1});
  expect_frequencies(where, logits, {.top_k = 1, .keep_ties = true}, {0, 1, 1, 1});
  expect_frequencies(where, logits, {.top_p = 0.1F, .keep_ties = true}, {0, 1, 1, 1});
}

TEST_ON_BOTH("The two zeros tie", "[cases]") {
  const logit_row logits{-1, -0.0F, 0.0F};
  expect_tokens(where,
                {{logits, {.temperature = 0}, 1}, {logits, {.top_k = 1}, 1}, {logits, {.top_p = 0}, 1}},
                {.repeats = 16});
}

TEST_ON_BOTH("Min-p of 1 keeps every maximum", "[cases]") {
  expect_frequencies(where, {3, 3, 2}, {.min_p = 1}, {1, 1});
}

TEST_ON_BOTH("Top-k of a crowd of ties keeps the lowest ids", "[cases]") {
  expect_frequencies(where, logit_row(262'144, 1), {.top_k = 50}, std::vector(50, 1.0));
}

TEST_ON_BOTH("The extreme random bits never draw a token without mass", "[cases]") {
  const logit_row logits{-inf, 0, -inf};
  std::vector<request> requests;
  for (const row_params& params : every_mode()) {
    requests.push_back({.params = params});
    requests.push_back({.params = params});
    requests.back().injected.fill(UINT64_MAX);
  }
  for (const sampler& subject : plain_samplers(where, logits)) {
    staged_batch batch(subject, {logits}, {.repeats = requests.size()});
    for (const launch_options& launch : launch_shapes(where)) {
      INFO(text(subject.name, ", ", launch));
      CHECK(batch.run(requests, {.launch = launch, .inject = true}).tokens ==
            std::vector(requests.size(), 1));
    }
  }
}

TEST_ON_BOTH("The last token of a ragged, misaligned row is found", "[cases]") {
  for (const std::int32_t vocab : {1, 33, 781, 50'257}) {
    logit_row logits(vocab, 0);
    logits.back() = 64;
    expect_tokens(where, in_every_mode(logits, vocab - 1), {.offset = 1});
  }
}

TEST_ON_BOTH("One NaN or +inf anywhere flags its row in every mode", "[cases]") {
  for (const float bad : {not_a_number, -not_a_number, inf}) {
    std::vector<known_row> rows;
    for (const std::size_t place : {0, 31, 2050, 4098}) {
      logit_row logits(4099, 1);
      logits[place] = bad;
      for (const known_row& row : in_every_mode(logits, 0, row_status::bad_logit)) rows.push_back(row);
    }
    expect_tokens(where, rows);
  }
}

TEST_ON_BOTH("A scale that overflows a logit counts as that infinity", "[cases]") {
  const row_params scaled{.scale = 1e38F};
  expect_tokens(where, {{{0, 8}, scaled, 0, row_status::bad_logit},
                        {{-8, 0}, scaled, 1},
                        {{-8, -8}, scaled, 0, row_status::nothing_to_draw}});
}

TEST_ON_BOTH("A bad value in a parameter array flags only its row", "[errors]") {
  std::vector<row_params> bad{{.scale = 0},         {.scale = -0.0F},        {.scale = inf},
                              {.temperature = inf}, {.min_p = 1 + 0x1p-23F}, {.min_p = inf}};
  for (const float value : {-1.0F, -0x1p-149F, -inf, not_a_number}) {
    bad.insert(bad.end(), {{.scale = value},
                           {.temperature = value},
                           {.top_p = value},
                           {.min_p = value},
                           {.temperature = 0, .top_p = value},
                           {.temperature = 0, .min_p = value}});
  }
  const logit_row logits{0, 64, 0};
  std::vector<known_row> rows;
  for (const row_params& params : bad) {
    rows.push_back({logits, params, 0, row_status::bad_parameter});
    rows.push_back({logits, {.top_p = inf, .min_p = -0.0F}, 1});
  }
  rows.push_back({logits, {.temperature = -0.0F, .top_p = -0.0F}, 1});
  expect_tokens(where, rows);
}

TEST_ON_BOTH("The first status that applies is reported", "[errors]") {
  expect_tokens(where, {{{-inf, not_a_number}, {.top_p = -1}, 0, row_status::bad_parameter},
                        {{-inf, -inf}, {.top_p = -1}, 0, row_status::bad_parameter},
                        {{-inf, not_a_number}, {}, 0, row_status::bad_logit}});
}

}  // namespace logitkit::test
