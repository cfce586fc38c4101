// The arguments of `sample` with the logits' type erased.
#pragma once

#include <logitkit/sample.hpp>

#include <cstdint>

namespace logitkit::test {

struct call {
  const void* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t vocab = 0;
  std::int64_t stride = 0;
  sampling_params params{};
  random_source random{};
  sample_outputs outputs{};
  launch_options options{};
  cudaStream_t stream = nullptr;

  template <logit_type T>
  [[nodiscard]] logits_view<T> logits() const {
    return {static_cast<const T*>(data), rows, vocab, stride};
  }
};

}  // namespace logitkit::test
