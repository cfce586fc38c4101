// What changes a row before the temperature: bias, then penalties, then masks.
#pragma once

#include <logitkit/per_request.hpp>

#include <cstdint>

namespace logitkit {

/// A value to add to each logit, in fp32 on the device. -inf bans a token; NaN or +inf flags the row.
struct dense_bias {
  const float* data = nullptr;
  std::int64_t stride = 0;  ///< Between slots: at least the vocabulary, or 0 for one row that serves all.
};

/// Values to add to some logits, after the dense bias and in the list's order. A list of over 6144 is slow
/// unless it is sorted by token.
struct token_bias {
  token_lists tokens{};
  const float* values = nullptr;  ///< Laid out like the tokens.
};

/// These need `sequences` with `counts`. Which part of the history each one sees is set when the request is
/// loaded: by default repetition sees all of it, and the other two only what was generated. They apply in
/// this order, and leave alone a token that is at -inf or masked.
struct penalty_params {
  /// Divides a positive logit and multiplies a negative one, once for each distinct token. Finite and above
  /// 0.
  per_request<float> repetition = 1.0F;
  /// Is subtracted once for each distinct token. Finite.
  per_request<float> presence = 0.0F;
  /// Times the token's count, is subtracted. Finite.
  per_request<float> frequency = 0.0F;

  [[nodiscard]] __host__ __device__ constexpr bool may_apply() const noexcept {
    return repetition.may_differ_from(1) || presence.may_differ_from(0) || frequency.may_differ_from(0);
  }
};

/// A bitmask has this many words for each row. Token t is bit t % 32 of word t / 32, as in xgrammar.
__host__ __device__ constexpr std::int64_t mask_words(std::int64_t vocab) noexcept {
  return (vocab + 31) / 32;
}

/// xgrammar's token bitmask, in which 1 allows a token. Batch row `r` takes mask row `r`, unless `row` is
/// given.
struct token_bitmask {
  const std::int32_t* words = nullptr;
  std::int64_t rows = 0;
  std::int64_t stride = 0;  ///< In words: at least `mask_words(vocab)`, which 0 stands for.
  /// For each slot, the mask row of the request's first row, or -1 for no mask. Its other rows take the mask
  /// rows that follow.
  const std::int32_t* row = nullptr;
};

/// A token must pass all of these.
struct mask_params {
  token_bitmask grammar{};
  /// Only these tokens may be drawn. An empty list allows all.
  token_lists allowed{};
  token_lists banned{};
  /// The last token of each is banned when prompt and output end with the rest of it. Needs `sequences`.
  phrase_lists banned_sequences{};
  /// Bans what would repeat an n-gram of prompt and output. Not negative; off at 0. Needs `sequences`.
  per_request<std::int32_t> no_repeat_ngram = 0;
};

}  // namespace logitkit
