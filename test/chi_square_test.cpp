// The frequencies of seeded draws against the reference's fp64 probabilities.
#include <algorithm>
#include <cmath>

#include "support/describe.hpp"
#include "support/dice.hpp"
#include "support/frequencies.hpp"
#include "support/judge.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

// Whole numbers, which every type holds. They tie at each cutoff, so that keeping ties matters.
logit_row stepped_row(std::size_t vocab) {
  dice random(vocab);
  logit_row logits(vocab);
  std::ranges::generate(logits, [&] { return std::clamp(std::round(2 * random.normal()), -8.0F, 8.0F); });
  return logits;
}

struct filter_case {
  row_params params;
  bool row_params::* turns_on = nullptr;
};

std::vector<filter_case> filter_cases(std::int32_t vocab) {
  const std::int32_t many = vocab / 5;
  return {{{}},
          {{.scale = 0.25F, .temperature = 0.7F}},
          {{.temperature = 3, .min_p = 0.1F}},
          {{.temperature = 2, .top_k = 20}},
          {{.temperature = 2, .top_k = many}},
          {{.top_p = 0.9F}},
          {{.temperature = 4, .top_p = 0.1F}},
          {{.temperature = 2, .top_k = 50, .top_p = 0.8F}},
          {{.temperature = 2, .top_k = many, .top_p = 0.8F, .min_p = 0.03F}},
          {{.temperature = 2, .top_k = many, .top_p = 0.4F}, &row_params::top_p_unfiltered},
          {{.temperature = 2, .top_p = 0.4F, .min_p = 0.04F}, &row_params::top_p_unfiltered},
          {{.temperature = 2, .top_p = 0.4F, .min_p = 0.04F}, &row_params::min_p_last},
          {{.temperature = 2, .top_k = 20}, &row_params::keep_ties},
          {{.temperature = 2, .top_p = 0.5F}, &row_params::keep_ties}};
}

void check_filters(const sampler& subject, std::int32_t vocab, std::size_t draws) {
  const logit_row logits = stepped_row(vocab);
  draw_counter counter(subject, logits);
  for (auto [params, turns_on] : filter_cases(vocab)) {
    if (turns_on != nullptr) params.*turns_on = true;
    const judge row(subject.expected(logits, params));
    INFO(text(subject.name, ", vocab ", vocab, ", ", params, '\n', row.describe_cutoff()));
    if (turns_on != nullptr) {
      row_params without = params;
      without.*turns_on = false;
      REQUIRE(subject.expected(logits, without).kept().size() != row.expected().kept().size());
    }

    const std::vector<double> counts = counter.count(params, draws);
    std::string dropped_yet_drawn;
    for (std::int32_t token = 0; token < vocab && dropped_yet_drawn.empty(); ++token) {
      if (counts[token] > 0 && !row.may_keep(token)) dropped_yet_drawn = row.describe_token(token);
    }
    // Bins by rank show a wrong cutoff or temperature; bins by id show a part of the row that is favoured.
    const std::vector<double> probabilities = row.expected().softmax(stage::final);
    const double by_rank = chi_square_sigmas(counts, probabilities, row.expected().kept());
    const double by_id = chi_square_sigmas(counts, probabilities);
    CAPTURE(dropped_yet_drawn, by_rank, by_id);
    CHECK((dropped_yet_drawn.empty() && by_rank < most_sigmas && by_id < most_sigmas));
  }
}

}  // namespace

TEST_ON_BOTH("Every filter gives the right frequencies on a short row", "[chi_square]") {
  for (const sampler& subject : plain_samplers(where)) check_filters(subject, 150, 32'768);
}

TEST_ON_BOTH("Every filter gives the right frequencies on a long row", "[chi_square]") {
  check_filters(sampler_for<float>(where), 50'257, 16'384);
  check_filters(sampler_for<__nv_bfloat16>(where), 128'256, 16'384);
}

TEST_CASE("The chi-square test tells a temperature that is 5% off", "[chi_square][cpu]") {
  const sampler subject = sampler_for<float>(backend::reference);
  const logit_row logits = stepped_row(150);
  const std::vector<double> counts = draw_counter(subject, logits).count({.temperature = 1.05F}, 32'768);
  const reference::distribution row = subject.expected(logits, {});
  CHECK(chi_square_sigmas(counts, row.softmax(stage::final), row.kept()) > most_sigmas);
}

}  // namespace logitkit::test
