// How long one call takes.
#pragma once

#include <string>

#include "draw.hpp"

namespace example {

/// Times a call on this batch. Returns lines of text with the figures and what they include.
std::string timing_note(const processor& where, const host_logits& logits, row_range batch,
                        const options& chosen);

}  // namespace example
