// The definition of `verify`, for nvcc.
#pragma once

#include <logitkit/detail/drafts/chain_kernel.cuh>
#include <logitkit/detail/launch_job.cuh>
#include <logitkit/detail/nvtx_range.hpp>
#include <logitkit/detail/validate_drafts.hpp>
#include <logitkit/verify.hpp>

namespace logitkit {
namespace detail {

/// Leaves each drafter's final distribution in the workspace.
template <class T, class Policy, class Functor>
result summarise_drafts(logits_view<T> target, const row_job& verification, const draft_chains<T>& drafts,
                        const custom_kernel<Policy, Functor>& kernel, cudaStream_t stream) noexcept {
  row_job job{.params = as_sampling_params(drafts.params), .drafts = verification.drafts};
  job.params.batch = verification.params.batch;
  job.drafts.writes_summaries = true;
  return launch<kernel_kind::verify>(
      logits_view<T>{drafts.logits, target.rows, target.vocab, job.drafts.stride},
      job.completed(target.vocab), custom_kernel<Policy>{.launch = kernel.launch}, stream);
}

}  // namespace detail

template <logit_type T, class Options>
result verify(logits_view<T> logits, const sampling_params& params, const draft_chains<T>& drafts,
              const random_source& random, const verify_outputs& outputs, const Options& options,
              cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::verify");
  auto kernel = kernel_for<T>(options);
  if (const result checked = validate(logits, params, drafts, random, outputs); !checked) return checked;
  if (const result checked = validate(kernel.launch); !checked || logits.rows == 0) return checked;

  const bool has_logits = drafts.logits != nullptr;
  const auto logprobs_if = [&](stage which) {
    return params.sequences.logprobs_of == which ? outputs.logprobs : nullptr;
  };
  const row_job job =
      row_job{
          .random = {random.states, false, random.purpose, random.injected_bits},
          .drawn = outputs.tokens,
          .stats = {logprobs_if(stage::raw), logprobs_if(stage::tempered), logprobs_if(stage::final)},
          .params = params,
          .drafts = {.is_on = true,
                     .tokens = drafts.tokens,
                     .source = has_logits ? static_cast<const void*>(drafts.logits) : drafts.probabilities,
                     .stride = drafts.stride == 0 ? logits.vocab : drafts.stride,
                     .summaries = has_logits ? kernel.launch.workspace.data : nullptr}}
          .completed(logits.vocab);
  if (has_logits) {
    if (const result enough = require_workspace(kernel.launch, logits.rows, logits.vocab); !enough)
      return enough;
    if (const result first = summarise_drafts(logits, job, drafts, kernel, stream); !first) return first;
    kernel.launch.dependent = within_call(kernel.launch.dependent);
  }
  if (const result rows = launch<kernel_kind::verify>(logits, job, kernel, stream); !rows) return rows;
  return launch_blocks<chain_kernel<chain_follower>>(
      logits.rows / params.batch.rows_per_request, warp_threads, 0,
      chain_arguments{outputs, static_cast<int>(logits.vocab), random.advance && random.states != nullptr,
                      job},
      within_call(kernel.launch.dependent), stream);
}

}  // namespace logitkit
