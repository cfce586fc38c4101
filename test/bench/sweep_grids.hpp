// What the sweep times. Each axis varies around a few base cases, since all combinations would take hours.
#pragma once

#include <vector>

#include "cases.hpp"

namespace logitkit::bench {

std::vector<grid> sweep_grids();

/// In each, either the vocabulary or the batch grows to ten times its first value.
std::vector<grid> growth_grids();

}  // namespace logitkit::bench
