#include "support/failure_log.hpp"

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

namespace logitkit::test {

std::string run_logged(std::size_t count, const std::function<void(std::size_t, failure_log&)>& job) {
  failure_log log;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    std::optional<recycling_scope> recycling;
    if (count > 1) recycling.emplace();
    for (std::size_t index = next++; index < count; index = next++) job(index, log);
  };
  // The cap bounds the memory that trials on the longest rows hold at once.
  std::vector<std::thread> workers(
      std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, std::min<std::size_t>(count, 16)) - 1);
  for (std::thread& worker : workers) worker = std::thread(work);
  work();
  for (std::thread& worker : workers) worker.join();
  return log.report();
}

}  // namespace logitkit::test
