// Device memory that is recycled, so that thousands of cases spend no time in the driver, and counted.
#pragma once

#include <logitkit/launch_options.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "../../examples/support.hpp"

namespace logitkit::bench {

using example::check;

/// Ordered on the default stream. Null for no bytes.
std::shared_ptr<void> allocate(std::size_t bytes);

struct over_allowance : std::runtime_error {
  over_allowance() : runtime_error("over the memory cap") {}
};

/// While it lasts, `allocate` throws `over_allowance` rather than hold more than `bytes` beyond what it held.
class memory_allowance {
 public:
  explicit memory_allowance(std::size_t bytes);
  memory_allowance(const memory_allowance&) = delete;
  memory_allowance& operator=(const memory_allowance&) = delete;
  ~memory_allowance();

  [[nodiscard]] std::size_t used() const;

 private:
  std::size_t held_before_;
};

template <class T>
class device_buffer {
 public:
  explicit device_buffer(std::size_t size) : memory_(allocate(size * sizeof(T))), size_(size) {}

  explicit device_buffer(std::span<const T> host) : device_buffer(host.size()) {
    if (!host.empty()) check(cudaMemcpy(data(), host.data(), host.size_bytes(), cudaMemcpyHostToDevice));
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }

  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> host(size_);
    if (size_ != 0) check(cudaMemcpy(host.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_;
};

/// Device arrays of any type, which last as long as this object.
class device_arrays {
 public:
  template <class T>
  T* upload(const std::vector<T>& values) {
    return reinterpret_cast<T*>(arrays_.emplace_back(std::as_bytes(std::span(values))).data());
  }

  template <class T>
  T* filled(std::int64_t count, T value) {
    return upload(std::vector<T>(count, value));
  }

  template <class T>
  T* uninitialised(std::int64_t count) {
    return reinterpret_cast<T*>(arrays_.emplace_back(count * sizeof(T)).data());
  }

  workspace_view workspace(std::size_t bytes) { return {arrays_.emplace_back(bytes).data(), bytes}; }

 private:
  std::vector<device_buffer<std::byte>> arrays_;
};

}  // namespace logitkit::bench
