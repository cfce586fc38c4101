// Many draws from some rows, on the GPU or by the CPU reference. Row i uses stream i of the seed and draw d
// uses position d, so both give the same tokens.
#pragma once

#include <logitkit/logits_view.hpp>
#include <logitkit/result.hpp>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "logits_file.hpp"
#include "options.hpp"

namespace example {

struct processor {
  bool is_gpu = false;
  std::string description;
};

/// The current GPU if the library supports it, otherwise the CPU.
processor choose_processor();

struct row_range {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// The rows from `first` on that make up one call. They are limited, so that no file outgrows the GPU.
row_range batch_from(std::int64_t first, const host_logits& logits, const options& chosen);

/// Calls `work` with a view of the batch, in the dtype of the logits.
auto with_view(const host_logits& logits, row_range batch, auto work) {
  return std::visit(
      [&](const auto& values) {
        return work(
            logitkit::logits_view{values.data() + batch.first * logits.vocab, batch.count, logits.vocab});
      },
      logits.values);
}

/// Entropy and log-probs are raw: before the temperature and the filters.
struct drawn_batch {
  std::vector<logitkit::row_status> status;
  std::vector<float> entropy;
  std::vector<std::int32_t> tokens;  ///< Draw d of the batch's row r is at d * rows + r.
  std::vector<float> logprobs;       ///< One for each of `tokens`.
};

drawn_batch draw(const processor& where, const host_logits& logits, row_range batch, const options& chosen);

}  // namespace example
