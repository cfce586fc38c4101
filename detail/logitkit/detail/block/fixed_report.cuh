// The outputs of a row that does not depend on its logits: a flagged one, or a finished one.
#pragma once

#include <logitkit/detail/block/dense_writer.cuh>
#include <logitkit/detail/block/row_totals.cuh>

namespace logitkit::detail {

/// Those with an element for each row. `certain` is a finished request's token, or -1 for a flagged row. For
/// one thread.
template <kernel_kind Kind>
LOGITKIT_DEVICE void write_fixed_stats(job_view<Kind> job, int row, int certain) {
  const row_stats& stats = job->stats;
  const bool is_flagged = certain < 0;
  const float sure = is_flagged ? ieee::nan : 0.0F;
  const float never = is_flagged ? ieee::nan : -ieee::infinity;
  const bool is_other = !is_flagged && job.scores() && job->targets.tokens[row] != certain;
  for (const stage which : {stage::raw, stage::tempered, stage::final})
    put(job->logprob(which), row, is_other ? never : sure);
  put(stats.entropy, row, sure);
  put(stats.log_sum_exp, row, sure);
  put(stats.rank, row, (is_flagged ? 0 : 1) + (is_other ? 1 : 0));
  put(stats.kept.size, row, is_flagged ? 0 : 1);
  put(stats.kept.cutoff, row, {is_flagged ? ieee::infinity : 0.0F, certain});
}

/// All of them. For every thread.
template <class Part>
LOGITKIT_DEVICE void report_fixed(Part& part, typename Part::job_t job, int row, int dense_index,
                                  int certain) {
  const row_stats& stats = job->stats;
  const bool is_flagged = certain < 0;
  if (has(Part::kind, feature::dense) && dense_index >= 0)
    dense_writer<Part>(part, job, dense_index).write_fixed(certain);
  if (Part::job_t::has_rest && stats.kept.mask != nullptr)
    survey<Part>::reset_mask(part, stats.kept.mask, row, certain);
  if (!part.team().is_leader()) return;

#pragma unroll 1
  for (int i = thread_id(); i < job.top_n(); i += Part::threads) {
    const std::int64_t at = (std::int64_t{row} * stats.top.n) + i;
    stats.top.ids[at] = i == 0 ? certain : -1;
    const float logprob = i == 0 ? 0.0F : -ieee::infinity;
    put(stats.top.logprobs, at, is_flagged ? ieee::nan : logprob);
  }
  if (thread_id() == 0) write_fixed_stats(job, row, certain);
}

}  // namespace logitkit::detail
