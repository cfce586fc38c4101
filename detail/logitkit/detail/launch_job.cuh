// From a checked job to a launch of a given kernel.
#pragma once

#include <logitkit/detail/launch.cuh>
#include <logitkit/detail/row_kernel.cuh>
#include <logitkit/detail/validate.hpp>
#include <logitkit/policy.cuh>

namespace logitkit::detail {

template <class T, class Policy, class Functor>
custom_kernel<Policy, Functor> kernel_for(const custom_kernel<Policy, Functor>& kernel) noexcept {
  return kernel;
}

template <class T>
custom_kernel<default_policy<T>> kernel_for(const launch_options& options) noexcept {
  return {.launch = options};
}

inline result require_workspace(const launch_options& options, std::int64_t rows,
                                std::int64_t vocab) noexcept {
  return first_failure(
      {{options.workspace.data != nullptr && options.workspace.bytes >= workspace_bytes(rows, vocab),
        "options.workspace needs workspace_bytes(rows, vocab) for this call"}});
}

// Static, because files built for different architectures must not share what they know of their kernels.
template <kernel_kind Kind, class Policy, class T, class Functor>
static result launch(logits_view<T> logits, const row_job& job, const custom_kernel<Policy, Functor>& kernel,
                     cudaStream_t stream) noexcept {
  static_assert(is_valid_policy<Policy, T>());
  const launch_options& options = kernel.launch;
  if (const result checked = validate(options); !checked || logits.rows == 0) return checked;

  static team_launcher<row_arguments<T, Functor>> launcher(
      row_kernel<Kind, Policy, T, Functor>, Policy::block_threads, sizeof(kernel_memory<Kind, Policy>));
  kernel_limits limits;
  if (const cudaError_t error = launcher.find_limits(limits); error != cudaSuccess)
    return result::from_cuda(error);
  const launch_plan plan =
      plan_launch({logits.rows, static_cast<int>(logits.vocab), sizeof(T), job.planes(),
                   2 * Policy::block_threads * Policy::items_per_thread / group_tokens, job.is_dense(),
                   Kind == kernel_kind::softmax, job.has_mask_lists(), job.indexed_biases(), job.is_uneven()},
                  limits, options);
  if (plan.needs_workspace) {
    if (const result enough = require_workspace(options, logits.rows, logits.vocab); !enough) return enough;
  }
  return launcher.launch(logits.rows, plan, limits, arguments_for(logits, plan.shape, kernel.functor, job),
                         options.dependent, stream);
}

/// A call's later launches follow a kernel that is known to allow it.
constexpr dependent_launch within_call(dependent_launch asked) noexcept {
  return asked == dependent_launch::off ? asked : dependent_launch::on;
}

/// For a kernel whose blocks work alone.
template <auto Kernel, class Arguments>
static result launch_blocks(std::int64_t blocks, int threads, int shared_bytes, const Arguments& arguments,
                            dependent_launch dependent, cudaStream_t stream) noexcept {
  static team_launcher<Arguments> launcher(Kernel, threads, shared_bytes);
  kernel_limits limits;
  if (const cudaError_t error = launcher.find_limits(limits); error != cudaSuccess)
    return result::from_cuda(error);
  return launcher.launch(blocks, {.shared_bytes = shared_bytes}, limits, arguments, dependent, stream);
}

}  // namespace logitkit::detail
