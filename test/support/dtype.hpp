// Logit types as run-time values, so that a test loops over them instead of being a template.
#pragma once

#include <logitkit/dtype.hpp>
#include <logitkit/softmax.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

/// The suite's custom dtype, added as a user would add it.
template <>
struct logitkit::dtype_traits<std::int8_t> {
  __host__ __device__ static float widen(std::int8_t x) { return x; }
};

namespace logitkit::test {

inline constexpr float inf = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

using logit_row = std::vector<float>;

struct dtype {
  std::string_view name;
  std::size_t size;
  float smallest;  ///< Above zero.
  float largest;   ///< Below infinity.
  /// Finite values saturate. Infinities and NaN survive where the type has them.
  void (*store)(float value, std::byte* to);
  float (*load)(const std::byte* from);
  /// What `store` keeps of a value.
  float (*round)(float value);

  [[nodiscard]] logit_row rounded(logit_row row) const;
  /// Whether the type keeps every value to 1 part in 256, and every special value as it is.
  [[nodiscard]] bool holds(const logit_row& row) const;
};

template <logit_type T>
const dtype& dtype_of();

const dtype& dtype_of(dense_type type);

inline constexpr std::array all_dense_types{dense_type::f32, dense_type::f16, dense_type::bf16};

}  // namespace logitkit::test
