// What is read of version 1 of DLPack's ABI. Through it, one build serves every PyTorch.
#pragma once

#include <cstdint>

namespace logitkit_torch::dlpack {

inline constexpr std::uint32_t major_version = 1;
inline constexpr std::int32_t cuda = 2;

struct dtype {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes = 1;

  bool operator==(const dtype&) const = default;
};

struct tensor {
  char* data;
  std::int32_t device_type;
  std::int32_t device_index;
  std::int32_t rank;
  dtype element;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct exchange_api {
  std::uint32_t major;
  std::uint32_t minor;
  const exchange_api* older;
  void* owning_conversions[3];
  int (*view)(void* python_tensor, tensor* out);
};

}  // namespace logitkit_torch::dlpack
