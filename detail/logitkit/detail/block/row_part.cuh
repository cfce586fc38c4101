// One block's part of a row: its summaries, and second looks at the groups that matter.
#pragma once

#include <logitkit/detail/block/memory.cuh>
#include <logitkit/detail/thread/group_summary.cuh>
#include <logitkit/detail/thread/row_reader.cuh>
#include <logitkit/detail/thread/tile.cuh>
#include <logitkit/logits_view.hpp>

namespace logitkit::detail {

/// A thread's largest value, and the first of its slices that holds it.
struct peak {
  float value = -ieee::infinity;
  int slice = 0;

  /// Slices come in id order, unless `InAnyOrder`.
  template <bool InAnyOrder>
  LOGITKIT_DEVICE void meet(float own, int first) {
    const bool wins_ties = InAnyOrder && first < slice;
    const bool replaces = wins_ties ? ieee::at_least(own, value) : !ieee::at_least(value, own);
    slice = replaces ? first : slice;
    value = ieee::max(value, own);
  }
};

using four_floats = cuda::std::array<float, 4>;

/// Groups are numbered from the start of the part, tokens from the start of the row.
template <kernel_kind Kind, class Policy, logit_type T, class Functor>
class row_part {
 public:
  static constexpr kernel_kind kind = Kind;
  static constexpr bool holds_values = false;  ///< As a `warp_part` does.
  static constexpr int threads = Policy::block_threads;
  static constexpr int items = Policy::items_per_thread;
  static constexpr int lanes_per_group = slice<items>::lanes_per_group;
  static constexpr int groups_per_warp = warp_threads / lanes_per_group;
  using reader_t = row_reader<Kind, T, Functor, items>;
  using job_t = job_view<Kind>;
  // Softmax has registers for 32 logits a thread.
  static constexpr int loads = Kind == kernel_kind::softmax
                                   ? cuda::std::min(Policy::loads_per_thread, 32 / items)
                                   : Policy::loads_per_thread;
  // The larger kernels gain more from fewer instructions than they lose to a loop.
  using tile_t =
      tile<threads, items, loads, Kind == kernel_kind::draw || Kind == kernel_kind::softmax, reader_t>;
  // Likely tokens mostly have low ids, and are then still cached for a second look. Other kernels gain less.
  static constexpr bool runs_backward = Kind == kernel_kind::draw_with_stats;
  using slice_t = slice<items>;
  using team_t = detail::team<threads, job_t::is_shard>;
  using memory_t = block_memory<Kind, Policy>;

  /// `summaries` is the memory that `shape` describes. `find_row` gives the logits, or null if there
  /// are none to read. It is called late, so that the team need not wait for it.
  template <class FindRow>
  LOGITKIT_DEVICE row_part(memory_t& memory, float* summaries, const part_shape& shape, FindRow find_row,
                           int slot, const Functor& functor, bool takes_logs, const held_tokens& held)
      : memory_(memory),
        summaries_(summaries),
        shape_(shape),
        team_(memory.team, reinterpret_cast<u64*>(plane(shape.planes.count))),
        vocab_(shape.vocab),
        begin_(held.part + (team_t::rank() * shape.groups * group_tokens)),
        reader_(find_row(), vocab_, min(vocab_, begin_ + (shape.groups * group_tokens)), slot, functor,
                takes_logs, held) {}

  [[nodiscard]] LOGITKIT_DEVICE memory_t& memory() const { return memory_; }
  [[nodiscard]] LOGITKIT_DEVICE team_t& team() { return team_; }
  [[nodiscard]] LOGITKIT_DEVICE reader_t& reader() { return reader_; }
  [[nodiscard]] LOGITKIT_DEVICE const reader_t& reader() const { return reader_; }
  [[nodiscard]] LOGITKIT_DEVICE int vocab() const { return vocab_; }
  [[nodiscard]] LOGITKIT_DEVICE bool has_logits() const { return reader_.loader().has_row(); }
  [[nodiscard]] LOGITKIT_DEVICE int groups() const {
    return max(0, reader_.end() - begin_ + group_tokens - 1) / group_tokens;
  }
  [[nodiscard]] LOGITKIT_DEVICE int first_token(int group) const { return begin_ + (group * group_tokens); }
  [[nodiscard]] LOGITKIT_DEVICE int group_of(int token) const {
    return static_cast<int>(static_cast<u32>(token - begin_) / group_tokens);
  }

  [[nodiscard]] LOGITKIT_DEVICE bool holds(int token) const {
    return token >= begin_ && token < reader_.end();
  }

