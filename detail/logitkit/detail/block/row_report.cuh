// Every output besides the token and the status, one stage at a time.
#pragma once

#include <logitkit/detail/block/dense_writer.cuh>
#include <logitkit/detail/block/row_totals.cuh>
#include <logitkit/detail/block/top_tokens.cuh>
#include <logitkit/detail/thread/row_plan.cuh>

namespace logitkit::detail {

/// What is known of a row before it is reported on.
struct row_findings {
  u32 top_key = 0;
  u32 raw_top_key = 0;
  rank_t cutoff = keep_all;  ///< The filters', or a greedy row's token.
  int token = -1;            ///< In exactly one thread of the team, if the row has one.
  u32 counted = 0;           ///< This thread's count from the first pass.
  top_list listed{};  ///< From the top of the processed ranking, if the search for the token left that.
};

/// For every thread.
template <class Part>
class row_report {
  static constexpr bool is_full = Part::kind == kernel_kind::full;

 public:
  LOGITKIT_DEVICE row_report(Part& part, const row_job& job, const row_plan& plan, const processors& steps,
                             int row)
      : part_(part), job_(job), plan_(plan), steps_(steps), row_(row) {}

  /// Returns false if the final stage holds nothing, which only a given cutoff can bring about.
  LOGITKIT_DEVICE bool report(row_findings found) const {
    const stage described = is_full ? job_.stats.of : stage::final;
    row_totals of_described;
    // The final stage goes first, so that nothing is written if it is empty.
#pragma unroll 1
    for (int index = static_cast<int>(stage::final);
         index >= static_cast<int>(is_full ? stage::raw : stage::final); --index) {
      const auto which = static_cast<stage>(index);
      const bool is_counted = which == described && counts_larger(which);
      if (!job_.totalled.has(which) && !is_counted) continue;
      const stage_view view = look_at(which, found);
      const float value = token_value(found);
      const row_totals totals = total(view, is_counted, found);
      if (job_.totalled.has(which) && totals.mass == 0) return false;
      if (which == described) of_described = totals;
      if (is_full && found.token >= 0) {
        const bool is_kept = ieee::at_least(value, lowest_kept(view.floor, found.token));
        put(job_.logprob(which), is_kept ? normaliser(view.scale, totals).logprob(value) : -ieee::infinity);
      }
    }
    if (job_.reported.has(described)) describe(look_at(described, found), of_described, found);
    return true;
  }

  LOGITKIT_DEVICE void report_flagged() const {
    const row_stats& stats = job_.stats;
    dense_writer<Part>(part_, job_, row_).write_flagged();
    if (stats.kept.mask != nullptr) survey<Part>::clear_mask(part_, stats.kept.mask, row_);
    if (!part_.team().is_leader()) return;
#pragma unroll 1
    for (int i = thread_id(); i < stats.top.n; i += Part::threads) put_top(i, -1, ieee::nan);
    if (thread_id() != 0) return;
    put(stats.raw_logprob, ieee::nan);
    put(stats.tempered_logprob, ieee::nan);
    put(stats.final_logprob, ieee::nan);
    put(stats.entropy, ieee::nan);
    put(stats.log_sum_exp, ieee::nan);
    put(stats.rank, 0);
    put(stats.kept.size, 0);
    put(stats.kept.cutoff, {ieee::infinity, -1});
  }

 private:
  // One of a row's three distributions: the tokens of the part's current view from `floor` up.
  struct stage_view {
    stage which;
    row_scale scale;
    rank_t floor;
  };

  [[nodiscard]] LOGITKIT_DEVICE stage_view look_at(stage which, const row_findings& found) const {
    part_.view(which != stage::raw && job_.has_processors() ? &steps_ : nullptr);
    if (which == stage::raw) return {which, {found.raw_top_key, tempering::unit()}, keep_all};
    rank_t floor = which == stage::final || plan_.asked.is_greedy() ? found.cutoff : keep_all;
    if (is_full && which == stage::final && job_.is_given_kept_set()) floor = plan_.given_cutoff;
    return {which, {found.top_key, plan_.by}, floor};
  }

