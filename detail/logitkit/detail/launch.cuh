// Launches a kernel that gives each row a team of blocks.
#pragma once

#include <logitkit/detail/launch_check.hpp>
#include <logitkit/detail/launch_plan.hpp>
#include <logitkit/result.hpp>

#include <array>
#include <mutex>

namespace logitkit::detail {

inline switch_value is_dependent(dependent_launch asked) noexcept {
  if (asked != dependent_launch::from_environment) return {{}, asked == dependent_launch::on};
  static const switch_value by_default = LOGITKIT_READ_SWITCH("LOGITKIT_DEPENDENT_LAUNCH", false);
  return by_default;
}

/// A grid with a row's team along y.
class team_config {
 public:
  team_config(std::int64_t rows, int team, int threads, int shared_bytes, cudaStream_t stream,
              bool has_clusters = true, bool is_dependent = false) {
    auto& [dependent, size, scheduling] = attributes_;
    dependent.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    dependent.val.programmaticStreamSerializationAllowed = 1;
    size.id = cudaLaunchAttributeClusterDimension;
    size.val.clusterDim = {1, static_cast<unsigned>(team), 1};
    // Faster than the default once teams have to share multiprocessors.
    scheduling.id = cudaLaunchAttributeClusterSchedulingPolicyPreference;
    scheduling.val.clusterSchedulingPolicyPreference = cudaClusterSchedulingPolicyLoadBalancing;
    config_.gridDim = {static_cast<unsigned>(rows), static_cast<unsigned>(team)};
    config_.blockDim = static_cast<unsigned>(threads);
    config_.dynamicSmemBytes = shared_bytes;
    config_.stream = stream;
    config_.attrs = is_dependent ? &dependent : &size;
    config_.numAttrs = (is_dependent ? 1 : 0) + (has_clusters ? 2 : 0);
  }
  team_config(const team_config&) = delete;
  team_config& operator=(const team_config&) = delete;

  [[nodiscard]] const cudaLaunchConfig_t& get() const { return config_; }

 private:
  std::array<cudaLaunchAttribute, 3> attributes_{};
  cudaLaunchConfig_t config_{};
};

/// Finds a kernel's limits on each device once, and launches it within them.
template <class Arguments>
class team_launcher {
 public:
  using kernel_t = void (*)(Arguments);

  constexpr team_launcher(kernel_t kernel, int threads, int fixed_shared)
      : kernel_(kernel), threads_(threads), fixed_shared_(fixed_shared) {}

  /// For the current device.
  cudaError_t find_limits(kernel_limits& limits) {
    int device = 0;
    if (const cudaError_t error = cudaGetDevice(&device); error != cudaSuccess) return error;
    if (device >= cached_devices) return query(device, limits);
    const std::scoped_lock lock(mutex_);
    if (known_[device].max_shared == 0) {
      if (const cudaError_t error = query(device, limits); error != cudaSuccess) return error;
      known_[device] = limits;
    }
    limits = known_[device];
    return cudaSuccess;
  }

  result launch(std::int64_t rows, const launch_plan& plan, const kernel_limits& limits,
                const Arguments& arguments, dependent_launch asked, cudaStream_t stream) const {
    const switch_value dependent = is_dependent(asked);
    if (!dependent.status) return dependent.status;
    const team_config shape(rows, plan.team, threads_, plan.shared_bytes, stream, plan.team > 1,
                            dependent.on && limits.can_depend);
    const auto enqueue = [&] { return cudaLaunchKernelEx(&shape.get(), kernel_, arguments); };
    if (plan.shared_bytes <= portable_shared && plan.team <= portable_team)
      return after_launch(enqueue(), stream);

    // Attributes die with the context, but setting them costs a quarter of a call. So that waits for a launch
    // to fail, unless a failure would spoil a capture.
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusActive;
    if (cudaStreamIsCapturing(stream, &capture) == cudaSuccess && capture == cudaStreamCaptureStatusNone) {
      if (enqueue() == cudaSuccess) return after_launch(cudaSuccess, stream);
      cudaGetLastError();
    }
    const cudaError_t error = opt_in(limits);
    return after_launch(error == cudaSuccess ? enqueue() : error, stream);
  }

 private:
  static constexpr int cached_devices = 64;
  static constexpr int portable_shared = 47 << 10;

  // Always to the same values, so that threads cannot undo each other's.
  [[nodiscard]] cudaError_t opt_in(const kernel_limits& limits) const {
    const cudaError_t error =
        cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, limits.max_shared);
    if (error != cudaSuccess || limits.max_team <= portable_team) return error;
    return cudaFuncSetAttribute(kernel_, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  }

  cudaError_t query(int device, kernel_limits& limits) const {
    cudaFuncAttributes compiled{};
    limits = {.fixed_shared = fixed_shared_};
    cudaError_t error = cudaFuncGetAttributes(&compiled, kernel_);
    if (error == cudaSuccess)
      error = cudaDeviceGetAttribute(&limits.max_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    limits.max_shared -= static_cast<int>(compiled.sharedSizeBytes);
    // What counts is the code that was loaded: compute_80 PTX has no clusters on any device, and does not
    // wait.
    limits.can_depend = compiled.ptxVersion >= 90;
    limits.max_team = limits.can_depend ? max_blocks_per_row : 1;
    if (error == cudaSuccess) error = opt_in(limits);
    if (error != cudaSuccess || !limits.can_depend) return error;

    error = cudaOccupancyMaxPotentialClusterSize(
        &limits.max_team, kernel_, &team_config(1, 1, threads_, limits.max_shared, nullptr).get());
    limits.max_team = std::clamp(limits.max_team, 1, max_blocks_per_row);
    for (int team = 1; team <= limits.max_team && error == cudaSuccess; ++team) {
      const team_config shape(1, team, threads_, fixed_shared_ + inbox_bytes(team), nullptr);
      error = cudaOccupancyMaxActiveClusters(&limits.resident_teams[team], kernel_, &shape.get());
    }
    return error;
  }

  kernel_t kernel_;
  int threads_;
  int fixed_shared_;
  std::mutex mutex_;
  std::array<kernel_limits, cached_devices> known_{};
};

}  // namespace logitkit::detail
