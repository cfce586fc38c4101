// A batch of logits and its shape.
#pragma once

#include <logitkit/dtype.hpp>

#include <cstdint>

namespace logitkit {

inline constexpr std::int64_t max_vocab = std::int64_t{1} << 22U;
inline constexpr std::int64_t max_rows = INT32_MAX;

/// Probabilities need not sum to 1. After the scale, each becomes a logit by its fp32 logarithm: 0 is -inf,
/// and a negative one flags its row as NaN does. Two that are too close for those logarithms to differ tie.
enum class input_kind : std::uint8_t { logits, probabilities };

/// `rows` rows of `vocab` logits, each `stride` elements after the last. Columns from `vocab` to `stride` are
/// padding and are never read. `data` needs only the alignment of T.
template <logit_type T>
struct logits_view {
  const T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t vocab = 0;
  std::int64_t stride = vocab;
  input_kind kind = input_kind::logits;

  /// The same view, read as probabilities.
  [[nodiscard]] constexpr logits_view as_probabilities() const noexcept {
    return {data, rows, vocab, stride, input_kind::probabilities};
  }
};

template <class T, class... Extents>
logits_view(const T*, Extents...) -> logits_view<T>;

}  // namespace logitkit
