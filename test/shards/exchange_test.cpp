// How much the ranks exchange, beside an all-gather of the logits.
#include <catch2/catch_test_macros.hpp>

#include <numeric>

#include "shards/generate_shards.hpp"
#include "support/placed_requests.hpp"

namespace logitkit::test {

TEST_CASE("Shards exchange far fewer bytes than their logits have", "[shards][exchange][gpu]") {
  require_gpu();
  constexpr std::int64_t rows = 256;
  constexpr std::int64_t vocab = 128'256;
  constexpr std::int32_t count = 8;
  constexpr std::int64_t width = vocab / count;
  const shard_subject subject = bf16_shards();
  dice random(1);
  std::vector<logit_row> distinct;
  for (const char* shape : {"peaked", "flat", "tied", "one hill"}) {
    distinct.push_back(make_row(shape, vocab, subject.whole.type, random).logits);
  }
  staged_batch batch(subject.whole, distinct, {.repeats = rows / distinct.size()});
  const std::size_t workspace_bytes = shard_workspace_bytes(rows, width, count);
  const allocation workspaces = allocate(backend::gpu, count * workspace_bytes);

  struct job {
    row_params params;
    std::size_t least_saving;
  };
  for (const job& each :
       {job{{.temperature = 0}, 20}, job{{}, 20}, job{{.top_k = 50}, 20}, job{{.top_p = 0.9F}, 4}}) {
    const std::vector<request> requests = like_requests(rows, each.params);
    const run_options options{.advance = false, .as_values = true};
    const outcome expected = batch.run(requests, options);

    // Here the slices are views of the whole rows, and all ranks write the same outputs.
    batch.load(requests);
    std::vector<rank_call> ranks;
    for (std::int32_t rank = 0; rank < count; ++rank) {
      call args = batch.arguments(options);
      args.data = static_cast<const __nv_bfloat16*>(args.data) + (rank * width);
      args.vocab = width;
      args.options.workspace = {workspaces.get() + (rank * workspace_bytes), workspace_bytes};
      ranks.push_back({args, {vocab, rank * width}, {rank, count}});
    }
    const exchange_sizes sizes = enqueue_phases(subject, ranks, nullptr);
    const outcome got = batch.collect();

    INFO(text(each.params, ": exchanges ", listed(sizes)));
    const std::size_t exchanged = count * std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
    CHECK(exchanged * each.least_saving <= rows * vocab * sizeof(__nv_bfloat16));
    CHECK((got.tokens == expected.tokens && got.status == expected.status));
  }
}

}  // namespace logitkit::test
