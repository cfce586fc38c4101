// The buffers of examples/quickstart.cpp.
#pragma once

#include "context.hpp"
#include "support.hpp"

namespace manual::page {

extern const example::device_buffer<float> logits;
extern const example::device_buffer<logitkit::random_state> states;
extern const example::device_buffer<std::int32_t> tokens;
extern const example::device_buffer<logitkit::row_status> status;

}  // namespace manual::page
