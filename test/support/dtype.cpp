#include "support/dtype.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace logitkit::test {
namespace {

template <class T>
T narrow(float value) {
  const float largest = dtype_of<T>().largest;
  return T(std::isfinite(value) ? std::clamp(value, -largest, largest) : value);
}

// The constructor would saturate an infinity.
template <>
__nv_fp8_e5m2 narrow(float value) {
  __nv_fp8_e5m2 narrowed;
  narrowed.__x = __nv_cvt_float_to_fp8(value, std::isinf(value) ? __NV_NOSAT : __NV_SATFINITE, __NV_E5M2);
  return narrowed;
}

template <>
std::int8_t narrow(float value) {
  return static_cast<std::int8_t>(std::lround(std::fmax(std::fmin(value, 127.0F), -128.0F)));
}

template <class T>
dtype make_dtype(std::string_view name, float smallest, float largest) {
  return {.name = name,
          .size = sizeof(T),
          .smallest = smallest,
          .largest = largest,
          .store =
              [](float value, std::byte* to) {
                const T narrowed = narrow<T>(value);
                std::memcpy(to, &narrowed, sizeof narrowed);
              },
          .load =
              [](const std::byte* from) {
                std::array<std::byte, sizeof(T)> bytes{};
                std::copy_n(from, sizeof(T), bytes.begin());
                return dtype_traits<T>::widen(std::bit_cast<T>(bytes));
              },
          .round = [](float value) { return dtype_traits<T>::widen(narrow<T>(value)); }};
}

template <class T>
dtype describe_type() {
  if constexpr (std::same_as<T, float>) return make_dtype<T>("fp32", 0x1p-149F, 0x1.FFFFFEp127F);
  if constexpr (std::same_as<T, __half>) return make_dtype<T>("fp16", 0x1p-24F, 65504.0F);
  if constexpr (std::same_as<T, __nv_bfloat16>) return make_dtype<T>("bf16", 0x1p-133F, 0x1.FEp127F);
  if constexpr (std::same_as<T, __nv_fp8_e4m3>) return make_dtype<T>("e4m3", 0x1p-9F, 448.0F);
  if constexpr (std::same_as<T, __nv_fp8_e5m2>) return make_dtype<T>("e5m2", 0x1p-16F, 57344.0F);
  if constexpr (std::same_as<T, std::int8_t>) return make_dtype<T>("int8", 1.0F, 127.0F);
}

}  // namespace

logit_row dtype::rounded(logit_row row) const {
  std::ranges::transform(row, row.begin(), round);
  return row;
}

bool dtype::holds(const logit_row& row) const {
  return std::ranges::all_of(row, [this](float value) {
    const float kept = round(value);
    if (std::isnan(value)) return std::isnan(kept);
    return std::isinf(value) ? kept == value : std::abs(kept - value) <= std::abs(value) / 256;
  });
}

template <logit_type T>
const dtype& dtype_of() {
  static const dtype type = describe_type<T>();
  return type;
}

template const dtype& dtype_of<float>();
template const dtype& dtype_of<__half>();
template const dtype& dtype_of<__nv_bfloat16>();
template const dtype& dtype_of<__nv_fp8_e4m3>();
template const dtype& dtype_of<__nv_fp8_e5m2>();
template const dtype& dtype_of<std::int8_t>();

const dtype& dtype_of(dense_type type) {
  if (type == dense_type::f32) return dtype_of<float>();
  return type == dense_type::f16 ? dtype_of<__half>() : dtype_of<__nv_bfloat16>();
}

}  // namespace logitkit::test