  /// The most groups in any part of the row. Unlike groups(), it is the same across the team.
  [[nodiscard]] LOGITKIT_DEVICE int max_groups() const { return shape_.groups; }

  /// Without summaries, every second look reads the whole part.
  [[nodiscard]] LOGITKIT_DEVICE bool has_summaries() const { return shape_.plane_length != 0; }

  [[nodiscard]] LOGITKIT_DEVICE const summary_planes& planes() const { return shape_.planes; }
  [[nodiscard]] LOGITKIT_DEVICE int plane_length() const { return shape_.plane_length; }
  [[nodiscard]] LOGITKIT_DEVICE float* plane(int index) const {
    const int offset = index * shape_.plane_length;
    return summaries_ + offset;
  }

  [[nodiscard]] LOGITKIT_DEVICE channel raw_channel() const {
    return {tempering::unit(), planes().raw_sums * plane_length(), planes().moments * plane_length()};
  }

  [[nodiscard]] LOGITKIT_DEVICE channel processed_channel(const row_plan& plan) const {
    return {plan.by, summary_planes::sums * plane_length(), planes().moments * plane_length()};
  }

  [[nodiscard]] LOGITKIT_DEVICE bias_index* index_for(int biases) const { return index_in(shape_, biases); }

  /// Room for the part's bitmap of the masks that are lists, indexed by the row's groups.
  [[nodiscard]] LOGITKIT_DEVICE u32* mask_words(int row) const {
    // After the rows' records.
    if (shape_.spilled_masks != nullptr) {
      return shape_.spilled_masks + (gridDim.x * (row_record_bytes / sizeof(u32))) +
             (row * logitkit::mask_words(vocab_));
    }
    char* inbox = reinterpret_cast<char*>(plane(shape_.planes.count));
    return reinterpret_cast<u32*>(inbox + inbox_bytes(team_t::size())) - (begin_ / group_tokens);
  }

  /// Makes the reader, the maxima and the peak those of the processed values, or with null of the raw ones.
  LOGITKIT_DEVICE void view(const processors* steps) {
    reader_.set_processors(steps);
    views_raw_ = job_t::has_serving && steps == nullptr;
  }

  [[nodiscard]] LOGITKIT_DEVICE float group_max(int group) const { return maxima()[group]; }

  /// The group's tempered weights relative to its maximum, if the first pass kept those.
  [[nodiscard]] LOGITKIT_DEVICE float group_sum(int group) const {
    return plane(summary_planes::sums)[group];
  }

  /// The same from a multiple of four on. The first pass left -inf in the maxima past the last group.
  [[nodiscard]] LOGITKIT_DEVICE four_floats four_maxima(int group) const { return four_at(maxima() + group); }
  [[nodiscard]] LOGITKIT_DEVICE four_floats four_sums(int group) const {
    return four_at(plane(summary_planes::sums) + group);
  }

  LOGITKIT_DEVICE void set_peaks(float raw, peak processed) {
    raw_peak_ = raw;
    peak_ = processed;
  }

  LOGITKIT_DEVICE void set_peak(peak processed) { peak_ = processed; }

  /// The largest of this thread's share of a plane of maxima.
  [[nodiscard]] LOGITKIT_DEVICE float largest_in_plane(int index) const {
    float highest = -ieee::infinity;
#pragma unroll 4
    for (int group = thread_id(); group < groups(); group += threads)
      highest = ieee::max(highest, plane(index)[group]);
    return highest;
  }

  /// The largest value that this thread saw in the first pass.
  [[nodiscard]] LOGITKIT_DEVICE float peak_value() const { return views_raw_ ? raw_peak_ : peak_.value; }
  [[nodiscard]] LOGITKIT_DEVICE float raw_peak() const { return raw_peak_; }
  [[nodiscard]] LOGITKIT_DEVICE int peak_slice() const { return peak_.slice; }

  /// The row's tally, zeroed for a new use. For every thread.
  LOGITKIT_DEVICE auto& fresh_tally() {
    if (tally_used_) {
      __syncthreads();
      memory_.row_tally.template zero<threads>();
      __syncthreads();
    }
    return used_tally();
  }

  LOGITKIT_DEVICE auto& used_tally() {
    tally_used_ = true;
    return memory_.row_tally;
  }

