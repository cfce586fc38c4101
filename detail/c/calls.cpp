// The functions that the C library exports.
#include <logitkit/score.hpp>
#include <logitkit/top_k.hpp>
#include <logitkit/verify.hpp>

#include "arguments.hpp"
#include "dtypes.hpp"

using namespace logitkit;
using namespace logitkit::c;

namespace {

// The C++ calls are noexcept, so a refusal is all that can be thrown.
template <class Call>
logitkit_result outcome_of(Call call) noexcept {
  try {
    const result outcome = call();
    return {outcome.code(), outcome.message()};
  } catch (const refusal& refused) {
    return {LOGITKIT_INVALID_ARGUMENT, refused.message};
  }
}

template <class Use>
logitkit_result on_logits(const logitkit_logits* logits, const logitkit_params* params, Use use) noexcept {
  return outcome_of([&] {
    const settings given = settings_of(params);
    return with_logits(logits, [&](auto view) { return use(view, given.params, given.options); });
  });
}

score_targets targets_of(const logitkit_targets* given) {
  const auto targets = LOGITKIT_C_READ(targets, given);
  return {targets.tokens, targets.kept_mask, reinterpret_cast<const kept_cutoff*>(targets.kept_cutoff)};
}

top_k_params params_of(const logitkit_top_k_params* given) {
  const auto params = LOGITKIT_C_READ(params, given);
  top_k_params to{.k = params.k, .bias = {params.bias, params.bias_stride}};
  LOGITKIT_C_ASSIGN(to.scale, params.scale);
  return to;
}

top_k_outputs top_k_outputs_of(const logitkit_top_k_outputs* given) {
  const auto outputs = LOGITKIT_C_READ(outputs, given);
  return {outputs.ids, outputs.values, status_of(outputs.status)};
}

verify_outputs verify_outputs_of(const logitkit_verify_outputs* given) {
  const auto outputs = LOGITKIT_C_READ(outputs, given);
  return {outputs.tokens, outputs.emitted, outputs.accepted, outputs.logprobs, status_of(outputs.status)};
}

template <class T>
draft_chains<T> drafts_of(const logitkit_drafts* given) {
  const auto drafts = LOGITKIT_C_READ(drafts, given);
  draft_chains<T> to{drafts.tokens, drafts.probabilities, static_cast<const T*>(drafts.logits),
                     drafts.stride};
  LOGITKIT_C_ASSIGN_FILTERS(to.params, drafts);
  return to;
}

bool is_vocab(std::int64_t vocab) { return vocab >= 1 && vocab <= max_vocab; }

}  // namespace

logitkit_result logitkit_seed(logitkit_random_state* states, const logitkit_slots* slots,
                              const logitkit_seeds* seeds, logitkit_stream stream) {
  return outcome_of([&] {
    const auto given = LOGITKIT_C_READ(seeds, seeds);
    const auto seed_from = [&](auto source) {
      assign(source.position, given.position, LOGITKIT_C_MALFORMED(seeds.position));
      return seed(reinterpret_cast<random_state*>(states), slots_of(slots), source, stream);
    };
    if (given.seeds == nullptr) return seed_from(shared_seed{given.seed, given.first_stream});
    require(given.seed == 0 && given.first_stream == 0, "seeds.seeds excludes seed and first_stream");
    return seed_from(seed_per_request{given.seeds});
  });
}

logitkit_result logitkit_load(const logitkit_sequences* sequences, const logitkit_slots* slots,
                              const logitkit_histories* histories, logitkit_stream stream) {
  return outcome_of(
      [&] { return load(sequences_of(sequences), slots_of(slots), histories_of(histories), stream); });
}

logitkit_result logitkit_sample(const logitkit_logits* logits, const logitkit_params* params,
                                const logitkit_random* random, const logitkit_outputs* outputs,
                                logitkit_stream stream) {
  return on_logits(logits, params, [&](auto view, const auto& asked, const auto& options) {
    return sample(view, asked, random_of(random), outputs_of(outputs), options, stream);
  });
}

logitkit_result logitkit_score(const logitkit_logits* logits, const logitkit_params* params,
                               const logitkit_targets* targets, const logitkit_outputs* outputs,
                               logitkit_stream stream) {
  return on_logits(logits, params, [&](auto view, const auto& asked, const auto& options) {
    const sample_outputs to = outputs_of(outputs);
    require(to.tokens == nullptr, "outputs.tokens must be null: the tokens to score go in targets");
    return score(view, asked, targets_of(targets), {to.status, to.stats}, options, stream);
  });
}

logitkit_result logitkit_softmax(const logitkit_logits* logits, const logitkit_params* params,
                                 const logitkit_softmax_outputs* outputs, logitkit_stream stream) {
  return on_logits(logits, params, [&](auto view, const auto& asked, const auto& options) {
    return softmax(view, asked, outputs_of(outputs, view.vocab), options, stream);
  });
}

logitkit_result logitkit_log_softmax(const logitkit_logits* logits, const logitkit_params* params,
                                     const logitkit_softmax_outputs* outputs, logitkit_stream stream) {
  return on_logits(logits, params, [&](auto view, const auto& asked, const auto& options) {
    return log_softmax(view, asked, outputs_of(outputs, view.vocab), options, stream);
  });
}

logitkit_result logitkit_top_k(const logitkit_logits* logits, const logitkit_top_k_params* params,
                               const logitkit_top_k_outputs* outputs, logitkit_stream stream) {
  return outcome_of([&] {
    return with_logits(
        logits, [&](auto view) { return top_k(view, params_of(params), top_k_outputs_of(outputs), stream); });
  });
}

logitkit_result logitkit_verify(const logitkit_logits* logits, const logitkit_params* params,
                                const logitkit_drafts* drafts, const logitkit_random* random,
                                const logitkit_verify_outputs* outputs, logitkit_stream stream) {
  return on_logits(logits, params, [&]<class T>(logits_view<T> view, const auto& asked, const auto& options) {
    return verify(view, asked, drafts_of<T>(drafts), random_of(random), verify_outputs_of(outputs), options,
                  stream);
  });
}

int64_t logitkit_count_words(int64_t vocab, int32_t max_length) {
  const bool in_range = is_vocab(vocab) && max_length >= 1 && max_length <= max_sequence_length;
  return in_range ? count_words(vocab, max_length) : 0;
}

size_t logitkit_workspace_bytes(int64_t rows, int64_t vocab) {
  return is_vocab(vocab) && rows >= 0 && rows <= max_rows ? workspace_bytes(rows, vocab) : 0;
}

bool logitkit_has_dtype(uint8_t dtype) {
  return with_dtype(dtype, [](auto /*element*/) { return result{}; }).ok();
}
