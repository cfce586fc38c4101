// The first launch of a beam step: each row lists its beam's best continuations.
#pragma once

#include <logitkit/detail/beams/candidates.cuh>
#include <logitkit/detail/bounded_route.cuh>

namespace logitkit::detail {

/// For every thread. The processors need the log-probs, so the first pass only ever finds bounds.
template <class Policy, class T, class Functor>
class beam_row : row_context<kernel_kind::beams, Policy, T, Functor> {
  using context_t = row_context<kernel_kind::beams, Policy, T, Functor>;
  using part_t = context_t::part_t;
  using context_t::job;
  using context_t::memory;
  using context_t::part;
  using context_t::plan;

 public:
  using context_t::context_t;

  LOGITKIT_DEVICE void run(const row_address& where) {
    masked_pass<part_t> pass = this->start_serving(where);
    wanted_ = candidates_per_row(where.rows(job->params.batch), memory.setup.sequence);
    if (where.pending.length > 0)
      sum_ = beam_slot(job->beams.view, where.slot).logprob_sum(where.pending.length % 2, where.step);
    if (steps().has_penalties) memory.table.template clear<part_t::threads>();
    if (!this->is_live()) {
      part.set_peaks(ieee::nan, {ieee::nan});
    } else if (part.has_summaries()) [[likely]] {
      pass.find_bounds(plan(), steps());
    } else {
      make_maxima_exact(part);
      part.set_peaks(part.peak_value(), {part.peak_value()});
    }
    const row_top bound = row_top::of(part, [&] { memory.setup.read_entries(part, job->params); }, nullptr);
    this->update_findings();

    const row_top raw{bound.raw_key, 0, bound.raw_key};
    row_status status = this->is_live() ? raw.status() : row_status::bad_parameter;
    if (status == row_status::ok) [[likely]] {
      if (steps().has_penalties) index_pending();
      normalise({raw.key, tempering::unit()});
      if (!list_from_bounds(bound)) status = list_exactly();
    }
    if (part.team().is_leader()) write(where.is_idle ? row_status::ok : status, where.pending.length);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE const processors& steps() const { return memory.setup.steps; }

  // A barrier must follow.
  LOGITKIT_DEVICE void index_pending() {
    processors& own = memory.setup.steps;
    const token_list tokens = own.pending.tokens;
    bool fits = true;
#pragma unroll 2
    for (int i = thread_id(); i < tokens.length; i += part_t::threads) {
      const int token = tokens.at(i);
      if (!part.holds(token)) continue;
      own.touched.mark(token);
      fits = fits && memory.table.add(token, count_entry::at(own.pending, i));
    }
    if (__syncthreads_and(static_cast<int>(fits)) != 0 && thread_id() == 0) own.pending.table = &memory.table;
  }

  LOGITKIT_DEVICE void normalise(row_scale raw) {
    const u64 mass = part.has_summaries()
                         ? total_summaries(part, plan(), raw.top_key, raw.top_key, 0).raw_mass
                         : survey<part_t>(part, raw, keep_all, job->stats.kept, 0).run(false, false).mass;
    if (thread_id() == 0) memory.setup.steps.to_logprob = normaliser(raw, {mass, 0}).logprob();
    __syncthreads();
  }

  LOGITKIT_DEVICE bool list_from_bounds(row_top bound) {
    if (!part.has_summaries() || this->has_found(finding::unbounded) || bound.status() != row_status::ok)
      return false;
    const u32 tried = first_try(wanted_, steps(), memory.setup.sequence.length());
    const auto found =
        bounded_list<part_t>(part, steps()).make(bound.key, wanted_, tried, [](int /*thread*/) {
          return u64{0};
        });
    if (!found.listed.fits() || key_of_rank(found.top) >= infinity_key) return false;
    listed_ = found.listed.count;
    top_key_ = key_of_rank(found.top);
    return true;
  }

  LOGITKIT_DEVICE row_status list_exactly() {
    part.view(&steps());
    make_maxima_exact(part);
    const row_top top = row_top::of(part);
    top_key_ = top.key;
    if (top.status() == row_status::ok)
      listed_ = list_top(part, {top.key, tempering::unit()}, keep_all, wanted_).count;
    return top.status();
  }

  LOGITKIT_DEVICE void write(row_status status, int generated) {
    if (thread_id() == 0) {
      record_of(job->beams, this->row()) = {generated,
                                            status == row_status::nothing_to_draw ? row_status::ok : status,
                                            this->has_found(finding::finished)};
    }
    candidate* out = candidates_of(job->beams, this->row());
    write_in_order(part, {top_key_, tempering::unit()}, {listed_}, wanted_, [&](int index, rank_t rank) {
      if (rank == 0) {
        out[index] = candidate::none();
        return;
      }
      const int token = token_of_rank(rank);
      const finish_reason finish =
          memory.setup.sequence.template reason_after<searcher::thread>(job->params.sequences, token);
      out[index] = candidate::of(ieee::add(sum_, value_of(key_of_rank(rank))), token, finish);
    });
  }

  int wanted_ = 0;
  int listed_ = 0;
  u32 top_key_ = 0;
  float sum_ = 0;
};

}  // namespace logitkit::detail
