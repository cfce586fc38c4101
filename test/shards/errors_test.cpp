// What the host refuses. It never gets as far as the device, so host memory serves.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "shards/phases.hpp"
#include "support/refusals.hpp"

namespace logitkit::test {
namespace {

struct shard_refusal {
  std::vector<std::string> words;  ///< The message must have one of these.
  std::function<void(rank_call&)> apply;
  int phase = 0;
};

void check_refusals(const std::vector<shard_refusal>& all) {
  constexpr std::int64_t rows = 2;
  constexpr std::int64_t length = 100;
  alignas(16) static std::array<std::byte, shard_workspace_bytes(rows, length, 4)> memory;
  const rank_call good{.args = {.data = memory.data(),
                                .rows = rows,
                                .vocab = length,
                                .stride = length,
                                .random = {.states = reinterpret_cast<random_state*>(memory.data())},
                                .outputs = {.tokens = reinterpret_cast<std::int32_t*>(memory.data()),
                                            .status = reinterpret_cast<row_status*>(memory.data())},
                                .options = {.workspace = {memory.data(), memory.size()}}},
                       .shard = {.vocab = 4 * length, .offset = length},
                       .rank = {.index = 1, .count = 4}};
  std::string missed;
  for (const shard_subject& subject : shard_subjects()) {
    for (std::size_t index = 0; index < all.size(); ++index) {
      rank_call own = good;
      all[index].apply(own);
      shard_exchange next;
      const result got = subject.run_phase(all[index].phase, own, next);
      if (std::ranges::any_of(all[index].words, [&](const std::string& word) { return refuses(got, word); }))
        continue;
      missed += text(subject.whole.name, ": refusal ", index, " (", all[index].words.front(), ") gave \"",
                     got.message(), "\"\n");
    }
    if (!missed.empty()) break;
  }
  INFO(missed);
  CHECK(missed.empty());
}

row_stats& stats_of(rank_call& own) { return own.args.outputs.stats; }

}  // namespace

TEST_CASE("A phase that is out of range is refused", "[shards][errors][cpu]") {
  const auto nothing = [](rank_call&) {};
  check_refusals({{{"phase"}, nothing, -1}, {{"phase"}, nothing, 1000}, {{"phase"}, nothing, INT32_MAX}});
}

TEST_CASE("A missing, short or misaligned shard workspace is refused", "[shards][errors][cpu]") {
  check_refusals({
      {{"workspace"}, [](rank_call& own) { own.args.options.workspace = {}; }},
      {{"workspace"}, [](rank_call& own) { own.args.options.workspace.data = nullptr; }},
      {{"workspace"}, [](rank_call& own) { own.args.options.workspace.bytes = 64; }},
      {{"workspace"},
       [](rank_call& own) {
         own.args.options.workspace.data =
             misaligned(static_cast<std::byte*>(own.args.options.workspace.data));
       }},
  });
}

TEST_CASE("Outputs that shards cannot give are refused", "[shards][errors][cpu]") {
  static kept_cutoff cutoff;
  check_refusals({
      {{"kept"}, [](rank_call& own) { stats_of(own).kept.mask = own.args.outputs.tokens; }},
      {{"kept"}, [](rank_call& own) { stats_of(own).kept.size = own.args.outputs.tokens; }},
      {{"kept"}, [](rank_call& own) { stats_of(own).kept.cutoff = &cutoff; }},
      {{"top"}, [](rank_call& own) { stats_of(own).top = {(max_top_n / 4) + 1, own.args.outputs.tokens}; }},
  });
}

TEST_CASE("A slice outside the vocabulary is refused", "[shards][errors][cpu]") {
  const std::vector<std::string> words{"offset", "vocab", "slice"};
  check_refusals({
      {words, [](rank_call& own) { own.shard.offset = -1; }},
      {words, [](rank_call& own) { own.shard.offset = own.shard.vocab - own.args.vocab + 1; }},
      {words, [](rank_call& own) { own.shard.offset = INT64_MAX; }},
      {words, [](rank_call& own) { own.args.vocab = -1; }},
      {words, [](rank_call& own) { own.shard.vocab = max_vocab + 1; }},
      {words, [](rank_call& own) { own.shard.vocab = own.shard.offset = own.args.vocab = 0; }},
      {{"stride"}, [](rank_call& own) { own.args.stride = own.args.vocab - 1; }},
  });
}

TEST_CASE("A bad rank or bound is refused", "[shards][errors][cpu]") {
  check_refusals({
      {{"rank"}, [](rank_call& own) { own.rank.index = -1; }},
      {{"rank"}, [](rank_call& own) { own.rank.index = own.rank.count; }},
      {{"rank"}, [](rank_call& own) { own.rank = {0, 0}; }},
      {{"rank"}, [](rank_call& own) { own.rank.count = max_shards + 1; }},
      {{"bound", "max_top_k"}, [](rank_call& own) { own.shard.bound.max_top_k = -1; }},
  });
}

TEST_CASE("Shards refuse what the unsharded call does, by the whole vocabulary", "[shards][errors][cpu]") {
  check_refusals({
      {{"temperature"}, [](rank_call& own) { own.args.params.temperature = -1; }},
      {{"data"}, [](rank_call& own) { own.args.data = nullptr; }},
      {{"states"}, [](rank_call& own) { own.args.random.states = nullptr; }},
      {{"tokens"}, [](rank_call& own) { own.args.outputs.tokens = nullptr; }},
      {{"status"}, [](rank_call& own) { own.args.outputs.status = nullptr; }},
      {{"bias"},
       [](rank_call& own) {
         own.args.params.bias = {static_cast<const float*>(own.args.data), own.args.vocab};
       }},
  });
}

}  // namespace logitkit::test
