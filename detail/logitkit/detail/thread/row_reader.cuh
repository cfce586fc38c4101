// Reads part of a row at any alignment, and turns each logit into the value that is ranked.
#pragma once

#include <logitkit/detail/thread/slice.cuh>
#include <logitkit/dtype.hpp>

#include <cuda/std/bit>

#include <cstring>

namespace logitkit::detail {

template <logit_type T, class Functor, int Items>
class row_reader {
  static constexpr int vector_bytes = sizeof(uint4);
  static constexpr int item_bytes = sizeof(T);
  static constexpr int vectors = Items * item_bytes / vector_bytes;

 public:
  /// The aligned vectors under a slice, still in flight. Fetch several before unpacking the first.
  struct fetched {
    int first;
    uint4 data[vectors];
  };

  /// Tokens from `end` on read as -inf, and memory outside the row's `vocab` logits is never touched.
  __device__ row_reader(const T* logits, int vocab, int end, int row, float scale, const Functor& functor)
      : logits_(logits), functor_(functor), scale_(scale), row_(row), end_(end) {
    // The vectors under a misaligned slice stick out on both sides.
    const int overhang = skew() == 0 ? 0 : (vector_bytes + item_bytes - 1) / item_bytes;
    last_vector_slice_ = min(end, vocab - overhang) - Items;
  }

  [[nodiscard]] __device__ int end() const { return end_; }

  /// `first` is a multiple of Items.
  [[nodiscard]] __device__ fetched fetch(int first) const {
    fetched raw;
    raw.first = first;
    if (has_vectors(first)) {
#pragma unroll
      for (int i = 0; i < vectors; ++i) raw.data[i] = __ldg(vectors_under(first) + i);
    }
    return raw;
  }

  [[nodiscard]] __device__ slice<Items> unpack(const fetched& raw) const {
    slice<Items> out;
    out.first = raw.first;
    if (has_vectors(raw.first)) {
      unpack_vectors(raw, out);
    } else {
#pragma unroll
      for (float& x : out.values) x = -ieee::infinity;
      if (raw.first < end_) {
#pragma unroll
        for (int i = 0; i < Items; ++i) out.values[i] = at(raw.first + i);
      }
    }
    return out;
  }

  [[nodiscard]] __device__ slice<Items> load(int first) const { return unpack(fetch(first)); }

  [[nodiscard]] __device__ float at(int token) const {
    if (token >= end_) return -ieee::infinity;
    return functor_(ieee::multiply(dtype_traits<T>::widen(logits_[token]), scale_), row_, token);
  }

 private:
  [[nodiscard]] __device__ u32 skew() const { return reinterpret_cast<std::uintptr_t>(logits_) % vector_bytes; }

  [[nodiscard]] __device__ bool has_vectors(int first) const {
    return first <= last_vector_slice_ && (first > 0 || skew() == 0);
  }

  [[nodiscard]] __device__ const uint4* vectors_under(int first) const {
    return reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(logits_ + first) - skew());
  }

  __device__ void unpack_vectors(const fetched& raw, slice<Items>& out) const {
    u32 words[4 * (vectors + 1)];
    std::memcpy(words, raw.data, sizeof raw.data);
    if (skew() != 0) {
      // Fetched late to spare registers: it is the next lane's first vector, so it is in the cache.
      const uint4 next = __ldg(vectors_under(raw.first) + vectors);
      std::memcpy(words + (4 * vectors), &next, sizeof next);
      shift_down(words, skew());
    }
    struct {
      alignas(T) unsigned char bytes[sizeof(T)];
    } items[Items];
    std::memcpy(items, words, sizeof items);
#pragma unroll
    for (int i = 0; i < Items; ++i) out.values[i] = dtype_traits<T>::widen(cuda::std::bit_cast<T>(items[i]));
    if (scale_ != 1.0F) {
#pragma unroll
      for (float& x : out.values) x = ieee::multiply(x, scale_);
    }
#pragma unroll
    for (int i = 0; i < Items; ++i) out.values[i] = functor_(out.values[i], row_, raw.first + i);
  }

  // In stages, because a run-time index would move the array out of registers.
  template <int Words>
  __device__ static void shift_down(u32 (&words)[Words], u32 bytes) {
#pragma unroll
    for (int i = 0; i + 2 < Words; ++i) words[i] = (bytes & 8U) != 0 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i + 1 < Words; ++i) words[i] = (bytes & 4U) != 0 ? words[i + 1] : words[i];
    if constexpr (alignof(T) < 4) {
#pragma unroll
      for (int i = 0; i + 1 < Words; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * bytes);
    }
  }

  const T* logits_;
  const Functor& functor_;
  float scale_;
  int row_;
  int end_;
  int last_vector_slice_;
};

}  // namespace logitkit::detail
