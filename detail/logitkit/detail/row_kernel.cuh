// The kernel behind every call: a team of blocks for each row.
#pragma once

#include <logitkit/detail/beams/beam_row.cuh>
#include <logitkit/detail/block/first_pass.cuh>
#include <logitkit/detail/bounded_route.cuh>
#include <logitkit/detail/drafts/draft_judge.cuh>
#include <logitkit/detail/short/warp_chooser.cuh>
#include <logitkit/detail/thread/dependent_launch.cuh>

namespace logitkit::detail {

/// ptxas refuses a bound above what a multiprocessor holds, which on some architectures is only 16.
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000)
inline constexpr int most_blocks_per_sm = 32;
#else
inline constexpr int most_blocks_per_sm = 16;
#endif

/// Most kernels need 128 registers a thread: with fewer they spill, and spills miss the cache under load.
/// Softmax waits so much of its time that it gains more from twice the blocks, or more if it loads little.
template <class Policy>
__host__ __device__ constexpr int blocks_per_sm(kernel_kind kind) {
  if (one_warp<Policy>) return Policy::items_per_thread <= 16 ? most_blocks_per_sm : 16;
  const int softmax_threads = Policy::items_per_thread * Policy::loads_per_thread <= 16 ? 1280 : 1024;
  const int threads = kind == kernel_kind::softmax ? softmax_threads : 512;
  return threads > Policy::block_threads ? threads / Policy::block_threads : 1;
}

/// One block's run through its row. For every thread.
template <kernel_kind Kind, class Policy, class T, class Functor>
class row_program : row_context<Kind, Policy, T, Functor> {
  using context_t = row_context<Kind, Policy, T, Functor>;
  using part_t = context_t::part_t;
  using chooser_t = std::conditional_t<part_t::holds_values, warp_chooser<part_t>, token_chooser<part_t>>;
  using context_t::has_serving;
  static constexpr bool has_drafts = has(Kind, feature::drafts);
  // With more loads in flight it would spill.
  static constexpr bool has_softmax_shortcut = Kind == kernel_kind::softmax && part_t::loads <= 2;
  using context_t::job;
  using context_t::memory;
  using context_t::part;
  using context_t::plan;
  using context_t::steps;

 public:
  using context_t::context_t;

