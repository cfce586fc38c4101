// The benchmark's inputs: pools of generated rows on the device.
#pragma once

#include <logitkit/logits_view.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <variant>

#include "device_memory.hpp"

namespace logitkit::bench {

using any_logits = std::variant<logits_view<float>, logits_view<__half>, logits_view<__nv_bfloat16>,
                                logits_view<__nv_fp8_e4m3>, logits_view<__nv_fp8_e5m2>>;

struct storage {
  any_logits empty_view;
  float scale = 1;  ///< The logits are stored divided by this.

  [[nodiscard]] std::size_t element_bytes() const {
    return std::visit([](auto view) { return sizeof(*view.data); }, empty_view);
  }
};

/// Spreads peaked rows over most of e4m3's range.
inline constexpr float fp8_scale = 0.06F;

inline const std::map<std::string, storage> dtypes{
    {"f32", {logits_view<float>{}}},
    {"f16", {logits_view<__half>{}}},
    {"bf16", {logits_view<__nv_bfloat16>{}}},
    {"e4m3", {logits_view<__nv_fp8_e4m3>{}}},
    {"e5m2", {logits_view<__nv_fp8_e5m2>{}}},
    {"e4m3s", {logits_view<__nv_fp8_e4m3>{}, fp8_scale}},
    {"e5m2s", {logits_view<__nv_fp8_e5m2>{}, fp8_scale}},
};

enum class row_shape : std::uint8_t {
  peaked,      ///< Zipf with an exponent from 1.1 to 2.5, likely tokens mostly at low ids, as in a language
               ///< model.
  flat,        ///< Standard normal: the nucleus holds most of the vocabulary.
  equal,       ///< All zeros: everything ties.
  descending,  ///< The values of `peaked` without their noise, sorted.
  ascending,
  ten_finite,  ///< Standard normal at token 0 and nine others, and -inf elsewhere.
  real,        ///< A file's rows, over and over.
};

inline const std::map<std::string, row_shape> shapes{
    {"peaked", row_shape::peaked},       {"flat", row_shape::flat},
    {"equal", row_shape::equal},         {"descending", row_shape::descending},
    {"ascending", row_shape::ascending}, {"ten_finite", row_shape::ten_finite},
    {"real", row_shape::real},
};

/// What a pool holds.
struct input {
  std::string dtype;
  std::int64_t vocab;
  std::string shape;
  std::int64_t row_offset;  ///< Elements from an aligned address to the first row.

  friend auto operator<=>(const input&, const input&) = default;

  [[nodiscard]] std::size_t bytes(std::int64_t rows) const {
    return rows * vocab * dtypes.at(dtype).element_bytes();
  }
};

class row_pool {
 public:
  /// `recorded` has whole rows, for the shape `real`.
  row_pool(const input& source, std::int64_t rows, std::span<const float> recorded = {});

  /// The same memory, as a smaller pool.
  [[nodiscard]] row_pool first(std::int64_t rows) const;
  /// A new pool with the probabilities of these rows, where each row's largest is 1 so that fp8 keeps some.
  [[nodiscard]] row_pool as_probabilities() const;

  /// The rows for the nth call: the next whole batch, wrapping around.
  [[nodiscard]] any_logits batch(std::int64_t rows, int call) const;

  /// Where a batch of this pool starts.
  template <class T>
  [[nodiscard]] std::int64_t first_row_of(logits_view<T> batch) const {
    return (batch.data - std::get<logits_view<T>>(all_).data) / batch.vocab;
  }

  [[nodiscard]] const any_logits& all() const { return all_; }
  [[nodiscard]] std::int64_t rows() const {
    return std::visit([](auto view) { return view.rows; }, all_);
  }
  [[nodiscard]] row_shape shape() const { return shapes.at(source_.shape); }
  [[nodiscard]] const storage& stored() const { return dtypes.at(source_.dtype); }

 private:
  /// Gives the pool new memory for `rows` rows, and returns their start.
  void* reallocate(std::int64_t rows);

  input source_;
  any_logits all_;
  std::shared_ptr<void> memory_;
};

}  // namespace logitkit::bench
