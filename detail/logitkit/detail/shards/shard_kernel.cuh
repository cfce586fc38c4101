// One phase of a sharded `sample`: a block for each row takes in the last exchange and prepares the next.
//
// Masses are added in floating point within a group, so a group needs one owner: the rank with its first
// token. The first phase looks at a rank's columns, and the later ones at the groups that it owns.
#pragma once

#include <logitkit/detail/block/row_top.cuh>
#include <logitkit/detail/block/token_chooser.cuh>
#include <logitkit/detail/row_context.cuh>
#include <logitkit/detail/shards/shard_draw.cuh>
#include <logitkit/detail/shards/shard_lists.cuh>
#include <logitkit/detail/shards/shard_search.cuh>
#include <logitkit/detail/thread/dependent_launch.cuh>

namespace logitkit::detail {

template <class T, class Functor>
struct shard_arguments {
  row_arguments<T, Functor> call;
  held_tokens held;
  mailbox mail;
  shard_bound bound;
  key_digits digits;
  std::byte* records;  ///< Each is followed by its row's summaries.
  std::size_t record_stride;
};

template <class T>
struct shard_memory : kernel_memory<kernel_kind::shard, default_policy<T>> {
  shard_state state;
};

/// For every thread.
template <class T, class Functor>
class shard_phase : row_context<kernel_kind::shard, default_policy<T>, T, Functor> {
  using context_t = row_context<kernel_kind::shard, default_policy<T>, T, Functor>;
  using part_t = context_t::part_t;
  using context_t::job;
  using context_t::memory;
  using context_t::part;
  using context_t::plan;
  using context_t::steps;

 public:
  LOGITKIT_DEVICE shard_phase(const shard_arguments<T, Functor>& all, const row_address& where,
                              std::byte* record)
      : context_t(all.call, where, held_by(all, record), record + shard_layout::state_bytes),
        all_(all),
        mail_(all.mail),
        record_(*reinterpret_cast<shard_record*>(record)),
        state_(static_cast<shard_memory<T>&>(memory).state) {}

  LOGITKIT_DEVICE void run(const row_address& where) {
    const bool is_first = mail_.sent.opening >= 0;
    if (is_first || !resume()) read_request(where, is_first);
    this->view_processed();

    if (is_first) open();
    if (mail_.received.opening >= 0) meet();
    if (is_ok()) receive();
    if (mail_.sent.words == 0) return conclude();
    if (is_ok()) send();
    __syncthreads();
    copy_words(&record_.state, &state_, sizeof state_ / sizeof(u32));
  }

 private:
  LOGITKIT_DEVICE static held_tokens held_by(const shard_arguments<T, Functor>& all, std::byte* record) {
    held_tokens held = all.held;
    if (all.mail.sent.opening < 0) held.rest = reinterpret_cast<shard_record*>(record)->last_group;
    return held;
  }

  LOGITKIT_DEVICE void read_request(const row_address& where, bool is_first) {
    this->do_chores(where, this->ask(where));
    this->await_chores();
    this->read_entries();
    if (!is_first) return;
    copy_words(record_.request, &memory, context_t::request_words);
    if (thread_id() < draws_per_token) record_.bits[thread_id()] = memory.block.bits[thread_id()];
    state_.update([&] { state_ = {.findings = this->findings(), .token = -1, .cutoff = keep_all}; });
  }

  // One load in place of the request's chain of them, unless a long bias has to be indexed again.
  LOGITKIT_DEVICE bool resume() {
    static_assert(context_t::request_words * sizeof(u32) <= sizeof record_.request);
    copy_words(&state_, &record_.state, sizeof state_ / sizeof(u32));
    copy_words(&memory, record_.request, context_t::request_words);
    if (thread_id() < draws_per_token) memory.block.bits[thread_id()] = record_.bits[thread_id()];
    memory.block.initialise();
    __syncthreads();
    context_t::resume(state_.findings);
    if (!this->has_found(finding::long_bias)) return true;
    __syncthreads();
    return false;
  }

