// One block's part of a row: a first pass that summarises it, and second looks at the groups that matter.
#pragma once

#include <logitkit/detail/block/team.cuh>
#include <logitkit/detail/thread/row_reader.cuh>
#include <logitkit/logits_view.hpp>

#include <cub/block/block_reduce.cuh>
#include <cuda/functional>

namespace logitkit::detail {

/// Groups and cells are numbered from the start of the part, tokens from the start of the row.
template <class Policy, logit_type T, class Functor>
class row_part {
 public:
  static constexpr int threads = Policy::block_threads;
  static constexpr int items = Policy::items_per_thread;
  static constexpr int warps = threads / warp_threads;
  static constexpr int lanes_per_group = slice<items>::lanes_per_group;
  static constexpr int groups_per_warp = warp_threads / lanes_per_group;
  using reader_t = row_reader<T, Functor, items>;
  using slice_t = slice<items>;

  /// The loads of one step of the first pass.
  struct tile {
    typename reader_t::fetched slices[Policy::loads_per_thread];
  };

  /// The largest key that a thread saw, and a token of the first group that holds it.
  struct peak {
    u32 key;
    int near_token;
  };

  __device__ row_part(const logits_view<T>& logits, part_shape shape, int row, const Functor& functor)
      : shape_(shape),
        vocab_(static_cast<int>(logits.vocab)),
        begin_(team::rank() * shape.groups * group_tokens),
        reader_(logits.data + (row * logits.stride), vocab_, min(vocab_, begin_ + (shape.groups * group_tokens)), row, functor) {}

  [[nodiscard]] __device__ reader_t& reader() { return reader_; }
  [[nodiscard]] __device__ const reader_t& reader() const { return reader_; }
  [[nodiscard]] __device__ int vocab() const { return vocab_; }
  [[nodiscard]] __device__ int groups() const { return max(0, reader_.end() - begin_ + group_tokens - 1) / group_tokens; }
  [[nodiscard]] __device__ int cells() const { return ((groups() - 1) >> shape_.cell_shift) + 1; }
  [[nodiscard]] __device__ int first_token(int group) const { return begin_ + (group * group_tokens); }
  [[nodiscard]] __device__ int group_of(int token) const { return static_cast<u32>(token - begin_) / group_tokens; }

  /// The most groups in any part of the row. Unlike groups(), it is the same across the team.
  [[nodiscard]] __device__ int max_groups() const { return shape_.groups; }

  /// Whether each group has a summary of its own, with room for its sum.
  [[nodiscard]] __device__ bool is_fine() const { return shape_.cell_shift == 0; }

  [[nodiscard]] __device__ u32 cell_key(int cell) const { return maxima()[cell]; }

  /// No key in the group is above this. In a fine part it is the group's largest.
  [[nodiscard]] __device__ u32 key_bound(int group) const { return cell_key(group >> shape_.cell_shift); }

  /// The group's mass, if the first pass kept sums.
  [[nodiscard]] __device__ u64 group_mass(int group, const weigher& weights) const {
    return weights.group_mass(value_of(cell_key(group)), sums()[group]);
  }

  [[nodiscard]] __device__ float group_sum(int group) const { return sums()[group]; }

  [[nodiscard]] __device__ tile fetch_first_tile() const { return fetch_tile(begin_); }

  /// The first pass. The summaries can be read after the next barrier. Only a fine part can keep sums.
  __device__ peak summarise(tile next, bool keep_sums, tempering by) const {
    if (!is_fine()) {
#pragma unroll 1
      for (int cell = thread_id(); cell < cells(); cell += threads) maxima()[cell] = 0;
      __syncthreads();
    }
    const int ahead_of_warp = warp_id() * warp_threads * items;
    peak best{0, 0};
    for (int base = begin_;;) {
#pragma unroll
      for (const auto& raw : next.slices) {
        if (base + ahead_of_warp >= reader_.end()) return best;
        const int first = base + (thread_id() * items);
        const u32 key = summarise_group(reader_.unpack(raw, first), keep_sums, by);
        if (key > best.key) best = {key, first};
        base += threads * items;
      }
      next = fetch_tile(base);
    }
  }

  /// Loads every group that `is_hot`, which is asked once a group, and has whole warps `visit` the slices, in
  /// no particular order. Idle lanes visit a slice of -inf past the end.
  template <class IsHot, class Visit>
  __device__ void revisit(IsHot is_hot, Visit visit) const {
    // Each warp queues its hot groups, so that few of them fill as few steps and all of them read in order.
    int* queue = hot_queue();
    int queued = 0;
    for (int base = warp_id() * warp_threads;;) {
      for (; queued < groups_per_warp && base < groups(); base += threads) {
        const int group = base + lane_id();
        const bool hot = group < groups() && is_hot(group);
        const u32 hot_lanes = ballot(hot);
        if (hot) queue[queued + __popc(hot_lanes & low_bits(lane_id()))] = group;
        queued += __popc(hot_lanes);
      }
      if (queued == 0) return;
      const int taken = min(queued, groups_per_warp);
      const int mine = lane_id() / lanes_per_group;
      queued -= taken;
      __syncwarp();
      const int group = mine < taken ? queue[queued + mine] : groups();
      __syncwarp();
      visit(load_group(group));
    }
  }

  /// Visits the slices that may reach into a window, with the values outside it set to -inf.
  template <class Visit>
  __device__ void revisit(window inside, Visit visit) const {
    revisit([&](int group) { return rank_of(key_bound(group), first_token(group)) >= inside.floor; },
            [&](slice_t values) {
              values.keep(inside);
              visit(values);
            });
  }

  /// This lane's slice of a group that it shares with its neighbours.
  [[nodiscard]] __device__ slice_t load_group(int group) const {
    return reader_.load(first_token(group) + (lane_id() % lanes_per_group * items));
  }

  /// Reduces over the block by the policy's algorithm, for the first warp. A barrier must separate two calls.
  template <class Combine>
  __device__ static u32 reduce(u32 value, Combine combine) {
    using block_reduce = cub::BlockReduce<u32, threads, Policy::reduction>;
    __shared__ typename block_reduce::TempStorage storage;
    return from_lane(0, block_reduce(storage).Reduce(value, combine));
  }

 private:
  [[nodiscard]] __device__ u32* maxima() const {
    return reinterpret_cast<u32*>(dynamic_shared() + inbox_bytes(team::size()));
  }

  [[nodiscard]] __device__ float* sums() const { return reinterpret_cast<float*>(maxima() + shape_.groups); }

  __device__ static int* hot_queue() {
    __shared__ int queues[warps][groups_per_warp + warp_threads];
    return queues[warp_id()];
  }

  [[nodiscard]] __device__ tile fetch_tile(int base) const {
    tile next;
#pragma unroll
    for (int i = 0; i < Policy::loads_per_thread; ++i) {
      next.slices[i] = reader_.fetch(base + (((i * threads) + thread_id()) * items));
    }
    return next;
  }

  __device__ u32 summarise_group(const slice_t& values, bool keep_sum, tempering by) const {
    const float maximum = values.group_max();
    const u32 key = key_of(maximum);
    const int group = group_of(values.first);
    const bool writes = values.starts_group() && values.first < reader_.end();
    if (keep_sum) {
      const float sum = values.group_sum(by, maximum);
      if (writes) sums()[group] = sum;
    }
    if (writes && is_fine()) maxima()[group] = key;
    if (writes && !is_fine()) atomicMax(&maxima()[group >> shape_.cell_shift], key);
    return key;
  }

  part_shape shape_;
  int vocab_;
  int begin_;
  reader_t reader_;
};

}  // namespace logitkit::detail
