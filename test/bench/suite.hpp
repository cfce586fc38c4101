// Which jobs are timed on which inputs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cases.hpp"
#include "diagnostics_jobs.hpp"

namespace logitkit::bench {

inline std::vector<grid> standard_suite() {
  const std::vector<std::string> main_jobs{"greedy", "plain", "top_k_top_p", "top_p"};
  const std::vector<std::string> hard_jobs{
      "top_k_1000",  "top_k_1000_top_p", "top_k_20000", "top_k_20000_top_p",
      "top_p_0.999", "top_p_0.1",        "top_p_1e-6",  "mixed"};
  return with_diagnostics_grids({
      {.jobs = main_jobs, .vocabs = {32000, 50257, 128256, 151936, 262144}},
      {.jobs = main_jobs, .dtypes = {"f32", "f16", "e4m3", "e5m2"}},
      {.jobs = main_jobs, .batches = {133}},
      {.jobs = {"min_p", "log_softmax", "top_p_probs", "top_k_top_p_probs", "top20_logprobs",
                "tempered_logprob", "sorted_top_20", "sorted_top_1024"}},
      {.jobs = {"softmax", "score"}, .dtypes = {"bf16", "f32"}},
      {.jobs = {"softmax", "score"}, .vocabs = {32000, 50257, 151936}},
      {.jobs = {"plain", "score"}, .vocabs = {32000, 50257}, .batches = {20000}},
      {.jobs = {"softmax"}, .dtypes = {"f32"}, .vocabs = {262144}, .batches = {256, 1024}},
      {.jobs = {"softmax"}, .dtypes = {"bf16", "f32"}, .vocabs = {1 << 22}, .batches = {64, 256}},
      {.jobs = {"top_k_top_p", "top_p", "min_p"}, .shapes = {"flat", "equal"}},
      {.jobs = hard_jobs, .shapes = {"peaked", "flat"}},
      {.jobs = {"serving_step", "serving_step_long", "serving_step_scattered", "serving_step_top_p",
                "serving_step_idle", "serving_class"}},
      {.jobs = {"load", "load_long"}, .batches = {1, 8, 32}},
      {.jobs = {"verify", "verify_logits", "verify_tokens", "verify_filtered", "verify_serving"},
       .batches = {1, 8, 32, 256}},
      {.jobs = {"top_k_top_p", "beam_4"}, .batches = {4, 8}},
      {.jobs = {"top_k_top_p", "beam_4", "beam_16", "beam_4_penalties", "beam_4_long"},
       .batches = {16, 32, 256, 1024}},
      {.jobs = {"top_k_top_p", "beam_128"}, .batches = {128, 256, 1024}},
  });
}

}  // namespace logitkit::bench
