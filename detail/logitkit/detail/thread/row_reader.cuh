// Reads part of a row at any alignment, and turns each logit into the value that is ranked.
#pragma once

#include <logitkit/detail/thread/slice.cuh>
#include <logitkit/dtype.hpp>

#include <cuda/std/array>
#include <cuda/std/bit>

namespace logitkit::detail {

template <logit_type T, class Functor, int Items>
class row_reader {
  static constexpr int vector_bytes = sizeof(uint4);
  static constexpr int item_bytes = sizeof(T);
  static constexpr int vectors = Items * item_bytes / vector_bytes;
  static constexpr int words = 4 * (vectors + 1);

 public:
  /// The aligned vectors under a slice, still in flight. Fetch several before unpacking the first.
  struct fetched {
    uint4 data[vectors];
  };

  /// Tokens from `end` on read as -inf, and memory outside the row's `vocab` logits is never touched.
  LOGITKIT_DEVICE row_reader(const T* logits, int vocab, int end, int row, const Functor& functor)
      : skew_(static_cast<u32>(reinterpret_cast<std::uintptr_t>(logits)) % vector_bytes),
        aligned_(reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(logits) &
                                               ~std::uintptr_t{vector_bytes - 1})),
        functor_(&functor),
        row_(row),
        end_(end),
        // The vectors under a misaligned slice stick out on both sides.
        first_vector_slice_(skew_ == 0 ? 0 : Items),
        vector_span_(
            max(0, min(end, vocab - (skew_ == 0 ? 0 : (vector_bytes + item_bytes - 1) / item_bytes)) - Items +
                       1 - first_vector_slice_)) {}

  /// Apart from the constructor, so that fetching need not wait for the row's parameters.
  LOGITKIT_DEVICE void set_scale(float scale) {
    scale_ = scale;
    plain_span_ = skew_ == 0 && scale == 1.0F ? vector_span_ : 0;
  }

  [[nodiscard]] LOGITKIT_DEVICE int end() const { return end_; }

  /// The slice that starts at `first + ahead`, a multiple of Items. A constant `ahead` costs no arithmetic.
  [[nodiscard]] LOGITKIT_DEVICE fetched fetch(int first, int ahead = 0) const {
    fetched raw{};
    const uint4* under = vectors_under(first) + (ahead / Items * vectors);
    if (has_vectors(first + ahead)) {
#pragma unroll
      for (int i = 0; i < vectors; ++i) raw.data[i] = __ldg(under + i);
    }
    return raw;
  }

  LOGITKIT_DEVICE void prefetch(int first) const {
    if (has_vectors(first)) asm volatile("prefetch.global.L2 [%0];" ::"l"(vectors_under(first)));
  }

  [[nodiscard]] LOGITKIT_DEVICE slice<Items> unpack(const fetched& raw, int first) const {
    slice<Items> out;
    out.first = first;
    if (static_cast<u32>(first) < plain_span_) {
      unpack_vectors<true>(raw, out);
    } else if (has_vectors(first)) {
      unpack_vectors<false>(raw, out);
    } else if (first < end_) {
#pragma unroll
      for (int i = 0; i < Items; ++i) out.values[i] = at(first + i);
    } else {
#pragma unroll
      for (float& x : out.values) x = -ieee::infinity;
    }
    return out;
  }

  [[nodiscard]] LOGITKIT_DEVICE slice<Items> load(int first) const { return unpack(fetch(first), first); }

  [[nodiscard]] LOGITKIT_DEVICE float at(int token) const {
    // Clamped, not skipped: a conditional load would pin its register through the loops around it.
    const int inside = min(token, end_ - 1);
    const T* logits = reinterpret_cast<const T*>(aligned_ + skew_);
    __builtin_assume(__isGlobal(logits));
    const float value =
        (*functor_)(ieee::multiply(dtype_traits<T>::widen(logits[inside]), scale_), row_, inside);
    return token < end_ ? value : -ieee::infinity;
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE bool has_vectors(int first) const {
    return static_cast<u32>(first - first_vector_slice_) < vector_span_;
  }

  [[nodiscard]] LOGITKIT_DEVICE const uint4* vectors_under(int first) const {
    return reinterpret_cast<const uint4*>(aligned_ + (std::int64_t{first} * item_bytes));
  }

  template <bool Plain>
  LOGITKIT_DEVICE void unpack_vectors(const fetched& raw, slice<Items>& out) const {
    u32 packed[words] = {};
#pragma unroll
    for (int i = 0; i < vectors; ++i) put(packed, i, raw.data[i]);
    if (!Plain && skew_ != 0) {
      // Fetched late to spare registers: it is the next lane's first vector, so it is in the cache.
      put(packed, vectors, __ldg(vectors_under(out.first) + vectors));
      shift_down(packed, skew_);
    }
#pragma unroll
    for (int i = 0; i < Items; ++i) out.values[i] = dtype_traits<T>::widen(item(packed, i));
    if constexpr (!Plain) {
#pragma unroll
      for (float& x : out.values) x = ieee::multiply(x, scale_);
    }
#pragma unroll
    for (int i = 0; i < Items; ++i) out.values[i] = (*functor_)(out.values[i], row_, out.first + i);
  }

  LOGITKIT_DEVICE static void put(u32 (&packed)[words], int vector, uint4 data) {
    packed[4 * vector] = data.x;
    packed[(4 * vector) + 1] = data.y;
    packed[(4 * vector) + 2] = data.z;
    packed[(4 * vector) + 3] = data.w;
  }

  // In the widest pieces that divide T: given memcpy, the compiler takes every word apart into bytes.
  LOGITKIT_DEVICE static T item(const u32 (&packed)[words], int i) {
    using piece = std::conditional_t<item_bytes % 4 == 0, u32,
                                     std::conditional_t<item_bytes % 2 == 0, std::uint16_t, std::uint8_t>>;
    constexpr int piece_bytes = sizeof(piece);
    cuda::std::array<piece, item_bytes / piece_bytes> pieces{};
#pragma unroll
    for (int j = 0; j < item_bytes / piece_bytes; ++j) {
      const auto byte = static_cast<u32>((i * item_bytes) + (j * piece_bytes));
      pieces[j] = static_cast<piece>(packed[byte / 4] >> (byte % 4 * 8));
    }
    return cuda::std::bit_cast<T>(pieces);
  }

  // In stages, because a run-time index would move the array out of registers.
  LOGITKIT_DEVICE static void shift_down(u32 (&packed)[words], u32 bytes) {
#pragma unroll
    for (int i = 0; i + 2 < words; ++i) packed[i] = (bytes & 8U) != 0 ? packed[i + 2] : packed[i];
#pragma unroll
    for (int i = 0; i + 1 < words; ++i) packed[i] = (bytes & 4U) != 0 ? packed[i + 1] : packed[i];
    if constexpr (alignof(T) < 4) {
#pragma unroll
      for (int i = 0; i + 1 < words; ++i) packed[i] = __funnelshift_r(packed[i], packed[i + 1], 8 * bytes);
    }
  }

  u32 skew_;  // How far the row starts after `aligned_`, in bytes.
  const char* aligned_;
  const Functor* functor_;
  float scale_ = 1.0F;
  int row_;
  int end_;
  int first_vector_slice_;
  u32 vector_span_;
  u32 plain_span_ = 0;  // Slices below it are aligned and need no scale.
};

}  // namespace logitkit::detail
