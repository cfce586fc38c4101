// What a job asks of one row, worked out by one thread for all while the first logits are on their way.
#pragma once

#include <logitkit/detail/thread/job_view.cuh>
#include <logitkit/detail/thread/request.cuh>

namespace logitkit::detail {

/// What the first pass keeps of the raw or of the processed values, besides their maxima.
struct channel_plan {
  bool sums;
  bool moments;
  bool counts_larger;  ///< Than the scored token's value.
};

/// What the first pass keeps besides maxima, where that is one of the common cases.
enum class pass_style : std::uint8_t { maxima, one_sum, two_sums, one_sum_in_detail, any };

struct row_plan {
  request asked;
  tempering by;  ///< Greedy rows count as temperature 1.
  double min_p_depth;
  rank_t given_cutoff;
  bool is_valid;
  bool raw_is_processed;  ///< The processed channel serves the raw stage too.
  channel_plan raw;
  channel_plan processed;
  pass_style style;
  bool totals_summaries;  ///< Whether an output needs what the first pass kept of whole stages.
  int raw_maxima;         ///< Their plane.
  int bounded_tokens;     ///< If positive, the first so many of the processed ranking are all that it needs.
  stage_set surveyed;     ///< The stages whose totals take a second look.

  template <kernel_kind Kind>
  LOGITKIT_DEVICE static row_plan of(job_view<Kind> job, request asked, int row, int vocab,
                                     const part_shape& shape, bool has_processors) {
    const bool has_summaries = shape.plane_length != 0;
    row_plan plan{};
    plan.is_valid = asked.is_valid();
    if (asked.top_k >= vocab) asked.top_k = 0;
    if (job.is_given_kept_set()) asked.drop_filters();
    plan.asked = asked;
    plan.by = tempering::of(asked.is_greedy() ? 1.0F : asked.temperature);
    plan.min_p_depth = asked.has_min_p() ? depth_of_min_p(asked.temperature, asked.min_p) : 0;
    if constexpr (Kind == kernel_kind::draw) {
      plan.processed.sums = has_summaries && asked.needs_row_mass();
      plan.style = plan.processed.sums ? pass_style::one_sum : pass_style::maxima;
    } else {
      if (job.scores()) plan.read_targets(job, row, vocab);
      plan.choose_channels(job, has_summaries, has_processors);
      if (has_processors) plan.raw_maxima = shape.planes.raw_maxima;
      if (job.has_bounded_route && has_summaries)
        plan.bounded_tokens = plan.count_bounded_tokens(job, has_processors);
    }
    return plan;
  }

  [[nodiscard]] LOGITKIT_DEVICE rank_t min_p_cutoff(u32 top_key) const {
    return asked.has_min_p() ? cutoff_at_depth(top_key, min_p_depth) : keep_all;
  }

  /// What top-k and top-p start from.
  [[nodiscard]] LOGITKIT_DEVICE rank_t first_cutoff(u32 top_key) const {
    return asked.min_p_last ? keep_all : min_p_cutoff(top_key);
  }

  /// A stage is the tokens of its ranking from this up. `cutoff` is the filters', or a greedy row's token.
  [[nodiscard]] LOGITKIT_DEVICE rank_t floor_of(stage which, rank_t cutoff) const {
    return which == stage::final || (which == stage::tempered && asked.is_greedy()) ? cutoff : keep_all;
  }

  [[nodiscard]] LOGITKIT_DEVICE bool has_own_raw_channel(stage which) const {
    return which == stage::raw && !raw_is_processed;
  }

  [[nodiscard]] LOGITKIT_DEVICE channel_plan channel(stage which) const {
    return has_own_raw_channel(which) ? raw : processed;
  }

  /// Whether a stage holds every token above -inf of its channel.
  template <kernel_kind Kind>
  [[nodiscard]] LOGITKIT_DEVICE bool is_whole(job_view<Kind> job, stage which) const {
    if (which == stage::raw) return true;
    if (which == stage::final && job.is_given_kept_set()) return job->targets.cutoff == nullptr;
    return !asked.is_greedy() && (which == stage::tempered || !asked.has_filter());
  }

 private:
  template <kernel_kind Kind>
  LOGITKIT_DEVICE void read_targets(job_view<Kind> job, int row, int vocab) {
    const score_targets& targets = job->targets;
    given_cutoff = keep_all;
    if (static_cast<u32>(targets.tokens[row]) >= static_cast<u32>(vocab)) is_valid = false;
    if (!job.is_given_kept_set() || targets.cutoff == nullptr) return;
    const kept_cutoff given = targets.cutoff[row];
    if ((__float_as_uint(given.logit) & ~sign_bit) > infinity_bits) is_valid = false;
    const u32 key = min(key_of(given.logit), infinity_key - 1);
    const bool keeps_ties = given.token >= 0 && key == key_of(given.logit);
    given_cutoff = max(keep_all, keeps_ties ? rank_of(key, given.token) : with_all_ties(key + 1));
  }

  // Returns the other totalled stages, which the summaries can serve.
  template <kernel_kind Kind>
  LOGITKIT_DEVICE stage_set sort_out_surveys(job_view<Kind> job, bool has_summaries) {
    stage_set summarised;
#pragma unroll
    for (int index = 0; index <= static_cast<int>(stage::final); ++index) {
      const auto which = static_cast<stage>(index);
      if (!job.totals(which)) continue;
      if (has_summaries && is_whole(job, which) && !(which == stage::final && job.exports_kept_set())) {
        summarised.add(which);
      } else {
        surveyed.add(which);
      }
    }
    return summarised;
  }

  template <kernel_kind Kind>
  LOGITKIT_DEVICE void choose_channels(job_view<Kind> job, bool has_summaries, bool has_processors) {
    const stage_set summarised = sort_out_surveys(job, has_summaries);
    const bool filters = job.draws() || (job.reports(stage::final) && asked.has_top_p());
    processed.sums = summarised.has(stage::tempered) || summarised.has(stage::final) ||
                     (has_summaries && filters && asked.needs_row_mass());
    raw_is_processed = job.has_stats && processed.sums && asked.temperature == 1.0F && !has_processors;
    raw.sums = summarised.has(stage::raw) && !raw_is_processed;

    const stage described = job.described();
    const bool moments = summarised.has(described) && job->stats.entropy != nullptr;
    const bool counts_larger =
        job.writes_rank() && job.scores() && job.reports(described) && is_whole(job, described);
    const bool of_raw = has_own_raw_channel(described);
    raw = {raw.sums, moments && of_raw, counts_larger && of_raw};
    processed = {processed.sums, moments && !of_raw, counts_larger && !of_raw};
    totals_summaries = !summarised.is_empty() || counts_larger;

    const int sums = (raw.sums ? 1 : 0) + (processed.sums ? 1 : 0);
    style = static_cast<pass_style>(sums);
    if (moments || counts_larger) style = sums == 1 ? pass_style::one_sum_in_detail : pass_style::any;
  }

  template <kernel_kind Kind>
  [[nodiscard]] LOGITKIT_DEVICE int count_bounded_tokens(job_view<Kind> job, bool has_processors) const {
    constexpr int most = 512;  // With more, the candidates too often outgrow the list.
    const bool has_details = raw.moments || raw.counts_larger;
    if (!job.draws() || processed.sums || has_details || job.reports(stage::tempered) ||
        job.reports(stage::final))
      return 0;
    if (asked.is_greedy()) return has_processors ? 1 : 0;
    return asked.top_k <= most && !(asked.has_top_p() && asked.top_p_unfiltered) ? asked.top_k : 0;
  }
};

}  // namespace logitkit::detail