  LOGITKIT_DEVICE static void copy_words(void* to, const void* from, int count) {
#pragma unroll
    for (int first = 0; first < count; first += part_t::threads) {
      if (const int word = first + thread_id(); word < count)
        static_cast<u32*>(to)[word] = static_cast<const u32*>(from)[word];
    }
  }

  [[nodiscard]] LOGITKIT_DEVICE bool is_ok() const {
    return state_.status == row_status::ok && this->is_live();
  }
  [[nodiscard]] LOGITKIT_DEVICE const request& asked() const { return plan().asked; }
  [[nodiscard]] LOGITKIT_DEVICE bool needs_top_k() const {
    return !asked().is_greedy() && asked().has_top_k();
  }
  [[nodiscard]] LOGITKIT_DEVICE shard_draw<part_t> drawer() { return {part, state_, plan(), mail_}; }
  [[nodiscard]] LOGITKIT_DEVICE shard_search<part_t> searcher() {
    return {part, state_, plan(), mail_, all_.digits};
  }
  [[nodiscard]] LOGITKIT_DEVICE row_report<part_t> reporter() {
    return {part, job, plan(), steps(), memory.found, this->address()};
  }

  [[nodiscard]] LOGITKIT_DEVICE bool keeps_bound() const {
    if (asked().is_greedy()) return true;
    if (asked().has_top_k()) return asked().top_k <= all_.bound.max_top_k;
    return all_.bound.others == without_top_k::anything ||
           (all_.bound.others == without_top_k::no_top_p && !asked().has_top_p());
  }

  // Summarises the rank's columns. Until the next phase, the state's status and top are theirs alone.
  LOGITKIT_DEVICE void open() {
    if (!this->is_live() || !keeps_bound())
      return state_.update([&] { state_.status = row_status::bad_parameter; });
    masked_pass<part_t>(part).run(plan(), steps(), 0);
    const row_top top = row_top::of(part);
    const int token = asked().is_greedy() && top.status() == row_status::ok ? top.token(part) : -1;
    opening& out = *mail_.template own<opening>(mail_.sent.opening);
    if (const int head = all_.held.part + thread_id(); thread_id() < group_tokens)
      out.head[thread_id()] = part.reader().raw_at(head);
    state_.update([&] {
      out.is_live = 1;
      out.offset = all_.held.offset;
      out.end = all_.held.end;
      out.top_key = state_.top_key = top.key;
      out.raw_top_key = top.raw_key;
      out.top_token = token;
      state_.status = top.status();
      if (needs_top_k() && mail_.sent.counts >= 0)
        state_.search = {lowest_finite_key, infinity_key, static_cast<u64>(asked().top_k)};
    });
  }

  [[nodiscard]] LOGITKIT_DEVICE const opening& opening_of(int sender) const {
    return *mail_.template from<opening>(sender, mail_.received.opening);
  }

  // Every rank comes to the same status and top.
  LOGITKIT_DEVICE void meet() {
    row_top top{};
    int token = -1;
    int end = 0;
    bool is_sound = true;
#pragma unroll 4
    for (int sender = 0; sender < mail_.rank.count; ++sender) {
      const opening& each = opening_of(sender);
      is_sound &= each.is_live != 0 && each.offset == cuda::std::exchange(end, each.end);
      if (each.top_key > top.key) token = each.top_token;
      top = {max(top.key, each.top_key), 0, max(top.raw_key, each.raw_top_key)};
    }
    state_.update([&] {
      state_.status = is_sound && end == part.vocab() ? top.status() : row_status::bad_parameter;
      state_.top_key = top.key;
      state_.raw_top_key = top.raw_key;
      state_.token = token;
      if (token >= 0) state_.cutoff = rank_of(top.key, token);
    });
    if (is_ok() && mail_.sent.words != 0) take_over_groups();
  }

