// The definition of every call, for nvcc: your own dtype, a functor or a policy, with no library to link.
#pragma once

#include <logitkit/beams.cuh>
#include <logitkit/detail/dispatch.cuh>
#include <logitkit/detail/nvtx_range.hpp>
#include <logitkit/policy.cuh>
#include <logitkit/random.cuh>
#include <logitkit/sample.hpp>
#include <logitkit/score.hpp>
#include <logitkit/shards.cuh>
#include <logitkit/softmax.hpp>
#include <logitkit/top_k.hpp>
#include <logitkit/verify.cuh>

namespace logitkit {

template <logit_type T, class Options>
result sample(logits_view<T> logits, const sampling_params& params, const random_source& random,
              const sample_outputs& outputs, const Options& options, cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::sample");
  if (const result checked = validate(logits, params, random, outputs); !checked) return checked;
  return launch_ranking(logits, sampling_job(params, random, outputs, logits.vocab), kernel_for<T>(options),
                        stream);
}

template <logit_type T, class Options>
result score(logits_view<T> logits, const sampling_params& params, const score_targets& targets,
             const score_outputs& outputs, const Options& options, cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::score");
  if (const result checked = validate(logits, params, targets, outputs); !checked) return checked;
  row_job job =
      row_job{.status = outputs.status, .targets = targets, .stats = outputs.stats, .params = params}
          .completed(logits.vocab);
  // A kernel applies a mask to everything but the raw stage, so the tempered one takes a launch without it.
  if (targets.kept_mask != nullptr && job.reported.has(stage::tempered)) {
    if (const result unmasked = dispatch<kernel_kind::score, kernel_kind::full>(
            logits, job.split_off_tempered(), kernel_for<T>(options), stream);
        !unmasked)
      return unmasked;
  }
  return dispatch<kernel_kind::score, kernel_kind::full>(logits, job, kernel_for<T>(options), stream);
}

template <logit_type T, class Options>
result top_k(logits_view<T> logits, const top_k_params& params, const top_k_outputs& outputs,
             const Options& options, cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::top_k");
  if (const result checked = validate(logits, params, outputs); !checked) return checked;
  const row_job job =
      row_job{.status = outputs.status,
              .stats = {.of = stage::tempered, .top = {params.k, outputs.ids, outputs.values}},
              .top_holds_logits = true,
              .params = as_sampling_params(params)}
          .completed(logits.vocab);
  return launch_ranking(logits, job, kernel_for<T>(options), stream);
}

template <logit_type T, class Options>
result softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
               const Options& options, cudaStream_t stream) noexcept {
  const detail::nvtx_range range("logitkit::softmax");
  return detail::launch_softmax(logits, params, outputs, false, detail::kernel_for<T>(options), stream);
}

template <logit_type T, class Options>
result log_softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
                   const Options& options, cudaStream_t stream) noexcept {
  const detail::nvtx_range range("logitkit::log_softmax");
  return detail::launch_softmax(logits, params, outputs, true, detail::kernel_for<T>(options), stream);
}

}  // namespace logitkit
