#include <logitkit/detail/listed_slots.cuh>

#include "device_memory.hpp"
#include "word_copy.hpp"

namespace logitkit::bench {
namespace {

__global__ void copy_words(std::uint64_t* to, const std::uint64_t* from, std::int64_t count) {
  detail::for_each_index(count, [&](std::int64_t i) { to[i] = from[i]; });
}

}  // namespace

void enqueue_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  const auto count = static_cast<std::int64_t>(bytes / sizeof(std::uint64_t));
  check(detail::launch_over(count, copy_words, stream, static_cast<std::uint64_t*>(to),
                            static_cast<const std::uint64_t*>(from), count));
}

}  // namespace logitkit::bench
