#include "support/expect.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <numeric>

#include "support/describe.hpp"
#include "support/frequencies.hpp"

namespace logitkit::test {
namespace {

constexpr std::size_t draws = 16'384;

std::string first_wrong_row(const std::vector<known_row>& rows, const outcome& got) {
  for (std::size_t slot = 0; slot < got.tokens.size(); ++slot) {
    const known_row& row = rows[slot % rows.size()];
    if (got.tokens[slot] == row.token && got.status[slot] == row.status) continue;
    return text("row ", slot, " (", row.params, ") gave ", got.tokens[slot], ", ", got.status[slot],
                "; expected ", row.token, ", ", row.status);
  }
  return {};
}

std::string misfit(const std::vector<double>& counts, const std::vector<double>& probabilities) {
  for (std::size_t token = 0; token < counts.size(); ++token) {
    if ((counts[token] == 0) == (probabilities[token] == 0)) continue;
    return text("token ", token, " with probability ", probabilities[token], " came up ", counts[token],
                " times");
  }
  if (std::ranges::max(probabilities) == 1) return {};
  const double sigmas = chi_square_sigmas(counts, probabilities);
  if (sigmas < most_sigmas) return {};
  std::string said = text("off by ", sigmas, " sigmas, with counts");
  for (const double count : counts) said += count > 0 ? text(' ', count) : "";
  return said;
}

}  // namespace

void expect_tokens(backend where, const std::vector<known_row>& rows, const memory_layout& layout) {
  std::vector<logit_row> logits;
  logit_row values;
  for (const known_row& row : rows) {
    logits.push_back(row.logits);
    values.insert(values.end(), row.logits.begin(), row.logits.end());
  }
  std::vector<request> requests = like_requests(rows.size() * layout.repeats, {});
  for (std::size_t slot = 0; slot < requests.size(); ++slot)
    requests[slot].params = rows[slot % rows.size()].params;

  const std::vector<sampler> samplers = plain_samplers(where, values);
  REQUIRE_FALSE(samplers.empty());
  std::string failures;
  for (const sampler& subject : samplers) {
    staged_batch batch(subject, logits, layout);
    for (const launch_options& launch : launch_shapes(where)) {
      INFO(text(subject.name, ", ", launch));
      const std::string wrong = first_wrong_row(rows, batch.run(requests, {.launch = launch}));
      if (wrong.empty()) continue;
      failures += text(subject.name, ", ", launch, ": ", wrong, '\n');
      break;
    }
    batch.require_inputs_unchanged();
  }
  INFO(text("vocab ", logits.front().size(), ", ", layout, '\n', failures));
  CHECK(failures.empty());
}

void expect_frequencies(backend where, const logit_row& logits, const row_params& params,
                        std::vector<double> weights, const memory_layout& layout) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  weights.resize(logits.size());

  const std::vector<sampler> samplers = plain_samplers(where, logits);
  REQUIRE_FALSE(samplers.empty());
  std::string failures;
  for (const sampler& subject : samplers) {
    INFO(text(subject.name, ", ", params));
    // Long rows come in small batches, and each launch shape gets one of those.
    const std::size_t wanted = logits.size() < 1000 ? draws : draws / 8;
    const std::string wrong = misfit(draw_counter(subject, logits, layout).count(params, wanted), weights);
    if (!wrong.empty()) failures += text(subject.name, ": ", wrong, '\n');
  }
  INFO(text("vocab ", logits.size(), ", ", params, '\n', failures));
  CHECK(failures.empty());
}

std::vector<row_params> every_mode() {
  return {
      {.temperature = 0}, {}, {.min_p = 0.1F}, {.top_k = 2}, {.top_p = 0.9F}, {.top_k = 3000, .top_p = 0.9F}};
}

}  // namespace logitkit::test
