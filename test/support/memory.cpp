#include "support/memory.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "support/cuda.hpp"

namespace logitkit::test {
namespace {

thread_local bool recycles = false;

allocation allocate_mapped(backend where, std::size_t bytes) {
  if (where == backend::reference) return allocate(where, bytes);
  const std::shared_lock lock(capture_gate());
  void* memory = nullptr;
  throw_if_failed(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "cudaHostAlloc");
  return {static_cast<std::byte*>(memory), [](std::byte* locked) {
            const std::shared_lock freeing(capture_gate());
            cudaFreeHost(locked);
          }};
}

// Blocks whose sizes are powers of two, which are kept until the process ends.
template <allocation (*Allocate)(backend, std::size_t)>
class block_pool {
 public:
  static allocation take(backend where, std::size_t bytes) {
    constexpr std::size_t largest_block = std::size_t{16} << 20U;
    if (!recycles || where == backend::reference || bytes > largest_block) return Allocate(where, bytes);
    const std::size_t size = std::bit_ceil(bytes);
    block_pool& pool = instance();
    const std::scoped_lock lock(pool.mutex_);
    if (const auto spare = pool.spare_.extract(size)) return {spare.mapped(), give_back};
    std::byte* const block = Allocate(where, size).release();
    pool.sizes_[block] = size;
    return {block, give_back};
  }

 private:
  static block_pool& instance() {
    static block_pool pool;
    return pool;
  }

  static void give_back(std::byte* block) {
    block_pool& pool = instance();
    const std::scoped_lock lock(pool.mutex_);
    pool.spare_.emplace(pool.sizes_[block], block);
  }

  std::mutex mutex_;
  std::map<std::byte*, std::size_t> sizes_;
  std::multimap<std::size_t, std::byte*> spare_;
};

// Without guards only a sanitizer can see a stray access, and it needs the exact size.
template <allocation (*Allocate)(backend, std::size_t)>
allocation with_guards(backend where, std::size_t bytes, std::size_t guard_bytes) {
  if (guard_bytes == 0) return Allocate(where, bytes);
  return block_pool<Allocate>::take(where, bytes + (2 * guard_bytes));
}

}  // namespace

recycling_scope::recycling_scope() : was_on_(std::exchange(recycles, true)) {}
recycling_scope::~recycling_scope() { recycles = was_on_; }

allocation allocate(backend where, std::size_t bytes) {
  if (where == backend::reference) {
    return {static_cast<std::byte*>(::operator new(bytes)),
            [](std::byte* memory) { ::operator delete(memory); }};
  }
  const std::shared_lock lock(capture_gate());
  void* memory = nullptr;
  throw_if_failed(cudaMalloc(&memory, bytes), "cudaMalloc");
  return {static_cast<std::byte*>(memory), [](std::byte* device_memory) {
            const std::shared_lock freeing(capture_gate());
            cudaFree(device_memory);
          }};
}

void copy_bytes(backend where, void* to, const void* from, std::size_t bytes) {
  if (where == backend::reference) {
    std::memcpy(to, from, bytes);
  } else {
    const std::shared_lock lock(capture_gate());
    throw_if_failed(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "cudaMemcpy");
  }
}

guarded_array::guarded_array(backend where, std::string name, std::size_t bytes, std::size_t guard_bytes,
                             std::span<const std::byte> contents, allocation memory)
    : where_(where),
      name_(std::move(name)),
      bytes_(bytes),
      guard_bytes_(guard_bytes),
      written_(bytes + (2 * guard_bytes), guard_byte),
      memory_(std::move(memory)) {
  std::ranges::copy(contents, written_.data() + guard_bytes);
  restore();
}

guarded_array::guarded_array(backend where, std::string name, std::size_t bytes, std::size_t guard_bytes)
    : guarded_array(where, std::move(name), bytes, guard_bytes, {},
                    with_guards<allocate>(where, bytes, guard_bytes)) {}

guarded_array::guarded_array(backend where, std::string name, std::span<const std::byte> contents,
                             std::size_t guard_bytes)
    : guarded_array(where, std::move(name), contents.size(), guard_bytes, contents,
                    with_guards<allocate>(where, contents.size(), guard_bytes)) {}

guarded_array guarded_array::mapped(backend where, std::string name, std::size_t bytes,
                                    std::size_t guard_bytes) {
  allocation memory = with_guards<allocate_mapped>(where, bytes, guard_bytes);
  // The host's writes would not wait for a kernel that the block's last owner left running.
  wait_for(where);
  return {backend::reference, std::move(name), bytes, guard_bytes, {}, std::move(memory)};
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
