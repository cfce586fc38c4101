#include "diagnostics_jobs.hpp"

#include <logitkit/diagnostics/compare.hpp>
#include <logitkit/diagnostics/scan.hpp>
#include <logitkit/diagnostics/summary.hpp>

#include <algorithm>
#include <optional>

#include "cases.hpp"
#include "floor.hpp"

namespace logitkit::bench {
namespace {

using diagnostics::tensor_view;

// Copies of the first batch, which are used in turn so that they are no more in the cache than the pool is.
class copies_in_turn {
 public:
  // The first call, which allocates, comes before the capture.
  template <class T>
  logits_view<T> next(logits_view<T> like, std::int64_t batches_at_once = 1) {
    const std::int64_t size = like.rows * like.vocab;
    const std::int64_t turns = std::clamp<std::int64_t>(2048 / like.rows, 1, calls_per_graph);
    if (!memory_) {
      memory_.emplace(turns * batches_at_once * size * sizeof(T));
      for (std::int64_t copy = 0; copy < turns * batches_at_once; ++copy) {
        check(cudaMemcpy(memory_->data() + (copy * size * sizeof(T)), like.data, size * sizeof(T),
                         cudaMemcpyDefault));
      }
    }
    return {reinterpret_cast<const T*>(memory_->data()) + (calls_++ % turns * batches_at_once * size),
            batches_at_once * like.rows, like.vocab};
  }

 private:
  std::optional<device_buffer<std::byte>> memory_;
  std::int64_t calls_ = 0;
};

// The diagnostics throw, where the sampler returns a result.
template <class Enqueue>
call on_any_tensor(Enqueue enqueue) {
  return [enqueue](const any_logits& logits, cudaStream_t stream) {
    std::visit([&](auto view) { enqueue(view, stream); }, logits);
  };
}

call scanning(const setting& /*on*/) {
  const auto watch = std::make_shared<diagnostics::scan_watch>();
  return on_any_tensor(
      [=](const tensor_view& view, cudaStream_t stream) { watch->checkpoint("logits", view, stream); });
}

call summarizing(const setting& /*on*/) {
  const auto probe = std::make_shared<diagnostics::summary_probe>();
  return on_any_tensor([=](const tensor_view& view, cudaStream_t stream) { probe->enqueue(view, stream); });
}

// Most calls compare different rows, where nearly every pair is a mismatch.
call comparing(const setting& /*on*/) {
  const auto probe = std::make_shared<diagnostics::compare_probe>();
  const auto expected = std::make_shared<copies_in_turn>();
  return on_any_tensor(
      [=](auto view, cudaStream_t stream) { probe->enqueue(view, expected->next(view), {}, stream); });
}

// Twice the bytes, in one launch.
call reading_both(const setting& /*on*/) {
  const auto copies = std::make_shared<copies_in_turn>();
  return on_any_tensor([=]<class T>(logits_view<T> view, cudaStream_t stream) {
    const logits_view<T> both = copies->next(view, 2);
    enqueue_move(both.data, both.rows * both.vocab * sizeof(T), nullptr, 0, stream);
  });
}

}  // namespace

std::map<std::string, job> with_diagnostics(std::map<std::string, job> others) {
  others.insert({{"scan", {scanning}},
                 {"summary", {summarizing}},
                 {"compare", {comparing, "read_both_floor"}},
                 {"read_both_floor", {reading_both}}});
  return others;
}

std::vector<grid> with_diagnostics_grids(std::vector<grid> others) {
  others.push_back({.jobs = {"scan", "summary", "compare"}, .dtypes = {"bf16", "f32", "e4m3"}});
  return others;
}

}  // namespace logitkit::bench
