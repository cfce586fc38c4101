// Which kernel a call launches.
#pragma once

#include <logitkit/detail/launch_job.cuh>

#include <type_traits>

namespace logitkit::detail {

/// Under these the library also chooses the shape of the blocks.
template <class Policy, class T>
concept tuned_policy =
    library_type<T> && Policy::all_kernels && Policy::block_threads == default_policy<T>::block_threads &&
    Policy::items_per_thread == default_policy<T>::items_per_thread &&
    Policy::loads_per_thread == default_policy<T>::loads_per_thread;

/// Twice as many of these blocks run at once. That pays for many short rows, which spend most of their time
/// after the first pass.
template <class Policy>
struct narrow_policy : Policy {
  static constexpr int block_threads = 128;

  static constexpr bool suits(std::int64_t rows, std::int64_t row_bytes) {
    return row_bytes <= 64 << 10 && rows > 512;
  }
};

/// For a softmax of few logits, which waits for instructions and not for memory.
template <class Policy>
struct shallow_policy : Policy {
  static constexpr int loads_per_thread = 2;

  static constexpr bool suits(std::int64_t rows, std::int64_t row_bytes) {
    return rows * row_bytes <= 32 << 20;
  }
};

/// For a row that fits in the registers of one warp. A larger block would spend its time on barriers.
template <class Policy, int Items>
struct warp_policy : Policy {
  static constexpr int block_threads = warp_threads;
  static constexpr int items_per_thread = Items;
};

/// A second policy that a kernel is compiled with, or else the first.
template <kernel_kind Kind, class Policy, class T>
using variant_policy = std::conditional_t<
    tuned_policy<Policy, T> && Kind == kernel_kind::draw, narrow_policy<Policy>,
    std::conditional_t<tuned_policy<Policy, T> && Kind == kernel_kind::softmax && sizeof(T) == sizeof(float),
                       shallow_policy<Policy>, Policy>>;

template <kernel_kind Kind, class T, class Policy, class Functor>
result launch_variant(logits_view<T> logits, const row_job& job, const custom_kernel<Policy, Functor>& kernel,
                      cudaStream_t stream) noexcept {
  using variant = variant_policy<Kind, Policy, T>;
  if constexpr (!std::is_same_v<variant, Policy>) {
    const custom_kernel<variant, Functor> other{kernel.functor, kernel.launch};
    if (variant::suits(logits.rows, logits.vocab * sizeof(T)))
      return launch<Kind>(logits, job, other, stream);
  }
  return launch<Kind>(logits, job, kernel, stream);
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
      if (has(Kind, job.features(logits))) return launch_variant<Kind>(logits, job, kernel, stream);
    }
    return launch_first_of<Others...>(logits, job, kernel, stream);
  }
}

template <kernel_kind Kind, class Policy, class T, class Functor>
result launch_warps(logits_view<T> logits, const row_job& job, const Functor& functor,
                    const launch_options& options, cudaStream_t stream) noexcept {
  if (const result checked = validate(options); !checked || logits.rows == 0) return checked;
  const launch_plan plan = plan_warp_launch(static_cast<int>(logits.vocab), job.indexed_biases(),
                                            sizeof(kernel_memory<Kind, Policy>));
  return launch_blocks<row_kernel<Kind, Policy, T, Functor>>(logits.rows, warp_threads, plan.shared_bytes,
                                                             arguments_for(logits, plan.shape, functor, job),
                                                             options.dependent, stream);
}

template <int Items, class T, class Policy, class Functor>
result launch_short(logits_view<T> logits, const row_job& job, const custom_kernel<Policy, Functor>& kernel,
                    cudaStream_t stream) noexcept {
  using policy = warp_policy<Policy, Items>;
  if (has(kernel_kind::short_rows, job.features(logits)))
    return launch_warps<kernel_kind::short_rows, policy>(logits, job, kernel.functor, kernel.launch, stream);
  return launch_warps<kernel_kind::full, policy>(logits, job, kernel.functor, kernel.launch, stream);
}

/// `launch_first_of`, unless a warp for each row will do.
template <kernel_kind... Kinds, class T, class Policy, class Functor>
result dispatch(logits_view<T> logits, const row_job& job, const custom_kernel<Policy, Functor>& kernel,
                cudaStream_t stream) noexcept {
  if constexpr (tuned_policy<Policy, T>) {
    constexpr int fewest_items = sizeof(T) == 1 ? 16 : 8;
    constexpr int most_top_n = 64;  // A warp finds them one at a time.
    const std::int64_t items = (logits.vocab + warp_threads - 1) / warp_threads;
    // Other rows take longer in a warp than in a block, but many more run at once.
    const bool is_quicker = items <= fewest_items && has(kernel_kind::short_rows, job.features(logits));
    if (items <= group_tokens && (is_quicker || logits.rows > 512) && job.stats.top.n <= most_top_n &&
        kernel.launch.blocks_per_row == 0 && kernel.launch.max_summary_bytes == 0) {
      return items <= fewest_items ? launch_short<fewest_items>(logits, job, kernel, stream)
                                   : launch_short<group_tokens>(logits, job, kernel, stream);
    }
  }
  return launch_first_of<Kinds...>(logits, job, kernel, stream);
}

/// For `sample` and `top_k`.
template <class T, class Policy, class Functor>
result launch_ranking(logits_view<T> logits, const row_job& job, const custom_kernel<Policy, Functor>& kernel,
                      cudaStream_t stream) noexcept {
  constexpr kernel_kind general = Policy::all_kernels ? kernel_kind::full : kernel_kind::any_draw;
  return dispatch<kernel_kind::draw, kernel_kind::draw_with_stats, kernel_kind::serving, general>(
      logits, job, kernel, stream);
}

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
  return dispatch<kernel_kind::softmax, kernel_kind::filtered_softmax, kernel_kind::full>(logits, job, kernel,
                                                                                          stream);
}

}  // namespace logitkit::detail
