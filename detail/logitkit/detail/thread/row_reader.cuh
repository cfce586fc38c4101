// Turns each logit of a part into the value that is ranked: widened, scaled, and through the functor, which
// makes it raw, and then processed.
#pragma once

#include <logitkit/detail/logarithm.hpp>
#include <logitkit/detail/thread/processors.cuh>
#include <logitkit/policy.cuh>

namespace logitkit::detail {

template <kernel_kind Kind, logit_type T, class Functor, int Items>
class row_reader {
  using loader_t = slice_loader<T, Items>;

  // One-byte logits usually come with a scale.
  static constexpr bool always_scales = sizeof(T) == 1;
  static constexpr bool is_identity = std::is_same_v<Functor, identity>;
  static constexpr bool is_shard = has(Kind, feature::shards);

 public:
  using fetched = loader_t::fetched;

  /// In slices, tokens from `end` on read as -inf. Null logits are never fetched. Only a shard has `held`.
  LOGITKIT_DEVICE row_reader(const T* logits, int vocab, int end, int slot, const Functor& functor,
                             bool takes_logs, const held_tokens& held)
      : loader_(loader_for(logits, vocab, end, held)),
        held_(held),
        functor_(&functor),
        slot_(slot),
        end_(end),
        takes_logs_(takes_logs) {}

  /// Apart from the constructor, so that fetching need not wait for the row's parameters.
  LOGITKIT_DEVICE void set_scale(float scale) {
    scale_ = scale;
    plain_span_ = (always_scales || scale == 1.0F) && !takes_logs_ ? loader_.aligned_span() : 0;
  }

  /// Null for raw values.
  LOGITKIT_DEVICE void set_processors(const processors* steps) { processors_ = steps; }

  /// A reader whose slices start at `origin`, and not at multiples of Items.
  [[nodiscard]] LOGITKIT_DEVICE row_reader starting_at(int origin, int vocab) const {
    row_reader moved = *this;
    moved.loader_ = loader_t(loader_.row(), vocab, end_, origin);
    moved.set_scale(scale_);
    return moved;
  }

  [[nodiscard]] LOGITKIT_DEVICE const loader_t& loader() const { return loader_; }
  [[nodiscard]] LOGITKIT_DEVICE bool has_processors() const { return processors_ != nullptr; }
  [[nodiscard]] LOGITKIT_DEVICE int end() const { return end_; }

  /// Whether a slice takes no more than `realign` and `unpack_simple`.
  [[nodiscard]] LOGITKIT_DEVICE bool is_simple(int first) const {
    return loader_.has_vectors(first) && !takes_logs_ && (always_scales || scale_ == 1.0F);
  }

  /// Whether a slice takes more, or is past the end in a group that is not.
  [[nodiscard]] LOGITKIT_DEVICE bool is_awkward(int first) const {
    return !is_simple(first) && (first < end_ || (first & -group_tokens) < end_);
  }

  /// For vectors that are aligned or realigned.
  [[nodiscard]] LOGITKIT_DEVICE slice<Items> unpack_simple(const fetched& raw, int first) const {
    slice<Items> out{first, {}};
    loader_t::widen_aligned(raw, out);
    out.transform([&](float x, int token) {
      return (*functor_)(always_scales ? ieee::multiply(x, scale_) : x, slot_, min(token, end_ - 1));
    });
    return out;
  }

  [[nodiscard]] LOGITKIT_DEVICE slice<Items> unpack_raw(const fetched& raw, int first) const {
    slice<Items> out{first, {}};
    if (static_cast<u32>(first - (is_shard ? held_.begin : 0)) < plain_span_) [[likely]] {
      out = unpack_simple(raw, first);
    } else if (is_shard && first < end_) {
      out = unpack_in_shard(*this, raw, first);
    } else if (first < end_) {
      // A call keeps the rare ways to unpack out of the way of the usual one.
      if constexpr (has(Kind, feature::serving)) {
        out = called_scaled(loader_, raw, first, end_, scale_, takes_logs_);
      } else {
        out = scaled(loader_, raw, first, end_, scale_, takes_logs_);
      }
      out.transform([&](float x, int token) { return (*functor_)(x, slot_, min(token, end_ - 1)); });
      if (!is_identity && first + Items > end_) out.drop_from(end_);
    } else {
      out.transform([](float /*x*/, int /*token*/) { return -ieee::infinity; });
    }
    return out;
  }

