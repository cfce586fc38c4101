#include "support/known_outputs.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "support/describe.hpp"

namespace logitkit::test {
namespace {

bool is_integer(field which, std::size_t index) {
  return which == field::rank || which == field::top_ids || which == field::mask || which == field::size ||
         (which == field::cutoff && index == 1);
}

std::string first_wrong_output(const report& got, const known_outputs& expected) {
  if (got.status.front() != row_status::ok) return text("status ", got.status.front());
  for (const auto& [which, allowed] : expected) {
    for (std::size_t index = 0; const std::uint32_t word : got.words.at(which)) {
      const float value = is_integer(which, index) ? static_cast<float>(static_cast<std::int32_t>(word))
                                                   : std::bit_cast<float>(word);
      const bounds& limits = allowed[std::min(index, allowed.size() - 1)];
      if (!limits.hold(value))
        return text(to_string(which), '[', index, "] is ", value, ", not ", limits.describe());
      ++index;
    }
  }
  return {};
}

}  // namespace

void expect_outputs(backend where, const known_input& input, query asked, const known_outputs& expected) {
  for (const auto& each : expected) asked.fields.insert(each.first);
  const std::vector<sampler> samplers = plain_samplers(where, input.logits);
  REQUIRE_FALSE(samplers.empty());
  std::string failures;
  for (const sampler& subject : samplers) {
    staged_batch batch(subject, {input.logits}, {}, input.form);
    batch.load(like_requests(1, input.params));
    staged_query staged(batch, asked, input.targets);
    for (const launch_options& launch : launch_shapes(where)) {
      INFO(text(subject.name, ", ", launch));
      const std::string wrong = first_wrong_output(staged.rerun(launch), expected);
      if (wrong.empty()) continue;
      failures += text(subject.name, ", ", launch, ": ", wrong, '\n');
      break;
    }
  }
  INFO(text(asked, "\nvocab ", input.logits.size(), ", ", input.params, '\n', failures));
  CHECK(failures.empty());
}

std::vector<bounds> exactly(const std::vector<double>& values, dense_type type) {
  std::vector<bounds> all;
  all.reserve(values.size());
  for (const double value : values) all.push_back(bounds::exactly(value).in(type));
  return all;
}

std::vector<bounds> near(const std::vector<double>& log_probs, dense_type type) {
  std::vector<bounds> all;
  all.reserve(log_probs.size());
  for (const double value : log_probs) all.push_back(bounds::of_log_prob(value, type));
  return all;
}

}  // namespace logitkit::test
