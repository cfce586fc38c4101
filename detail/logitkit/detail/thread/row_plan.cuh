// What a job asks of one row, worked out by one thread for all while the first logits are on their way.
#pragma once

#include <logitkit/detail/row_job.hpp>
#include <logitkit/detail/thread/request.cuh>

namespace logitkit::detail {

/// What the first pass keeps of the raw or of the processed values, besides their maxima.
struct channel_plan {
  bool sums;
  bool moments;
  bool counts_larger;  ///< Than the scored token's value.
};

struct row_plan {
  request asked;
  tempering by;  ///< Greedy rows count as temperature 1.
  double min_p_depth;
  rank_t given_cutoff;
  bool is_valid;
  bool raw_is_processed;  ///< The processed channel serves the raw stage too.
  channel_plan raw;
  channel_plan processed;

  template <kernel_kind Kind>
  LOGITKIT_DEVICE static row_plan of(const row_job& job, request asked, int row, int vocab,
                                     bool has_summaries) {
    row_plan plan{};
    plan.is_valid = asked.is_valid();
    if (asked.top_k >= vocab) asked.top_k = 0;
    if (Kind == kernel_kind::full && job.is_given_kept_set()) asked.drop_filters();
    plan.asked = asked;
    plan.by = tempering::of(asked.is_greedy() ? 1.0F : asked.temperature);
    plan.min_p_depth = asked.has_min_p() ? asked.min_p_depth() : 0;
    if constexpr (Kind == kernel_kind::draw) {
      plan.processed.sums = has_summaries && asked.needs_row_mass();
    } else {
      plan.read_targets(job.targets, row, vocab);
      plan.choose_channels(job, has_summaries);
    }
    return plan;
  }

  [[nodiscard]] LOGITKIT_DEVICE const channel_plan& channel(stage which) const {
    return which == stage::raw && !raw_is_processed ? raw : processed;
  }

  /// Whether a stage holds every token above -inf of its channel.
  [[nodiscard]] LOGITKIT_DEVICE bool is_whole(const row_job& job, stage which) const {
    if (which == stage::raw) return true;
    if (which == stage::final && job.is_given_kept_set()) return job.targets.cutoff == nullptr;
    return !asked.is_greedy() && (which == stage::tempered || !asked.has_filter());
  }

 private:
  LOGITKIT_DEVICE void read_targets(const score_targets& targets, int row, int vocab) {
    given_cutoff = keep_all;
    if (targets.tokens != nullptr && static_cast<u32>(targets.tokens[row]) >= static_cast<u32>(vocab))
      is_valid = false;
    if (targets.cutoff == nullptr) return;
    const kept_cutoff given = targets.cutoff[row];
    if ((__float_as_uint(given.logit) & ~sign_bit) > infinity_bits) is_valid = false;
    const u32 key = min(key_of(given.logit), infinity_key - 1);
    const bool keeps_ties = given.token >= 0 && key == key_of(given.logit);
    given_cutoff = max(keep_all, keeps_ties ? rank_of(key, given.token) : with_all_ties(key + 1));
  }

  LOGITKIT_DEVICE void choose_channels(const row_job& job, bool has_summaries) {
    const auto is_totalled_whole = [&](stage which) {
      return job.totalled.has(which) && is_whole(job, which);
    };
    const bool filters = job.drawn != nullptr || (job.reported.has(stage::final) && asked.has_top_p());
    processed.sums =
        has_summaries && (is_totalled_whole(stage::tempered) || is_totalled_whole(stage::final) ||
                          (filters && asked.needs_row_mass()));
    raw_is_processed = processed.sums && asked.temperature == 1.0F && !job.has_processors();
    raw.sums = has_summaries && job.totalled.has(stage::raw) && !raw_is_processed;

    const bool whole = is_whole(job, job.stats.of) && job.reported.has(job.stats.of);
    const bool moments = whole && has_summaries && job.stats.entropy != nullptr;
    const bool counts_larger = whole && job.stats.rank != nullptr && job.targets.tokens != nullptr;
    const bool of_raw = job.stats.of == stage::raw && !raw_is_processed;
    raw.moments = moments && of_raw;
    raw.counts_larger = counts_larger && of_raw;
    processed.moments = moments && !of_raw;
    processed.counts_larger = counts_larger && !of_raw;
  }
};

}  // namespace logitkit::detail
