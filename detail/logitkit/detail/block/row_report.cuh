// Every output besides the token and the status.
#pragma once

#include <logitkit/detail/block/fixed_report.cuh>
#include <logitkit/detail/block/top_tokens.cuh>
#include <logitkit/detail/thread/row_address.cuh>
#include <logitkit/detail/thread/row_plan.cuh>

namespace logitkit::detail {

/// A token's logit before and after the processors.
struct token_values {
  float raw;
  float processed;

  [[nodiscard]] LOGITKIT_DEVICE float in(stage which) const { return which == stage::raw ? raw : processed; }
};

/// What a block learns of its row. It is in shared memory, where it takes no registers from the passes.
struct row_findings {
  int drawn;            ///< -1 if another block has it.
  float recorded;       ///< Its log-prob, for the sequence.
  token_values scored;  ///< In a shard, those of the drawn token.
  u32 raw_top_key;
  whole_totals whole;
  row_totals surveyed[3];  ///< By stage.
};

/// For every thread.
template <class Part>
class row_report {
  using job_t = Part::job_t;

 public:
  LOGITKIT_DEVICE row_report(Part& part, job_t job, const row_plan& plan, const processors* steps,
                             row_findings& found, const row_address& where)
      : part_(part),
        job_(job),
        plan_(plan),
        steps_(steps),
        found_(found),
        row_(where.row),
        dense_index_(where.dense_row(job)) {}

  /// Comes first. `cutoff` is the filters' or a greedy row's token. Returns false if the final stage holds
  /// nothing, which only a given cutoff can bring about.
  LOGITKIT_DEVICE bool measure(u32 top_key, rank_t cutoff, top_list& listed) {
    top_key_ = top_key;
    cutoff_ = cutoff;
    if (plan_.surveyed.is_empty()) [[likely]]
      return true;
    listed.is_sorted = false;
    return survey_stages();
  }

  /// In place of `measure`, where the findings and any list are those of all shards.
  LOGITKIT_DEVICE void take_as_measured(u32 top_key) { top_key_ = top_key; }

  [[nodiscard]] LOGITKIT_DEVICE row_scale scale_of(stage which) const {
    return which == stage::raw ? row_scale{found_.raw_top_key, tempering::unit()}
                               : row_scale{top_key_, plan_.by};
  }

  [[nodiscard]] LOGITKIT_DEVICE rank_t floor_of(stage which) const {
    return which == stage::final && job_.is_given_kept_set() ? plan_.given_cutoff
                                                             : plan_.floor_of(which, cutoff_);
  }

  LOGITKIT_DEVICE void look_at(stage which) const {
    if (steps_ != nullptr) part_.view(which != stage::raw ? steps_ : nullptr);
  }

  /// How many tokens of the stage in view are more likely than one.
  [[nodiscard]] LOGITKIT_DEVICE u64 count_larger(stage which, rank_t own) const {
    return count_from(part_, floor_of_larger(own, floor_of(which)));
  }

  [[nodiscard]] LOGITKIT_DEVICE row_totals totals_of(stage which) const {
    if (plan_.surveyed.has(which)) return found_.surveyed[static_cast<int>(which)];
    return {plan_.has_own_raw_channel(which) ? found_.whole.raw_mass : found_.whole.processed_mass,
            found_.whole.moment};
  }

