#include "shards/phases.hpp"

#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "support/cuda.hpp"
#include "support/describe.hpp"

namespace logitkit::test {
namespace {

constexpr int most_phases = 200;

template <logit_type T>
shard_subject subject_for() {
  return {sampler_for<T>(backend::gpu), [](int phase, const rank_call& own, shard_exchange& next) {
            const call& args = own.args;
            return sample_phase(phase, args.logits<T>(), own.shard, own.rank, args.params, args.random,
                                args.outputs, args.options, next, args.stream);
          }};
}

bool holds(const workspace_view& workspace, const void* data, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(workspace.data);
  const auto at = reinterpret_cast<std::uintptr_t>(data);
  return at >= begin && at + bytes <= begin + workspace.bytes;
}

// Null for nothing.
const char* wrong_with(const shard_exchange& next, const rank_call& own, std::size_t first_rank_bytes) {
  const workspace_view& workspace = own.args.options.workspace;
  if (next.bytes != first_rank_bytes) return "is not of rank 0's size";
  if (next.bytes == 0) return nullptr;
  if (next.bytes % 8 != 0) return "is not a multiple of 8";
  if (!holds(workspace, next.sent, next.bytes)) return "is sent from outside the workspace";
  if (!holds(workspace, next.gathered, next.bytes * own.rank.count))
    return "is gathered outside the workspace";
  return nullptr;
}

// Through the first rank, which takes two copies for each rank and not one for each pair.
void all_gather(const std::vector<shard_exchange>& all, cudaStream_t stream) {
  const auto copy = [&](void* to, const void* from, std::size_t bytes) {
    if (to != from)
      throw_if_failed(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream), "a gather");
  };
  auto* const first = static_cast<std::byte*>(all.front().gathered);
  const std::size_t bytes = all.front().bytes;
  for (std::size_t rank = 0; rank < all.size(); ++rank) copy(first + (rank * bytes), all[rank].sent, bytes);
  for (const shard_exchange& each : all) copy(each.gathered, first, all.size() * bytes);
}

}  // namespace

shard_subject bf16_shards() { return subject_for<__nv_bfloat16>(); }

std::vector<shard_subject> shard_subjects() {
  std::vector all{bf16_shards(), subject_for<float>(), subject_for<__half>(), subject_for<__nv_fp8_e4m3>(),
                  subject_for<__nv_fp8_e5m2>()};
  const char* const only = std::getenv("LOGITKIT_SHARD_DTYPE");
  if (only == nullptr) return all;
  for (const shard_subject& each : all) {
    if (each.whole.name == only) return {each};
  }
  throw std::invalid_argument("LOGITKIT_SHARD_DTYPE must be bf16, fp32, fp16, e4m3 or e5m2");
}

exchange_sizes enqueue_phases(const shard_subject& subject, std::vector<rank_call> ranks,
                              cudaStream_t stream) {
  exchange_sizes sizes;
  for (int phase = 0; phase < most_phases; ++phase) {
    // A last phase must clear the size itself.
    std::vector<shard_exchange> next(ranks.size(), {.bytes = 1});
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      ranks[rank].args.stream = stream;
      const result ran = subject.run_phase(phase, ranks[rank], next[rank]);
      if (!ran)
        throw std::runtime_error(text("phase ", phase, " of rank ", rank, " failed: ", ran.message()));
      if (const char* const wrong = wrong_with(next[rank], ranks[rank], next.front().bytes)) {
        throw std::runtime_error(text("after phase ", phase, ", rank ", rank, "'s exchange of ",
                                      next[rank].bytes, " bytes ", wrong, "; rank 0's has ",
                                      next.front().bytes));
      }
    }
    if (next.front().bytes == 0) return sizes;
    sizes.push_back(next.front().bytes);
    all_gather(next, stream);
  }
  throw std::runtime_error("the phases do not end");
}

}  // namespace logitkit::test
