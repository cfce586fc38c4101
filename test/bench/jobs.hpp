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

/// What a job is prepared for.
struct setting {
  std::int64_t rows;
  std::int64_t vocab;
  launch_options options;
};

struct job {
  std::function<call(const setting&)> prepare;
  std::string floor = "read_floor";  ///< The job that only moves as many bytes.
};

const std::map<std::string, job>& jobs();

}  // namespace logitkit::bench
