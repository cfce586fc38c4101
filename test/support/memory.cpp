#include "support/memory.hpp"

#include <stdexcept>
#include <utility>

#include "support/cuda.hpp"

namespace logitkit::test {

allocation allocate(backend where, std::size_t bytes) {
  if (where == backend::reference) {
    return {static_cast<std::byte*>(::operator new(bytes)),
            [](std::byte* memory) { ::operator delete(memory); }};
  }
  void* memory = nullptr;
  throw_if_failed(cudaMalloc(&memory, bytes), "cudaMalloc");
  return {static_cast<std::byte*>(memory), [](std::byte* device_memory) { cudaFree(device_memory); }};
}

allocation allocate_mapped(backend where, std::size_t bytes) {
  if (where == backend::reference) return allocate(where, bytes);
  void* memory = nullptr;
  throw_if_failed(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "cudaHostAlloc");
  return {static_cast<std::byte*>(memory), [](std::byte* locked) { cudaFreeHost(locked); }};
}

void copy_bytes(backend where, void* to, const void* from, std::size_t bytes) {
  if (where == backend::reference) {
    std::memcpy(to, from, bytes);
  } else {
    throw_if_failed(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "cudaMemcpy");
  }
}

guarded_array::guarded_array(backend where, std::string name, std::size_t bytes, std::size_t guard_bytes)
    : where_(where),
      name_(std::move(name)),
      bytes_(bytes),
      guard_bytes_(guard_bytes),
      written_(bytes + (2 * guard_bytes), guard_byte),
      memory_(allocate(where, written_.size())) {
  restore();
}

void guarded_array::restore() { copy_bytes(where_, memory_.get(), written_.data(), written_.size()); }

void guarded_array::write_bytes(std::span<const std::byte> values, bool skip_if_same) {
  if (values.size() != bytes_) throw std::logic_error("wrong number of values for " + name_);
  std::byte* const contents = written_.data() + guard_bytes_;
  if (skip_if_same && std::memcmp(contents, values.data(), bytes_) == 0) return;
  std::memcpy(contents, values.data(), bytes_);
  restore();
}

std::vector<std::byte> guarded_array::read_with_guards() const {
  std::vector<std::byte> now(written_.size());
  copy_bytes(where_, now.data(), memory_.get(), now.size());
  for (const std::size_t guard : {std::size_t{0}, guard_bytes_ + bytes_}) {
    if (std::memcmp(now.data() + guard, written_.data() + guard, guard_bytes_) != 0) {
      throw std::runtime_error("the call wrote outside " + name_);
    }
  }
  return now;
}

void guarded_array::require_unchanged() const {
  if (std::memcmp(read_with_guards().data(), written_.data(), written_.size()) != 0) {
    throw std::runtime_error("the call wrote to " + name_);
  }
}

}  // namespace logitkit::test
