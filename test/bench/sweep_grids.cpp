#include "sweep_grids.hpp"

namespace logitkit::bench {
namespace {

using names = std::vector<std::string>;

// These meet every value of every axis.
names main_jobs() {
  return {"greedy",
          "plain",
          "top_k_top_p",
          "top_p",
          "min_p",
          "top_k_20000_top_p",
          "mixed",
          "top20_logprobs",
          "final_stats_top_p",
          "kept_top_p",
          "from_probs_top_p",
          "bias_top_k",
          "sorted_bias_top_p",
          "unsorted_bias_top_k",
          "ngram_top_k",
          "allowed_top_p",
          "banned_plain",
          "ten_listed_top_k",
          "ten_masked_top_p",
          "penalties_top_k",
          "penalties_top_p",
          "penalties_plain",
          "penalties_greedy",
          "score",
          "penalties_score",
          "softmax",
          "penalties_softmax",
          "log_softmax",
          "top_p_probs",
          "sorted_top_20",
          "serving_step",
          "verify",
          "beam_4"};
}

names every_job_on_logits() {
  // The diagnostics are not sampling, and long histories take too long to make.
  const std::set<std::string> left_out{
      "scan", "summary", "compare", "load", "load_long", "serving_step_long", "serving_step_scattered"};
  names all;
  for (const auto& [name, each] : jobs()) {
    if (!name.ends_with("_floor") && !left_out.contains(name)) all.push_back(name);
  }
  return all;
}

}  // namespace

std::vector<grid> sweep_grids() {
  constexpr std::int64_t huge_vocab = 2'600'000;
  const names direct = main_jobs();
  // The class takes no launch options, and adds its requests one at a time.
  names all = direct;
  all.emplace_back("serving_class");
  return {
      {.jobs = every_job_on_logits(), .batches = {3, 133}},
      {.jobs = every_job_on_logits(), .shapes = {"real"}, .batches = {64}},
      {.jobs = all, .batches = {2, 17, 64, 300}},
      {.jobs = all, .vocabs = {256, 32001, 50257, 151936, 201088}, .batches = {3, 133}},
      {.jobs = all, .vocabs = {huge_vocab}, .batches = {2, 17}},
      {.jobs = all, .vocabs = {32001}, .batches = {4096}},
      {.jobs = direct, .vocabs = {32001}, .batches = {20000}},
      {.jobs = all, .vocabs = {256}, .batches = {20000}},
      {.jobs = all, .dtypes = {"f32", "e4m3"}, .batches = {17, 300}},
      {.jobs = all, .dtypes = {"f16", "e5m2", "e4m3s", "e5m2s"}, .batches = {133}},
      {.jobs = all, .batches = {3, 133}, .row_offsets = {1}},
      {.jobs = all, .shapes = {"real"}, .batches = {2, 300}, .temperatures = {0.3F, 2}},
      {.jobs = all, .shapes = {"real"}, .batches = {133}, .temperatures = {0.7F, 1.3F}},
      {.jobs = all, .shapes = {"ascending", "descending", "ten_finite"}, .batches = {3, 133}},
      {.jobs = direct, .batches = {2, 133}, .teams = {1}},
      {.jobs = direct, .vocabs = {huge_vocab}, .batches = {2}, .teams = {1}},
  };
}

std::vector<grid> growth_grids() {
  const names by_rows{"greedy",       "top_k_top_p",     "top_p", "top_k_20000_top_p", "score", "softmax",
                      "serving_step", "penalties_top_p", "beam_4"};
  const std::vector<std::int64_t> vocabs{usual_vocab, 3 * usual_vocab, 10 * usual_vocab};
  return {
      {.jobs = by_rows, .vocabs = vocabs, .batches = {1024}},
      {.jobs = by_rows, .batches = {1024, 3072, 10240}},
      // About as many rows.
      {.jobs = {"verify_logits"}, .vocabs = vocabs, .batches = {200}},
      {.jobs = {"verify_logits"}, .batches = {200, 600, 2000}},
  };
}

}  // namespace logitkit::bench
