// The definition of `sample`, for nvcc: your own dtype, a functor or a policy, with no library to link.
#pragma once

#include <logitkit/detail/launch.cuh>
#include <logitkit/detail/sample_kernel.cuh>
#include <logitkit/detail/validate.hpp>
#include <logitkit/policy.cuh>
#include <logitkit/random.cuh>
#include <logitkit/sample.hpp>

#include <type_traits>

namespace logitkit {

/// The functor that changes nothing. Yours has the same call operator, and sees each logit after the scale.
/// It must be pure, since a logit may be read more than once.
struct identity {
  __host__ __device__ float operator()(float logit, std::int32_t /*row*/, std::int32_t /*token*/) const {
    return logit;
  }
};

/// `sample` with a policy and a per-logit functor.
// Static, because files built for different architectures must not share what they know of their kernels.
template <class Policy, logit_type T, class Functor>
static result sample_with(logits_view<T> logits, const sampling_params& params, const random_source& random,
                          const sample_outputs& outputs, Functor functor, const launch_options& options,
                          cudaStream_t stream) noexcept {
  static_assert(is_valid_policy<Policy, T>());
  static_assert(std::is_trivially_copyable_v<Functor>,
                "The functor is copied to the device: make it trivially copyable.");
  if (const result checked = detail::validate(options); !checked) return checked;
  if (const result checked = detail::validate(logits, params, random, outputs);
      !checked || logits.rows == 0) {
    return checked;
  }

  using arguments = detail::sample_arguments<T, Functor>;
  static detail::team_launcher<arguments> launcher(detail::sample_kernel<Policy, T, Functor>,
                                                   Policy::block_threads,
                                                   sizeof(detail::sample_memory<Policy>));
  detail::kernel_limits limits;
  if (const cudaError_t error = launcher.find_limits(limits); error != cudaSuccess)
    return result::from_cuda(error);
  const detail::launch_plan plan =
      detail::plan_launch(logits.rows, static_cast<int>(logits.vocab), sizeof(T), limits, options);
  return result::from_cuda(launcher.launch(logits.rows, plan, limits,
                                           {logits, plan.shape, params, random, outputs, functor}, stream));
}

template <logit_type T>
result sample(logits_view<T> logits, const sampling_params& params, const random_source& random,
              const sample_outputs& outputs, const launch_options& options, cudaStream_t stream) noexcept {
  return sample_with<default_policy<T>>(logits, params, random, outputs, identity{}, options, stream);
}

}  // namespace logitkit
