/* The C interface, for C99 and for other languages. Link logitkit-c. It needs no CUDA header.
 *
 * Each call is the C++ call of the same name, and members mean what they do there. Every pointer is to device
 * memory, but for those to the structs that begin with `size`. Set that to the struct's sizeof, and leave
 * the members that you do not need at zero, which always means the default. */
#ifndef LOGITKIT_LOGITKIT_H
#define LOGITKIT_LOGITKIT_H

/* NOLINTBEGIN(modernize-*,performance-enum-size) */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The same type as cudaStream_t and CUstream. */
typedef struct CUstream_st* logitkit_stream;

typedef struct logitkit_result {
  int32_t code;        /* A cudaError_t: LOGITKIT_OK, LOGITKIT_INVALID_ARGUMENT or the runtime's own. */
  const char* message; /* Never null, and never to be freed. */
} logitkit_result;

enum { LOGITKIT_OK = 0, LOGITKIT_INVALID_ARGUMENT = 1 };
enum { LOGITKIT_F32 = 1, LOGITKIT_F16 = 2, LOGITKIT_BF16 = 3, LOGITKIT_E4M3 = 4, LOGITKIT_E5M2 = 5 };
enum { LOGITKIT_STAGE_RAW = 0, LOGITKIT_STAGE_TEMPERED = 1, LOGITKIT_STAGE_FINAL = 2 };
enum { LOGITKIT_PURPOSE_SAMPLE = 0, LOGITKIT_PURPOSE_DRAFT = 1 };

enum {
  LOGITKIT_ROW_OK = 0,
  LOGITKIT_ROW_BAD_PARAMETER = 1,
  LOGITKIT_ROW_BAD_LOGIT = 2,
  LOGITKIT_ROW_BAD_BIAS = 3,
  LOGITKIT_ROW_NOTHING_TO_DRAW = 4,
  LOGITKIT_ROW_BAD_DRAFT = 5
};

enum {
  LOGITKIT_FINISH_NONE = 0,
  LOGITKIT_FINISH_ERROR = 1,
  LOGITKIT_FINISH_END_ID = 2,
  LOGITKIT_FINISH_STOP_SEQUENCE = 3,
  LOGITKIT_FINISH_LENGTH = 4
};

/* A parameter is LOGITKIT_VALUE(x) for all requests, LOGITKIT_ARRAY(p) with an element for each slot, or
 * zeroed for its default. */
#define LOGITKIT_VALUE(x) {(x), true, NULL}
#define LOGITKIT_ARRAY(p) {0, false, (p)}

typedef struct logitkit_float {
  float value;
  bool has_value;
  const float* array;
} logitkit_float;

typedef struct logitkit_int {
  int32_t value;
  bool has_value;
  const int32_t* array;
} logitkit_int;

typedef struct logitkit_bool {
  bool value;
  bool has_value;
  const bool* array;
} logitkit_bool;

/* A list of tokens for each slot, or with stride 0 one for all. Lists of sequences have -1 between them. */
typedef struct logitkit_lists {
  const int32_t* data;
  logitkit_int length;
  int64_t stride;
} logitkit_lists;

typedef struct logitkit_random_state {
  uint64_t seed;
  uint64_t position;
  uint32_t stream;
} logitkit_random_state;

/* An array of these must be aligned to 16 bytes. */
typedef struct logitkit_sequence_state {
  int32_t length;
  int32_t prompt_length;
  int32_t repetition_start;
  int32_t presence_start;
  int32_t frequency_start;
  uint8_t finish; /* LOGITKIT_FINISH_* */
  double logprob_sum;
} logitkit_sequence_state;

typedef struct logitkit_cutoff {
  float logit;
  int32_t token;
} logitkit_cutoff;

typedef struct logitkit_dense_rows {
  void* data;
  uint8_t dtype;   /* LOGITKIT_F32, LOGITKIT_F16 or LOGITKIT_BF16 */
  int64_t stride;  /* In elements. The vocabulary by default. */
  int64_t columns; /* How many to write in each row. The stride by default. */
} logitkit_dense_rows;

/* The structs from here on grow at their ends. A new member starts at or past the old sizeof. */

