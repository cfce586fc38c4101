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

  /// Says what the numbers in the text mean. JSON needs none.
  void print_legend() const;

  /// A flagged row is printed with no tokens, so that its placeholder is not mistaken for a draw.
  void print(row_range batch, const drawn_batch& drawn) const;

 private:
  struct drawn_row {
    std::int64_t index = 0;  ///< In the file.
    logitkit::row_status status = logitkit::row_status::ok;
    float entropy = 0;
    std::vector<std::int32_t> tokens;
    std::vector<float> logprobs;
  };

  static void print_json(const drawn_row& row);
  void print_text(const drawn_row& row) const;

  bool json_;
  std::vector<std::string> prompts_;
  std::vector<std::string> vocabulary_;
};

}  // namespace example
