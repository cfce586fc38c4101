// A drafter's logits, made from its target's.
#pragma once

#include "workloads.hpp"

namespace logitkit::bench {

inline constexpr std::int32_t drafts_per_request = 4;
inline constexpr std::int32_t target_rows_per_request = drafts_per_request + 1;

/// Writes a row for each draft of the first `requests`: its target row plus normal noise of 0.5. `drafted`
/// is fp32 if `widened`, and otherwise of the targets' dtype. It has their scale.
void write_draft_logits(const row_pool& targets, std::int64_t requests, void* drafted, bool widened);

}  // namespace logitkit::bench
