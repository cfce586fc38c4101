// Biases, token lists and bitmasks, made on the device because large batches have gigabytes of them.
#pragma once

#include <logitkit/processors.hpp>

#include "device_memory.hpp"

namespace logitkit::bench {

/// Uniform from -2 to 2.
const float* random_biases(device_arrays& arrays, std::int64_t count);

/// For each row, token 0 and then distinct others from all over the vocabulary.
token_lists spread_lists(device_arrays& arrays, std::int64_t rows, std::int32_t length, std::int64_t vocab,
                         bool sorted = true);

/// Allows only the listed tokens.
token_bitmask bitmask_of(device_arrays& arrays, const token_lists& allowed, std::int64_t rows,
                         std::int64_t vocab);

}  // namespace logitkit::bench
