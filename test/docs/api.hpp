#pragma once

#include <logitkit/reference.hpp>
#include <logitkit/score.hpp>
#include <logitkit/softmax.hpp>
#include <logitkit/top_k.hpp>

#include "context.hpp"

namespace manual::page {

using namespace logitkit;

extern logits_view<float> host_logits;
extern float *d_probs, *d_masked, *d_bias, *d_temperatures, *d_values;
extern const float** d_pointers;
extern std::int32_t *d_bitmask, *d_mask, *d_ids, *d_lengths, *d_ranks;
extern std::uint64_t* d_seeds;

}  // namespace manual::page
