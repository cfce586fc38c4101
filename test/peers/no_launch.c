/* Stands in for the C library and does nothing, so that the rest of a call can be timed alone. */
#include <logitkit/logitkit.h>

/* NOLINTBEGIN(misc-unused-parameters) */
static const logitkit_result ok = {LOGITKIT_OK, ""};

logitkit_result logitkit_sample(const logitkit_logits* logits, const logitkit_params* params,
                                const logitkit_random* random, const logitkit_outputs* outputs,
                                logitkit_stream stream) {
  return ok;
}

logitkit_result logitkit_score(const logitkit_logits* logits, const logitkit_params* params,
                               const logitkit_targets* targets, const logitkit_outputs* outputs,
                               logitkit_stream stream) {
  return ok;
}

logitkit_result logitkit_softmax(const logitkit_logits* logits, const logitkit_params* params,
                                 const logitkit_softmax_outputs* outputs, logitkit_stream stream) {
  return ok;
}

logitkit_result logitkit_log_softmax(const logitkit_logits* logits, const logitkit_params* params,
                                     const logitkit_softmax_outputs* outputs, logitkit_stream stream) {
  return ok;
}

logitkit_result logitkit_top_k(const logitkit_logits* logits, const logitkit_top_k_params* params,
                               const logitkit_top_k_outputs* outputs, logitkit_stream stream) {
  return ok;
}

logitkit_result logitkit_verify(const logitkit_logits* logits, const logitkit_params* params,
                                const logitkit_drafts* drafts, const logitkit_random* random,
                                const logitkit_verify_outputs* outputs, logitkit_stream stream) {
  return ok;
}
/* NOLINTEND(misc-unused-parameters) */
