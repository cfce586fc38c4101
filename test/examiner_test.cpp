// The tests of stats and dense outputs are only as good as their examiner, so it must catch a small error in
// any.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/trial.hpp"

namespace logitkit::test {
namespace {

// The reference, with one of its calls' outputs spoiled afterwards. Says whether the report has this `kind`.
bool is_reported(const std::string& kind, entry spoiled, const std::function<void(const call&)>& spoil) {
  sampler subject = sampler_for<float>(backend::reference);
  subject.launch = [=](const call& args) {
    const result outcome = call_reference<float>(args);
    if (args.which == spoiled) spoil(args);
    return outcome;
  };
  const std::string report = run_trials(8, [&](std::size_t seed) {
    return random_query_trial(subject, seed, {.least_vocab = 33, .most_vocab = 60, .most_logits = 300});
  });
  return report.find(kind + ':') != std::string::npos;
}

template <class T, class Change>
void change_first(T* array, Change change) {
  if (array != nullptr) *array = change(*array);
}

float* fp32_of(const dense_rows& rows) {
  return rows.type == dense_type::f32 ? static_cast<float*>(rows.data) : nullptr;
}

float beyond_tolerance(float value) { return value + 1.5e-5F + (1.5e-6F * std::abs(value)); }
float next_below(float value) { return std::nextafter(value, -inf); }
std::int32_t one_more(std::int32_t value) { return value + 1; }

}  // namespace

TEST_CASE("The examiner catches a value that is just outside the tolerance", "[judge][cpu]") {
  const auto is_caught = [](const std::string& name, float* row_stats::* output) {
    return is_reported("sample " + name, entry::sample,
                       [=](const call& args) { change_first(args.outputs.stats.*output, beyond_tolerance); });
  };
  CHECK(is_caught("raw_logprob", &row_stats::raw_logprob));
  CHECK(is_caught("tempered_logprob", &row_stats::tempered_logprob));
  CHECK(is_caught("final_logprob", &row_stats::final_logprob));
  CHECK(is_caught("entropy", &row_stats::entropy));
  CHECK(is_caught("log_sum_exp", &row_stats::log_sum_exp));
  CHECK(is_reported("softmax values", entry::softmax, [](const call& args) {
    change_first(fp32_of(args.values), [](float value) { return value * 1.0002F; });
  }));
  CHECK(is_reported("softmax processed", entry::softmax, [](const call& args) {
    change_first(fp32_of(args.processed), [](float value) { return value * 1.000001F; });
  }));
}

TEST_CASE("The examiner catches a last bit that differs between calls", "[judge][cpu]") {
  CHECK(is_reported("score final_logprob", entry::score,
                    [](const call& args) { change_first(args.outputs.stats.final_logprob, next_below); }));
  CHECK(is_reported("score top_values", entry::score,
                    [](const call& args) { change_first(args.outputs.stats.top.logprobs, next_below); }));
  CHECK(is_reported("softmax entropy", entry::softmax,
                    [](const call& args) { change_first(args.outputs.stats.entropy, next_below); }));
  CHECK(is_reported("log_softmax values", entry::log_softmax, [](const call& args) {
    float* const row = fp32_of(args.values);
    if (row != nullptr) std::transform(row, row + args.vocab, row, next_below);
  }));
}

TEST_CASE("The examiner catches a wrong rank, id or kept set", "[judge][cpu]") {
  CHECK(is_reported("score rank", entry::score,
                    [](const call& args) { change_first(args.outputs.stats.rank, one_more); }));
  CHECK(is_reported("top_k top_ids", entry::top_k,
                    [](const call& args) { change_first(args.outputs.stats.top.ids, one_more); }));
  CHECK(is_reported("top_k top_values", entry::top_k,
                    [](const call& args) { change_first(args.outputs.stats.top.logprobs, next_below); }));
  CHECK(is_reported("sample size", entry::sample,
                    [](const call& args) { change_first(args.outputs.stats.kept.size, one_more); }));
  CHECK(is_reported("sample cutoff", entry::sample, [](const call& args) {
    change_first(args.outputs.stats.kept.cutoff,
                 [](kept_cutoff cutoff) { return kept_cutoff{cutoff.logit, cutoff.token + 1}; });
  }));
  CHECK(is_reported("sample mask", entry::sample, [](const call& args) {
    if (args.outputs.stats.kept.mask != nullptr) args.outputs.stats.kept.mask[1] |= INT32_MIN;
  }));
}

TEST_CASE("The examiner catches a wrong value at the end of a very long row", "[judge][cpu]") {
  sampler subject = sampler_for<float>(backend::reference);
  subject.launch = [](const call& args) {
    const result outcome = call_reference<float>(args);
    if (args.which == entry::softmax) fp32_of(args.values)[args.vocab - 1] = 1;
    return outcome;
  };
  trial made(subject, 0, {});
  made.rows = {{"one token", logit_row(1'100'000, -inf)}};
  made.rows.front().logits.front() = 0;
  made.params = {{}};
  made.place({{.fields = {field::size}}, {.which = entry::softmax, .fields = {field::values}}});
  CHECK(run_trials(1, [&](std::size_t) { return made; }).find("1 wrong columns, the first token 1099999") !=
        std::string::npos);
}

TEST_CASE("The examiner catches a write past the columns", "[judge][cpu]") {
  CHECK(is_reported("the call wrote between the rows of values", entry::softmax, [](const call& args) {
    float* const row = fp32_of(args.values);
    if (row != nullptr && args.values.columns < args.values.stride) row[args.values.columns] = 0;
  }));
}

}  // namespace logitkit::test
