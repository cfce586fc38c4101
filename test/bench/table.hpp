// Times cases fully, and prints each beside its floor.
#pragma once

#include <string>
#include <vector>

#include "cases.hpp"

namespace logitkit::bench {

/// The table has a column for each of `teams`, and the CSV has the first.
void run_table(const std::vector<grid>& grids, const std::vector<int>& teams, recorded_logits& recorded,
               const std::string& csv_path);

}  // namespace logitkit::bench
