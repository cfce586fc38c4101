// Loads consecutive elements of a row as floats, by whole vectors at any alignment.
#pragma once

#include <logitkit/detail/thread/prefetch.cuh>
#include <logitkit/detail/thread/slice.cuh>
#include <logitkit/dtype.hpp>

#include <cuda/std/array>
#include <cuda/std/bit>

#include <type_traits>

namespace logitkit::detail {

/// Never touches memory outside the row's elements from `begin` to `length`.
template <logit_type T, int Items>
class slice_loader {
  static constexpr int vector_bytes = sizeof(uint4);
  static constexpr int item_bytes = sizeof(T);
  static constexpr int vectors = Items * item_bytes / vector_bytes;
  static constexpr int words = 4 * (vectors + 1);

 public:
  /// The aligned vectors under a slice, still in flight. Fetch several before widening the first.
  struct fetched {
    uint4 data[vectors];
  };

  /// Slices start at `origin`, or a multiple of Items from it. Those that pass `end` are not worth vectors.
  LOGITKIT_DEVICE slice_loader(const T* row, int length, int end, int origin, int begin = 0)
      : skew_(static_cast<u32>(reinterpret_cast<std::uintptr_t>(row + origin)) % vector_bytes),
        aligned_(reinterpret_cast<std::uintptr_t>(row) - skew_),
        vectors_from_(begin + overhang()),
        vector_span_(max(0, min(end, length - overhang()) - Items + 1 - vectors_from_)) {}

  [[nodiscard]] LOGITKIT_DEVICE const T* row() const {
    return static_cast<const T*>(__cvta_global_to_generic(aligned_ + skew_));
  }

  [[nodiscard]] LOGITKIT_DEVICE bool has_row() const { return aligned_ != 0; }
  [[nodiscard]] LOGITKIT_DEVICE bool is_skewed() const { return skew_ != 0; }

  /// So many tokens from `begin` on start slices that need no `realign`.
  [[nodiscard]] LOGITKIT_DEVICE u32 aligned_span() const { return skew_ == 0 ? vector_span_ : 0; }

  [[nodiscard]] LOGITKIT_DEVICE bool has_vectors(int first) const {
    return static_cast<u32>(first - vectors_from_) < vector_span_;
  }

  /// The slice that starts at `first + ahead`, or zeros. A constant `ahead` costs no arithmetic.
  [[nodiscard]] LOGITKIT_DEVICE fetched fetch(int first, int ahead = 0, bool wanted = true) const {
    fetched raw{};
    const uint4* under = vectors_under(first) + (ahead / Items * vectors);
    if (wanted && has_vectors(first + ahead)) {
#pragma unroll
      for (int i = 0; i < vectors; ++i) raw.data[i] = __ldg(under + i);
    }
    return raw;
  }

  LOGITKIT_DEVICE void prefetch(int first) const {
    if (has_vectors(first)) asm volatile("prefetch.global.L2 [%0];" ::"l"(vectors_under(first)));
  }

  LOGITKIT_DEVICE void prefetch_run(int first, int count) const {
    if (has_vectors(first + count - Items))
      prefetch_bytes(reinterpret_cast<std::uintptr_t>(vectors_under(first)), count * item_bytes);
  }

  /// Moves a skewed slice to the start of its vectors.
  LOGITKIT_DEVICE void realign(fetched& raw, int first) const {
    u32 packed[words] = {};
    put(packed, raw);
    // Fetched late to spare registers: it is the next lane's first vector, so it is in the cache.
    put(packed, vectors, has_vectors(first) ? __ldg(vectors_under(first) + vectors) : uint4{});
    shift_down(packed, skew_);
#pragma unroll
    for (int i = 0; i < vectors; ++i)
      raw.data[i] = {packed[4 * i], packed[(4 * i) + 1], packed[(4 * i) + 2], packed[(4 * i) + 3]};
  }

  LOGITKIT_DEVICE static void widen_aligned(const fetched& raw, slice<Items>& out) {
    u32 packed[words] = {};
    put(packed, raw);
    widen_words(packed, out);
  }

  /// For a slice that starts before `end`. From there on it repeats the last element.
  LOGITKIT_DEVICE void widen(fetched raw, int end, slice<Items>& out) const {
    if (!has_vectors(out.first)) [[unlikely]] {
      out.transform_in_turns([&](float /*old*/, int token) { return at(min(token, end - 1)); });
      return;
    }
    if (is_skewed()) realign(raw, out.first);
    widen_aligned(raw, out);
  }

  [[nodiscard]] LOGITKIT_DEVICE float at(int token) const { return dtype_traits<T>::widen(row()[token]); }

 private:
  // The vectors under a misaligned slice stick out on both sides.
  [[nodiscard]] LOGITKIT_DEVICE int overhang() const {
    return skew_ == 0 ? 0 : (vector_bytes + item_bytes - 1) / item_bytes;
  }

  [[nodiscard]] LOGITKIT_DEVICE const uint4* vectors_under(int first) const {
    const std::uintptr_t address = aligned_ + (std::int64_t{first} * item_bytes);
    return reinterpret_cast<const uint4*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  LOGITKIT_DEVICE static void put(u32 (&packed)[words], int vector, uint4 data) {
    packed[4 * vector] = data.x;
    packed[(4 * vector) + 1] = data.y;
    packed[(4 * vector) + 2] = data.z;
    packed[(4 * vector) + 3] = data.w;
  }

  LOGITKIT_DEVICE static void put(u32 (&packed)[words], const fetched& raw) {
#pragma unroll
    for (int i = 0; i < vectors; ++i) put(packed, i, raw.data[i]);
  }

  // In the widest pieces that divide T: given memcpy, the compiler takes every word apart into bytes.
  LOGITKIT_DEVICE static void widen_words(const u32 (&packed)[words], slice<Items>& out) {
    using piece = std::conditional_t<item_bytes % 4 == 0, u32,
                                     std::conditional_t<item_bytes % 2 == 0, std::uint16_t, std::uint8_t>>;
    constexpr int piece_bytes = sizeof(piece);
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      cuda::std::array<piece, item_bytes / piece_bytes> pieces{};
#pragma unroll
      for (int j = 0; j < item_bytes / piece_bytes; ++j) {
        const auto byte = static_cast<u32>((i * item_bytes) + (j * piece_bytes));
        pieces[j] = static_cast<piece>(packed[byte / 4] >> (byte % 4 * 8));
      }
      out.values[i] = dtype_traits<T>::widen(cuda::std::bit_cast<T>(pieces));
    }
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

  u32 skew_;                // How far a slice starts after its first vector, in bytes.
  std::uintptr_t aligned_;  // An integer, or the compiler adds and subtracts the skew again at every load.
  int vectors_from_;
  u32 vector_span_;
};

/// A slice that starts within a row. From its end on, it repeats the last element.
template <int Items, logit_type T>
LOGITKIT_DEVICE slice<Items> load_slice(const T* row, int length, int first) {
  slice<Items> out{first, {}};
  if constexpr (Items == 1) {
    out.values[0] = dtype_traits<T>::widen(row[first]);
  } else {
    const slice_loader<T, Items> loader(row, length, length, first);
    loader.widen(loader.fetch(first), length, out);
  }
  return out;
}

}  // namespace logitkit::detail
