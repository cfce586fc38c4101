// One description for what any call asks of its rows, so that all calls share their kernels.
#pragma once

#include <logitkit/beams.hpp>
#include <logitkit/detail/kernel_kind.hpp>
#include <logitkit/params.hpp>
#include <logitkit/random.hpp>
#include <logitkit/sample.hpp>
#include <logitkit/score.hpp>
#include <logitkit/softmax.hpp>
#include <logitkit/stats.hpp>

#include <algorithm>
#include <initializer_list>

namespace logitkit::detail {

class stage_set {
 public:
  __host__ __device__ constexpr void add(stage which) { bits_ |= 1U << static_cast<u32>(which); }
  constexpr void remove(stage which) { bits_ &= ~(1U << static_cast<u32>(which)); }
  [[nodiscard]] __host__ __device__ constexpr bool has(stage which) const {
    return (bits_ >> static_cast<u32>(which) & 1U) != 0;
  }
  [[nodiscard]] __host__ __device__ constexpr bool is_empty() const { return bits_ == 0; }

 private:
  u32 bits_ = 0;
};

struct draft_job {
  bool is_on = false;
  bool writes_summaries = false;  ///< The rows are then the drafter's.
  const std::int32_t* tokens = nullptr;
  const void* source = nullptr;  ///< Probabilities, or logits if there are summaries.
  std::int64_t stride = 0;
  void* summaries = nullptr;
};

/// A verification has no status for each row, and so a flagged one leaves it in place of its token.
__host__ __device__ constexpr std::int32_t in_place_of_token(row_status status) {
  return -static_cast<int>(status);
}
__host__ __device__ constexpr row_status status_in_place_of(std::int32_t token) {
  return static_cast<row_status>(-token);
}

struct beam_job {
  beams_view view{};
  void* candidates = nullptr;
  int capacity = 0;  ///< Of each row's candidates.
  void* records = nullptr;
};

struct row_job {
  row_status* status = nullptr;
  random_source random{};
  std::int32_t* drawn = nullptr;
  score_targets targets{};
  row_stats stats{};
  bool top_holds_logits = false;  ///< In place of log-probs.
  bool log_values = false;
  dense_rows values{};
  dense_rows logits{};

  stage_set reported{};   ///< Stages that an output describes.
  stage_set totalled{};   ///< Those of them whose total mass it takes.
  bool is_brief = false;  ///< Whether it reports no more than the token's raw log-prob.
  bool commits = false;   ///< Whether the tokens are appended to the sequences.

  // Last, so that what the lean kernels read lies together.
  sampling_params params{};
  count_layout counts{};
  draft_job drafts{};
  beam_job beams{};

  [[nodiscard]] __host__ __device__ constexpr float* logprob(stage which) const {
    if (which == stage::raw) return stats.raw_logprob;
    return which == stage::tempered ? stats.tempered_logprob : stats.final_logprob;
  }

  [[nodiscard]] __host__ __device__ constexpr bool exports_kept_set() const {
    return stats.kept.mask != nullptr || stats.kept.size != nullptr || stats.kept.cutoff != nullptr;
  }

  [[nodiscard]] __host__ __device__ constexpr bool is_given_kept_set() const {
    return targets.kept_mask != nullptr || targets.cutoff != nullptr;
  }

  [[nodiscard]] __host__ __device__ constexpr bool is_dense() const {
    return values.data != nullptr || logits.data != nullptr;
  }

  /// Whether the sequences get this stage's log-prob.
  [[nodiscard]] __host__ __device__ constexpr bool records(stage which) const {
    return commits && params.sequences.keeps_logprobs && params.sequences.logprobs_of == which;
  }

  [[nodiscard]] constexpr bool has_mask_lists() const {
    const mask_params& masks = params.masks;
    return masks.allowed.may_hold_any() || masks.banned.may_hold_any() ||
           masks.banned_sequences.may_hold_any() || masks.no_repeat_ngram.may_differ_from(0) ||
           params.stop.min_new_tokens.may_differ_from(0);
  }

  /// How many entries an index of the sparse bias should have room for.
  [[nodiscard]] constexpr int indexed_biases() const {
    const std::int64_t longest = params.sparse_bias.tokens.longest();
    return longest <= max_short_biases
               ? 0
               : static_cast<int>(std::min<std::int64_t>(longest, max_indexed_biases));
  }

  /// Whether the later stages may rank other values than the raw one.
  [[nodiscard]] constexpr bool has_processors() const {
    return params.bias.data != nullptr || params.sparse_bias.tokens.may_hold_any() ||
           params.penalties.may_apply() || params.masks.grammar.words != nullptr || has_mask_lists() ||
           targets.kept_mask != nullptr;
  }

