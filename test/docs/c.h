#pragma once

#include <logitkit/logitkit.h>

void check(logitkit_result result);

extern logitkit_stream stream;
extern int64_t rows, vocab, prompt_stride;
extern int32_t max_length;
extern float *d_logits, *d_temperatures;
extern int32_t *d_tokens, *d_histories, *d_prompts, *d_prompt_lengths;
extern uint32_t* d_counts;
extern uint8_t* d_status;
extern logitkit_random_state* d_states;
extern logitkit_sequence_state* d_sequence_states;
