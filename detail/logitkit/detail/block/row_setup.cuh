// What a block reads of its request before the first pass, in the kernels that serve requests.
#pragma once

#include <logitkit/detail/block/list_masks.cuh>
#include <logitkit/detail/thread/processors.cuh>
#include <logitkit/detail/thread/row_address.cuh>

namespace logitkit::detail {

/// What the chores find out about a request.
namespace finding {
inline constexpr u32 invalid = 1U << 0U;
inline constexpr u32 finished = 1U << 1U;
/// By the parameters alone, like the next, so that a team agrees even if the state changes under it.
inline constexpr u32 processors = 1U << 2U;
inline constexpr u32 unbounded = 1U << 3U;  ///< A token without a sparse bias may rise.
inline constexpr u32 mask_lists = 1U << 4U;
inline constexpr u32 long_bias = 1U << 5U;

LOGITKIT_DEVICE u32 when(bool holds, u32 found) { return holds ? found : 0; }
}  // namespace finding

/// In shared memory. Each chore has a warp, so that their loads and their instruction fetches overlap.
class row_setup {
 public:
  processors steps;
  row_sequence sequence;
  row_address where;

  /// For every thread, and a barrier must follow. Warps 1 and 2 are left free.
  template <class Part>
  LOGITKIT_DEVICE void read(Part& part, const row_job& job, const row_address& address) {
    const auto run = [&](int index, int warp, auto chore) {
      if (!part.team().is_warp(warp)) return;
      const u32 found = chore();
      if (lane_id() == 0) findings_[index] = static_cast<std::uint8_t>(found);
    };
    run(0, 0, [&] { return read_sparse_bias(job.params.sparse_bias, address.slot); });
    run(1, 3, [&] { return read_grammar(part, job, address); });
    run(2, 4, [&] { return read_sequence<Part::kind>(job, address); });
    run(3, 5, [&] { return read_penalties(job, address.slot); });
    run(4, 6, [&] { return read_lists(job.params, address.slot); });
    run(5, 7, [&] { return read_dense(part, job, address); });
  }

  [[nodiscard]] LOGITKIT_DEVICE u32 findings() const {
    u32 all = 0;
#pragma unroll
    for (const std::uint8_t each : findings_) all |= each;
    return all;
  }

