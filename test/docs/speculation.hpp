#pragma once

#include "context.hpp"

namespace manual::page {

extern std::int32_t requests, k;
extern __nv_bfloat16* d_draft_logits;
extern float* d_draft_probabilities;
extern std::int32_t *d_drafts, *d_emitted;

}  // namespace manual::page
