// What turns a raw row into the one that is tempered and filtered.
#pragma once

#include <logitkit/detail/kernel_kind.hpp>
#include <logitkit/detail/thread/normaliser.cuh>
#include <logitkit/detail/thread/penalties.cuh>
#include <logitkit/detail/thread/pending_tokens.cuh>
#include <logitkit/detail/thread/slice_loader.cuh>
#include <logitkit/detail/thread/sparse_bias.cuh>

namespace logitkit::detail {

/// One row's, in shared memory. What is null, false or empty is not applied. Slices lie within a group of the
/// block's part.
struct processors {
  group_filter touched;  ///< By the sparse bias or a pending token.
  sparse_bias sparse;
  penalties penalty;
  pending_tokens pending;
  linear_map to_logprob;  ///< For beams, which start with it.
  const float* bias;
  const u32* allowed;  ///< By the row's groups, but valid only in the part. It may be in shared memory.
  const u32* kept;
  int vocab;
  bool has_penalties;

  /// What memory holds on a group, still in flight. Fetch several before looking up the first.
  struct fetched {
    u32 allowed = UINT32_MAX;
    u32 kept = UINT32_MAX;
    token_counts::run seen{};
  };

  /// What that says of a slice's tokens, a bit for each.
  struct facts {
    u32 allowed;
    token_counts::run seen;
    u32 first_entry;  ///< Of a token that is both, and in flight in its turn.
  };

  [[nodiscard]] LOGITKIT_DEVICE bool is_only_mask() const {
    return bias == nullptr && kept == nullptr && !has_penalties && sparse.size() == 0;
  }

  template <kernel_kind Kind>
  [[nodiscard]] LOGITKIT_DEVICE fetched fetch(u32 token, bool masks = true) const {
    const u32 group = token / group_tokens;
    fetched raw;
    if (masks && allowed != nullptr) raw.allowed = allowed[group];
    if (has(Kind, feature::rest) && kept != nullptr) raw.kept = kept[group];
    raw.seen = penalty.counts.fetch(group, has_penalties);
    return raw;
  }

  template <int Items>
  [[nodiscard]] LOGITKIT_DEVICE facts look_up(const fetched& raw, u32 first, u32 count = Items) const {
    const u32 bits = (raw.allowed & raw.kept) >> (first % group_tokens);
    const token_counts::run seen = penalty.counts.part_of(raw.seen, first % group_tokens, count);
    return {bits, seen, penalty.counts.first_entry(seen, seen.seen & bits)};
  }

  /// What the processors start from.
  template <kernel_kind Kind>
  [[nodiscard]] LOGITKIT_DEVICE float input(float raw) const {
    return has(Kind, feature::beams) ? to_logprob(raw) : raw;
  }

  template <int Items>
  LOGITKIT_DEVICE void add_dense_bias(slice<Items>& logits) const {
    logits.add(load_slice<Items>(bias, vocab, logits.first));
  }

  /// To `count` tokens of a group, after the slice's first `skipped`.
  template <int Items>
  LOGITKIT_DEVICE void add_sparse_bias(slice<Items>& logits, u32 skipped = 0, u32 count = Items) const {
    const auto first = static_cast<int>(logits.first + skipped);
    if (!touched.has(first)) [[likely]]
      return;
    // A call that took the whole slice would need the registers of a pass.
#pragma unroll 1
    for (u32 left = Items == 1 ? 1 : biased_bits(this, first, count) << skipped; left != 0;
         left &= left - 1) {
      const int offset = first_bit(left);
      logits.replace(left & (0 - left), biased(this, logits.pick(offset), logits.first + offset));
    }
  }

  template <kernel_kind Kind, int Items>
  LOGITKIT_DEVICE void mask_and_penalise(slice<Items>& logits, const facts& known) const {
    logits.mask(known.allowed);
    if constexpr (has_pending(Kind)) {
      if (has_penalties && touched.has(logits.first)) [[unlikely]] {
        logits = penalised_with_pending(this, logits, known.seen, known.allowed);
        return;
      }
    }
    penalty.apply(logits, known.seen, known.allowed, known.first_entry);
  }