  /// Has whole warps `visit` the slices of every group that `is_hot` by its maximum, in no particular order.
  /// Past `hot_list_capacity` of them, or without summaries, they visit the others too. Idle lanes get a
  /// slice of -inf. For every thread, and a barrier must follow.
  template <class IsHot, class Visit>
  LOGITKIT_DEVICE void revisit(IsHot is_hot, Visit visit) {
    revisit(
        is_hot, [&](slice_t& values, bool /*nothing*/) { visit(values); },
        [](int /*first*/, int /*later*/) { return false; });
  }

  /// The same, where each visit also gets what `look_up` loads for the start of its slice, along with it. It
  /// is also told of a later slice that is worth a prefetch, which may lie outside the part.
  template <class IsHot, class Visit, class LookUp>
  LOGITKIT_DEVICE void revisit(IsHot is_hot, Visit visit, LookUp look_up) {
    constexpr int groups_per_step = threads / lanes_per_group;
    ++revisits_;
    // Only a shard, whose summaries are not in shared memory, can have more groups than the list can name.
    const bool lists = has_summaries() && (!job_t::is_shard || groups() <= UINT16_MAX);
    const int hot = lists ? list_hot_groups(is_hot) : INT32_MAX;
    const bool listed = hot <= hot_list_capacity;
    const int count = listed ? hot : groups();
    const auto slice_at = [&](int index) {
      // Passes alternate in direction, so that each starts with what the last one left in the cache.
      const int directed = revisits_ % 2 == 0 ? index : count - 1 - index;
      if (index >= count) return first_of_slice(groups());
      return first_of_slice(listed ? memory_.hot[directed] : directed);
    };
    int index = static_cast<int>(threadIdx.x / lanes_per_group);
    int left = count - (team_.warp() * groups_per_warp);
    if (left <= 0) return;
    int first = slice_at(index);
    const int lead = listed ? 0 : (revisits_ % 2 == 0 ? 2 : -2) * threads * items;
    auto raw = reader_.loader().fetch(first);
    auto next = look_up(first, first + lead);
#pragma unroll 1
    for (; left > 0; left -= groups_per_step) {
      const auto known = next;
      slice_t values = reader_.unpack(raw, first);
      index += groups_per_step;
      first = slice_at(index);
      raw = reader_.loader().fetch(first);
      next = look_up(first, first + lead);
      if (!listed) reader_.loader().prefetch(first + lead);
      visit(values, known);
    }
  }

  /// Visits at least the slices that hold a token from `floor` up.
  template <class... VisitAndLookUp>
  LOGITKIT_DEVICE void revisit_from(rank_t floor, VisitAndLookUp... rest) {
    revisit([&](int group,
                float maximum) { return ieee::at_least(maximum, lowest_kept(floor, first_token(group))); },
            rest...);
  }

  /// The start of this lane's slice of a group that it shares with its neighbours.
  [[nodiscard]] LOGITKIT_DEVICE int first_of_slice(int group) const {
    return first_token(group) + (lane_id() % lanes_per_group * items);
  }

 private:
  [[nodiscard]] LOGITKIT_DEVICE const float* maxima() const {
    return plane(views_raw_ ? shape_.planes.raw_maxima : 0);
  }

  LOGITKIT_DEVICE static four_floats four_at(const float* first) {
    return cuda::std::bit_cast<four_floats>(*reinterpret_cast<const float4*>(first));
  }

  template <class IsHot>
  LOGITKIT_DEVICE int list_hot_groups(IsHot is_hot) {
    int& count = memory_.count.hot[revisits_ % 2];
    if (thread_id() == 0) memory_.count.hot[1 - (revisits_ % 2)] = 0;
#pragma unroll 1
    for (int first = 4 * thread_id(); first < groups(); first += 4 * threads) {
      const four_floats four = four_maxima(first);
      const bool hot[] = {is_hot(first, four[0]), is_hot(first + 1, four[1]), is_hot(first + 2, four[2]),
                          is_hot(first + 3, four[3])};
      int found = 0;
#pragma unroll
      for (const bool each : hot) found += each ? 1 : 0;
      if (found == 0) continue;
      int at = atomicAdd(&count, found);
      if (at + found > hot_list_capacity) break;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (hot[i]) memory_.hot[at++] = static_cast<std::uint16_t>(first + i);
      }
    }
    __syncthreads();
    return count;
  }

  memory_t& memory_;
  float* summaries_;
  const part_shape& shape_;
  team_t team_;
  int vocab_;
  int begin_;
  reader_t reader_;
  peak peak_;
  float raw_peak_ = 0;
  bool views_raw_ = false;
  u32 revisits_ = runs_backward ? 1 : 0;
  bool tally_used_ = false;
};

}  // namespace logitkit::detail