  /// What takes a further load, and can wait until the first processed value is needed. For every thread, and
  /// a barrier must follow. Warp 0 is left free.
  template <class Part>
  LOGITKIT_DEVICE void read_entries(Part& part, const sampling_params& params) {
    if (part.team().is_warp(1)) {
      const bool is_valid = mark_touched(part);
      if (lane_id() == 0) entries_are_valid_[0] = is_valid;
    }
    if (part.team().is_warp(2)) {
      const bool is_valid = sequence.has_valid_ids(part.vocab());
      if (lane_id() != 0) return;
      entries_are_valid_[1] = is_valid;
      if (params.sequences.counts != nullptr) steps.penalty.counts.prefetch_for_update();
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE u32 findings_of_entries() const {
    return finding::when(!entries_are_valid_[0] || !entries_are_valid_[1], finding::invalid);
  }

  [[nodiscard]] LOGITKIT_DEVICE int placeholder() const {
    return where.has_slot ? sequence.placeholder(steps.vocab) : 0;
  }

  /// Folds the masks that are lists, and indexes a long bias. For every thread, if the request is valid.
  /// Returns whether it still is.
  template <class Part>
  LOGITKIT_DEVICE bool read_long_lists(const Part& part, const sequences_view& sequences, int row) {
    return read_together<Part::threads>(this,
                                        {part.mask_words(row), part.first_token(0), part.reader().end()},
                                        sequence.history(sequences), part.index_for(steps.sparse.size()));
  }

 private:
  // For a whole warp. Returns whether the ids of a short bias are in range.
  template <class Part>
  LOGITKIT_DEVICE bool mark_touched(const Part& part) {
    const auto prefetch_logit = [&](int token) {
      if (part.holds(token)) prefetch_line(part.reader().loader().row() + token);
    };
    const bool is_valid =
        steps.sparse.is_long() || steps.sparse.prepare_short(steps.touched, part.vocab(), prefetch_logit);
    if (Part::job_t::has_drafts && steps.has_penalties) {
      const token_list pending = steps.pending.tokens;
#pragma unroll 1
      for (int i = lane_id(); i < pending.length; i += warp_threads) steps.touched.mark(pending.at(i));
    }
    return is_valid;
  }

  template <int Threads>
  LOGITKIT_DEVICE_CALL static bool read_together(row_setup* self, part_bitmap into, token_history history,
                                                 bias_index* index) {
    __builtin_assume(__isShared(self));
    processors& steps = self->steps;
    if (steps.sparse.is_long() && !steps.sparse.prepare_long<Threads>(steps.touched, index, steps.vocab))
      return false;
    if ((self->findings() & finding::mask_lists) == 0) return true;
    const bool is_valid =
        list_masker<Threads>(into, steps.allowed, steps.vocab).build(self->lists_, self->sequence, history);
    if (thread_id() == 0) steps.allowed = into.words;
    __syncthreads();
    return is_valid;
  }

  LOGITKIT_DEVICE u32 read_sparse_bias(const token_bias& all, int slot) {
    const token_list tokens = token_list::of(all.tokens, slot);
    if (lane_id() == 0) steps.sparse.set(tokens, all.values + (slot * all.tokens.stride));
    return finding::when(tokens.length < 0, finding::invalid) |
           finding::when(tokens.length > 0, finding::processors) |
           finding::when(tokens.length > max_short_biases, finding::long_bias);
  }

  template <class Part>
  LOGITKIT_DEVICE u32 read_grammar(const Part& part, const row_job& job, const row_address& address) {
    const token_bitmask& grammar = job.params.masks.grammar;
    const int given = grammar.row != nullptr ? grammar.row[address.slot] : address.row - address.step;
    const std::int64_t row = std::int64_t{given} + address.step;
    const bool is_asked = grammar.words != nullptr && given != -1;
    const bool is_on = is_asked && given >= 0 && row < grammar.rows;
    const u32* words = reinterpret_cast<const u32*>(grammar.words) + (row * grammar.stride);
    if (lane_id() == 0) {
      steps.allowed = is_on ? words : nullptr;
      if (is_on) prefetch_words(words + (part.first_token(0) / group_tokens), part.groups());
    }
    return finding::when(is_asked, is_on ? finding::processors : finding::invalid);
  }

  template <kernel_kind Kind>
  LOGITKIT_DEVICE u32 read_sequence(const row_job& job, const row_address& address) {
    row_sequence own = row_sequence::of(job.params, address.slot, address.pending);
    if (has(Kind, feature::beams)) own.make_room_for_pending(job.beams.view.max_new_tokens);
    if (lane_id() == 0) sequence = own;
    if (has_pending(Kind) && lane_id() == 0) {
      const sequence_state& state = own.state;
      steps.pending = {address.pending, state.repetition_start - state.length,
                       state.presence_start - state.length, state.frequency_start - state.length, nullptr};
      address.pending.prefetch();
      prefetch_range(address.pending.data, address.pending.length * sizeof(std::int32_t));
    }
    return finding::when(!own.is_valid, finding::invalid) |
           finding::when(own.is_over && address.has_slot, finding::finished) |
           finding::when(own.bans_end_ids && own.end_ids.length > 0, finding::mask_lists);
  }

  LOGITKIT_DEVICE u32 read_penalties(const row_job& job, int slot) {
    const penalty_params& asked = job.params.penalties;
    const penalties own{asked.repetition[slot], asked.presence[slot], asked.frequency[slot],
                        token_counts(job.params.sequences, job.counts, slot)};
    if (lane_id() == 0) {
      steps.penalty = own;
      steps.has_penalties = own.is_on();
    }
    return finding::when(!own.is_valid(), finding::invalid) |
           finding::when(own.is_on(), finding::processors) |
           finding::when(!own.only_lower(), finding::unbounded);
  }

  LOGITKIT_DEVICE u32 read_lists(const sampling_params& params, int slot) {
    const mask_lists own = mask_lists::of(params.masks, slot);
    const bool has_minimum = params.stop.min_new_tokens[slot] != 0;
    if (lane_id() == 0) lists_ = own;
    return finding::when(!own.is_valid(), finding::invalid) |
           finding::when(has_minimum, finding::processors) |
           finding::when(!own.is_empty(), finding::processors | finding::mask_lists);
  }

  template <class Part>
  LOGITKIT_DEVICE u32 read_dense(const Part& part, const row_job& job, const row_address& address) {
    const dense_bias& bias = job.params.bias;
    const auto* kept = Part::job_t::has_rest ? reinterpret_cast<const u32*>(job.targets.kept_mask) : nullptr;
    if (lane_id() == 0) {
      steps.bias = bias.data == nullptr ? nullptr : bias.data + (address.slot * bias.stride);
      steps.kept = kept == nullptr ? nullptr : kept + (address.row * mask_words(part.vocab()));
      steps.vocab = part.vocab();
      where = address;
    }
    return finding::when(!address.is_valid || !part.has_logits(), finding::invalid) |
           finding::when(bias.data != nullptr || kept != nullptr, finding::processors | finding::unbounded);
  }

  mask_lists lists_;
  alignas(8) std::uint8_t findings_[6];
  bool entries_are_valid_[2];
};

}  // namespace logitkit::detail