  /// A call, since it would be in a pass's way when there are no processors.
  template <kernel_kind Kind, int Items>
  LOGITKIT_DEVICE void apply(slice<Items>& logits) const {
    logits = applied<Kind>(this, logits, true);
  }

  /// For a slice that starts before the part's `end`, and not at a multiple of its length.
  template <kernel_kind Kind, int Items>
  LOGITKIT_DEVICE void apply_across_groups(slice<Items>& logits, int end) const {
    logits = applied_across_groups<Kind>(this, logits, end);
  }

  /// For a token of the part, or any token of the row that `is_allowed` for sure.
  template <kernel_kind Kind>
  [[nodiscard]] LOGITKIT_DEVICE float apply(float logit, int token, bool is_allowed = false) const {
    return applied<Kind>(this, slice<1>{token, {logit}}, !is_allowed).values[0];
  }

 private:
  template <kernel_kind Kind, int Items>
  LOGITKIT_DEVICE_CALL static slice<Items> applied(const processors* self, slice<Items> logits, bool masks) {
    __builtin_assume(__isShared(self));
    const facts known = self->look_up<Items>(self->fetch<Kind>(logits.first, masks), logits.first);
    logits.transform([&](float x, int /*token*/) { return self->input<Kind>(x); });
    if (self->bias != nullptr) [[unlikely]]
      self->add_dense_bias(logits);
    self->add_sparse_bias(logits);
    self->mask_and_penalise<Kind>(logits, known);
    return logits;
  }

  template <kernel_kind Kind, int Items>
  LOGITKIT_DEVICE_CALL static slice<Items> applied_across_groups(const processors* self, slice<Items> logits,
                                                                 u32 end) {
    static_assert(!has_pending(Kind));
    __builtin_assume(__isShared(self));
    if (self->bias != nullptr) [[unlikely]]
      self->add_dense_bias(logits);
#pragma unroll 1
    for (u32 done = 0; done < Items && logits.first + done < end;) {
      const u32 first = logits.first + done;
      const u32 count = min(Items - done, group_tokens - (first % group_tokens));
      facts known = self->look_up<Items>(self->fetch<Kind>(first), first, count);
      known.allowed = ~((~known.allowed & low_bits(static_cast<int>(count))) << done);
      known.seen.seen <<= done;
      self->add_sparse_bias(logits, done, count);
      self->mask_and_penalise<Kind>(logits, known);
      done += count;
    }
    return logits;
  }

  LOGITKIT_DEVICE_CALL static u32 biased_bits(const processors* self, int first, u32 count) {
    __builtin_assume(__isShared(self));  // NOLINT(readability-implicit-bool-conversion)
    return self->sparse.bits_from(first, count);
  }

  LOGITKIT_DEVICE_CALL static float biased(const processors* self, float logit, int token) {
    __builtin_assume(__isShared(self));  // NOLINT(readability-implicit-bool-conversion)
    self->sparse.add_to(logit, token);
    return logit;
  }

  template <int Items>
  LOGITKIT_DEVICE_CALL static slice<Items> penalised_with_pending(const processors* self, slice<Items> logits,
                                                                  token_counts::run seen, u32 allowed) {
    __builtin_assume(__isShared(self));
    const u32 pending = self->pending.bits_from(logits.first, Items);
#pragma unroll 1
    for (u32 left = (seen.seen | pending) & allowed; left != 0; left &= left - 1) {
      const u32 bit = left & (0 - left);
      u32 entry = self->penalty.counts.first_entry(seen, seen.seen & bit);
      if ((pending & bit) != 0) entry = self->pending.merged_into(entry, logits.first + first_bit(bit));
      logits.replace(bit, self->penalty.penalised(logits.pick(first_bit(bit)), entry));
    }
    return logits;
  }
};

}  // namespace logitkit::detail
