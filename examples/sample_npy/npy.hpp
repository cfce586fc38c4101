// Reads the floating-point arrays that numpy.save writes.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <variant>
#include <vector>

namespace example::npy {

using values = std::variant<std::vector<__half>, std::vector<float>, std::vector<double>>;

struct header {
  std::vector<std::int64_t> shape;
  int item_bytes = 0;
  bool big_endian = false;
  bool fortran_order = false;
};

/// Failures are `std::runtime_error`s that name the cause.
class reader {
 public:
  /// Reads only the header, and checks it against the size of the file.
  explicit reader(const std::filesystem::path& path);

  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return header_.shape; }

  /// Every element, in C order and the machine's byte order. Call it once.
  [[nodiscard]] values read();

 private:
  std::ifstream file_;
  header header_;
  std::size_t count_ = 0;
};

}  // namespace example::npy