  LOGITKIT_DEVICE void run(const row_address& where) {
    if constexpr (part_t::holds_values) {
      hold_row(where);
    } else if constexpr (has_serving) {
      masked_pass<part_t> pass = this->start_serving(where);
      if (bounded_route<context_t> route(*this); context_t::job_t::has_bounded_route && route.is_open()) {
        pass.find_bounds(plan(), memory.setup.steps);
        top_ = route.find_top();
        is_chosen_ = route.choose(top_, chosen_);
        if (is_chosen_ && job->is_brief) return;
        leave_bounds();
      } else {
        summarise(pass);
      }
    } else {
      const request asked = this->ask(where);
      first_pass<part_t> pass(part);
      part.team().join();
      this->do_chores(where, asked);
      this->await_chores();
      counted_ = pass.run(plan(), this->counted_from());
      if constexpr (Kind == kernel_kind::draw) this->prefetch_successor();
      top_ = row_top::of(part);
    }
    conclude();
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE bool needs_cutoff() const {
    return job.reports(stage::final) || (job.reports(stage::tempered) && plan().asked.is_greedy());
  }

  LOGITKIT_DEVICE void hold_row(const row_address& where) {
    const request asked = this->ask(where);
    const auto fetched = part.fetch();
    this->do_chores(where, asked);
    this->await_chores();
    if constexpr (has_serving) this->read_entries();
    if (!this->is_live()) return;
    const u32 raw_key = part.hold(fetched, steps());
    top_ = {steps() != nullptr ? part.row().top_key() : raw_key, 0, raw_key};
    this->view_processed();
  }

  LOGITKIT_DEVICE void summarise(masked_pass<part_t>& pass) {
    this->read_entries();
    if (this->is_live()) {
      this->view_processed();
      counted_ = pass.run(plan(), steps(), this->counted_from());
    } else {
      // The others learn of it from this peak, and so all take one path even if they read different states.
      part.set_peaks(ieee::nan, {ieee::nan});
    }
    top_ = row_top::of(part);
  }

  LOGITKIT_DEVICE void leave_bounds() {
    this->view_processed();
    if (is_chosen_ || !this->is_live() || top_.raw_key >= infinity_key) return;
    make_maxima_exact(part);
    top_ = row_top::of(part);
  }

  LOGITKIT_DEVICE void conclude() {
    row_status status = this->is_live() ? top_.status() : row_status::bad_parameter;
    this->settle(status);
    if constexpr (Kind == kernel_kind::draw) {
      if (status == row_status::ok) choose();
    } else {
      if (status == row_status::ok) [[likely]] {
        if (is_plain_softmax()) [[likely]] {
          write_plain_softmax();
          return;
        }
        total();
        choose();
        if (report()) return this->commit();
        this->settle(row_status::nothing_to_draw);
      }
      if (!has_drafts) this->report_without_logits();
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE bool is_plain_softmax() const {
    return has_softmax_shortcut && plan().surveyed.is_empty() && job->stats.entropy == nullptr;
  }

  // Straight from the total to the row, without the barriers and jumps of a whole report.
  LOGITKIT_DEVICE void write_plain_softmax() {
    if constexpr (has_softmax_shortcut) {
      const row_scale scale{top_.key, plan().by};
      const u64 own =
          add_summaries<false, part_t::threads>(part, scale, 0, summary_planes::sums, thread_id()).mass;
      const u64 mass = part.team().reduce(words<1>{own}, warp_summer{})[0];
      dense_writer<part_t>(part, job, this->row()).write(normaliser(scale, {mass, 0}), scale, keep_all);
    }
  }

  LOGITKIT_DEVICE void total() {
    whole_totals whole{};
    if constexpr (!part_t::holds_values) {
      if (plan().totals_summaries) whole = total_summaries(part, plan(), top_.raw_key, top_.key, counted_);
    }
    if (thread_id() == 0) {
      memory.found.raw_top_key = top_.raw_key;
      memory.found.whole = whole;
    }
  }

  // Finds and writes the token, and finds the cutoff if a report needs it.
  LOGITKIT_DEVICE void choose() {
    if (!is_chosen_) chosen_ = make_choice();
    if (!has_drafts) write_token();
  }

  LOGITKIT_DEVICE void write_token() {
    if (!job.draws() || chosen_.token < 0) return;
    job->drawn[this->row()] = chosen_.token;
    if (has_serving) memory.found.drawn = chosen_.token;
  }

  // A greedy row's cutoff is its token.
  LOGITKIT_DEVICE choice make_choice() {
    const request& asked = plan().asked;
    if (asked.is_greedy() && (job.draws() || needs_cutoff())) {
      const int token = part.team().rank() == top_.block ? top_.token(part) : -1;
      return {.token = token, .cutoff = token >= 0 ? rank_of(top_.key, token) : 0, .is_shared = false};
    }
    if constexpr (has(Kind, feature::search)) {
      const bool draws = job.draws() && !this->has_drafter(this->address());
      if (draws || (needs_cutoff() && (asked.has_top_k() || asked.has_top_p()))) {
        return chooser_t(part, plan(), top_.key, {draws, needs_cutoff(), top_n_in_reach()}).choose();
      }
    }
    return {.cutoff = plan().min_p_cutoff(top_.key)};
  }

  // How many top tokens the list for top-k can serve as well.
  [[nodiscard]] LOGITKIT_DEVICE int top_n_in_reach() const {
    if (plan().asked.has_min_p_first() || (job.described() == stage::raw && steps() != nullptr)) return 0;
    return job.top_n();
  }

  // Returns false if the final stage holds nothing.
  LOGITKIT_DEVICE bool report() {
    __syncthreads();
    if (needs_cutoff() && !chosen_.is_shared) chosen_.cutoff = share_rank(part, chosen_.cutoff);
    if (!job.draws())
      chosen_.token = job.scores() && part.team().is_first_thread() ? this->scored_token() : -1;
    if constexpr (has(Kind, feature::draw) && !part_t::holds_values) this->prefetch_successor();
    row_report<part_t> reporter(part, job, plan(), steps(), memory.found, this->address());
    if (!reporter.measure(top_.key, chosen_.cutoff, chosen_.listed)) return false;
    if constexpr (has_drafts) {
      if (this->has_drafter(this->address()) && !weigh_draft(reporter.totals_of(stage::final))) return true;
      write_token();
    }
    reporter.write(chosen_.token, chosen_.listed);
    return true;
  }

  // Returns whether the row has a token.
  LOGITKIT_DEVICE bool weigh_draft(row_totals final) {
    const request& asked = plan().asked;
    if (job.summarises_drafts()) {
      if (part.team().is_first_thread()) {
        this->summary() = {chosen_.cutoff, final.mass, top_.key, asked.scale,
                           asked.is_greedy() ? 1 : asked.temperature};
      }
      return false;
    }
    if (steps() != nullptr) part.view(steps());
    const row_scale scale{top_.key, plan().by};
    const drafter_row<T> drafter(*job, this->address(), part.vocab());
    draft_judge<part_t, T> judge(part, drafter, this->address().draft);
    if (judge.is_possible() &&
        (asked.is_greedy() || judge.decide(scale, normaliser(scale, final), chosen_.cutoff, chosen_.token)))
      return true;
    this->settle(row_status::bad_draft);
    return false;
  }

  row_top top_{};
  choice chosen_;
  u32 counted_ = 0;
  bool is_chosen_ = false;
};

template <kernel_kind Kind, class Policy, class T, class Functor>
__global__ void __launch_bounds__(Policy::block_threads, blocks_per_sm<Policy>(Kind))
    row_kernel(const __grid_constant__ row_arguments<T, Functor> call) {
  await_earlier_kernels();
  const row_address where =
      row_address::of(job_view<Kind>(call.job), static_cast<int>(blockIdx.x), call.shape.vocab);
  using program = std::conditional_t<has(Kind, feature::beams), beam_row<Policy, T, Functor>,
                                     row_program<Kind, Policy, T, Functor>>;
  if (!where.is_unused) program(call, where).run(where);
}

}  // namespace logitkit::detail
