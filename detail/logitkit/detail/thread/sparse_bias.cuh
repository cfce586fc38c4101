// One request's sparse bias.
#pragma once

#include <logitkit/detail/thread/bias_index.cuh>
#include <logitkit/detail/thread/group_filter.cuh>
#include <logitkit/detail/thread/slice.cuh>
#include <logitkit/detail/thread/token_list.cuh>
#include <logitkit/processors.hpp>

namespace logitkit::detail {

/// A short list is searched from end to end. A long one is indexed, or if that has no room and it is sorted,
/// bisected. One of the two `prepare` calls comes before any bias is added, and returns whether every id is
/// in range.
class sparse_bias {
 public:
  /// For one thread.
  LOGITKIT_DEVICE void set(token_list tokens, const float* values) {
    tokens_ = tokens;
    values_ = values;
    index_ = nullptr;
    bisects_ = false;
    tokens.prefetch();
  }

  [[nodiscard]] LOGITKIT_DEVICE bool is_long() const { return tokens_.length > max_short_biases; }

  /// For a whole warp. `foresee` gets each token.
  template <class Foresee>
  LOGITKIT_DEVICE bool prepare_short(group_filter& touched, int vocab, Foresee foresee) {
    static_assert(max_short_biases <= warp_threads);
    touched.clear();
    bool is_valid = true;
    bool may_repeat = false;
    if (lane_id() < tokens_.length) {
      const int token = tokens_.at(lane_id());
      is_valid = is_token(token, vocab);
      prefetch_line(values_ + lane_id());
      foresee(token);
      may_repeat = touched.mark(token);
    }
    may_repeat = ballot(may_repeat) != 0;
    if (lane_id() == 0) may_repeat_ = may_repeat;
    return ballot(!is_valid) == 0;
  }

  /// For every thread. `index` is null if it has no room.
  template <int Threads>
  LOGITKIT_DEVICE bool prepare_long(group_filter& touched, bias_index* index, int vocab) {
    const token_list tokens = tokens_;
    if (thread_id() < warp_threads) touched.clear();
    if (index != nullptr) index->clear<Threads>(tokens.length);
    __syncthreads();
    bool is_valid = true;
    bool is_sorted = true;
    constexpr int loads = 4;
#pragma unroll 1
    for (std::int64_t first = thread_id(); first < tokens.length; first += std::int64_t{loads} * Threads) {
      int token[loads];
      float value[loads];
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        const auto at =
            static_cast<int>(min(first + (std::int64_t{i} * Threads), std::int64_t{tokens.length} - 1));
        token[i] = tokens.at(at);
        value[i] = __ldg(values_ + at);
        is_sorted &= tokens.at(max(at - 1, 0)) <= token[i];
      }
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        is_valid &= is_token(token[i], vocab);
        const std::int64_t at = first + (std::int64_t{i} * Threads);
        if (at >= tokens.length || !is_valid) continue;
        touched.mark(token[i]);
        if (index != nullptr) index->add(at, token[i], value[i]);
      }
    }
    is_sorted = __syncthreads_and(static_cast<int>(is_sorted)) != 0;
    if (thread_id() == 0) {
      index_ = index;
      bisects_ = is_sorted;
      may_repeat_ = true;
    }
    return __syncthreads_and(static_cast<int>(is_valid)) != 0;
  }

  [[nodiscard]] LOGITKIT_DEVICE int size() const { return tokens_.length; }
  [[nodiscard]] LOGITKIT_DEVICE int token_at(int index) const { return tokens_.at(index); }

  /// Returns the index of the token's first entry, or -1. `entry` is that of any, or negative if none is
  /// known.
  LOGITKIT_DEVICE int add_to(float& logit, int token, int entry, const group_filter& touched) const {
    if (entry < 0 || may_repeat_) return touched.has(token) ? add_to(logit, token) : -1;
    logit = ieee::add(logit, __ldg(values_ + entry));
    return entry;
  }

  LOGITKIT_DEVICE int add_to(float& logit, int token) const {
    u32 first = UINT32_MAX;
    if (index_ != nullptr) {
      int entries = 0;
      float added = -0.0F;
      index().for_each_within(token, 1, [&](u32 at, u32 /*offset*/, float value) {
        ++entries;
        first = at;
        added = value;
      });
      // The index loses the list's order, in which several are added.
      if (entries <= 1) {
        logit = ieee::add(logit, added);
        return static_cast<int>(first);
      }
    }
    search(token, 1, [&](int at) {
      logit = ieee::add(logit, __ldg(values_ + at));
      first = min(first, static_cast<u32>(at));
    });
    return static_cast<int>(first);
  }

  /// A bit for each of `count` tokens within a group that has an entry.
  [[nodiscard]] LOGITKIT_DEVICE u32 bits_from(int first, u32 count) const {
    u32 bits = 0;
    if (index_ != nullptr) {
      index().for_each_within(first, count,
                              [&](u32 /*at*/, u32 offset, float /*value*/) { bits |= 1U << offset; });
    } else {
      search(first, count, [&](int at) { bits |= 1U << static_cast<u32>(tokens_.at(at) - first); });
    }
    return bits;
  }

 private:
  static constexpr int batch = 8;  // Entries whose loads overlap.

  [[nodiscard]] LOGITKIT_DEVICE bias_index& index() const {
    bias_index* own = index_;
    __builtin_assume(__isShared(own));  // NOLINT(readability-implicit-bool-conversion)
    return *own;
  }

  // In the list's order.
  template <class Visit>
  LOGITKIT_DEVICE void search(int first_token, u32 count, Visit visit) const {
    const token_list tokens = tokens_;
#pragma unroll 1
    for (int first = bisects_ ? first_from(first_token) : 0; first < tokens.length; first += batch) {
      u32 hits = 0;
      u32 offset = 0;
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        offset = static_cast<u32>((first + i < tokens.length ? tokens.at(first + i) : -1) - first_token);
        hits |= offset < count ? 1U << static_cast<u32>(i) : 0;
      }
#pragma unroll 1
      for (; hits != 0; hits &= hits - 1) visit(first + first_bit(hits));
      if (bisects_ && offset >= count) return;
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE int first_from(int token) const {
    int first = 0;
#pragma unroll 1
    for (int count = tokens_.length; count > 0;) {
      const int half = count / 2;
      const bool is_before = tokens_.at(first + half) < token;
      first += is_before ? half + 1 : 0;
      count = is_before ? count - half - 1 : half;
    }
    return first;
  }

  token_list tokens_;
  const float* values_;
  bias_index* index_;
  bool bisects_;
  bool may_repeat_;
};

}  // namespace logitkit::detail
