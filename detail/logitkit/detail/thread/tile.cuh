// A tile: the slices that a thread loads together in a pass over a whole part, one for each step of the block.
#pragma once

#include <logitkit/detail/thread/slice.cuh>

namespace logitkit::detail {

/// For whole warps. `left` is how many tokens the part has from the warp's first slice of the tile on.
template <class Policy, class Reader>
class tile {
  static constexpr int items = Policy::items_per_thread;
  static constexpr int loads = Policy::loads_per_thread;

 public:
  static constexpr int step = Policy::block_threads * items;
  static constexpr int tokens = loads * step;

  LOGITKIT_DEVICE static int left_for(int warp, int tokens_in_part) { return tokens_in_part - (warp * warp_threads * items); }

  /// Starts to load the block's first tile from `origin` on. Slices that are not `wanted` hold zeros.
  template <class Wanted>
  LOGITKIT_DEVICE tile(const Reader& reader, int origin, Wanted wanted) : first_(origin + (thread_id() * items) - tokens) {
    advance(reader, wanted);
  }

  LOGITKIT_DEVICE tile(const Reader& reader, int origin) : tile(reader, origin, always{}) {}

  LOGITKIT_DEVICE void advance(const Reader& reader) { advance(reader, always{}); }

  template <class Wanted>
  LOGITKIT_DEVICE void advance(const Reader& reader, Wanted wanted) {
    first_ += tokens;
#pragma unroll
    for (int i = 0; i < loads; ++i) raw_[i] = reader.loader().fetch(first_, i * step, wanted(first_ + (i * step)));
  }

  /// Whether all of the warp's slices need no more than widening and the functor, or lie past the end in whole
  /// groups. If so, it prepares them for `for_each_simple`.
  LOGITKIT_DEVICE bool make_simple(const Reader& reader) {
    bool is_awkward = false;
#pragma unroll
    for (int i = 0; i < loads; ++i) is_awkward = is_awkward || reader.is_awkward(first_ + (i * step));
    if (ballot(is_awkward) != 0) return false;
    if (reader.loader().is_skewed()) {
#pragma unroll
      for (int i = 0; i < loads; ++i) reader.loader().realign(raw_[i], first_ + (i * step));
    }
    return true;
  }

  /// Slices past the end hold junk.
  template <class Visit>
  LOGITKIT_DEVICE void for_each_simple(const Reader& reader, int left, Visit visit) const {
    // In pairs, which gives the scheduler two slices' work to interleave.
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      if (i % 2 == 0 && i > 0 && left <= i * step) return;
      slice<items> values = reader.unpack_simple(raw_[i], first_ + (i * step));
      visit(values);
    }
  }

  /// For any tile, in little code: the slices move to the front one by one.
  template <class Visit>
  LOGITKIT_DEVICE void for_each_raw(const Reader& reader, int left, Visit visit) {
#pragma unroll 1
    for (int i = 0; i < loads && left > i * step; ++i) {
      slice<items> values = reader.unpack_raw(raw_[0], first_ + (i * step));
#pragma unroll
      for (int next = 1; next < loads; ++next) raw_[next - 1] = raw_[next];
      visit(values);
    }
  }

 private:
  struct always {
    LOGITKIT_DEVICE bool operator()(int /*first*/) const { return true; }
  };

  Reader::fetched raw_[loads];
  int first_;
};

}  // namespace logitkit::detail
