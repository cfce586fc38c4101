// The NCCL entry point on a real communicator, which one GPU limits to one rank.
#include <logitkit/nccl.hpp>

#include <catch2/catch_test_macros.hpp>

#include <memory>

#include "shards/generate_shards.hpp"
#include "support/cuda.hpp"
#include "support/refusals.hpp"

namespace logitkit::test {
namespace {

result sample_over(ncclComm_t communicator, const rank_call& own, cudaStream_t stream) {
  const call& args = own.args;
  return sample(args.logits<__nv_bfloat16>(), own.shard, args.params, args.random, args.outputs, args.options,
                communicator, stream);
}

}  // namespace

TEST_CASE("Sampling over NCCL gives the unsharded bits, eagerly and in a graph", "[shards][nccl][gpu]") {
  require_gpu();
  ncclComm_t communicator = nullptr;
  const int device = 0;
  throw_if_failed(detail::from_nccl(ncclCommInitAll(&communicator, 1, &device)), "ncclCommInitAll");
  const std::unique_ptr<ncclComm, ncclResult_t (*)(ncclComm_t)> owner(communicator, ncclCommDestroy);

  const auto over_nccl = [&](const shard_subject&, const std::vector<rank_call>& ranks, cudaStream_t stream) {
    throw_if_failed(sample_over(communicator, ranks.front(), stream), "sampling over NCCL");
    return exchange_sizes{};
  };
  const auto make_trial = [&](const shard_subject& subject, std::uint64_t seed) {
    shard_trial made = decoding_trial(subject.whole.type, seed, 1);
    for (shard_run& run : made.runs) run.enqueue = over_nccl;
    return made;
  };
  check_shard_trials(1, 17'000, make_trial, {bf16_shards()});
}

TEST_CASE("A null communicator is refused", "[shards][nccl][cpu]") {
  CHECK(refuses(sample_over(nullptr, {}, nullptr), "communicator"));
}

}  // namespace logitkit::test
