// The usual route of a serving step: top-k or greedy, through a `bounded_list`. It is kept in one piece, up
// to the update of the sequence, since each jump over the code of other routes costs as much as a load.
#pragma once

#include <logitkit/detail/block/bounded_list.cuh>
#include <logitkit/detail/block/row_top.cuh>
#include <logitkit/detail/block/token_chooser.cuh>
#include <logitkit/detail/row_context.cuh>

namespace logitkit::detail {

/// For every thread.
template <class Context>
class bounded_route {
  using part_t = Context::part_t;

 public:
  LOGITKIT_DEVICE explicit bounded_route(Context& row) : row_(row) {}

  [[nodiscard]] LOGITKIT_DEVICE bool is_open() const {
    return !row_.has_found(finding::invalid | finding::finished | finding::unbounded) &&
           row_.plan().bounded_tokens > 0;
  }

  /// After `masked_pass::find_bounds`: the largest bound.
  LOGITKIT_DEVICE row_top find_top() {
    row_setup& setup = row_.memory.setup;
    tried_ = first_try(row_.plan().bounded_tokens, setup.steps, setup.sequence.length());
    const row_top top =
        row_top::of(row_.part, [&] { setup.read_entries(row_.part, row_.job->params); }, &tried_);
    row_.update_findings();
    return top;
  }

  /// On success it makes `top` exact, and has done all that a brief job
  /// asks. It fails if the row is to be flagged, or its list does not fit.
  LOGITKIT_DEVICE bool choose(row_top& top, choice& chosen) {
    if (!row_.is_live() || top.status() != row_status::ok) return false;
    part_t& part = row_.part;
    const row_plan& plan = row_.plan();
    const row_scale raw{top.raw_key, tempering::unit()};
    const auto raw_mass = [&](int thread) {
      if (!plan.raw.sums) return u64{0};
      return add_summaries<false, part_t::threads / 2>(part, raw, plan.raw_maxima, part.planes().raw_sums,
                                                       thread)
          .mass;
    };
    bounded_list<part_t> list(part, row_.memory.setup.steps);
    const auto found = list.make(top.key, plan.bounded_tokens, tried_, raw_mass);
    if (!found.listed.fits() || found.listed.count == 0 || key_of_rank(found.top) >= infinity_key)
      return false;

    top.key = key_of_rank(found.top);
    if (!part.team().is_leader()) return true;
    if (plan.asked.is_greedy()) {
      chosen.token = thread_id() == 0 ? token_of_rank(found.top) : -1;
    } else {
      const rank_t floor = max(list.floor(), plan.first_cutoff(top.key));
      chosen.token = token_chooser<part_t>(part, plan, top.key, {true, false, 0})
                         .finish_on_list(found.listed.count, floor)
                         .token;
    }
    if (row_.job->is_brief) finish(chosen.token, normaliser(raw, {found.raw_mass, 0}));
    return true;
  }

 private:
  // One thread has the token.
  LOGITKIT_DEVICE void finish(int own_token, const normaliser& raw) const {
    if (own_token >= 0) row_.memory.found.drawn = own_token;
    __syncthreads();
    const int token = row_.memory.found.drawn;
    const row_job& job = *row_.job;
    const row_sequence& sequence = row_.memory.setup.sequence;
    row_.settle(row_status::ok);
    if (token < 0) return;  // Only if the logits changed under the kernel.
    if (row_.part.team().warp() == 0 && job.commits) sequence.count(job, token);
    if (row_.part.team().warp() != 1) return;
    const float logit = row_.part.reader().raw_at(token);
    if (job.commits) sequence.append(job.params.sequences, token, [&] { return raw.logprob()(logit); });
    if (lane_id() != 0) return;
    job.drawn[row_.row()] = token;
    put(job.stats.raw_logprob, row_.row(), raw.logprob()(logit));
  }

  Context& row_;
  u32 tried_ = 0;
};

}  // namespace logitkit::detail
