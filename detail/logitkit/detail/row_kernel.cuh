// The kernel behind every call: a team of blocks for each row.
#pragma once

#include <logitkit/detail/block/first_pass.cuh>
#include <logitkit/detail/block/row_report.cuh>
#include <logitkit/detail/block/row_top.cuh>
#include <logitkit/detail/block/token_chooser.cuh>
#include <logitkit/detail/thread/philox.cuh>

namespace logitkit::detail {

/// Most kernels need 128 registers a thread: with fewer they spill, and spills miss the cache under load.
/// Softmax waits so much of its time that it gains more from twice the blocks, or more if it loads little.
template <class Policy>
__host__ __device__ constexpr int blocks_per_sm(kernel_kind kind) {
  const int softmax_threads = Policy::items_per_thread * Policy::loads_per_thread <= 16 ? 1280 : 1024;
  const int threads = kind == kernel_kind::softmax ? softmax_threads : 512;
  return threads > Policy::block_threads ? threads / Policy::block_threads : 1;
}

template <class T, class Functor>
struct row_arguments {
  logits_view<T> logits;
  part_shape shape;
  row_job job;
  Functor functor;
};

template <kernel_kind Kind, class Policy>
struct alignas(16) kernel_memory {
  row_plan plan;
  row_findings found;
  block_memory<Kind, Policy> block;
};

/// One block's run through its row. For every thread.
template <kernel_kind Kind, class Policy, class T, class Functor>
class row_program {
  using part_t = row_part<Kind, Policy, T, Functor>;
  using memory_t = kernel_memory<Kind, Policy>;
  using job_t = job_view<Kind>;

 public:
  LOGITKIT_DEVICE explicit row_program(const row_arguments<T, Functor>& call)
      : call_(call),
        job_(call.job),
        memory_(*static_cast<memory_t*>(dynamic_shared())),
        part_(memory_.block, reinterpret_cast<float*>(&memory_ + 1), call.logits, call.shape, row(),
              call.functor) {}

  LOGITKIT_DEVICE void run() {
    const u32 counted = summarise();
    if constexpr (Kind == kernel_kind::draw) prefetch_successor();
    const row_top top = row_top::of(part_);
    u32 raw_top_key = top.key;
    if (job_.has_processors()) {
      part_.view(nullptr);
      raw_top_key = row_top::of(part_).key;
      part_.view(&memory_.found.steps);
    }
    const row_status status = plan().is_valid ? top.status(raw_top_key) : row_status::bad_parameter;
    advance_position();
    write_status(status);
    if constexpr (Kind == kernel_kind::draw) {
      if (status == row_status::ok) choose(top);
    } else {
      row_report<part_t> reporter(part_, job_, plan(), memory_.found, row());
      if (status == row_status::ok) [[likely]] {
        total(raw_top_key, top.key, counted);
        const choice chosen = share(choose(top));
        if constexpr (has(Kind, feature::draw)) prefetch_successor();
        if (reporter.report(top.key, chosen.cutoff, chosen.token, chosen.listed)) return;
        write_status(row_status::nothing_to_draw);
      }
      reporter.report_flagged();
    }
  }

 private:
  LOGITKIT_DEVICE static int row() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] LOGITKIT_DEVICE const row_plan& plan() const { return memory_.plan; }

  [[nodiscard]] LOGITKIT_DEVICE bool needs_cutoff() const {
    return job_.reports(stage::final) || (job_.reports(stage::tempered) && plan().asked.is_greedy());
  }

  // Blocks that start together finish together, and would leave memory idle meanwhile. So each starts the
  // logits of the block that is likely to take its place.
  LOGITKIT_DEVICE void prefetch_successor() const {
    const int ahead = call_.shape.rows_at_once;
    if (call_.logits.rows - row() <= ahead || ahead == 0 || lane_id() != 0) return;
    constexpr int run = part_t::tile_t::tokens / part_t::team_t::warps;
    const int first = part_.first_token(0) + (thread_id() / warp_threads * run);
    const T* successor = call_.logits.data + ((row() + ahead) * call_.logits.stride);
    slice_loader<T, part_t::items>(successor, part_.vocab(), part_.reader().end(), 0)
        .prefetch_run(first + part_t::items, run - part_t::items);
  }

