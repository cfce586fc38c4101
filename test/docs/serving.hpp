#pragma once

#include "context.hpp"

namespace manual::page {

extern std::int32_t count;
extern std::int32_t *d_new_slots, *d_slot_of_row, *d_end_id_counts, *d_new_end_ids, *d_new_end_id_counts;
extern float* d_new_temperatures;
extern std::uint64_t* d_new_seeds;
extern bool* d_skip;
extern logitkit::row_status* d_admission_status;

}  // namespace manual::page
