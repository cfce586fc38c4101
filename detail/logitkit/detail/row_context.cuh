// What every route through a row starts from: the request, its plan, and the block's part.
#pragma once

#include <logitkit/detail/block/masked_pass.cuh>
#include <logitkit/detail/block/row_report.cuh>
#include <logitkit/detail/block/row_setup.cuh>
#include <logitkit/detail/drafts/drafter_row.cuh>
#include <logitkit/detail/short/warp_part.cuh>
#include <logitkit/detail/thread/philox.cuh>

namespace logitkit::detail {

/// What the first loads need lies in the first line of the constant cache.
template <class T, class Functor>
struct row_arguments {
  strided_rows<T> rows;
  part_shape shape;
  Functor functor;
  row_job job;
  row_details<T> details;
};

template <class T, class Functor>
row_arguments<T, Functor> arguments_for(const logits_view<T>& logits, const part_shape& shape,
                                        const Functor& functor, const row_job& job) {
  static_assert(std::is_trivially_copyable_v<Functor>,
                "The functor is copied to the device: make it trivially copyable.");
  return {
      {logits.data, logits.stride}, shape, functor, job, {logits.pointers, logits.points_to, logits.kind}};
}

struct absent {};

template <kernel_kind Kind, class Policy>
struct alignas(16) kernel_memory {
  static constexpr bool has_serving = has(Kind, feature::serving);

  /// Without and with processors, since they are made before it is known whether the request has any.
  row_plan plans[has_serving ? 2 : 1];
  row_findings found;
  std::conditional_t<has_serving, row_setup, absent> setup;
  std::conditional_t<has(Kind, feature::beams), pending_table, absent> table;
  block_memory<Kind, Policy> block;
};

/// For every thread.
template <kernel_kind Kind, class Policy, class T, class Functor>
class row_context {
 public:
  using part_t = std::conditional_t<one_warp<Policy>, warp_part<Kind, Policy, T, Functor>,
                                    row_part<Kind, Policy, T, Functor>>;
  using memory_t = kernel_memory<Kind, Policy>;
  using job_t = job_view<Kind>;
  static constexpr bool has_serving = job_t::has_serving;

  job_t job;
  memory_t& memory;
  part_t part;

  /// A shard has `held`, and keeps its summaries elsewhere.
  LOGITKIT_DEVICE row_context(const row_arguments<T, Functor>& call, const row_address& where,
                              const held_tokens& held = {}, void* summaries = nullptr)
      : job(call.job),
        memory(*static_cast<memory_t*>(dynamic_shared())),
        part(
            memory.block, static_cast<float*>(job_t::is_shard ? summaries : &memory + 1), call.shape,
            [&] { return where.logits(job, call.rows, call.details); }, where.slot, call.functor,
            (job_t::has_rest || job_t::is_shard) && call.details.kind == input_kind::probabilities, held),
        call_(call) {}

  LOGITKIT_DEVICE static int row() { return static_cast<int>(blockIdx.x); }

  /// Starts the loads that `do_chores` needs first.
  [[nodiscard]] LOGITKIT_DEVICE request ask(const row_address& where) const {
    request asked{};
    if (planned() >= 0) asked = {row_params::of(job->params, where.slot)};
    return asked;
  }

  /// Each chore goes to another warp, and all of them overlap the first loads.
  LOGITKIT_DEVICE void do_chores(const row_address& where, const request& asked) {
    memory.block.initialise();
    if (planned() >= 0) {
      const bool has_processors = has_serving && planned() == 1;
      memory.plans[has_processors ? 1 : 0] = row_plan::of(
          job, asked, row(), part.vocab(), part_t::holds_values ? part_shape{} : call_.shape, has_processors);
    }
    if constexpr (has(Kind, feature::draw)) {
      if (job.draws() && part.team().is_warp(2) && lane_id() < draws_per_token)
        memory.block.bits[lane_id()] = random_bits(job->random, where, lane_id(), has_drafter(where));
    }
    if (Kind == kernel_kind::draw && part.team().is_warp(3)) yield_head_start();
    if constexpr (has_serving) {
      if (thread_id() == 0) memory.found.drawn = -1;
      memory.setup.read(part, *job, where);
      if (has_drafter(where) && thread_id() == 0)
        drafter_row<T>(*job, where, part.vocab()).prefetch(where.draft);
    } else if (job.scores() && is_thread(3 * warp_threads)) {
      read_scored(job->params.scale[row()]);
    }
  }

