// Stands in for the C library and does nothing, so that the rest of a call can be timed alone.
#include <logitkit/logitkit.h>

// NOLINTBEGIN(readability-named-parameter)
logitkit_result logitkit_sample(const logitkit_logits*, const logitkit_params*, const logitkit_random*,
                                const logitkit_outputs*, logitkit_stream) {
  return {LOGITKIT_OK, ""};
}

logitkit_result logitkit_score(const logitkit_logits*, const logitkit_params*, const logitkit_targets*,
                               const logitkit_outputs*, logitkit_stream) {
  return {LOGITKIT_OK, ""};
}

logitkit_result logitkit_softmax(const logitkit_logits*, const logitkit_params*,
                                 const logitkit_softmax_outputs*, logitkit_stream) {
  return {LOGITKIT_OK, ""};
}

logitkit_result logitkit_log_softmax(const logitkit_logits*, const logitkit_params*,
                                     const logitkit_softmax_outputs*, logitkit_stream) {
  return {LOGITKIT_OK, ""};
}

logitkit_result logitkit_top_k(const logitkit_logits*, const logitkit_top_k_params*,
                               const logitkit_top_k_outputs*, logitkit_stream) {
  return {LOGITKIT_OK, ""};
}

logitkit_result logitkit_verify(const logitkit_logits*, const logitkit_params*, const logitkit_drafts*,
                                const logitkit_random*, const logitkit_verify_outputs*, logitkit_stream) {
  return {LOGITKIT_OK, ""};
}
// NOLINTEND(readability-named-parameter)
