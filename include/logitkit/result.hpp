// How calls report failure: `result` for what the host can see, `row_status` for what only the device can.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace logitkit {

/// The outcome of enqueueing a call. After a refused argument nothing has been launched.
class [[nodiscard]] result {
 public:
  constexpr result() noexcept = default;

  /// `message` must be a string literal that names the argument.
  static constexpr result invalid_argument(const char* message) noexcept {
    return {cudaErrorInvalidValue, message};
  }

  /// For an exchange between shards. `message` must live as long as the program.
  static constexpr result transport_failure(const char* message) noexcept {
    return {cudaErrorUnknown, message};
  }

  static result from_cuda(cudaError_t code) noexcept {
    return code == cudaSuccess ? result{} : result{code, cudaGetErrorString(code)};
  }

  [[nodiscard]] constexpr bool ok() const noexcept { return code_ == cudaSuccess; }
  constexpr explicit operator bool() const noexcept { return ok(); }

  /// cudaErrorInvalidValue for a refused argument, cudaErrorUnknown from a transport, otherwise what the
  /// CUDA runtime returned.
  [[nodiscard]] constexpr cudaError_t code() const noexcept { return code_; }

  /// What went wrong, in a string that lives as long as the program.
  [[nodiscard]] constexpr const char* message() const noexcept { return message_; }

 private:
  constexpr result(cudaError_t code, const char* message) noexcept : code_(code), message_(message) {}

  cudaError_t code_ = cudaSuccess;
  const char* message_ = "ok";
};

/// The outcome of one row. Any status but `ok` flags the row: its token is its first end id or else 0, its
/// sequence finishes with an error, and other rows are not affected. Where several apply, the first in this
/// list is reported.
enum class row_status : std::uint8_t {
  ok = 0,
  bad_parameter = 1,    ///< A device array holds a bad parameter, slot, pointer, length or token id.
  bad_logit = 2,        ///< A logit is NaN or +inf, or a probability is negative.
  bad_bias = 3,         ///< A bias is NaN or +inf, or a bias or a penalty makes a logit so.
  nothing_to_draw = 4,  ///< Every processed logit is -inf, or none is in the given kept set.
  bad_draft = 5,        ///< A draft is no token, or its drafter could not have drawn it.
};

constexpr const char* to_string(row_status status) noexcept {
  switch (status) {
    case row_status::ok:
      return "ok";
    case row_status::bad_parameter:
      return "bad_parameter";
    case row_status::bad_logit:
      return "bad_logit";
    case row_status::bad_bias:
      return "bad_bias";
    case row_status::nothing_to_draw:
      return "nothing_to_draw";
    case row_status::bad_draft:
      return "bad_draft";
  }
  return "unknown";
}

}  // namespace logitkit