  /// For a slice within a group.
  LOGITKIT_DEVICE void process(slice<Items>& raw) const {
    if (processors_ != nullptr && raw.first < end_) processors_->apply<Kind>(raw);
  }

  /// For any slice.
  LOGITKIT_DEVICE void process_anywhere(slice<Items>& raw) const {
    if (processors_ == nullptr || raw.first % Items == 0) return process(raw);
    if (raw.first < end_) processors_->apply_across_groups<Kind>(raw, end_);
  }

  [[nodiscard]] LOGITKIT_DEVICE slice<Items> unpack(const fetched& raw, int first) const {
    slice<Items> out = unpack_raw(raw, first);
    process(out);
    return out;
  }

  [[nodiscard]] LOGITKIT_DEVICE slice<Items> load(int first) const {
    return unpack(loader_.fetch(first), first);
  }

  /// Any token of the row, or in a shard of its part.
  [[nodiscard]] LOGITKIT_DEVICE float raw_at(int token) const {
    if constexpr (is_shard) {
      if (token < held_.begin || (token >= held_.end && held_.rest == nullptr)) return -ieee::infinity;
      if (token >= held_.end) return held_.rest[token % group_tokens];
    }
    const float scaled = ieee::multiply(loader_.at(token), scale_);
    return (*functor_)(takes_logs_ ? log_of_probability(scaled) : scaled, slot_, token);
  }

  [[nodiscard]] LOGITKIT_DEVICE float at(int token) const {
    // Clamped, not skipped: a conditional load would pin its register through the loops around it.
    const int inside = min(token, end_ - 1);
    const float raw = raw_at(inside);
    const float value = processors_ == nullptr ? raw : processors_->apply<Kind>(raw, inside);
    return token < end_ ? value : -ieee::infinity;
  }

 private:
  LOGITKIT_DEVICE static loader_t loader_for(const T* logits, int vocab, int end, const held_tokens& held) {
    if (!is_shard) return {logits, has(Kind, feature::serving) && logits == nullptr ? 0 : vocab, end, 0};
    if (logits == nullptr) return {logits, 0, end, 0};
    return {logits - held.offset, held.end, end, 0, held.begin};
  }

  LOGITKIT_DEVICE_CALL static slice<Items> unpack_in_shard(row_reader self, fetched raw, int first) {
    slice<Items> out{first, {}};
    if (self.loader_.has_vectors(first)) {
      out = scaled(self.loader_, raw, first, self.end_, self.scale_, self.takes_logs_);
      out.transform([&](float x, int token) { return (*self.functor_)(x, self.slot_, token); });
    } else {
      out.transform_in_turns(
          [&](float /*x*/, int token) { return token < self.end_ ? self.raw_at(token) : -ieee::infinity; });
    }
    return out;
  }

  LOGITKIT_DEVICE static slice<Items> scaled(const loader_t& loader, const fetched& raw, int first, int end,
                                             float scale, bool takes_logs) {
    slice<Items> out{first, {}};
    loader.widen(raw, end, out);
    out.transform([&](float x, int /*token*/) { return ieee::multiply(x, scale); });
    if ((has(Kind, feature::rest) || is_shard) && takes_logs) [[unlikely]] {
      out.transform_in_turns([](float x, int /*token*/) { return log_of_probability(x); });
    }
    if (is_identity && first + Items > end) out.drop_from(end);
    return out;
  }

  LOGITKIT_DEVICE_CALL static slice<Items> called_scaled(loader_t loader, fetched raw, int first, int end,
                                                         float scale, bool takes_logs) {
    return scaled(loader, raw, first, end, scale, takes_logs);
  }

  loader_t loader_;
  held_tokens held_;
  const Functor* functor_;
  const processors* processors_ = nullptr;
  float scale_ = 1.0F;
  int slot_;
  int end_;
  bool takes_logs_;
  u32 plain_span_ = 0;  // Slices in it are aligned, and need no scale or logarithm.
};

}  // namespace logitkit::detail
