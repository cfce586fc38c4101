// What argument checks are made of.
#pragma once

#include <logitkit/per_request.hpp>
#include <logitkit/result.hpp>

#include <algorithm>
#include <cstdint>
#include <initializer_list>

namespace logitkit::detail {

struct check {
  bool holds;
  const char* otherwise;
};

inline result first_failure(std::initializer_list<check> checks) noexcept {
  for (const check& each : checks) {
    if (!each.holds) return result::invalid_argument(each.otherwise);
  }
  return {};
}

template <class T>
bool is_aligned(const T* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer) % alignof(T) == 0;
}

template <class T>
bool is_usable(const T* pointer) noexcept {
  return pointer != nullptr && is_aligned(pointer);
}

template <class T>
bool is_usable(const per_request<T>& param) noexcept {
  return !param.is_array() || is_usable(param.array());
}

/// Whether `rows` rows, `stride` elements apart, stay within the address space.
constexpr bool is_addressable(std::int64_t rows, std::int64_t stride, std::int64_t element_bytes) noexcept {
  return rows == 0 || stride <= INT64_MAX / element_bytes / rows;
}

template <class T>
bool is_usable(const lists<T>& each) noexcept {
  return !each.may_hold_any() || (is_usable(each.data) && is_usable(each.length));
}

template <class T>
bool has_shape(const lists<T>& each, std::int64_t count) noexcept {
  if (each.stride < 0 || !is_addressable(count, each.stride, sizeof(T))) return false;
  if (each.length.is_array()) return each.stride > 0;
  return each.length[0] >= 0 && (each.stride == 0 || each.length[0] <= each.stride);
}

/// The bytes of some rows. Empty for a null pointer.
class byte_range {
 public:
  byte_range(const void* data, std::int64_t rows, std::int64_t stride, std::int64_t columns,
             std::int64_t element_bytes)
      : begin_(reinterpret_cast<std::uintptr_t>(data)),
        end_(begin_ + (data == nullptr ? 0 : (((rows - 1) * stride) + columns) * element_bytes)),
        pitch_(rows > 1 ? stride * element_bytes : 0),
        width_(columns * element_bytes) {}

  /// Rows that lie among another's count as overlapping, unless both are equally far apart.
  [[nodiscard]] bool overlaps(const byte_range& other) const noexcept {
    if (begin_ >= other.end_ || other.begin_ >= end_) return false;
    if (pitch_ != other.pitch_ || pitch_ == 0) return true;
    const auto& [first, second] = std::minmax(
        *this, other, [](const byte_range& a, const byte_range& b) { return a.begin_ < b.begin_; });
    const std::uintptr_t gap = (second.begin_ - first.begin_) % pitch_;
    return gap < first.width_ || gap + second.width_ > pitch_;
  }

 private:
  std::uintptr_t begin_;
  std::uintptr_t end_;
  std::uintptr_t pitch_;
  std::uintptr_t width_;
};

}  // namespace logitkit::detail

// Macros, so that the messages that name the argument are string literals.
#define LOGITKIT_CHECK_ARRAY(param) {is_usable(param), #param " is a null or misaligned array"}
#define LOGITKIT_CHECK_LISTS(each, count)                             \
  {is_usable(each), #each " has null or misaligned data or lengths"}, \
      {has_shape(each, count), #each " needs a length from 0 to its stride, or one length and stride 0"}
