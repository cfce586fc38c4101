// The ranking of a row as integers: by value descending, then by id ascending.
#pragma once

#include <logitkit/detail/geometry.hpp>
#include <logitkit/detail/thread/inline.cuh>

namespace logitkit::detail {

/// A float's key orders like the float, with -0 equal to +0 and the canonical NaN above +inf. The next float
/// up has the next key.
LOGITKIT_DEVICE u32 key_of(float value) {
  const u32 bits = __float_as_uint(value);
  return static_cast<int>(bits) < 0 ? 0 - bits : bits | 0x80000000U;
}

LOGITKIT_DEVICE float value_of(u32 key) {
  return __uint_as_float(static_cast<int>(key) < 0 ? key ^ 0x80000000U : 0 - key);
}

inline constexpr u32 lowest_finite_key = 0x00800001U;
inline constexpr u32 infinity_key = 0xFF800000U;

/// A token's place in the ranking; larger is earlier. Every filter keeps the ranks from some cutoff up.
using rank_t = u64;

LOGITKIT_DEVICE rank_t rank_of(u32 key, int token) { return u64{key} << 32U | ~static_cast<u32>(token); }
LOGITKIT_DEVICE u32 key_of_rank(rank_t rank) { return static_cast<u32>(rank >> 32U); }
LOGITKIT_DEVICE int token_of_rank(rank_t rank) { return static_cast<int>(~static_cast<u32>(rank)); }

/// The cutoff that keeps every token with this key.
__host__ __device__ constexpr rank_t with_all_ties(u32 key) { return u64{key} << 32U | 0x80000000U; }

inline constexpr rank_t keep_all = with_all_ties(lowest_finite_key);

/// The lowest value that a cutoff keeps at a token.
LOGITKIT_DEVICE float lowest_kept(rank_t cutoff, int token) {
  return token <= token_of_rank(cutoff) ? value_of(key_of_rank(cutoff)) : value_of(key_of_rank(cutoff) + 1);
}

/// The cutoff of the tokens that are more likely than one, among those from `floor` up. Every kept token is
/// more likely than one that is not, even one with the same logit.
LOGITKIT_DEVICE rank_t floor_of_larger(rank_t own, rank_t floor) {
  return own < floor ? floor : with_all_ties(key_of_rank(own) + 1);
}

/// A stretch of the ranking: the tokens from `floor` up whose keys are at most `ceiling`.
struct window {
  rank_t floor;
  u32 ceiling;

  [[nodiscard]] LOGITKIT_DEVICE u32 floor_key() const { return key_of_rank(floor); }
  [[nodiscard]] LOGITKIT_DEVICE bool all_tied() const { return floor_key() == ceiling; }
  [[nodiscard]] LOGITKIT_DEVICE bool has_key(u32 key) const { return key >= floor_key() && key <= ceiling; }

  /// The part of this window with keys in [low, high].
  [[nodiscard]] LOGITKIT_DEVICE window clamped(u32 low, u32 high) const {
    return {max(floor, with_all_ties(low)), min(ceiling, high)};
  }
};

}  // namespace logitkit::detail
