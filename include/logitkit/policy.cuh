// What a kernel is compiled with: a policy, which changes speed and never a result, and a per-logit functor.
#pragma once

#include <logitkit/dtype.hpp>
#include <logitkit/launch_options.hpp>

#include <cub/block/block_reduce.cuh>

#include <cstdint>

namespace logitkit {

/// The tuned policy for logits of type T. Derive from it and hide the members that you want to change.
template <class T>
struct default_policy {
  /// Threads in a block: 128, 256, 512 or 1024.
  static constexpr int block_threads = 256;
  /// Consecutive logits that a thread loads at once: 4, 8, 16 or 32, and a multiple of 16 bytes.
  static constexpr int items_per_thread = sizeof(T) >= 4 && sizeof(T) % 2 == 0 ? 8 : 16;
  /// Such loads that a thread keeps in flight on a pass over the whole row: 1, 2, 4 or 8.
  static constexpr int loads_per_thread = 4;
  /// How a block reduces.
  static constexpr cub::BlockReduceAlgorithm reduction = cub::BLOCK_REDUCE_WARP_REDUCTIONS;
  /// Whether common jobs get kernels of their own, beside a call's general one. They are up to three times
  /// as fast in small batches, and take about three times as long to compile.
  static constexpr bool all_kernels = library_type<T>;
};

/// The functor that changes nothing. Yours has the same call operator, and sees each logit after the scale.
/// It must be pure, since a logit may be read more than once.
struct identity {
  __host__ __device__ float operator()(float logit, std::int32_t /*slot*/, std::int32_t /*token*/) const {
    return logit;
  }
};

/// Pass this as the `options` of any call to have it compiled with your own policy or functor.
template <class Policy, class Functor = identity>
struct custom_kernel {
  Functor functor{};
  launch_options launch{};
};

/// Fails to compile, with the reason, unless the kernels can run `Policy` on logits of type T.
template <class Policy, class T>
consteval bool is_valid_policy() {
  constexpr int threads = Policy::block_threads;
  constexpr int items = Policy::items_per_thread;
  constexpr int loads = Policy::loads_per_thread;
  static_assert(threads == 128 || threads == 256 || threads == 512 || threads == 1024,
                "Set block_threads to 128, 256, 512 or 1024.");
  static_assert(items == 4 || items == 8 || items == 16 || items == 32,
                "Set items_per_thread to 4, 8, 16 or 32.");
  static_assert(items * sizeof(T) % 16 == 0, "Raise items_per_thread until it fills whole 16-byte vectors.");
  static_assert(loads == 1 || loads == 2 || loads == 4 || loads == 8,
                "Set loads_per_thread to 1, 2, 4 or 8.");
  return true;
}

}  // namespace logitkit
