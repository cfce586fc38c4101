#include "report.hpp"

#include <nlohmann/json.hpp>

#include <fstream>
#include <iostream>
#include <stdexcept>

namespace example {
namespace {

std::vector<std::string> read_lines(const std::string& path, std::int64_t expected, const std::string& what) {
  std::vector<std::string> lines;
  if (path.empty()) return lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  if (std::ssize(lines) != expected) {
    throw std::runtime_error(path + ": read " + std::to_string(lines.size()) +
                             " lines, but the logits have " + std::to_string(expected) + " " + what);
  }
  return lines;
}

void print_json(std::int64_t row, logitkit::row_status status, const std::vector<std::int32_t>& tokens) {
  std::cout << nlohmann::ordered_json{{"row", row}, {"status", to_string(status)}, {"tokens", tokens}}
            << '\n';
}

}  // namespace

report::report(const options& chosen, const host_logits& logits)
    : json_(chosen.json),
      prompts_(read_lines(chosen.prompts_path, logits.rows, "rows")),
      vocabulary_(read_lines(chosen.vocabulary_path, logits.vocab, "tokens")) {}

void report::print(row_range batch, const drawn_batch& drawn) const {
  const std::size_t rows = drawn.status.size();
  for (std::size_t row = 0; row < rows; ++row) {
    const logitkit::row_status status = drawn.status[row];
    std::vector<std::int32_t> tokens;
    if (status == logitkit::row_status::ok) {
      for (std::size_t i = row; i < drawn.tokens.size(); i += rows) tokens.push_back(drawn.tokens[i]);
    }
    const std::int64_t row_in_file = batch.first + static_cast<std::int64_t>(row);
    if (json_) {
      print_json(row_in_file, status, tokens);
    } else {
      print_text(row_in_file, status, tokens);
    }
  }
}

void report::print_text(std::int64_t row, logitkit::row_status status,
                        const std::vector<std::int32_t>& tokens) const {
  if (prompts_.empty()) {
    std::cout << "row " << row << ':';
  } else {
    std::cout << '\n' << prompts_[static_cast<std::size_t>(row)] << " ...\n ";
  }
  if (status != logitkit::row_status::ok) std::cout << " flagged as " << to_string(status);
  for (const std::int32_t token : tokens) {
    if (vocabulary_.empty()) {
      std::cout << ' ' << token;
    } else {
      std::cout << " \"" << vocabulary_[static_cast<std::size_t>(token)] << '"';
    }
  }
  std::cout << '\n';
}

}  // namespace example
