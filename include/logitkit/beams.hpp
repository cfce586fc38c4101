// Beam search by transformers' rules, with the bias, penalties, masks and stopping rules of `sample`.
#pragma once

#include <logitkit/admission.hpp>
#include <logitkit/launch_options.hpp>
#include <logitkit/logits_view.hpp>
#include <logitkit/params.hpp>
#include <logitkit/result.hpp>

#include <cstddef>
#include <cstdint>

namespace logitkit {

inline constexpr std::int32_t max_beam_width = 512;

/// When a search ends, once it has as many finished sequences as beams.
enum class early_stopping : std::uint8_t {
  heuristic,  ///< When the best beam, at its present length, scores no more than they. transformers' False.
  at_once,    ///< Then. transformers' True.
  never,      ///< When no beam can come to score more than they. transformers' "never".
};

/// By slot. A request's width is its `params.batch.row_count`. Neither it nor these may change during a
/// search.
struct beam_params {
  /// A sequence scores its summed log-prob / its generated length ^ this. Finite.
  per_request<float> length_penalty = 1.0F;
  per_request<early_stopping> stopping = early_stopping::heuristic;
};

/// One slot's search.
struct alignas(16) beam_state {
  std::int32_t generated = 0;  ///< By each beam.
  std::int32_t running = 1;    ///< How many beams there are, best first. Only their rows are read.
  std::int32_t finished = 0;   ///< How many sequences have been set aside.

  friend bool operator==(const beam_state&, const beam_state&) = default;
};

/// A finished sequence, or one that `best_beams` gives.
struct scored_sequence {
  float score = 0;
  float logprob_sum = 0;
  std::int32_t length = 0;  ///< Of what was generated, with its end id or stop sequence.
  finish_reason finish = finish_reason::none;

  friend bool operator==(const scored_sequence&, const scored_sequence&) = default;
};

/// Device arrays that hold the searches of as many slots as their `sequences_view`, which holds the prompts.
/// The running beams are in buffer `generated % 2`, and the tokens of finished sequences in buffer 2.
struct beams_view {
  std::int32_t max_width = 0;       ///< From 1 to `max_beam_width`.
  std::int32_t max_new_tokens = 0;  ///< From 1 to `max_sequence_length`. It is also a length limit.

  beam_state* states = nullptr;         ///< [slots]
  std::int32_t* tokens = nullptr;       ///< [slots][3][max_width][max_new_tokens]
  float* logprob_sums = nullptr;        ///< [slots][2][max_width]
  scored_sequence* finished = nullptr;  ///< [slots][max_width], in no order
};

/// Loads prompts, and starts a search from each. Two launches.
template <class State = beam_state>  // So that nvcc compiles the kernels only where this is called.
result start_beams(const sequences_view& sequences, const beams_view& beams, const slot_list& slots,
                   const histories& prompts, cudaStream_t stream) noexcept {
  slot_list unreported = slots;
  unreported.status = nullptr;
  if (slots.count > 0 && beams.states == nullptr) return result::invalid_argument("beams.states is null");
  const result loaded = load<std::void_t<State>>(sequences, slots, prompts, stream);
  return loaded ? scatter<State>(beams.states, unreported, State{}, stream) : loaded;
}

/// Device arrays by batch row: row `j` of a request describes its new beam `j`. Rows past its width are not
/// written. One within it that has no beam gets the request's placeholder token, itself as parent and the sum
/// -inf, as do all of a flagged or finished request's.
struct beam_outputs {
  std::int32_t* tokens = nullptr;
  std::int32_t* parents =
      nullptr;  ///< The row within the request that the beam continues, for the engine's cache.
  float* logprob_sums = nullptr;  ///< May be null.
  row_status* status = nullptr;   ///< [requests]
};

namespace detail {

/// The most tokens of one row that a step can need: a beam for each, and those that may finish instead. The
/// last two are the longest lists.
constexpr std::int64_t beam_candidates(std::int64_t width, std::int64_t end_ids,
                                       std::int64_t stops) noexcept {
  return width + end_ids + ((stops + 1) / 2);
}

constexpr std::int64_t beam_candidates(const sampling_params& params) noexcept {
  return beam_candidates(params.batch.rows_per_request, params.stop.end_ids.longest(),
                         params.stop.sequences.longest());
}

}  // namespace detail

/// The size of the `options.workspace` that `beam_step` needs.
constexpr std::size_t beam_workspace_bytes(std::int64_t rows, std::int64_t vocab,
                                           const sampling_params& params) noexcept {
  return workspace_bytes(rows, vocab) +
         static_cast<std::size_t>(rows * ((detail::beam_candidates(params) + 1) / 2) * 16);
}

/// Extends each request's beams by a token. `params.sequences` is required, and `rows_per_request` is the
/// widest width. The bias, penalties and masks apply to each beam's log-probs, which are not normalised
/// again; the temperature and the filters are ignored. When a search ends, its sequence gets a finish reason.
///
/// Two launches. It does not allocate, synchronise or throw, and a CUDA graph can capture it.
template <logit_type T, class Options = launch_options>
result beam_step(logits_view<T> logits, const sampling_params& params, const beam_params& search,
                 const beams_view& beams, const beam_outputs& outputs, const Options& options,
                 cudaStream_t stream) noexcept;

/// Device arrays, indexed like the slot list. Past the last sequence there is one of length 0 that scores
/// -inf.
struct best_beam_outputs {
  std::int32_t n = 1;  ///< From 1 to `max_width`.
  std::int32_t* tokens =
      nullptr;  ///< [count][n][max_new_tokens], without the prompt and padded with `no_token`.
  scored_sequence* sequences = nullptr;  ///< [count][n], best first.
};

/// Gives the best sequences of each slot. While a search goes on, its beams compete too, as they stand. One
/// launch.
template <class = void>
result best_beams(const sequences_view& sequences, const beams_view& beams, const beam_params& search,
                  const slot_list& slots, const best_beam_outputs& outputs, cudaStream_t stream) noexcept;

}  // namespace logitkit
