// The log-probs of given tokens, with no dense output: for prompts, and for RL trainers.
#pragma once

#include <logitkit/launch_options.hpp>
#include <logitkit/logits_view.hpp>
#include <logitkit/params.hpp>
#include <logitkit/result.hpp>
#include <logitkit/stats.hpp>

#include <cstdint>

namespace logitkit {

/// Device arrays.
struct score_targets {
  const std::int32_t* tokens = nullptr;  ///< One for each row. An id outside the vocabulary flags its row.
  /// Either of these, from `kept_set`, stands in for the filters: the final distribution is then the tempered
  /// one over that set, at temperature 1 if the row is greedy. A mask also serves logits that have changed
  /// since.
  const std::int32_t* kept_mask = nullptr;
  const kept_cutoff* cutoff = nullptr;
};

struct score_outputs {
  row_status* status = nullptr;  ///< Required.
  row_stats stats{};
};

/// Reports on each row's token the same bits as `sample` does when it draws that token. One launch, or two
/// if a kept mask comes with outputs of the tempered stage.
template <logit_type T, class Options = launch_options>
result score(logits_view<T> logits, const sampling_params& params, const score_targets& targets,
             const score_outputs& outputs, const Options& options, cudaStream_t stream) noexcept;

template <logit_type T>
result score(logits_view<T> logits, const sampling_params& params, const score_targets& targets,
             const score_outputs& outputs, cudaStream_t stream) noexcept {
  return score(logits, params, targets, outputs, launch_options{}, stream);
}

}  // namespace logitkit
