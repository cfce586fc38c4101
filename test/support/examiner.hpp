// Makes a trial's queries, and has every row of every answer examined.
#pragma once

#include <span>

#include "support/failure_log.hpp"
#include "support/judge.hpp"
#include "support/trial.hpp"

namespace logitkit::test {

/// `judges` has one for each of the trial's rows.
void examine_placements(const trial& plan, std::span<const judge> judges, failure_log& log);

}  // namespace logitkit::test
