// The kernel behind every call: a team of blocks for each row.
#pragma once

#include <logitkit/detail/block/first_pass.cuh>
#include <logitkit/detail/block/row_report.cuh>
#include <logitkit/detail/block/row_top.cuh>
#include <logitkit/detail/block/token_chooser.cuh>
#include <logitkit/detail/thread/philox.cuh>

#ifndef DENSE_THREADS
#define DENSE_THREADS 768
#endif
namespace logitkit::detail {

/// A search needs 128 registers a thread: with fewer it spills, and spills miss the cache under load.
template <kernel_kind Kind, class Policy>
inline constexpr int blocks_per_sm =
    cuda::std::max(1, (Kind == kernel_kind::dense ? DENSE_THREADS : 512) / Policy::block_threads);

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
  processors steps;
  float above_scored;  ///< The next value up from the scored token's.
  block_memory<Kind, Policy> block;
};

/// One block's run through its row. For every thread.
template <kernel_kind Kind, class Policy, class T, class Functor>
class row_program {
  using part_t = row_part<Kind, Policy, T, Functor>;
  using memory_t = kernel_memory<Kind, Policy>;
  static constexpr bool is_full = Kind == kernel_kind::full;

 public:
  LOGITKIT_DEVICE explicit row_program(const row_arguments<T, Functor>& call)
      : job_(call.job),
        memory_(*static_cast<memory_t*>(dynamic_shared())),
        part_(memory_.block, reinterpret_cast<float*>(&memory_ + 1), call.logits, call.shape, row(),
              call.functor) {}

  LOGITKIT_DEVICE void run() {
    row_findings found{.counted = summarise()};
    const row_top top = row_top::of(part_);
    found.top_key = found.raw_top_key = top.key;
    if (has_processors()) {
      part_.view(nullptr);
      found.raw_top_key = row_top::of(part_).key;
      part_.view(&memory_.steps);
    }
    const row_status status = plan().is_valid ? top.status(found.raw_top_key) : row_status::bad_parameter;
    advance_position();
    write_status(status);
    if (status == row_status::ok) choose(top, found);
    if constexpr (Kind != kernel_kind::draw) {
      const row_report<part_t> reporter(part_, job_, plan(), memory_.steps, row());
      if (status == row_status::ok) {
        if (reporter.report(found)) return;
        write_status(row_status::nothing_to_draw);
      }
      reporter.report_flagged();
    }
  }