  LOGITKIT_DEVICE void take_over_groups() {
    const held_tokens& held = all_.held;
    const bool gains = held.end < part.reader().end();
    if (!gains && held.begin == held.part) return;
    if (const int token = (held.end & -group_tokens) + thread_id();
        thread_id() < group_tokens && token >= held.end && token < part.reader().end()) {
      int sender = mail_.rank.index;
      while (opening_of(sender).end <= token) ++sender;
      record_.last_group[thread_id()] = opening_of(sender).head[thread_id()];
    }
    __syncthreads();
    if (const int warp = part.team().warp(); warp < min(2, part.groups()))
      summarise_again(warp == 0 ? 0 : part.groups() - 1);
    __syncthreads();
  }

  // For a whole warp.
  LOGITKIT_DEVICE void summarise_again(int group) {
    using slice_t = part_t::slice_t;
    const group_summary summary{part.plane(0) + group, lane_id() == 0};
    const int first = part.first_of_slice(group);
    slice_t values = part.reader().unpack_raw(part.reader().loader().fetch(first), first);
    const float raw_maximum =
        summary.keep_max<slice_t>(values.max(), plan().raw_maxima * part.plane_length());
    summary.keep_planned<true>(values, raw_maximum, plan().raw, part.raw_channel());
    part.reader().process(values);
    summary.keep_planned<true>(values, summary.keep_max<slice_t>(values.max(), 0), plan().processed,
                               part.processed_channel(plan()));
  }

  LOGITKIT_DEVICE void receive() {
    const message_layout& received = mail_.received;
    if (received.opening >= 0 && received.list >= 0 && needs_top_k()) choose_from_candidates();
    if (received.totals >= 0 && state_.is_undecided()) drawer().receive_totals();
    if (const int bins = max(received.counts, received.masses); bins >= 0 && state_.search.rest != 0)
      searcher().receive(received.counts >= 0 ? measure::count : measure::mass, bins);
    if (received.draw >= 0) receive_draw();
  }

  LOGITKIT_DEVICE void send() {
    const message_layout& sent = mail_.sent;
    if (sent.totals >= 0 && state_.is_undecided()) drawer().send_totals();
    if (const int bins = max(sent.counts, sent.masses); bins >= 0 && state_.search.rest != 0)
      searcher().send(sent.counts >= 0 ? measure::count : measure::mass, bins);
    if (sent.draw >= 0) send_draw();

    row_scale scale{state_.top_key, plan().by};
    rank_t floor = keep_all;
    if (sent.report >= 0) send_report(scale, floor);
    if (sent.list >= 0 && (sent.report >= 0 || needs_top_k()))
      send_list(part, mail_, scale, floor, sent.report >= 0 ? job.top_n() : asked().top_k);
  }

  LOGITKIT_DEVICE void choose_from_candidates() {
    const rank_t floor = plan().first_cutoff(state_.top_key);
    const int count = merge_lists(part, mail_, floor, asked().top_k);
    const choice chosen =
        token_chooser<part_t>(part, plan(), state_.top_key, {true, true, 0}).finish_on_list(count, floor);
    __syncthreads();
    if (chosen.token >= 0) state_.token = chosen.token;
    state_.update([&] { state_.cutoff = chosen.cutoff; });
  }

  LOGITKIT_DEVICE void send_draw() {
    const bool owns = part.holds(state_.token) && state_.token >= all_.held.begin;
    const u64 decided = owns ? u64{1} << 32U | static_cast<u32>(state_.token) : 0;
    const u64 found = state_.is_undecided() ? drawer().draw() : decided;
    if (const auto token = static_cast<int>(found); found != 0 && thread_id() == 0) {
      *mail_.template own<drawn_token>(mail_.sent.draw) = {
          static_cast<u32>(found >> 32U), token, part.reader().raw_at(token), part.reader().at(token)};
    }
  }