  [[nodiscard]] LOGITKIT_DEVICE bool counts_larger(stage which) const {
    return is_full && plan_.channel(which).counts_larger;
  }

  [[nodiscard]] LOGITKIT_DEVICE float token_value(const row_findings& found) const {
    return is_full && found.token >= 0 ? part_.reader().anywhere(found.token) : 0;
  }

  LOGITKIT_DEVICE void describe(const stage_view& view, const row_totals& totals,
                                const row_findings& found) const {
    const normaliser distribution(view.scale, totals);
    if (part_.team().is_first_thread()) {
      put(job_.stats.entropy, distribution.entropy(totals.moment));
      put(job_.stats.log_sum_exp, distribution.log_sum_exp(value_of(view.scale.top_key)));
    }
    if (job_.is_dense())
      return dense_writer<Part>(part_, job_, row_).write(distribution, view.scale, view.floor);
    if constexpr (is_full) {
      if (job_.stats.top.n > 0) write_top(view, distribution, found.listed);
      if (job_.stats.rank != nullptr) {
        const u64 larger = counts_larger(view.which) ? totals.count : count_larger(view, found);
        if (part_.team().is_first_thread()) job_.stats.rank[row_] = static_cast<std::int32_t>(larger + 1);
      }
    }
  }

  template <class Value>
  LOGITKIT_DEVICE void put(Value* output, Value value) const {
    if (output != nullptr) output[row_] = value;
  }

  LOGITKIT_DEVICE void put_top(int index, int token, float value) const {
    const top_tokens& top = job_.stats.top;
    const std::int64_t at = (std::int64_t{row_} * top.n) + index;
    top.ids[at] = token;
    if (top.logprobs != nullptr) top.logprobs[at] = value;
  }

  LOGITKIT_DEVICE row_totals total(const stage_view& view, bool is_counted, row_findings& found) const {
    const channel_plan& channel = plan_.channel(view.which);
    const bool with_moments = view.which == job_.stats.of && job_.stats.entropy != nullptr;
    const bool exports = is_full && view.which == stage::final && job_.exports_kept_set();
    row_totals own;
    if (channel.sums && view.floor == keep_all && (channel.moments || !with_moments) && !exports) {
      const summary_planes& planes = part_.planes();
      own = totals_from_summaries(part_, view.scale,
                                  &channel == &plan_.raw ? planes.raw_sums : summary_planes::sums,
                                  with_moments ? planes.moments : 0);
    } else if (job_.totalled.has(view.which)) {
      own = survey<Part>(part_, view.scale, view.floor, job_.stats.kept, row_).run(with_moments, exports);
      found.listed.is_sorted = false;
    }
    // The two counts share a word.
    if (is_counted) own.count += u64{found.counted} << 32U;
    row_totals all = add_up(part_, own, !with_moments && !exports && !is_counted);
    if (exports && part_.team().is_first_thread())
      put(job_.stats.kept.size, static_cast<std::int32_t>(all.count));
    all.count >>= 32U;
    return all;
  }

  LOGITKIT_DEVICE u64 count_larger(const stage_view& view, const row_findings& found) const {
    const u32 key = key_of_rank(
        share_rank(part_, found.token >= 0 ? rank_of(key_of(token_value(found)), found.token) : 0));
    return count_from(part_, max(view.floor, with_all_ties(key + 1)));
  }

  LOGITKIT_DEVICE void write_top(const stage_view& view, const normaliser& distribution,
                                 top_list listed) const {
    const int n = job_.stats.top.n;
    if (listed.count < 0) listed = list_top(part_, view.scale, view.floor, n);
    if (part_.team().is_leader()) {
      write_in_order(part_, view.scale, listed, n, [&](int index, rank_t rank) {
        if (rank < view.floor) return put_top(index, -1, -ieee::infinity);
        const float value = value_of(key_of_rank(rank));
        put_top(index, token_of_rank(rank), job_.top_holds_logits ? value : distribution.logprob(value));
      });
    }
    __syncthreads();
  }

  Part& part_;
  const row_job& job_;
  const row_plan& plan_;
  const processors& steps_;
  int row_;
};

}  // namespace logitkit::detail