  /// Exactly one thread of the team has the `token`.
  LOGITKIT_DEVICE void write(int token, top_list listed) const {
    token_values values{};
    if (job_t::has_stats && token >= 0) {
      values = job_.scores() || job_t::is_shard ? found_.scored : values_of_drawn(token);
      write_logprob(stage::raw, token, values);
      write_logprob(stage::tempered, token, values);
      write_logprob(stage::final, token, values);
    }
    if (!job_t::has_drafts && job_.reports(job_.described()))
      describe(job_.described(), token, values, listed);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE token_values values_of_drawn(int token) const {
    const float raw = part_.reader().raw_at(token);
    const bool processes = steps_ != nullptr && (job_.reports(stage::tempered) || job_.reports(stage::final));
    return {raw, processes ? steps_->apply<Part::kind>(raw, token, true) : raw};
  }

  LOGITKIT_DEVICE void put_top(int index, int token, float value) const {
    const top_tokens& top = job_->stats.top;
    const std::int64_t at = (std::int64_t{row_} * top.n) + index;
    top.ids[at] = token;
    put(top.logprobs, at, value);
  }

  // The final stage goes first, so that nothing else is written if it is empty.
  LOGITKIT_DEVICE bool survey_stages() const {
#pragma unroll 1
    for (int index = static_cast<int>(stage::final);
         index >= static_cast<int>(job_t::has_stats ? stage::raw : stage::final); --index) {
      const auto which = static_cast<stage>(index);
      if (!plan_.surveyed.has(which)) continue;
      look_at(which);
      const row_totals totals = survey<Part>(part_, scale_of(which), floor_of(which), job_->stats.kept, row_)
                                    .run(which == job_.described() && job_->stats.entropy != nullptr,
                                         which == stage::final && job_.exports_kept_set());
      if (totals.mass == 0 && !job_t::is_shard) return false;
      if (thread_id() == 0) found_.surveyed[index] = totals;
    }
    __syncthreads();
    return true;
  }

  LOGITKIT_DEVICE void write_logprob(stage which, int token, token_values values) const {
    const bool records = job_t::has_serving && job_->records(which);
    if (!job_.totals(which) || (job_->logprob(which) == nullptr && !records)) return;
    const float logprob =
        normaliser(scale_of(which), totals_of(which)).logprob_of(values.in(which), token, floor_of(which));
    put(job_->logprob(which), row_, logprob);
    if (records) found_.recorded = logprob;
  }

  LOGITKIT_DEVICE void describe(stage which, int token, token_values values, top_list listed) const {
    look_at(which);
    const row_scale scale = scale_of(which);
    const row_totals totals = totals_of(which);
    const normaliser distribution(scale, totals);
    // Another warp than the token's, which has writing of its own to do.
    const bool writes = part_.team().is_leader() && thread_id() == Part::threads - 1;
    if (writes) {
      put(job_->stats.entropy, row_, distribution.entropy(totals.moment));
      if (job_t::has_stats)
        put(job_->stats.log_sum_exp, row_, distribution.log_sum_exp(value_of(scale.top_key)));
    }
    if constexpr (has(Part::kind, feature::top_n)) {
      if (job_.top_n() > 0) write_top(scale, floor_of(which), distribution.logprob(), listed);
    }
    if (job_.writes_rank()) {
      u64 larger = found_.whole.larger;
      if (Part::holds_values || (!job_t::is_shard && !plan_.channel(which).counts_larger)) {
        const rank_t own = token >= 0 ? rank_of(key_of(values.in(which)), token) : 0;
        larger = count_larger(which, share_rank(part_, own));
      }
      if (writes) job_->stats.rank[row_] = static_cast<std::int32_t>(larger + 1);
    }
    if constexpr (has(Part::kind, feature::dense)) {
      if (job_.writes_values() || job_.writes_logits())
        dense_writer<Part>(part_, job_, dense_index_).write(distribution, scale, floor_of(which));
    }
  }

  LOGITKIT_DEVICE void write_top(row_scale scale, rank_t floor, linear_map logprob, top_list listed) const {
    const int n = job_->stats.top.n;
    const auto write_one = [&](int index, rank_t rank) {
      const float value = value_of(key_of_rank(rank));
      const float written = job_->top_holds_logits ? value : logprob(value);
      put_top(index, rank < floor ? -1 : token_of_rank(rank), rank < floor ? -ieee::infinity : written);
    };
    if constexpr (Part::holds_values) {
      part_.row().write_in_order(n, write_one);
    } else {
      if (!job_t::is_shard && listed.count < 0) listed = list_top(part_, scale, floor, n);
      if (part_.team().is_leader()) write_in_order(part_, scale, listed, n, write_one);
    }
  }

  Part& part_;
  job_t job_;
  const row_plan& plan_;
  const processors* steps_;
  row_findings& found_;
  int row_;
  int dense_index_;
  u32 top_key_ = 0;
  rank_t cutoff_ = keep_all;
};

}  // namespace logitkit::detail
