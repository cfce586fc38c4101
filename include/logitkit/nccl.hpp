// Sampling from vocabulary shards over NCCL. Only this header needs NCCL, which its users link themselves.
#pragma once

#include <logitkit/shards.hpp>

#include <nccl.h>

namespace logitkit {
namespace detail {

inline result from_nccl(ncclResult_t code) noexcept {
  return code == ncclSuccess ? result{} : result::transport_failure(ncclGetErrorString(code));
}

}  // namespace detail

/// `sample_sharded` over a blocking communicator, whose ranks hold the slices in order. Every rank calls it
/// from a thread of its own, outside any NCCL group; one thread that drives several uses `sample_phase`.
template <logit_type T, class Options = launch_options>
result sample(logits_view<T> slice, const vocab_shard& shard, const sampling_params& params,
              const random_source& random, const sample_outputs& outputs, const Options& options,
              ncclComm_t communicator, cudaStream_t stream) noexcept {
  if (communicator == nullptr) return result::invalid_argument("communicator is null");
  shard_rank rank;
  if (const result own = detail::from_nccl(ncclCommUserRank(communicator, &rank.index)); !own) return own;
  if (const result all = detail::from_nccl(ncclCommCount(communicator, &rank.count)); !all) return all;
  const auto all_gather = [&](const shard_exchange& exchange) {
    return detail::from_nccl(
        ncclAllGather(exchange.sent, exchange.gathered, exchange.bytes, ncclUint8, communicator, stream));
  };
  return sample_sharded(slice, shard, rank, params, random, outputs, options, all_gather, stream);
}

}  // namespace logitkit
