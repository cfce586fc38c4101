// A hash table of a long sparse bias, so that a slice need not search the list.
#pragma once

#include <logitkit/detail/thread/warp.cuh>

namespace logitkit::detail {

/// The start of `bias_index_bytes` of shared memory. Each bucket chains the entries of some groups, in no
/// order.
class alignas(8) bias_index {
 public:
  /// For every thread, and a barrier must follow.
  template <int Threads>
  LOGITKIT_DEVICE void clear(int entries) {
    const u32 bits = bias_bucket_bits(entries);
    for (u32 bucket = thread_id(); bucket < 1U << bits; bucket += Threads) heads()[bucket] = end;
    if (thread_id() == 0) bucket_bits_ = bits;
  }

  LOGITKIT_DEVICE void add(u32 index, u32 token, float value) {
    links()[index] = {tag_of(token) << index_bits | atomicExch(&head_of(token), index), value};
  }

  /// Calls `visit(index, offset, value)` for the entries of `count` tokens within a group.
  template <class Visit>
  LOGITKIT_DEVICE void for_each_within(u32 first, u32 count, Visit visit) {
    const link* all = links();
    const u32 first_tag = tag_of(first);
#pragma unroll 1
    for (u32 index = head_of(first); index != end;) {
      const link own = all[index];
      if (const u32 offset = (own.tag_and_next >> index_bits) - first_tag; offset < count)
        visit(index, offset, own.value);
      index = own.tag_and_next & end;
    }
  }

 private:
  static constexpr u32 index_bits = 16;
  static constexpr u32 end = (1U << index_bits) - 1;
  static_assert(max_indexed_biases <= end);

  struct alignas(8) link {
    u32 tag_and_next;
    float value;
  };

  LOGITKIT_DEVICE u32* heads() { return reinterpret_cast<u32*>(this + 1); }
  LOGITKIT_DEVICE link* links() { return reinterpret_cast<link*>(heads() + (1U << bucket_bits_)); }
  LOGITKIT_DEVICE u32& head_of(u32 token) {
    return heads()[token / group_tokens & ((1U << bucket_bits_) - 1)];
  }

  // What the bucket does not tell of a token.
  [[nodiscard]] LOGITKIT_DEVICE u32 tag_of(u32 token) const {
    return ((token / group_tokens >> bucket_bits_) * group_tokens) + (token % group_tokens);
  }

  u32 bucket_bits_;
};

}  // namespace logitkit::detail
