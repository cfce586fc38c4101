// A job as one kernel sees it: what the kernel leaves out is known at compile time not to be asked for.
#pragma once

#include <logitkit/detail/row_job.hpp>
#include <logitkit/detail/thread/inline.cuh>

namespace logitkit::detail {

/// Writes an output that may not be asked for.
template <class Value>
LOGITKIT_DEVICE void put(Value* output, std::int64_t index, Value value) {
  if (output != nullptr) output[index] = value;
}

template <kernel_kind Kind>
class job_view {
 public:
  static constexpr bool has_stats = has(Kind, feature::stats);
  static constexpr bool has_serving = has(Kind, feature::serving);
  static constexpr bool has_drafts = has(Kind, feature::drafts);
  static constexpr bool has_rest = has(Kind, feature::rest);
  static constexpr bool is_shard = has(Kind, feature::shards);
  static constexpr bool has_bounded_route = has_serving && !has_rest && !is_shard;
  /// Whether there is any output besides tokens.
  static constexpr bool has_report = has_stats || has(Kind, feature::dense);

  LOGITKIT_DEVICE explicit job_view(const row_job& job) : job_(job) {}
  LOGITKIT_DEVICE const row_job* operator->() const { return &job_; }
  LOGITKIT_DEVICE const row_job& operator*() const { return job_; }

  [[nodiscard]] LOGITKIT_DEVICE bool draws() const {
    return Kind == kernel_kind::draw || (has(Kind, feature::draw) && job_.drawn != nullptr);
  }
  [[nodiscard]] LOGITKIT_DEVICE bool scores() const {
    return has(Kind, feature::score) && job_.targets.tokens != nullptr;
  }
  [[nodiscard]] LOGITKIT_DEVICE bool is_given_kept_set() const {
    return has_rest && job_.is_given_kept_set();
  }
  [[nodiscard]] LOGITKIT_DEVICE bool exports_kept_set() const { return has_rest && job_.exports_kept_set(); }
  [[nodiscard]] LOGITKIT_DEVICE bool writes_values() const {
    return has(Kind, feature::dense) && (!has_stats || job_.values.data != nullptr);
  }
  [[nodiscard]] LOGITKIT_DEVICE bool writes_logits() const { return has_rest && job_.logits.data != nullptr; }
  [[nodiscard]] LOGITKIT_DEVICE bool writes_rank() const {
    return has_stats && !has_drafts && job_.stats.rank != nullptr;
  }
  [[nodiscard]] LOGITKIT_DEVICE bool summarises_drafts() const {
    return has_drafts && job_.drafts.writes_summaries;
  }
  [[nodiscard]] LOGITKIT_DEVICE int top_n() const { return has(Kind, feature::top_n) ? job_.stats.top.n : 0; }
  [[nodiscard]] LOGITKIT_DEVICE stage described() const { return has_stats ? job_.stats.of : stage::final; }

  [[nodiscard]] LOGITKIT_DEVICE bool reports(stage which) const {
    return has_stats ? job_.reported.has(which) : has_report && which == stage::final;
  }
  [[nodiscard]] LOGITKIT_DEVICE bool totals(stage which) const {
    return has_stats ? job_.totalled.has(which) : reports(which);
  }

 private:
  const row_job& job_;
};

}  // namespace logitkit::detail