typedef struct logitkit_logits {
  size_t size;
  const void* data;
  uint8_t dtype; /* LOGITKIT_F32 to LOGITKIT_E5M2. It has no default. */
  int64_t rows;
  int64_t vocab;
  int64_t stride; /* In elements. The vocabulary by default. */
  bool are_probabilities;
  bool has_pointer_per_request;
  const void* const* pointers; /* In place of `data`: one for each row, or for each request. */
} logitkit_logits;

typedef struct logitkit_sequences {
  size_t size;
  int64_t slots;
  int64_t vocab;
  int32_t max_length;
  uint8_t logprobs_of; /* LOGITKIT_STAGE_* */
  bool omits_logprobs;
  logitkit_sequence_state* states; /* [slots] */
  int32_t* tokens;                 /* [slots][max_length] */
  float* logprobs;                 /* [slots][max_length], or null */
  uint32_t* counts;                /* [slots][logitkit_count_words(vocab, max_length)], for penalties */
  uint8_t* host_finish;            /* [slots] in mapped host memory, or null */
} logitkit_sequences;

typedef struct logitkit_params {
  size_t size;
  logitkit_float scale;
  logitkit_float temperature;
  logitkit_int top_k;
  logitkit_float top_p;
  logitkit_float min_p;
  logitkit_bool top_p_unfiltered;
  logitkit_bool min_p_last;
  logitkit_bool keep_ties;

  const float* bias;
  int64_t bias_stride; /* 0 for one row that serves all. */
  logitkit_lists sparse_bias_tokens;
  const float* sparse_bias_values;
  logitkit_float repetition_penalty;
  logitkit_float presence_penalty;
  logitkit_float frequency_penalty;

  const int32_t* grammar; /* xgrammar's bitmask. */
  int64_t grammar_rows;
  int64_t grammar_stride;
  const int32_t* grammar_row;
  logitkit_lists allowed;
  logitkit_lists banned;
  logitkit_lists banned_sequences;
  logitkit_int no_repeat_ngram;

  logitkit_lists end_ids;
  logitkit_lists stop_sequences;
  logitkit_int min_new_tokens;
  logitkit_int max_new_tokens;
  const logitkit_sequences* sequences;

  const int32_t* slots;
  int64_t slot_count;
  int32_t rows_per_request;
  bool logits_by_slot;
  bool dense_outputs_by_slot;
  logitkit_int row_count;
  logitkit_bool skip;

  void* workspace;
  size_t workspace_bytes;
} logitkit_params;

typedef struct logitkit_random {
  size_t size;
  logitkit_random_state* states;
  bool keeps_position; /* Then the next call draws the same again. */
  uint8_t purpose;     /* LOGITKIT_PURPOSE_* */
} logitkit_random;

/* Of `logitkit_sample` and `logitkit_score`. What is null is not computed. */
typedef struct logitkit_outputs {
  size_t size;
  int32_t* tokens; /* Required by `logitkit_sample`, and refused by `logitkit_score`. */
  uint8_t* status; /* Required. LOGITKIT_ROW_* */
  float* raw_logprob;
  float* tempered_logprob;
  float* final_logprob;
  uint8_t of; /* The stage that `rank` to `top_logprobs` describe. */
  int32_t top_n;
  int32_t* rank;
  float* entropy;
  float* log_sum_exp;
  int32_t* top_ids;    /* [rows][top_n] */
  float* top_logprobs; /* [rows][top_n] */
  int32_t* kept_mask;  /* [rows][(vocab + 31) / 32] */
  int32_t* kept_size;
  logitkit_cutoff* kept_cutoff;
} logitkit_outputs;

typedef struct logitkit_targets {
  size_t size;
  const int32_t* tokens;
  const int32_t* kept_mask;
  const logitkit_cutoff* kept_cutoff;
} logitkit_targets;

typedef struct logitkit_softmax_outputs {
  size_t size;
  logitkit_dense_rows values;
  logitkit_dense_rows logits;
  float* entropy;
  uint8_t* status;
} logitkit_softmax_outputs;

