// From a checked job to a launch of the right kernel.
#pragma once

#include <logitkit/detail/launch.cuh>
#include <logitkit/detail/row_kernel.cuh>
#include <logitkit/detail/validate.hpp>
#include <logitkit/policy.cuh>

#include <type_traits>

namespace logitkit::detail {

/// For a softmax of few logits, which waits for instructions and not for memory.
template <class Policy>
struct shallow_policy : Policy {
  static constexpr int loads_per_thread = 2;
  static constexpr std::int64_t max_logits = 1 << 23;
};

// Static, because files built for different architectures must not share what they know of their kernels.
template <kernel_kind Kind, class Policy, class T, class Functor>
static result launch(logits_view<T> logits, const row_job& job, const custom_kernel<Policy, Functor>& kernel,
                     cudaStream_t stream) noexcept {
  static_assert(is_valid_policy<Policy, T>());
  static_assert(std::is_trivially_copyable_v<Functor>,
                "The functor is copied to the device: make it trivially copyable.");
  if (const result checked = validate(kernel.launch); !checked || logits.rows == 0) return checked;
  if constexpr (Kind == kernel_kind::softmax && Policy::loads_per_thread > 2 &&
                Policy::items_per_thread <= 8) {
    using shallow = shallow_policy<Policy>;
    if (logits.rows * logits.vocab <= shallow::max_logits) {
      return launch<Kind>(logits, job, custom_kernel<shallow, Functor>{kernel.functor, kernel.launch},
                          stream);
    }
  }

  static team_launcher<row_arguments<T, Functor>> launcher(
      row_kernel<Kind, Policy, T, Functor>, Policy::block_threads, sizeof(kernel_memory<Kind, Policy>));
  kernel_limits limits;
  if (const cudaError_t error = launcher.find_limits(limits); error != cudaSuccess)
    return result::from_cuda(error);
  const launch_plan plan = plan_launch({logits.rows, static_cast<int>(logits.vocab), sizeof(T), job.planes(),
                                        2 * Policy::block_threads * Policy::items_per_thread / group_tokens,
                                        job.is_dense(), Kind == kernel_kind::softmax},
                                       limits, kernel.launch);
  return result::from_cuda(
      launcher.launch(logits.rows, plan, limits, {logits, plan.shape, job, kernel.functor}, stream));
}

template <kernel_kind Kind, class T>
static result launch(logits_view<T> logits, const row_job& job, const launch_options& options,
                     cudaStream_t stream) noexcept {
  return launch<Kind>(logits, job, custom_kernel<default_policy<T>>{.launch = options}, stream);
}

/// Launches the first of these kernels that has the features that the job needs, or else the full one.
template <kernel_kind... Kinds, class T, class Options>
result launch_first_of(logits_view<T> logits, const row_job& job, const Options& options,
                       cudaStream_t stream) noexcept {
  const u32 needed = job.features(logits.vocab, logits.kind);
  result outcome;
  const bool launched =
      ((has(Kinds, needed) && (outcome = launch<Kinds>(logits, job, options, stream), true)) || ...);
  return launched ? outcome : launch<kernel_kind::full>(logits, job, options, stream);
}

template <class T, class Options>
result launch_softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
                      bool log_values, const Options& options, cudaStream_t stream) noexcept {
  if (const result checked = validate(logits, params, outputs); !checked) return checked;
  const row_job job = row_job{.params = params,
                              .status = outputs.status,
                              .stats = {.of = stage::final, .entropy = outputs.entropy},
                              .log_values = log_values,
                              .values = outputs.values,
                              .logits = outputs.logits}
                          .with_stages();
  return launch_first_of<kernel_kind::softmax, kernel_kind::filtered_softmax>(logits, job, options, stream);
}

}  // namespace logitkit::detail
