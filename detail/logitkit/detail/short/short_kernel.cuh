// The kernel for short rows without processors: a warp for each. A block would spend its time on barriers.
#pragma once

#include <logitkit/detail/block/fixed_report.cuh>
#include <logitkit/detail/block/row_top.cuh>
#include <logitkit/detail/row_context.cuh>
#include <logitkit/detail/short/warp_row.cuh>
#include <logitkit/detail/thread/dependent_launch.cuh>

namespace logitkit::detail {

inline constexpr int short_rows_per_block = 4;

template <class T, class Functor>
struct short_arguments {
  row_arguments<T, Functor> call;
  std::int64_t rows;
};

/// For a whole warp.
template <int Items, class T, class Functor>
class short_program {
  static constexpr kernel_kind kind = kernel_kind::short_rows;

 public:
  LOGITKIT_DEVICE short_program(const row_arguments<T, Functor>& call, int row)
      : job_(call.job),
        row_(row),
        vocab_(call.shape.vocab),
        reader_(call.rows.data + (row * call.rows.stride), vocab_, vocab_, row, call.functor, false, {}) {}

  LOGITKIT_DEVICE void run() {
    const int first = lane_id() * Items;
    const auto fetched = reader_.loader().fetch(first);
    plan_ = row_plan::of(job_, {row_params::of(job_->params, row_)}, row_, vocab_, {}, false);
    if (job_.draws() && !plan_.asked.is_greedy() && lane_id() < draws_per_token)
      bits_ = random_bits(job_->random, {row_, row_, row_}, lane_id(), false);
    reader_.set_scale(plan_.asked.scale);
    const warp_row<Items> values(reader_.unpack_raw(fetched, first));

    top_key_ = values.top_key();
    const row_status status =
        plan_.is_valid ? row_top{top_key_, 0, top_key_}.status() : row_status::bad_parameter;
    int token = 0;
    if (status == row_status::ok) {
      const rank_t cutoff = filter(values);
      if (job_.draws()) token = draw(values, cutoff);
      if (!job_->reported.is_empty())
        report(values, cutoff, job_.scores() ? job_->targets.tokens[row_] : token);
    } else {
      report_flagged();
    }
    __syncwarp();
    if (lane_id() != 0) return;
    job_->status[row_] = status;
    if (!job_.draws()) return;
    job_->drawn[row_] = token;
    if (job_->random.advance && job_->random.states != nullptr) advance(job_->random.states[row_], 1);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE row_scale tempered() const { return {top_key_, plan_.by}; }

  [[nodiscard]] LOGITKIT_DEVICE rank_t first_cutoff() const {
    return plan_.asked.min_p_last ? keep_all : plan_.min_p_cutoff(top_key_);
  }

  [[nodiscard]] LOGITKIT_DEVICE rank_t filter(const warp_row<Items>& values) const {
    const request& asked = plan_.asked;
    if (asked.is_greedy()) return values.tie(top_key_, 1);
    if (!job_.draws() && !job_.reports(stage::final)) return keep_all;
    rank_t cutoff = first_cutoff();
    if (asked.has_top_k()) {
      const auto count = [](float x) { return x == -ieee::infinity ? 0U : 1U; };
      cutoff = asked.cutoff_at(values.cutoff(cutoff, quota::exactly(asked.top_k), count));
    }
    if (asked.has_top_p()) {
      quota goal = quota::nucleus(asked.top_p);
      if (asked.needs_row_mass())
        goal = quota::exactly(goal.of(values.totals(tempered(), keep_all, false).mass));
      const weigher weights = tempered().weights();
      cutoff = asked.cutoff_at(values.cutoff(cutoff, goal, [&](float x) { return weights.mass(x); }));
    }
    return max(cutoff, plan_.min_p_cutoff(top_key_));
  }

  [[nodiscard]] LOGITKIT_DEVICE int draw(const warp_row<Items>& values, rank_t cutoff) const {
    const request& asked = plan_.asked;
    if (asked.is_greedy()) return token_of_rank(cutoff);
    const int proposals = asked.has_top_p() && !asked.has_top_k() ? top_p_proposals : 0;
    u64 amounts = 0;
#pragma unroll 1
    for (int index = 0;; ++index) {
      const bool is_last = index == proposals;
      const rank_t floor = is_last ? cutoff : first_cutoff();
      const bool is_whole = is_last ? !asked.has_filter() : !asked.has_min_p_first();
      const summand added = is_whole ? summand::whole_groups : summand::kept_masses;
      if (index == 0 || is_last) amounts = values.group_amounts(tempered(), added, floor);
      const rank_t drawn = warp_row<Items>::draw(amounts, tempered(), floor, from_lane(index, bits_),
                                                 [&](int token) { return reader_.at(token); });
      if (drawn >= cutoff || is_last) return min(token_of_rank(drawn), vocab_ - 1);
    }
  }

  LOGITKIT_DEVICE void report(const warp_row<Items>& values, rank_t cutoff, int token) const {
    const row_stats& stats = job_->stats;
    const float value = reader_.raw_at(token);
#pragma unroll 1
    for (int index = 0; index <= static_cast<int>(stage::final); ++index) {
      const auto which = static_cast<stage>(index);
      if (!job_.reports(which)) continue;
      const row_scale scale = which == stage::raw ? row_scale{top_key_, tempering::unit()} : tempered();
      const rank_t floor = plan_.floor_of(which, cutoff);
      const bool describes = which == job_.described();
      const row_totals totals = values.totals(scale, floor, describes && stats.entropy != nullptr);
      const normaliser distribution(scale, totals);
      if (lane_id() == 0) put(job_->logprob(which), row_, distribution.logprob_of(value, token, floor));
      if (!describes) continue;
      if (stats.rank != nullptr) {
        const u32 larger = values.count_from(floor_of_larger(rank_of(key_of(value), token), floor));
        if (lane_id() == 0) stats.rank[row_] = static_cast<std::int32_t>(larger + 1);
      }
      if (lane_id() == 0) {
        put(stats.entropy, row_, distribution.entropy(totals.moment));
        put(stats.log_sum_exp, row_, distribution.log_sum_exp(value_of(top_key_)));
      }
      if (job_->values.data != nullptr) write_values(values.from(floor), distribution);
    }
  }

  // The output may be the input, all of which has been read.
  LOGITKIT_DEVICE void write_values(slice<Items> kept, const normaliser& final) const {
    kept.transform(
        [&](float x, int /*token*/) { return job_->log_values ? final.logprob()(x) : final.probability(x); });
    const dense_row out(job_->values, row_);
    __syncwarp();
    if (out.aligned_from(0) == 0) return out.store(kept, vocab_);
    out.store_one_by_one(kept, vocab_);
  }

  LOGITKIT_DEVICE void report_flagged() const {
    if (lane_id() == 0) write_fixed_stats(job_, row_, -1);
    if (job_->values.data == nullptr) return;
    for (int token = lane_id(); token < vocab_; token += warp_threads)
      dense_row(job_->values, row_).store(token, ieee::nan);
  }

  job_view<kind> job_;
  int row_;
  int vocab_;
  row_reader<kind, T, Functor, Items> reader_;
  row_plan plan_{};
  u32 top_key_ = 0;
  u64 bits_ = 0;  // Of the draw with this lane's number.
};

template <int Items, class T, class Functor>
__global__ void __launch_bounds__(short_rows_per_block* warp_threads)
    short_kernel(const __grid_constant__ short_arguments<T, Functor> all) {
  await_earlier_kernels();
  const std::int64_t row =
      (std::int64_t{blockIdx.x} * short_rows_per_block) + from_lane(0, thread_id() / warp_threads);
  if (row < all.rows) short_program<Items, T, Functor>(all.call, static_cast<int>(row)).run();
}

}  // namespace logitkit::detail
