// Prints rows of drawn tokens, as text or as JSON.
#pragma once

#include <string>
#include <vector>

#include "draw.hpp"

namespace example {

class report {
 public:
  /// Reads the prompts and the vocabulary, if any, and checks them against the shape of the logits.
  report(const options& chosen, const host_logits& logits);

  /// A flagged row is printed with no tokens, so that its placeholder is not mistaken for a draw.
  void print(row_range batch, const drawn_batch& drawn) const;

 private:
  void print_text(std::int64_t row, logitkit::row_status status,
                  const std::vector<std::int32_t>& tokens) const;

  bool json_;
  std::vector<std::string> prompts_;
  std::vector<std::string> vocabulary_;
};

}  // namespace example
