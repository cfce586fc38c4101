// The work that is timed, by name.
#pragma once

#include <logitkit/launch_options.hpp>

#include <functional>
#include <map>
#include <string>

#include "workloads.hpp"

namespace logitkit::bench {

/// Enqueues one call. It owns that call's parameters and outputs.
using call = std::function<void(const any_logits&, cudaStream_t)>;

using job = std::function<call(std::int64_t rows, std::int64_t vocab, const launch_options&)>;

inline constexpr const char* read_floor = "read_floor";

const std::map<std::string, job>& jobs();

}  // namespace logitkit::bench
