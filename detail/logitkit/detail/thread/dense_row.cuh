// Stores floats into one row of a dense output, as its type.
#pragma once

#include <logitkit/detail/thread/slice.cuh>
#include <logitkit/softmax.hpp>

#ifndef STORE
#define STORE __stcs
#endif
namespace logitkit::detail {

class dense_row {
 public:
  static constexpr int sector_bytes = 32;

  LOGITKIT_DEVICE dense_row(const dense_rows& rows, int row)
      : type_(rows.type),
        first_(static_cast<char*>(rows.data) + (row * rows.stride * element_bytes(rows.type))) {}

  [[nodiscard]] LOGITKIT_DEVICE float largest() const {
    constexpr float largest_bf16 = 0x1.FEp127F;
    if (type_ == dense_type::f32) return ieee::largest;
    return type_ == dense_type::f16 ? 65504.0F : largest_bf16;
  }

  /// The first column from `column` on that starts a sector.
  [[nodiscard]] LOGITKIT_DEVICE int aligned_from(int column) const {
    const u32 bytes =
        (0 - static_cast<u32>(reinterpret_cast<std::uintptr_t>(address(column)))) % sector_bytes;
    return column + static_cast<int>(bytes / (type_ == dense_type::f32 ? 4 : 2));
  }

  LOGITKIT_DEVICE void store(std::int64_t column, float value) const {
    if (type_ == dense_type::f32) {
      *reinterpret_cast<float*>(address(column)) = value;
    } else {
      *reinterpret_cast<std::uint16_t*>(address(column)) = static_cast<std::uint16_t>(narrow(value, 0));
    }
  }

  /// The columns of a slice before `end`. For a whole warp whose lanes hold consecutive slices, from a sector
  /// on.
  template <int Items>
  LOGITKIT_DEVICE void store(slice<Items> values, int end) const {
    const int last_whole = end - Items;
    if (type_ == dense_type::f32) {
      u32 words[Items];
#pragma unroll
      for (int i = 0; i < Items; ++i) words[i] = __float_as_uint(values.values[i]);
      store_words<Items>(words, values.first, last_whole);
    } else {
      u32 words[Items / 2];
      if (type_ == dense_type::f16) {
        pack<dense_type::f16>(values, words);
      } else {
        pack<dense_type::bf16>(values, words);
      }
      store_words<Items>(words, values.first, last_whole);
    }
    if (values.first <= last_whole || values.first >= end) return;
    values.transform_in_turns([&](float x, int column) {
      if (column < end) store(column, x);
      return x;
    });
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE char* address(std::int64_t column) const {
    return first_ + (column * element_bytes(type_));
  }

  template <dense_type Type>
  LOGITKIT_DEVICE static u32 narrow(float low, float high) {
    u32 word = 0;
    if constexpr (Type == dense_type::f16) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    }
    return word;
  }

  [[nodiscard]] LOGITKIT_DEVICE u32 narrow(float low, float high) const {
    return type_ == dense_type::f16 ? narrow<dense_type::f16>(low, high)
                                    : narrow<dense_type::bf16>(low, high);
  }

  template <dense_type Type, int Items>
  LOGITKIT_DEVICE static void pack(const slice<Items>& values, u32 (&words)[Items / 2]) {
#pragma unroll
    for (int i = 0; i < Items / 2; ++i)
      words[i] = narrow<Type>(values.values[2 * i], values.values[(2 * i) + 1]);
  }

  // Stores the slices that start at or before `last_whole`, with a hint that they will not be read again
  // soon.
  template <int Items, int Words>
  LOGITKIT_DEVICE void store_words(const u32 (&words)[Words], int first, int last_whole) const {
    char* own = first_ + (std::int64_t{first} * (4 * Words / Items));
    if constexpr (Words == 2) {
      if (first <= last_whole) __stcs(reinterpret_cast<uint2*>(own), uint2{words[0], words[1]});
    } else if constexpr (Words == 4) {
      if (first <= last_whole)
        __stcs(reinterpret_cast<uint4*>(own), uint4{words[0], words[1], words[2], words[3]});
    } else {
#ifdef NO_SWAP
#pragma unroll
      for (int i = 0; i < Words; i += 4) {
        if (first <= last_whole)
          STORE(reinterpret_cast<uint4*>(own) + i / 4,
                uint4{words[i], words[i + 1], words[i + 2], words[i + 3]});
      }
#else
      // Two lanes write each sector together, first of the even one's slice and then of the odd one's. A
      // store of half a sector costs as much as a whole one.
      const bool is_odd = lane_id() % 2 != 0;
      const int pair_first = is_odd ? first - Items : first;
      auto* pair = reinterpret_cast<uint4*>(own) + (is_odd ? 1 - (Words / 4) : 0);
#pragma unroll
      for (int sector = 0; sector < Words / 8; ++sector) {
        u32 of_even[4];
        u32 of_odd[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const u32 low = words[(8 * sector) + i];
          const u32 high = words[(8 * sector) + 4 + i];
          const u32 traded = __shfl_xor_sync(all_lanes, is_odd ? low : high, 1);
          of_even[i] = is_odd ? traded : low;
          of_odd[i] = is_odd ? high : traded;
        }
        if (pair_first <= last_whole)
          STORE(pair + (2 * sector), uint4{of_even[0], of_even[1], of_even[2], of_even[3]});
        if (pair_first + Items <= last_whole)
          STORE(pair + (2 * sector) + (Words / 4), uint4{of_odd[0], of_odd[1], of_odd[2], of_odd[3]});
      }
#endif
    }
  }

  dense_type type_;
  char* first_;
};

}  // namespace logitkit::detail