 private:
  LOGITKIT_DEVICE static int row() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] LOGITKIT_DEVICE const row_plan& plan() const { return memory_.plan; }
  [[nodiscard]] LOGITKIT_DEVICE bool draws() const {
    return Kind == kernel_kind::draw || (is_full && job_.drawn != nullptr);
  }
  [[nodiscard]] LOGITKIT_DEVICE bool scores() const { return is_full && job_.targets.tokens != nullptr; }
  [[nodiscard]] LOGITKIT_DEVICE bool has_processors() const {
    return Kind != kernel_kind::draw && job_.has_processors();
  }
  [[nodiscard]] LOGITKIT_DEVICE bool reports(stage which) const {
    return Kind != kernel_kind::draw && job_.reported.has(which);
  }

  // Each chore goes to another warp, and all of them overlap the first loads.
  LOGITKIT_DEVICE u32 summarise() {
    const bool plans = thread_id() == warp_threads;
    request asked{};
    if (plans) asked = request::of(job_.params, row());
    first_pass<part_t> pass(part_);
    part_.team().join();
    memory_.block.initialise();
    if (plans) memory_.plan = row_plan::of<Kind>(job_, asked, row(), part_.vocab(), part_.has_summaries());
    if constexpr (Kind != kernel_kind::dense) {
      if (draws() && part_.team().warp() == 2 && lane_id() < draws_per_token)
        memory_.block.bits[lane_id()] = random_bits(job_.random, row(), lane_id());
    }
    if (Kind != kernel_kind::draw && thread_id() == 3 * warp_threads) prepare_values();
    __syncthreads();
    part_.reader().set_scale(plan().asked.scale);
    if (has_processors()) part_.view(&memory_.steps);
    return pass.run(plan(), has_processors(), memory_.above_scored);
  }

  LOGITKIT_DEVICE void prepare_values() {
    memory_.steps = processors::of(job_, row(), part_.vocab());
    if (!scores() || job_.stats.rank == nullptr) return;
    auto reader = part_.reader();
    reader.set_scale(job_.params.scale[row()]);
    if (job_.stats.of != stage::raw) reader.set_processors(&memory_.steps);
    const u32 token = min(static_cast<u32>(job_.targets.tokens[row()]), static_cast<u32>(part_.vocab() - 1));
    memory_.above_scored = value_of(key_of(reader.anywhere(static_cast<int>(token))) + 1);
  }

  // Every block has read the random state by the end of the first exchange.
  LOGITKIT_DEVICE void advance_position() {
    if (draws() && job_.random.advance && job_.random.states != nullptr && part_.team().is_leader() &&
        thread_id() == part_t::threads - 1) {
      atomicAdd(reinterpret_cast<unsigned long long*>(&job_.random.states[row()].position),
                1);  // Needs no reply.
    }
  }

  LOGITKIT_DEVICE void write_status(row_status status) const {
    if (!part_t::team_t::is_leader() || thread_id() != part_t::threads - 1) return;
    job_.status[row()] = status;
    if (status != row_status::ok && draws()) job_.drawn[row()] = 0;
  }

  // Finds the token, and the cutoff if a report needs it.
  LOGITKIT_DEVICE void choose(row_top top, row_findings& found) {
    const request& asked = plan().asked;
    const bool needs_cutoff = reports(stage::final) || (asked.is_greedy() && reports(stage::tempered));
    rank_t cutoff = asked.has_min_p() ? cutoff_at_depth(top.key, plan().min_p_depth) : keep_all;
    bool is_shared = true;
    if (asked.is_greedy() && (draws() || needs_cutoff)) {
      if (part_.team().rank() == top.block) found.token = top.token(part_);
      cutoff = found.token >= 0 ? rank_of(top.key, found.token) : 0;
      is_shared = false;
    } else if constexpr (Kind != kernel_kind::dense) {
      if (draws() || (needs_cutoff && (asked.has_top_k() || asked.has_top_p()))) {
        const wanted_choice wanted{draws(), needs_cutoff, top_n_in_reach()};
        const choice chosen =
            token_chooser<part_t>(part_, asked, {top.key, plan().by}, cutoff, wanted).choose();
        found.token = chosen.token;
        found.listed = chosen.listed;
        cutoff = chosen.cutoff;
        is_shared = chosen.is_shared;
      }
    }
    if (draws() && found.token >= 0) job_.drawn[row()] = found.token;
    if constexpr (Kind != kernel_kind::draw) {
      if (!draws())
        found.token = scores() && part_.team().is_first_thread() ? job_.targets.tokens[row()] : -1;
      __syncthreads();
      found.cutoff = needs_cutoff && !is_shared ? share_rank(part_, cutoff) : cutoff;
    }
  }

  // How many top tokens the list for top-k can serve as well.
  [[nodiscard]] LOGITKIT_DEVICE int top_n_in_reach() const {
    if (!is_full || plan().asked.has_min_p_first() || (job_.stats.of == stage::raw && has_processors()))
      return 0;
    return job_.stats.top.n;
  }

  const row_job& job_;
  memory_t& memory_;
  part_t part_;
};

template <kernel_kind Kind, class Policy, class T, class Functor>
__global__ void __launch_bounds__(Policy::block_threads, blocks_per_sm<Kind, Policy>)
    row_kernel(const __grid_constant__ row_arguments<T, Functor> call) {
  row_program<Kind, Policy, T, Functor>(call).run();
}

}  // namespace logitkit::detail