  LOGITKIT_DEVICE void receive_draw() {
    state_.update([&] {
      drawn_token first{.token = -1};
#pragma unroll 4
      for (int sender = 0; sender < mail_.rank.count; ++sender) {
        const drawn_token each = *mail_.template from<drawn_token>(sender, mail_.received.draw);
        if (each.priority > first.priority) first = each;
      }
      state_.token = first.token;
      state_.values = {first.raw, first.processed};
    });
  }

  [[nodiscard]] LOGITKIT_DEVICE u64* reported() const {
    static_assert(sizeof memory.found.whole + sizeof memory.found.surveyed == reported_words * sizeof(u64));
    static_assert(offsetof(row_findings, surveyed) == offsetof(row_findings, whole) + sizeof(whole_totals));
    return reinterpret_cast<u64*>(&memory.found.whole);
  }

  // Leaves the described stage in view, and gives its scale and floor.
  LOGITKIT_DEVICE void send_report(row_scale& scale, rank_t& floor) {
    if (thread_id() < reported_words) reported()[thread_id()] = 0;
    const whole_totals whole = total_summaries(part, plan(), state_.raw_top_key, state_.top_key, 0);
    state_.update([&] {
      memory.found.raw_top_key = state_.raw_top_key;
      memory.found.whole = whole;
    });
    row_report<part_t> own = reporter();
    top_list unused;
    own.measure(state_.top_key, state_.cutoff, unused);
    const stage which = job.described();
    own.look_at(which);
    if (job.writes_rank()) {
      const u64 larger = own.count_larger(which, rank_of(key_of(state_.values.in(which)), state_.token));
      state_.update([&] { memory.found.whole.larger = larger; });
    }
    if (thread_id() < reported_words) mail_.own(mail_.sent.report)[thread_id()] = reported()[thread_id()];
    if (job.top_n() > 0) part.set_peaks(part.largest_in_plane(plan().raw_maxima), {part.largest_in_plane(0)});
    scale = own.scale_of(which);
    floor = own.floor_of(which);
  }

  LOGITKIT_DEVICE void conclude() {
    row_status status = this->is_live() ? state_.status : row_status::bad_parameter;
    // Only if the ranks were given different arguments.
    if (status == row_status::ok && !is_token(state_.token, part.vocab())) status = row_status::bad_parameter;
    this->settle(status);
    if (status != row_status::ok) return this->report_without_logits();

    const bool reports = mail_.received.report >= 0;
    if (reports && thread_id() < reported_words)
      reported()[thread_id()] = mail_.share_of(mail_.received.report + thread_id()).total;
    const top_list listed{job.top_n() > 0 ? merge_lists(part, mail_, keep_all, job.top_n()) : 0};
    state_.update([&] {
      job->drawn[this->row()] = memory.found.drawn = state_.token;
      memory.found.scored = state_.values;
      memory.found.raw_top_key = state_.raw_top_key;
    });
    row_report<part_t> all = reporter();
    all.take_as_measured(state_.top_key);
    all.write(thread_id() == 0 ? state_.token : -1, listed);
    this->commit();
  }

  const shard_arguments<T, Functor>& all_;
  const mailbox& mail_;
  shard_record& record_;
  shard_state& state_;
};

template <class T, class Functor>
__global__ void __launch_bounds__(default_policy<T>::block_threads, 2)
    shard_kernel(const __grid_constant__ shard_arguments<T, Functor> all) {
  await_earlier_kernels();
  all.mail.clear();
  const row_address where = row_address::of(job_view<kernel_kind::shard>(all.call.job),
                                            static_cast<int>(blockIdx.x), all.call.shape.vocab);
  if (!where.is_unused)
    shard_phase<T, Functor>(all, where, all.records + (blockIdx.x * all.record_stride)).run(where);
}

}  // namespace logitkit::detail
