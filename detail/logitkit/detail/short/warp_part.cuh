// A row so short that one warp holds it in registers. It stands in for a `row_part`, and needs no summaries.
#pragma once

#include <logitkit/detail/block/row_part.cuh>
#include <logitkit/detail/short/warp_row.cuh>

namespace logitkit::detail {

/// What a `team` is to a block of one warp.
struct lone_warp {
  LOGITKIT_DEVICE static int rank() { return 0; }
  LOGITKIT_DEVICE static bool is_warp(int /*index*/) { return true; }
  LOGITKIT_DEVICE static bool is_leader() { return true; }
  LOGITKIT_DEVICE static bool is_first_thread() { return thread_id() == 0; }

  template <std::size_t Count, class OverWarp>
  LOGITKIT_DEVICE static words<Count> reduce(words<Count> own, OverWarp over_warp) {
    return each_over_warp(own, over_warp);
  }
};

template <kernel_kind Kind, class Policy, logit_type T, class Functor>
class warp_part {
 public:
  static constexpr kernel_kind kind = Kind;
  static constexpr bool holds_values = true;
  static constexpr int threads = warp_threads;
  static constexpr int items = Policy::items_per_thread;
  static constexpr int loads = 1;
  using reader_t = row_reader<Kind, T, Functor, items>;
  using job_t = job_view<Kind>;
  using slice_t = slice<items>;
  using team_t = lone_warp;
  using memory_t = warp_memory;

  template <class FindRow>
  LOGITKIT_DEVICE warp_part(memory_t& memory, float* /*summaries*/, const part_shape& shape, FindRow find_row,
                            int slot, const Functor& functor, bool takes_logs, const held_tokens& held)
      : memory_(memory),
        shape_(shape),
        reader_(find_row(), shape.vocab, shape.vocab, slot, functor, takes_logs, held) {}

  [[nodiscard]] LOGITKIT_DEVICE memory_t& memory() const { return memory_; }
  [[nodiscard]] LOGITKIT_DEVICE static team_t team() { return {}; }
  [[nodiscard]] LOGITKIT_DEVICE reader_t& reader() { return reader_; }
  [[nodiscard]] LOGITKIT_DEVICE const reader_t& reader() const { return reader_; }
  [[nodiscard]] LOGITKIT_DEVICE int vocab() const { return reader_.end(); }
  [[nodiscard]] LOGITKIT_DEVICE bool has_logits() const { return reader_.loader().has_row(); }
  [[nodiscard]] LOGITKIT_DEVICE int groups() const { return shape_.groups; }
  [[nodiscard]] LOGITKIT_DEVICE static int first_token(int group) { return group * group_tokens; }
  [[nodiscard]] LOGITKIT_DEVICE bool holds(int token) const { return is_token(token, vocab()); }
  [[nodiscard]] LOGITKIT_DEVICE bias_index* index_for(int biases) const { return index_in(shape_, biases); }
  [[nodiscard]] LOGITKIT_DEVICE u32* mask_words(int /*row*/) const { return memory_.mask_words; }

  /// Needs none of the row's parameters.
  [[nodiscard]] LOGITKIT_DEVICE reader_t::fetched fetch() const { return reader_.loader().fetch(first()); }

  /// Keeps the processed values, and returns the key of the largest raw one.
  LOGITKIT_DEVICE u32 hold(const reader_t::fetched& raw, const processors* steps) {
    values_ = reader_.unpack_raw(raw, first());
    const u32 raw_key = row().top_key();
    reader_.set_processors(steps);
    reader_.process(values_);
    return raw_key;
  }

  /// As `row_part::view`.
  LOGITKIT_DEVICE void view(const processors* steps) {
    reader_.set_processors(steps);
    views_raw_ = job_t::has_serving && steps == nullptr;
  }

  /// This lane's slice of the values in view.
  [[nodiscard]] LOGITKIT_DEVICE slice_t values() const {
    return views_raw_ ? reader_.unpack_raw(fetch(), first()) : values_;
  }

  [[nodiscard]] LOGITKIT_DEVICE warp_row<items> row() const { return warp_row<items>(values()); }

  template <class Visit>
  LOGITKIT_DEVICE void revisit_from(rank_t /*floor*/, Visit visit) const {
    slice_t own = values();
    visit(own);
  }

 private:
  LOGITKIT_DEVICE static int first() { return lane_id() * items; }

  memory_t& memory_;
  const part_shape& shape_;
  reader_t reader_;
  slice_t values_{};
  bool views_raw_ = false;
};

}  // namespace logitkit::detail
