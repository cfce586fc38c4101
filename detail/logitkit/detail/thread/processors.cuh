// What turns a raw row into the one that is tempered and filtered.
#pragma once

#include <logitkit/detail/row_job.hpp>
#include <logitkit/detail/thread/slice_loader.cuh>

namespace logitkit::detail {

/// One row's. A mask adds -inf, and does not replace, so that it cannot hide a bad bias.
struct processors {
  const float* bias;
  const u32* mask;  ///< Only for slices that lie within a group.
  int vocab;

  LOGITKIT_DEVICE static processors of(const row_job& job, int row, int vocab) {
    const dense_bias& bias = job.params.bias;
    const auto* mask = reinterpret_cast<const u32*>(job.targets.kept_mask);
    return {bias.data == nullptr ? nullptr : bias.data + (row * bias.stride),
            mask == nullptr ? nullptr : mask + (row * mask_words(vocab)), vocab};
  }

  /// For a slice that starts within the row.
  template <int Items>
  LOGITKIT_DEVICE void apply(slice<Items>& logits) const {
    if (bias != nullptr) {
      const slice_loader<float, Items> loader(bias, vocab, vocab, logits.first);
      slice<Items> added{logits.first, {}};
      loader.widen(loader.fetch(logits.first), vocab, added);
#pragma unroll
      for (int i = 0; i < Items; ++i) logits.values[i] = ieee::add(logits.values[i], added.values[i]);
    }
    if (mask != nullptr) {
      const u32 allowed = allowed_from(logits.first);
#pragma unroll
      for (int i = 0; i < Items; ++i)
        logits.values[i] = masked(logits.values[i], allowed >> static_cast<u32>(i));
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE float apply(float logit, int token) const {
    if (bias != nullptr) logit = ieee::add(logit, __ldg(bias + token));
    return mask == nullptr ? logit : masked(logit, allowed_from(token));
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE u32 allowed_from(u32 token) const {
    return __ldg(mask + (token / group_tokens)) >> (token % group_tokens);
  }

  LOGITKIT_DEVICE static float masked(float logit, u32 allowed) {
    return (allowed & 1U) != 0 ? logit : ieee::add(logit, -ieee::infinity);
  }
};

}  // namespace logitkit::detail
