// What snippets take for granted. A page's own prelude includes this, and declares in manual::page what it
// adds or means otherwise.
#pragma once

#include <logitkit/sample.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace manual {

void check(logitkit::result result);

extern cudaStream_t stream;
extern std::int64_t rows, vocab, stride;
extern std::int32_t slots;
extern std::size_t bytes;
extern std::span<const std::int32_t> prompt;

extern logitkit::logits_view<__nv_bfloat16> logits;
extern logitkit::sampling_params params;
extern logitkit::sequences_view sequences;

extern __nv_bfloat16* d_logits;
extern float *d_temperature, *d_logprobs;
extern std::int32_t *d_tokens, *d_top_k, *d_end_ids, *d_prompts, *d_prompt_lengths;
extern std::int64_t prompt_stride;
extern logitkit::random_state *d_states, *d_random;
extern logitkit::row_status* d_status;
extern void* d_workspace;

/// Whatever an engine does with a result.
template <class... Values>
void send(const Values&... values);

}  // namespace manual
