// What every example needs and the library leaves to its caller: error checks and device memory.
#pragma once

#include <logitkit/result.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace example {

inline void check(logitkit::result result) {
  if (!result) throw std::runtime_error(result.message());
}

inline void check(cudaError_t code) { check(logitkit::result::from_cuda(code)); }

template <class T>
class device_buffer {
 public:
  explicit device_buffer(std::size_t size) : size_(size) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, size * sizeof(T)));
    memory_.reset(memory);
  }

  explicit device_buffer(std::span<const T> host) : device_buffer(host.size()) {
    check(cudaMemcpy(data(), host.data(), host.size_bytes(), cudaMemcpyHostToDevice));
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }

  /// Waits for the default stream.
  [[nodiscard]] std::vector<T> to_host() const {
    std::vector<T> host(size_);
    check(cudaMemcpy(host.data(), data(), size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
  }

 private:
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
  std::size_t size_;
};

}  // namespace example
