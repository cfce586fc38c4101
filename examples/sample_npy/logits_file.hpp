// A .npy array as rows of logits, in a dtype that the library takes.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>
#include <filesystem>
#include <variant>
#include <vector>

namespace example {

struct host_logits {
  std::int64_t rows = 0;
  std::int64_t vocab = 0;
  std::variant<std::vector<__half>, std::vector<float>> values;
};

/// The last dimension is the vocabulary, and the others flatten to rows. Errors name the file and the cause.
host_logits load_logits(const std::filesystem::path& path);

}  // namespace example
