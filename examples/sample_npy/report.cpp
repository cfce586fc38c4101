#include "report.hpp"

#include <nlohmann/json.hpp>

#include <fstream>
#include <iomanip>
#include <iostream>
#include <stdexcept>

namespace example {
namespace {

constexpr std::size_t draws_per_line = 4;  // Under a prompt.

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

template <class T>
std::vector<T> draws_of_row(const std::vector<T>& all, std::size_t row, std::size_t rows) {
  std::vector<T> draws;
  draws.reserve(all.size() / rows);
  for (std::size_t i = row; i < all.size(); i += rows) draws.push_back(all[i]);
  return draws;
}

}  // namespace

report::report(const options& chosen, const host_logits& logits)
    : json_(chosen.json),
      prompts_(read_lines(chosen.prompts_path, logits.rows, "rows")),
      vocabulary_(read_lines(chosen.vocabulary_path, logits.vocab, "tokens")) {}

void report::print_legend() const {
  if (json_) return;
  std::cout << "Entropy and each token's (log-prob) are in nats, before the temperature and the filters.\n";
}

void report::print(row_range batch, const drawn_batch& drawn) const {
  const std::size_t rows = drawn.status.size();
  for (std::size_t i = 0; i < rows; ++i) {
    const bool ok = drawn.status[i] == logitkit::row_status::ok;
    const drawn_row row{.index = batch.first + static_cast<std::int64_t>(i),
                        .status = drawn.status[i],
                        .entropy = drawn.entropy[i],
                        .tokens = ok ? draws_of_row(drawn.tokens, i, rows) : std::vector<std::int32_t>{},
                        .logprobs = ok ? draws_of_row(drawn.logprobs, i, rows) : std::vector<float>{}};
    if (json_) {
      print_json(row);
    } else {
      print_text(row);
    }
  }
}

// A float is written as the double that equals it, and as null if it is infinite, which JSON cannot hold.
void report::print_json(const drawn_row& row) {
  std::cout << nlohmann::ordered_json{{"row", row.index},
                                      {"status", to_string(row.status)},
                                      {"tokens", row.tokens},
                                      {"logprobs", row.logprobs}}
            << '\n';
}

void report::print_text(const drawn_row& row) const {
  if (prompts_.empty()) {
    std::cout << "row " << row.index;
  } else {
    std::cout << '\n' << prompts_[static_cast<std::size_t>(row.index)] << " ...";
  }
  if (row.status != logitkit::row_status::ok) {
    std::cout << ": flagged as " << to_string(row.status) << '\n';
    return;
  }
  std::cout << std::fixed << std::setprecision(3) << " (entropy " << row.entropy << "):";
  for (std::size_t draw = 0; draw < row.tokens.size(); ++draw) {
    if (!prompts_.empty()) std::cout << (draw % draws_per_line == 0 ? "\n " : " ");
    if (vocabulary_.empty()) {
      std::cout << ' ' << row.tokens[draw];
    } else {
      std::cout << " \"" << vocabulary_[static_cast<std::size_t>(row.tokens[draw])] << '"';
    }
    std::cout << " (" << row.logprobs[draw] << ')';
  }
  std::cout << '\n';
}

}  // namespace example