  // Each chore goes to another warp, and all of them overlap the first loads.
  LOGITKIT_DEVICE u32 summarise() {
    const bool plans = thread_id() == warp_threads;
    request asked{};
    if (plans) asked = request::of(job_->params, row());
    first_pass<part_t> pass(part_);
    part_.team().join();
    memory_.block.initialise();
    if (plans) memory_.plan = row_plan::of(job_, asked, row(), part_.vocab(), part_.has_summaries());
    if constexpr (has(Kind, feature::draw)) {
      if (job_.draws() && part_.team().warp() == 2 && lane_id() < draws_per_token)
        memory_.block.bits[lane_id()] = random_bits(job_->random, row(), lane_id());
    }
    if ((job_.has_processors() || job_.scores()) && thread_id() == 3 * warp_threads) prepare_values();
    __syncthreads();
    part_.reader().set_scale(plan().asked.scale);
    if (job_.has_processors()) part_.view(&memory_.found.steps);
    return pass.run(plan(), job_.has_processors(),
                    value_of(key_of(memory_.found.scored.in(job_.described())) + 1));
  }

  LOGITKIT_DEVICE void prepare_values() {
    const processors steps = processors::of(*job_, row(), part_.vocab());
    if (job_.has_processors()) memory_.found.steps = steps;
    if (!job_.scores()) return;
    auto reader = part_.reader();
    reader.set_scale(job_->params.scale[row()]);
    const u32 token = min(static_cast<u32>(job_->targets.tokens[row()]), static_cast<u32>(part_.vocab() - 1));
    memory_.found.scored =
        token_values::of(reader, job_.has_processors() ? &steps : nullptr, static_cast<int>(token));
    memory_.found.scored_token = static_cast<int>(token);
  }

  LOGITKIT_DEVICE void total(u32 raw_top_key, u32 top_key, u32 counted) {
    const whole_totals whole = plan().totals_summaries
                                   ? total_summaries(part_, plan(), raw_top_key, top_key, counted)
                                   : whole_totals{};
    if (thread_id() == 0) {
      memory_.found.raw_top_key = raw_top_key;
      memory_.found.whole = whole;
    }
  }

  // Every block has read the random state by the end of the first exchange.
  LOGITKIT_DEVICE void advance_position() {
    if (job_.draws() && job_->random.advance && job_->random.states != nullptr && part_.team().is_leader() &&
        thread_id() == part_t::threads - 1) {
      atomicAdd(reinterpret_cast<unsigned long long*>(&job_->random.states[row()].position),
                1);  // Needs no reply.
    }
  }

  LOGITKIT_DEVICE void write_status(row_status status) const {
    if (!part_t::team_t::is_leader() || thread_id() != part_t::threads - 1) return;
    job_->status[row()] = status;
    if (status != row_status::ok && job_.draws()) job_->drawn[row()] = 0;
  }

  // Finds and writes the token, and finds the cutoff if a report needs it. A greedy row's is its token.
  LOGITKIT_DEVICE choice choose(row_top top) {
    const request& asked = plan().asked;
    choice chosen;
    if (asked.is_greedy() && (job_.draws() || needs_cutoff())) {
      const int token = part_.team().rank() == top.block ? top.token(part_) : -1;
      chosen = {.token = token, .cutoff = token >= 0 ? rank_of(top.key, token) : 0, .is_shared = false};
    } else if (has(Kind, feature::search) &&
               (job_.draws() || (needs_cutoff() && (asked.has_top_k() || asked.has_top_p())))) {
      if constexpr (has(Kind, feature::search)) {
        chosen =
            token_chooser<part_t>(part_, plan(), top.key, {job_.draws(), needs_cutoff(), top_n_in_reach()})
                .choose();
      }
    } else {
      chosen.cutoff = plan().min_p_cutoff(top.key);
    }
    if (job_.draws() && chosen.token >= 0) job_->drawn[row()] = chosen.token;
    return chosen;
  }

  // Readies a choice for the report.
  LOGITKIT_DEVICE choice share(choice chosen) {
    __syncthreads();
    if (needs_cutoff() && !chosen.is_shared) chosen.cutoff = share_rank(part_, chosen.cutoff);
    if (!job_.draws())
      chosen.token = job_.scores() && part_.team().is_first_thread() ? memory_.found.scored_token : -1;
    return chosen;
  }

  // How many top tokens the list for top-k can serve as well.
  [[nodiscard]] LOGITKIT_DEVICE int top_n_in_reach() const {
    if (plan().asked.has_min_p_first() || (job_.described() == stage::raw && job_.has_processors())) return 0;
    return job_.top_n();
  }

  const row_arguments<T, Functor>& call_;
  job_t job_;
  memory_t& memory_;
  part_t part_;
};

template <kernel_kind Kind, class Policy, class T, class Functor>
__global__ void __launch_bounds__(Policy::block_threads, blocks_per_sm<Policy>(Kind))
    row_kernel(const __grid_constant__ row_arguments<T, Functor> call) {
  row_program<Kind, Policy, T, Functor>(call).run();
}

}  // namespace logitkit::detail
