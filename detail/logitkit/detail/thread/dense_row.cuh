// Stores floats into one row of a dense output, as its type.
#pragma once

#include <logitkit/detail/thread/slice.cuh>
#include <logitkit/softmax.hpp>

namespace logitkit::detail {

class dense_row {
 public:
  LOGITKIT_DEVICE dense_row(const dense_rows& rows, int row)
      : type_(rows.type),
        first_(static_cast<char*>(rows.data) + (row * rows.stride * element_bytes(rows.type))) {}

  [[nodiscard]] LOGITKIT_DEVICE dense_type type() const { return type_; }

  [[nodiscard]] LOGITKIT_DEVICE bool starts_at(const void* pointer) const { return first_ == pointer; }

  [[nodiscard]] LOGITKIT_DEVICE float largest() const {
    constexpr float largest_bf16 = 0x1.FEp127F;
    if (type_ == dense_type::f32) return ieee::largest;
    return type_ == dense_type::f16 ? 65504.0F : largest_bf16;
  }

  /// The first column from `column` on that starts a 32-byte sector.
  [[nodiscard]] LOGITKIT_DEVICE int aligned_from(int column) const {
    const u32 bytes = (0 - static_cast<u32>(reinterpret_cast<std::uintptr_t>(address(column)))) % 32;
    return column + static_cast<int>(type_ == dense_type::f32 ? bytes / 4 : bytes / 2);
  }

  LOGITKIT_DEVICE void store(std::int64_t column, float value) const {
    if (type_ == dense_type::f32) {
      *reinterpret_cast<float*>(address(column)) = value;
    } else {
      const u32 word =
          type_ == dense_type::f16 ? narrow<dense_type::f16>(value, 0) : narrow<dense_type::bf16>(value, 0);
      *reinterpret_cast<std::uint16_t*>(address(column)) = static_cast<std::uint16_t>(word);
    }
  }

  /// Stores the slices that end by `end`. For a whole warp whose lanes hold consecutive slices, from a sector
  /// on.
  template <dense_type Type, int Items>
  LOGITKIT_DEVICE void store_whole(const slice<Items>& values, int end) const {
    constexpr int count = Items * element_bytes(Type) / 4;
    u32 words[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      if constexpr (Type == dense_type::f32) {
        words[i] = __float_as_uint(values.values[i]);
      } else {
        words[i] = narrow<Type>(values.values[2 * i], values.values[(2 * i) + 1]);
      }
    }
    store_words<Items>(words, first_ + (std::int64_t{values.first} * element_bytes(Type)),
                       end - values.first);
  }

  /// The same for any type, and for the slice that `end` cuts.
  template <int Items>
  LOGITKIT_DEVICE void store(slice<Items> values, int end) const {
    if (type_ == dense_type::f32) store_whole<dense_type::f32>(values, end);
    if (type_ == dense_type::f16) store_whole<dense_type::f16>(values, end);
    if (type_ == dense_type::bf16) store_whole<dense_type::bf16>(values, end);
    if (values.first + Items > end && values.first < end) store_one_by_one(values, end);
  }

  /// At any alignment.
  template <int Items>
  LOGITKIT_DEVICE void store_one_by_one(slice<Items> values, int end) const {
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
    if constexpr (Type == dense_type::f16)
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    if constexpr (Type == dense_type::bf16)
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
  }

  // With a hint that spares the cache for the logits.
  LOGITKIT_DEVICE static void store_vector(void* to, const u32* words) {
    asm volatile("st.global.cs.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words[0]), "r"(words[1]),
                 "r"(words[2]), "r"(words[3])
                 : "memory");
  }

  // `room` is how many columns the part has from this slice on.
  template <int Items, int Words>
  LOGITKIT_DEVICE static void store_words(const u32 (&words)[Words], char* own, int room) {
    if constexpr (Words >= 8) {
      store_in_pairs<Items>(words, own, room);
    } else if (room >= Items) {
      if constexpr (Words == 4) store_vector(own, words);
      if constexpr (Words == 2) *reinterpret_cast<uint2*>(own) = {words[0], words[1]};
    }
  }

  // Two lanes write each sector together, first of the even one's slice and then of the odd one's. A store of
  // half a sector costs as much as a whole one.
  template <int Items, int Words>
  LOGITKIT_DEVICE static void store_in_pairs(const u32 (&words)[Words], char* own, int room) {
    const bool is_odd = lane_id() % 2 != 0;
    const int pair_room = is_odd ? room + Items : room;
    auto* pair = reinterpret_cast<uint4*>(own) + (is_odd ? 1 - (Words / 4) : 0);
#pragma unroll
    for (int vector = 0; vector < Words / 4; vector += 2) {
      u32 even[4];
      u32 odd[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const u32 low = words[(4 * vector) + i];
        const u32 high = words[(4 * vector) + 4 + i];
        const u32 traded = __shfl_xor_sync(all_lanes, is_odd ? low : high, 1);
        even[i] = is_odd ? traded : low;
        odd[i] = is_odd ? high : traded;
      }
      if (pair_room >= Items) store_vector(pair + vector, even);
      if (pair_room >= 2 * Items) store_vector(pair + vector + (Words / 4), odd);
    }
  }

  dense_type type_;
  char* first_;
};

}  // namespace logitkit::detail
