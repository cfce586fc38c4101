#include <logitkit/diagnostics/stall.hpp>

#include <logitkit/detail/plain_launch.cuh>
#include <logitkit/diagnostics/check.hpp>

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace logitkit::diagnostics {
namespace {

__device__ std::uint64_t nanoseconds_now() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// A sleep may end early, so only the clock says when it is over.
__global__ void wait_for(std::uint64_t nanoseconds) {
  for (const std::uint64_t start = nanoseconds_now(); nanoseconds_now() - start < nanoseconds;)
    __nanosleep(1000);
}

bool is_allowed(stall_length length) { return length.count() >= 0 && length <= longest_stall; }

}  // namespace

void stall(stall_length length, cudaStream_t stream) {
  if (!is_allowed(length)) detail::fail("a stall must be from 0 to an hour, not ", length.count(), " ms");
  if (length.count() == 0) return;
  LOGITKIT_CHECK(logitkit::detail::launch_plain(wait_for, 1, 1, stream,
                                                std::chrono::ceil<std::chrono::nanoseconds>(length).count()));
}

stall_length stall_in_environment(const char* variable) {
  const char* const value = std::getenv(variable);
  const std::string_view text = value == nullptr ? "" : value;
  if (text.empty()) return {};
  double milliseconds = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), milliseconds);
  if (failure != std::errc{} || end != text.data() + text.size() || !is_allowed(stall_length(milliseconds))) {
    detail::fail(variable, " is \"", text,
                 "\", but must be a plain number of milliseconds up to an hour, such as 10 or 0.5");
  }
  return stall_length(milliseconds);
}

}  // namespace logitkit::diagnostics
