#pragma once

#include <logitkit/beams.hpp>

#include "context.hpp"

namespace manual::page {

extern std::int32_t max_width;
extern logitkit::beams_view beams;
extern logitkit::slot_list arrivals, ended;
extern std::int32_t *d_widths, *d_parents, *d_best;
extern logitkit::scored_sequence* d_scores;

}  // namespace manual::page
