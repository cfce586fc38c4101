// From a checked job to a launch of the right kernel.
#pragma once

#include <logitkit/detail/launch.cuh>
#include <logitkit/detail/row_kernel.cuh>
#include <logitkit/detail/validate.hpp>
#include <logitkit/policy.cuh>

#include <type_traits>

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

/// Launches the first of these kernels that has the features that the job needs, or else the last. Only that
/// one is compiled unless the policy wants `all_kernels`.
template <kernel_kind Kind, kernel_kind... Others, class T, class Policy, class Functor>
result launch_first_of(logits_view<T> logits, const row_job& job,
                       const custom_kernel<Policy, Functor>& kernel, cudaStream_t stream) noexcept {
  if constexpr (sizeof...(Others) == 0) {
    return launch<Kind>(logits, job, kernel, stream);
  } else {
    if constexpr (Policy::all_kernels) {
      if (has(Kind, job.features(logits))) return launch<Kind>(logits, job, kernel, stream);
    }
    return launch_first_of<Others...>(logits, job, kernel, stream);
  }
}

/// Twice as many of these blocks run at once. That pays where it doubles the teams of a few dozen rows, and
/// for many short rows, which spend most of their time after the first pass.
template <class Policy>
struct narrow_policy : Policy {
  static constexpr int block_threads = 128;

  static constexpr bool suits(std::int64_t rows, std::int64_t row_bytes) {
    return row_bytes <= 64 << 10 ? rows > 512 : rows > 16 && rows <= 32;
  }
};

/// For `sample` and `top_k`.
template <class T, class Policy, class Functor>
result launch_ranking(logits_view<T> logits, const row_job& job, const custom_kernel<Policy, Functor>& kernel,
                      cudaStream_t stream) noexcept {
  if constexpr (Policy::all_kernels && std::is_same_v<Policy, default_policy<T>>) {
    using narrow = narrow_policy<Policy>;
    if (has(kernel_kind::draw, job.features(logits)) &&
        narrow::suits(logits.rows, logits.vocab * sizeof(T))) {
      return launch<kernel_kind::draw>(logits, job,
                                       custom_kernel<narrow, Functor>{kernel.functor, kernel.launch}, stream);
    }
  }
  return launch_first_of<kernel_kind::draw, kernel_kind::draw_with_stats, kernel_kind::serving,
                         Policy::all_kernels ? kernel_kind::full : kernel_kind::any_draw>(logits, job, kernel,
                                                                                          stream);
}

/// For a softmax of few logits, which waits for instructions and not for memory.
template <class Policy>
struct shallow_policy : Policy {
  static constexpr int loads_per_thread = 2;
  static constexpr std::int64_t max_logits = 1 << 23;
};

template <class T, class Policy, class Functor>
result launch_softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
                      bool log_values, const custom_kernel<Policy, Functor>& kernel,
                      cudaStream_t stream) noexcept {
  if (const result checked = validate(logits, params, outputs); !checked) return checked;
  const row_job job = row_job{.status = outputs.status,
                              .stats = {.of = stage::final, .entropy = outputs.entropy},
                              .log_values = log_values,
                              .values = outputs.values,
                              .logits = outputs.logits,
                              .params = params}
                          .completed(logits.vocab);
  if constexpr (Policy::all_kernels && Policy::loads_per_thread > 2 && Policy::items_per_thread <= 8) {
    using shallow = shallow_policy<Policy>;
    if (has(kernel_kind::softmax, job.features(logits)) &&
        logits.rows * logits.vocab <= shallow::max_logits) {
      return launch<kernel_kind::softmax>(
          logits, job, custom_kernel<shallow, Functor>{kernel.functor, kernel.launch}, stream);
    }
  }
  return launch_first_of<kernel_kind::softmax, kernel_kind::filtered_softmax, kernel_kind::full>(
      logits, job, kernel, stream);
}

}  // namespace logitkit::detail
