// CUDA errors as exceptions, which unlike Catch2's assertions may be raised on any thread.
#pragma once

#include <logitkit/result.hpp>

#include <stdexcept>
#include <string>

namespace logitkit::test {

inline void throw_if_failed(result outcome, const char* action) {
  if (!outcome) throw std::runtime_error(std::string(action) + " failed: " + outcome.message());
}

inline void throw_if_failed(cudaError_t code, const char* action) {
  throw_if_failed(result::from_cuda(code), action);
}

}  // namespace logitkit::test
