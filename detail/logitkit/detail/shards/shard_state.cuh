// What a rank remembers of a row from one phase to the next, besides its summaries.
#pragma once

#include <logitkit/detail/block/row_report.cuh>
#include <logitkit/detail/shards/mailbox.cuh>

namespace logitkit::detail {

/// The keys that may still hold a cutoff, and the quota left for their tokens.
struct key_search {
  u32 floor;
  u32 ceiling;  ///< After the search, the cutoff's key, or 0 if the quota was out of reach.
  u64 rest;     ///< 0 when there is no search.
};

struct shard_state {
  u32 findings;
  row_status status;
  u32 top_key;
  u32 raw_top_key;
  int token;  ///< -1 until every rank knows it.
  token_values values;
  rank_t cutoff;  ///< Of the filters so far. It is right for this rank's tokens, and may not be for others.
  key_search search;
  rank_share measured[measured_sets];
  rank_share nucleus;  ///< The mass that top-p's search has found to be kept.

  [[nodiscard]] LOGITKIT_DEVICE bool is_undecided() const { return token < 0; }

  [[nodiscard]] LOGITKIT_DEVICE const rank_share& mass_of(measured_set which) const {
    return measured[static_cast<int>(which)];
  }

  /// For every thread, on the copy in shared memory.
  template <class Change>
  LOGITKIT_DEVICE void update(Change change) {
    __syncthreads();
    if (thread_id() == 0) change();
    __syncthreads();
  }
};

/// The start of a row's workspace.
struct shard_record {
  shard_state state;
  float last_group[group_tokens];  ///< Raw values, of which those past the rank's own columns are set.
  u64 bits[draws_per_token];
  u32 request[384];
};

static_assert(sizeof(shard_record) <= shard_layout::state_bytes);

}  // namespace logitkit::detail