  LOGITKIT_DEVICE void await_chores() {
    __syncthreads();
    if constexpr (has_serving) {
      findings_ = memory.setup.findings() | finding::when(!memory.plans[0].is_valid, finding::invalid);
      if (is_live() && has_found(finding::mask_lists | finding::long_bias) &&
          !memory.setup.read_long_lists(part, job->params.sequences, row()))
        findings_ |= finding::invalid;
    }
    part.reader().set_scale(plan().asked.scale);
  }

  /// All of the above for a request. Loads return in order, so its chain of them goes before those of the
  /// logits.
  LOGITKIT_DEVICE masked_pass<part_t> start_serving(const row_address& where) {
    const request asked = ask(where);
    masked_pass<part_t>::prefetch_start(part);
    do_chores(where, asked);
    masked_pass<part_t> pass(part);
    part.team().join();
    await_chores();
    return pass;
  }

  /// The words before `memory.block`: all that the chores leave but the random bits and a long bias's index.
  static constexpr int request_words = (sizeof(memory_t) - sizeof(memory_t::block)) / sizeof(u32);

  /// In place of the chores, `await_chores` and `read_entries`, once those words are back.
  LOGITKIT_DEVICE void resume(u32 findings) {
    findings_ = findings;
    part.reader().set_scale(plan().asked.scale);
  }

  [[nodiscard]] LOGITKIT_DEVICE u32 findings() const { return findings_; }

  /// Whether the row has a draft whose probability is known.
  [[nodiscard]] LOGITKIT_DEVICE bool has_drafter(const row_address& where) const {
    return job_t::has_drafts && job->drafts.source != nullptr && where.draft != no_token;
  }

  /// Reads the rest of a request that is live so far.
  LOGITKIT_DEVICE void read_entries() {
    if (!is_live()) return;
    memory.setup.read_entries(part, job->params);
    __syncthreads();
    update_findings();
  }

  /// After `row_setup::read_entries` and a barrier.
  LOGITKIT_DEVICE void update_findings() { findings_ |= memory.setup.findings_of_entries(); }

  /// The value from which the first pass counts tokens as more likely than the scored one.
  [[nodiscard]] LOGITKIT_DEVICE float counted_from() const {
    return value_of(key_of(memory.found.scored.in(job.described())) + 1);
  }

  /// Makes the part view the processed values, and finds those of the scored token.
  LOGITKIT_DEVICE void view_processed() {
    if (steps() != nullptr) part.view(steps());
    if (!has_serving || !job.scores()) return;
    if (thread_id() == 0) read_scored(plan().asked.scale);
    if (steps() != nullptr) {
      // Only the block that holds the token knows whether a list masks it.
      const float processed = share_value(part, scored_token());
      if (thread_id() == 0) memory.found.scored.processed = processed;
    }
    __syncthreads();
  }

  [[nodiscard]] LOGITKIT_DEVICE bool has_found(u32 any) const {
    return has_serving && (findings_ & any) != 0;
  }

  /// Neither invalid nor finished.
  [[nodiscard]] LOGITKIT_DEVICE bool is_live() const {
    return has_serving ? !has_found(finding::invalid | finding::finished) : plan().is_valid;
  }

  [[nodiscard]] LOGITKIT_DEVICE const row_plan& plan() const {
    return memory.plans[has_found(finding::processors) ? 1 : 0];
  }

  /// Null if the request has none.
  [[nodiscard]] LOGITKIT_DEVICE const processors* steps() const {
    if constexpr (has_serving) {
      if (has_found(finding::processors)) return &memory.setup.steps;
    }
    return nullptr;
  }

  [[nodiscard]] LOGITKIT_DEVICE row_address address() const {
    if constexpr (has_serving) return memory.setup.where;
    return {row(), row(), row()};
  }

  [[nodiscard]] LOGITKIT_DEVICE int placeholder() const {
    if constexpr (has_serving) return memory.setup.placeholder();
    return 0;
  }

