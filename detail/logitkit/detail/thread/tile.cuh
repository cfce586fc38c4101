// A tile: the slices that a thread loads together in a pass over a whole part, one for each step of the
// block.
#pragma once

#include <logitkit/detail/thread/slice.cuh>

namespace logitkit::detail {

/// For whole warps. `left` is how many tokens the part has from the warp's first slice of the tile on.
template <int Threads, int Items, int Loads, bool Unrolled, class Reader>
class tile {
 public:
  static constexpr int step = Threads * Items;
  static constexpr int tokens = Loads * step;

  LOGITKIT_DEVICE static int left_for(int warp, int tokens_in_part) {
    return tokens_in_part - (warp * warp_threads * Items);
  }

  /// The index of the last tile of a part.
  LOGITKIT_DEVICE static int last_of(int groups) { return max(groups - 1, 0) / (tokens / group_tokens); }

  /// Starts to load the block's first tile from `origin` on. Slices that are not `wanted` hold zeros.
  template <class Wanted>
  LOGITKIT_DEVICE tile(const Reader& reader, int origin, Wanted wanted)
      : first_(origin + (thread_id() * Items) - tokens) {
    advance(reader, wanted);
  }

  LOGITKIT_DEVICE tile(const Reader& reader, int origin) : tile(reader, origin, always{}) {}

  LOGITKIT_DEVICE void advance(const Reader& reader) { advance(reader, always{}); }

  template <class Wanted>
  LOGITKIT_DEVICE void advance(const Reader& reader, Wanted wanted) {
    move(reader, tokens, wanted);
  }

  LOGITKIT_DEVICE void retreat(const Reader& reader, bool wanted = true) {
    move(reader, -tokens, [&](int /*first*/) { return wanted; });
  }

  /// The start of this thread's first slice.
  [[nodiscard]] LOGITKIT_DEVICE int first() const { return first_; }

  /// Starts the block's tile from `origin` on its way to L2, a run for each warp.
  LOGITKIT_DEVICE static void prefetch(const Reader& reader, int origin) {
    if (lane_id() == 0)
      reader.loader().prefetch_run(origin + (thread_id() * Items * Loads), tokens / Threads * warp_threads);
  }

  /// The same for the next tile, so that memory is busy during this one.
  LOGITKIT_DEVICE void prefetch_next(const Reader& reader) const {
    prefetch(reader, first_ - (thread_id() * Items) + tokens);
  }

  /// Whether all of the warp's slices need no more than widening and the functor, or lie past the end in
  /// whole groups. If so, it prepares them for `for_each_simple`.
  LOGITKIT_DEVICE bool make_simple(const Reader& reader) {
    bool is_awkward = false;
#pragma unroll
    for (int i = 0; i < Loads; ++i) is_awkward = is_awkward || reader.is_awkward(first_ + (i * step));
    if (ballot(is_awkward) != 0) return false;
    if (reader.loader().is_skewed()) realign(reader);
    return true;
  }

  /// Slices past the end hold junk.
  template <class Visit>
  LOGITKIT_DEVICE void for_each_simple(const Reader& reader, int left, Visit visit) {
    // In pairs, which gives the scheduler two slices' work to interleave.
    constexpr int pair = Loads == 1 ? 1 : 2;
    constexpr int unrolled = Unrolled ? Loads : 1;
#pragma unroll unrolled
    for (int i = 0; i < Loads; i += pair) {
      if (i > 0 && left <= i * step) return;
#pragma unroll
      for (int j = 0; j < pair; ++j) {
        slice<Items> values = reader.unpack_simple(raw_[j], first_ + ((i + j) * step));
        visit(values);
      }
      drop_front<pair>();
    }
  }

  /// All at once. Slices past the end hold -inf.
  LOGITKIT_DEVICE void unpack_raw(const Reader& reader, slice<Items> (&out)[Loads]) {
    if (reader.is_simple(first_) && reader.is_simple(first_ + ((Loads - 1) * step))) [[likely]] {
      if (reader.loader().is_skewed()) realign(reader);
#pragma unroll
      for (int i = 0; i < Loads; ++i) out[i] = reader.unpack_simple(raw_[i], first_ + (i * step));
    } else {
#pragma unroll
      for (int i = 0; i < Loads; ++i) out[i] = reader.unpack_raw(raw_[i], first_ + (i * step));
    }
  }

  /// For any tile, in little code: the slices move to the front one by one.
  template <class Visit>
  LOGITKIT_DEVICE void for_each_raw(const Reader& reader, int left, Visit visit) {
#pragma unroll 1
    for (int i = 0; i < Loads && left > i * step; ++i) {
      slice<Items> values = reader.unpack_raw(raw_[0], first_ + (i * step));
      drop_front<1>();
      visit(values);
    }
  }

 private:
  struct always {
    LOGITKIT_DEVICE bool operator()(int /*first*/) const { return true; }
  };

  template <class Wanted>
  LOGITKIT_DEVICE void move(const Reader& reader, int by, Wanted wanted) {
    first_ += by;
#pragma unroll
    for (int i = 0; i < Loads; ++i)
      raw_[i] = reader.loader().fetch(first_, i * step, wanted(first_ + (i * step)));
  }

  LOGITKIT_DEVICE void realign(const Reader& reader) {
#pragma unroll
    for (int i = 0; i < Loads; ++i) reader.loader().realign(raw_[i], first_ + (i * step));
  }

  template <int Count>
  LOGITKIT_DEVICE void drop_front() {
#pragma unroll
    for (int next = Count; next < Loads; ++next) raw_[next - Count] = raw_[next];
  }

  Reader::fetched raw_[Loads];
  int first_;
};

}  // namespace logitkit::detail
