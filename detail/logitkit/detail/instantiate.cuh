// For the library's own files. Each dtype has its own, so that they compile in parallel and link only when
// used.
#pragma once

#include <logitkit/logitkit.cuh>

#define LOGITKIT_INSTANTIATE_CALL(T, call, ...)                                                \
  template logitkit::result logitkit::call(logits_view<T>, __VA_ARGS__, const launch_options&, \
                                           cudaStream_t) noexcept

#define LOGITKIT_INSTANTIATE_DRAFTS_AND_BEAMS(T)                                                             \
  LOGITKIT_INSTANTIATE_CALL(T, verify, const sampling_params&, const draft_chains<T>&, const random_source&, \
                            const verify_outputs&);                                                          \
  LOGITKIT_INSTANTIATE_CALL(T, beam_step, const sampling_params&, const beam_params&, const beams_view&,     \
                            const beam_outputs&)

#define LOGITKIT_INSTANTIATE_SHARDS(T)                                                                   \
  template logitkit::result logitkit::sample_phase(                                                      \
      int, logits_view<T>, const vocab_shard&, shard_rank, const sampling_params&, const random_source&, \
      const sample_outputs&, const launch_options&, shard_exchange&, cudaStream_t) noexcept

#define LOGITKIT_INSTANTIATE(T)                                                                              \
  LOGITKIT_INSTANTIATE_CALL(T, sample, const sampling_params&, const random_source&, const sample_outputs&); \
  LOGITKIT_INSTANTIATE_CALL(T, score, const sampling_params&, const score_targets&, const score_outputs&);   \
  LOGITKIT_INSTANTIATE_CALL(T, top_k, const top_k_params&, const top_k_outputs&);                            \
  LOGITKIT_INSTANTIATE_CALL(T, softmax, const sampling_params&, const softmax_outputs&);                     \
  LOGITKIT_INSTANTIATE_CALL(T, log_softmax, const sampling_params&, const softmax_outputs&)