  [[nodiscard]] constexpr bool has_layout() const {
    const batch_layout& batch = params.batch;
    return batch.slots != nullptr || batch.rows_per_request != 1 || batch.row_count.may_differ_from(-1) ||
           batch.skip.may_differ_from(false);
  }

  /// Whether some rows are known to take more passes than others: to resample, or for top-p without top-k.
  [[nodiscard]] constexpr bool is_uneven() const {
    if (drafts.is_on) return drafts.source != nullptr && drawn != nullptr;
    return !params.top_k.is_array() && params.top_k[0] <= 0 && !params.top_p.is_array() &&
           params.top_p[0] < 1;
  }

  /// The features that some row may need.
  template <class T>
  [[nodiscard]] constexpr u32 features(const logits_view<T>& input) const {
    const bool may_filter = params.top_k.is_array() ||
                            (params.top_k[0] > 0 && params.top_k[0] < input.vocab) ||
                            params.top_p.is_array() || params.top_p[0] < 1;
    const auto with = [](bool needed, u32 feature) { return needed ? feature : 0; };
    return with(drawn != nullptr, feature::draw) |
           with(may_filter && reported.has(stage::final), feature::search) |
           with(!reported.is_empty() && !is_dense(), feature::stats) | with(stats.top.n > 0, feature::top_n) |
           with(targets.tokens != nullptr, feature::score) | with(is_dense(), feature::dense) |
           with(has_processors() || has_layout() || input.pointers != nullptr ||
                    params.sequences.states != nullptr || params.stop.end_ids.may_hold_any(),
                feature::serving) |
           with(input.kind != input_kind::logits || is_given_kept_set() || exports_kept_set() ||
                    logits.data != nullptr,
                feature::rest);
  }

  /// This job with what follows from the call's arguments filled in.
  [[nodiscard]] constexpr row_job completed(std::int64_t vocab) const {
    row_job job = *this;
    if (params.masks.grammar.stride == 0) job.params.masks.grammar.stride = mask_words(vocab);
    job.counts = count_layout::of(vocab, params.sequences.max_length);
    job.commits = drawn != nullptr && params.sequences.states != nullptr &&
                  params.batch.rows_per_request == 1 && !drafts.is_on;
    const bool top_logprobs = stats.top.n > 0 && stats.top.logprobs != nullptr && !top_holds_logits;
    for (const stage which : {stage::raw, stage::tempered, stage::final}) {
      const bool described = stats.of == which;
      const bool final = which == stage::final;
      if (logprob(which) != nullptr || job.records(which) ||
          (described && (stats.entropy != nullptr || stats.log_sum_exp != nullptr || top_logprobs)) ||
          (final && (values.data != nullptr || exports_kept_set() || targets.cutoff != nullptr ||
                     drafts.source != nullptr)) ||
          (which == stage::raw && beams.records != nullptr)) {
        job.totalled.add(which);
      }
      if (job.totalled.has(which) || (described && (stats.rank != nullptr || stats.top.n > 0)) ||
          (final && is_dense())) {
        job.reported.add(which);
      }
    }
    const bool describes =
        stats.rank != nullptr || stats.entropy != nullptr || stats.log_sum_exp != nullptr || stats.top.n > 0;
    job.is_brief = !describes && !job.reported.has(stage::tempered) && !job.reported.has(stage::final);
    return job;
  }

  /// Takes the tempered stage out of this job, into one that has no kept set.
  [[nodiscard]] constexpr row_job split_off_tempered() {
    row_job alone = *this;
    alone.targets = {.tokens = targets.tokens};
    for (stage_set* stages : {&alone.reported, &alone.totalled}) {
      stages->remove(stage::raw);
      stages->remove(stage::final);
    }
    reported.remove(stage::tempered);
    totalled.remove(stage::tempered);
    return alone;
  }

  /// Room for whatever the first pass may keep, since the rows' parameters are not known here.
  [[nodiscard]] constexpr summary_planes planes() const {
    summary_planes planes;
    const auto add = [&](bool wanted) { return wanted ? planes.count++ : 0; };
    const bool processed_mass =
        drawn != nullptr || reported.has(stage::final) || totalled.has(stage::tempered);
    planes.count = processed_mass ? 2 : 1;
    planes.raw_maxima = add(has_processors() && reported.has(stage::raw));
    planes.raw_sums = add(totalled.has(stage::raw));
    planes.moments = add(stats.entropy != nullptr);
    return planes;
  }
};

constexpr row_job sampling_job(const sampling_params& params, const random_source& random,
                               const sample_outputs& outputs, std::int64_t vocab) {
  return row_job{.status = outputs.status,
                 .random = random,
                 .drawn = outputs.tokens,
                 .stats = outputs.stats,
                 .params = params}
      .completed(vocab);
}

}  // namespace logitkit::detail