  [[nodiscard]] LOGITKIT_DEVICE int scored_token() const {
    return static_cast<int>(
        min(static_cast<u32>(job->targets.tokens[row()]), static_cast<u32>(part.vocab() - 1)));
  }

  /// Writes the status, and advances the position: every block has read it by the end of the first exchange.
  LOGITKIT_DEVICE void settle(row_status status) const {
    if (!part_t::team_t::is_leader() || thread_id() != part_t::threads - 1) return;
    if constexpr (job_t::has_drafts) {
      if (status != row_status::ok && job.summarises_drafts()) summary() = {};
      if (status != row_status::ok && job.draws()) job->drawn[row()] = in_place_of_token(status);
      return;
    }
    const bool is_finished = has_found(finding::finished);
    job->status[row()] = is_finished ? row_status::ok : status;
    if (!job.draws()) return;
    if (status != row_status::ok) job->drawn[row()] = placeholder();
    const random_source& random = job->random;
    if (random.advance && random.states != nullptr && address().has_slot && !is_finished)
      advance(random.states[address().slot], 1);
  }

  /// In the block that has the token. The others made their last read of the state before their last
  /// exchange.
  LOGITKIT_DEVICE void commit() {
    if constexpr (has_serving && !job_t::has_drafts) {
      const int token = memory.found.drawn;
      if (!job->commits || token < 0) return;
      __syncthreads();
      const row_sequence& sequence = memory.setup.sequence;
      if (part.team().is_warp(0)) sequence.count(*job, token);
      if (part.team().is_warp(1))
        sequence.append(job->params.sequences, token, [&] { return memory.found.recorded; });
    }
  }

  /// For a row that is flagged or finished.
  LOGITKIT_DEVICE void report_without_logits() {
    const bool is_finished = has_found(finding::finished);
    report_fixed(part, job, row(), address().dense_row(job), is_finished ? placeholder() : -1);
    if constexpr (has_serving) {
      if (job->commits && part.team().is_first_thread() && address().has_slot)
        memory.setup.sequence.finish_without_token(job->params.sequences, is_finished);
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE final_summary& summary() const {
    return static_cast<final_summary*>(job->drafts.summaries)[row()];
  }

  /// Blocks that start together finish together, and would leave memory idle meanwhile. So each starts the
  /// logits of the block that is likely to take its place.
  LOGITKIT_DEVICE void prefetch_successor() const {
    const int ahead = call_.shape.rows_at_once;
    if (static_cast<int>(gridDim.x) - row() <= ahead || ahead == 0 || lane_id() != 0) return;
    if (has_serving &&
        (job_t::has_drafts || call_.rows.data == nullptr || job->params.batch.logits != indexed_by::batch))
      return;
    constexpr int run = part_t::tile_t::tokens / part_t::team_t::warps;
    const int last_tokens = (part.reader().end() & -group_tokens) - part_t::tile_t::tokens;
    const int first = (part_t::runs_backward ? max(part.first_token(0), last_tokens) : part.first_token(0)) +
                      (thread_id() / warp_threads * run);
    const T* successor = call_.rows.data + ((row() + ahead) * call_.rows.stride);
    slice_loader<T, part_t::items>(successor, part.vocab(), part.reader().end(), 0)
        .prefetch_run(first + part_t::items, run - part_t::items);
  }

 private:
  LOGITKIT_DEVICE static bool is_thread(int index) { return thread_id() == index % part_t::threads; }

  // Which plan this thread makes, or -1.
  LOGITKIT_DEVICE static int planned() {
    if (has_serving && is_thread(warp_threads + 1)) return 1;
    return is_thread(warp_threads) ? 0 : -1;
  }

  LOGITKIT_DEVICE void yield_head_start() const {
    const auto half = static_cast<u32>(call_.shape.rows_at_once) / 2;
    if (call_.shape.head_start_ns != 0 && row() - half < half) __nanosleep(call_.shape.head_start_ns);
  }

  LOGITKIT_DEVICE void read_scored(float scale) {
    auto reader = part.reader();
    reader.set_scale(scale);
    const float raw = reader.raw_at(scored_token());
    memory.found.scored = {raw, raw};
  }

  const row_arguments<T, Functor>& call_;
  u32 findings_ = 0;
};

}  // namespace logitkit::detail
