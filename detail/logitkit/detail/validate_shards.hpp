// What `sample_phase` refuses.
#pragma once

#include <logitkit/detail/validate.hpp>
#include <logitkit/shards.hpp>

#include <algorithm>

namespace logitkit::detail {

template <class T>
result validate(const logits_view<T>& slice, const vocab_shard& shard, shard_rank rank,
                const sampling_params& params, const random_source& random, const sample_outputs& outputs,
                const workspace_view& workspace) noexcept {
  const kept_set& kept = outputs.stats.kept;
  const result own = first_failure({
      {rank.count >= 1 && rank.count <= max_shards, "rank.count must be from 1 to 1024"},
      {rank.index >= 0 && rank.index < rank.count, "rank.index must be from 0 to rank.count - 1"},
      {shard.vocab >= 1 && shard.vocab <= max_vocab, "shard.vocab must be from 1 to 2^22"},
      {slice.vocab >= 0 && slice.vocab <= max_vocab, "slice.vocab must be from 0 to 2^22"},
      {shard.offset >= 0 && shard.offset <= max_vocab && shard.offset + slice.vocab <= shard.vocab,
       "shard.offset and slice.vocab must put the slice within shard.vocab"},
      {slice.stride >= slice.vocab, "slice.stride must be at least slice.vocab"},
      {shard.bound.max_top_k >= 0, "shard.bound.max_top_k must not be negative"},
      {shard.bound.others <= without_top_k::greedy, "shard.bound.others is not a without_top_k"},
      {kept.mask == nullptr && kept.size == nullptr && kept.cutoff == nullptr,
       "outputs.stats.kept is not an output of a sharded call"},
      {std::int64_t{outputs.stats.top.n} * rank.count <= max_top_n,
       "outputs.stats.top.n must be at most 2048 / rank.count"},
  });
  if (!own) return own;

  // The other arguments describe whole rows. An empty slice is not read, and so needs no data.
  static const T unread{};
  logits_view<T> whole = slice.vocab > 0 ? slice : logits_view<T>{&unread, slice.rows};
  whole.vocab = shard.vocab;
  whole.stride = std::max(whole.stride, shard.vocab);
  if (const result rest = validate(whole, params, random, outputs); !rest || slice.rows == 0) return rest;
  return first_failure({{workspace.data != nullptr &&
                             workspace.bytes >= shard_workspace_bytes(slice.rows, slice.vocab, rank.count),
                         "options.workspace needs shard_workspace_bytes(rows, slice.vocab, rank.count)"}});
}

}  // namespace logitkit::detail
