// The command line.
#pragma once

#include <logitkit/params.hpp>

#include <cstdint>
#include <string>
#include <variant>

namespace example {

struct options {
  std::string logits_path;
  std::string prompts_path;
  std::string vocabulary_path;
  logitkit::sampling_params params;
  std::uint64_t seed = 0;
  std::int64_t draws = 1;
  bool json = false;
  bool time = false;
};

/// The options, or the exit code once help or an error has been printed.
std::variant<options, int> parse_options(int argc, char** argv);

}  // namespace example
