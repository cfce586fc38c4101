// Times every call briefly on inputs that nothing was tuned for, and ranks them by time over the floor.
#pragma once

#include <string>

#include "cases.hpp"

namespace logitkit::bench {

/// Runs the cases that have one of `only`'s values on each axis that is not empty. Returns whether none
/// failed.
bool run_sweep(const grid& only, recorded_logits& recorded, const std::string& csv_path);

}  // namespace logitkit::bench
