#include "support/routes.hpp"

#include <array>

namespace logitkit::test {
namespace {

struct route {
  std::string_view shape;
  row_params params;  // The temperature is in units of the row's spread.
};

constexpr auto routes = std::to_array<route>({
    {"peaked", {.temperature = 0}},
    {"peaked", {}},
    {"one window", {}},
    {"flat", {.min_p = 0.1F}},
    // Few candidates, which are finished from a list.
    {"peaked", {.temperature = 4, .top_k = 50, .top_p = 0.9F}},
    {"flat", {.top_k = 1000, .top_p = 0.05F, .min_p = 0.01F, .top_p_unfiltered = true}},
    {"mostly -inf", {.top_k = 2000, .keep_ties = true}},
    // Too many for the list, so the cutoff is searched for.
    {"flat", {.top_k = 2049}},
    {"ascending", {.top_k = 3000, .top_p = 0.8F, .min_p = 0.01F, .min_p_last = true}},
    {"all equal", {.top_k = 50}},
    {"tied", {.top_k = 2500, .top_p = 0.7F}},
    {"signed zeros", {.top_k = 3, .top_p = 0.5F, .keep_ties = true}},
    // Cutoffs that take the search several rounds.
    {"outlier", {.top_k = 3000}},
    {"huge", {.top_k = 3000}},
    {"last bits", {.top_k = 2500}},
    {"zero crossing", {.top_p = 0.7F}},
    {"subnormal", {.top_p = 0.3F, .keep_ties = true}},
    // Proposals that mostly pass, and ones that mostly fail.
    {"peaked", {.temperature = 2, .top_p = 0.9F}},
    {"flat", {.top_p = 0.5F, .min_p = 0.02F}},
    {"all equal", {.top_p = 1e-3F}},
    {"NaN", {.top_k = 3}},
    {"+inf", {.top_p = 0.5F}},
    {"all -inf", {}},
    {"flat", {.top_p = -1}},
    // Gets a NaN in its bias, if there is one.
    {"flat", {.temperature = 0.5F}},
});

}  // namespace

trial trial_of_routes(const sampler& subject, std::uint64_t seed, const route_setting& setting) {
  dice random(seed);
  trial made(subject, seed,
             {.offset = setting.offset,
              .padding = setting.padding,
              .guard_bytes = 0,
              .bias_offset = setting.offset});
  made.form.kind = setting.kind;
  for (const route& each : routes) {
    shaped_row& row = made.rows.emplace_back(make_row(each.shape, setting.vocab, subject.type, random));
    if (setting.kind == input_kind::probabilities) make_probabilities(row, subject.type, random);
    if (setting.biased) made.form.bias.push_back(random_bias(row, random));
    made.params.emplace_back(each.params).temperature *= row.spread;
  }
  if (setting.biased) made.form.bias.back().back() = not_a_number;
  return made;
}

}  // namespace logitkit::test
