// Memory on either backend, with guard zones that show a stray write.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "support/backend.hpp"

namespace logitkit::test {

using allocation = std::unique_ptr<std::byte, void (*)(std::byte*)>;

/// Uninitialised, and of exactly this size.
allocation allocate(backend where, std::size_t bytes);

/// While one lives, this thread's guarded arrays reuse the blocks of earlier ones. Freeing device memory
/// makes every thread wait, which adds up when many stage small batches at once.
class recycling_scope {
 public:
  recycling_scope();
  recycling_scope(const recycling_scope&) = delete;
  recycling_scope& operator=(const recycling_scope&) = delete;
  ~recycling_scope();

 private:
  bool was_on_;
};

/// Either pointer may be to the backend's memory.
void copy_bytes(backend where, void* to, const void* from, std::size_t bytes);

/// A copy of some device memory.
template <class T>
std::vector<T> read_back(const T* from, std::size_t count) {
  std::vector<T> values(count);
  copy_bytes(backend::gpu, static_cast<void*>(values.data()), static_cast<const void*>(from),
             std::span(values).size_bytes());
  return values;
}

inline constexpr std::size_t default_guard_bytes = 256;
inline constexpr std::byte guard_byte{0xFF};

/// An array between two guard zones. Every byte starts as 0xFF: NaN as a logit, and no valid token or status.
class guarded_array {
 public:
  guarded_array(backend where, std::string name, std::size_t bytes,
                std::size_t guard_bytes = default_guard_bytes);
  /// The same as writing `contents` next, with one copy less.
  guarded_array(backend where, std::string name, std::span<const std::byte> contents,
                std::size_t guard_bytes);

  /// In host memory that the backend can write. Reading it does not wait for the device.
  static guarded_array mapped(backend where, std::string name, std::size_t bytes, std::size_t guard_bytes);

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(memory_.get() + guard_bytes_);
  }

  /// Replaces the contents, and restores the guards.
  template <class T>
  void write(const std::vector<T>& values) {
    write_bytes(std::as_bytes(std::span(values)), false);
  }

  /// `write` for an array that only the host changes. It copies nothing if the values are the last ones.
  template <class T>
  void update(const std::vector<T>& values) {
    write_bytes(std::as_bytes(std::span(values)), true);
  }

  /// Puts back what was last written, or else the initial bytes.
  void restore();

  /// Throws if a guard has changed.
  template <class T>
  [[nodiscard]] std::vector<T> read() const {
    const std::vector<std::byte> now = read_with_guards();
    std::vector<T> values(bytes_ / sizeof(T));
    std::memcpy(values.data(), now.data() + guard_bytes_, bytes_);
    return values;
  }

  /// Throws unless every byte is as it was last written.
  void require_unchanged() const;

 private:
  guarded_array(backend where, std::string name, std::size_t bytes, std::size_t guard_bytes,
                std::span<const std::byte> contents, allocation memory);

  void write_bytes(std::span<const std::byte> values, bool skip_if_same);
  [[nodiscard]] std::vector<std::byte> read_with_guards() const;

  backend where_;
  std::string name_;
  std::size_t bytes_;
  std::size_t guard_bytes_;
  std::vector<std::byte> written_;  // With the guards.
  allocation memory_;
};

/// Owns copies of arrays that a call may only read.
class input_arrays {
 public:
  input_arrays(backend where, std::size_t guard_bytes) : where_(where), guard_bytes_(guard_bytes) {}

  /// Null for no values.
  template <class T>
  const T* add(const char* name, const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    const guarded_array& array =
        arrays_.emplace_back(where_, name, std::as_bytes(std::span(values)), guard_bytes_);
    return array.as<T>();
  }

  void require_unchanged() const {
    for (const guarded_array& each : arrays_) each.require_unchanged();
  }

 private:
  backend where_;
  std::size_t guard_bytes_;
  std::vector<guarded_array> arrays_;
};

}  // namespace logitkit::test