typedef struct logitkit_top_k_params {
  size_t size;
  int32_t k;
  logitkit_float scale;
  const float* bias;
  int64_t bias_stride;
} logitkit_top_k_params;

typedef struct logitkit_top_k_outputs {
  size_t size;
  int32_t* ids;  /* [rows][k] */
  float* values; /* [rows][k], or null */
  uint8_t* status;
} logitkit_top_k_outputs;

typedef struct logitkit_drafts {
  size_t size;
  const int32_t* tokens;      /* [requests][rows_per_request - 1] */
  const float* probabilities; /* A row for each draft. */
  const void* logits;         /* The same, in the target's dtype. These need a workspace. */
  int64_t stride;
  logitkit_float scale; /* From here on the drafter's, for `logits`. */
  logitkit_float temperature;
  logitkit_int top_k;
  logitkit_float top_p;
  logitkit_float min_p;
  logitkit_bool top_p_unfiltered;
  logitkit_bool min_p_last;
  logitkit_bool keep_ties;
} logitkit_drafts;

typedef struct logitkit_verify_outputs {
  size_t size;
  int32_t* tokens; /* [requests][rows_per_request] */
  int32_t* emitted;
  int32_t* accepted;
  float* logprobs; /* Laid out like the tokens. */
  uint8_t* status;
} logitkit_verify_outputs;

/* The slots to seed or load: those listed, or the first `count`. */
typedef struct logitkit_slots {
  size_t size;
  int64_t count;
  const int32_t* slots;
  int64_t slot_count;
  uint8_t* status;
} logitkit_slots;

/* One seed, with stream `first_stream + i` for the i-th slot of the list, or else `seeds[i]` and stream 0. */
typedef struct logitkit_seeds {
  size_t size;
  uint64_t seed;
  uint32_t first_stream;
  const uint64_t* seeds;
  logitkit_int position;
} logitkit_seeds;

/* In the order of the slot list. With no tokens, the slots are emptied. */
typedef struct logitkit_histories {
  size_t size;
  logitkit_lists tokens;
  logitkit_int prompt_length;
  const float* logprobs;
  logitkit_int repetition_start;
  logitkit_int presence_start;
  logitkit_int frequency_start;
} logitkit_histories;

/* Each of these enqueues its work on the stream, on the current device. `params` may be null for the
 * defaults, but for `logitkit_top_k`'s, and `random` may be null at temperature 0. */

logitkit_result logitkit_seed(logitkit_random_state* states, const logitkit_slots* slots,
                              const logitkit_seeds* seeds, logitkit_stream stream);

logitkit_result logitkit_load(const logitkit_sequences* sequences, const logitkit_slots* slots,
                              const logitkit_histories* histories, logitkit_stream stream);

logitkit_result logitkit_sample(const logitkit_logits* logits, const logitkit_params* params,
                                const logitkit_random* random, const logitkit_outputs* outputs,
                                logitkit_stream stream);

logitkit_result logitkit_score(const logitkit_logits* logits, const logitkit_params* params,
                               const logitkit_targets* targets, const logitkit_outputs* outputs,
                               logitkit_stream stream);

logitkit_result logitkit_softmax(const logitkit_logits* logits, const logitkit_params* params,
                                 const logitkit_softmax_outputs* outputs, logitkit_stream stream);

logitkit_result logitkit_log_softmax(const logitkit_logits* logits, const logitkit_params* params,
                                     const logitkit_softmax_outputs* outputs, logitkit_stream stream);

logitkit_result logitkit_top_k(const logitkit_logits* logits, const logitkit_top_k_params* params,
                               const logitkit_top_k_outputs* outputs, logitkit_stream stream);

logitkit_result logitkit_verify(const logitkit_logits* logits, const logitkit_params* params,
                                const logitkit_drafts* drafts, const logitkit_random* random,
                                const logitkit_verify_outputs* outputs, logitkit_stream stream);

/* Sizes for arguments that are in range, and 0 for others. */
int64_t logitkit_count_words(int64_t vocab, int32_t max_length);
size_t logitkit_workspace_bytes(int64_t rows, int64_t vocab);

/* Whether this build has kernels for the dtype. */
bool logitkit_has_dtype(uint8_t dtype);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
