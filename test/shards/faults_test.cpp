// What flags a row on every rank, though the unsharded call has no such fault or only one rank can see it.
#include <catch2/catch_test_macros.hpp>

#include <functional>

#include "shards/generate_shards.hpp"

namespace logitkit::test {
namespace {

constexpr std::int64_t vocab = 3001;
constexpr std::size_t ranks = 4;

// A request on each side of each part of a bound.
shard_trial mixed_batch(const dtype& type, std::uint64_t seed) {
  const std::vector<row_params> all{{.top_k = 50, .top_p = 0.9F},
                                    {.top_k = 51},
                                    {.temperature = 0, .top_k = 2500, .top_p = 0.5F},
                                    {.top_p = 0.9F},
                                    {.top_k = 1},
                                    {},
                                    {.top_k = vocab, .min_p = 0.1F},
                                    {.top_k = INT32_MAX, .top_p = 0.5F},
                                    {.top_k = vocab - 1},
                                    {.top_k = -1, .top_p = 1.5F}};
  dice random(seed);
  shard_trial made{
      .requests = plain_requests(std::vector<std::string_view>(all.size(), "flat"), type, vocab, random),
      .layout = {.source = logit_source::row_pointers}};
  for (std::size_t i = 0; i < all.size(); ++i) {
    made.requests[i].params = all[i];
    made.requests[i].history = {1, 2, 3};
    made.requests[i].end_ids = {7};
  }
  return made;
}

using lone_fault = std::function<void(sharded_call&, call& own, std::size_t request)>;

// Each request is flagged in one run, by each rank in turn.
void check_lone_fault(std::uint64_t first_seed, const lone_fault& spoil_rank) {
  check_shard_trials(2, first_seed, [&](const shard_subject& subject, std::uint64_t seed) {
    shard_trial made = mixed_batch(subject.whole.type, seed);
    const std::size_t count = made.requests.size();
    for (std::size_t first = 0; first < ranks; ++first) {
      const auto tamper = [=](sharded_call& sharded) {
        for (std::size_t request = first; request < count; request += ranks) {
          spoil_rank(sharded, sharded.ranks()[(first + (request / ranks)) % ranks].args, request);
          sharded.expect_flagged(request);
        }
      };
      made.runs.push_back({.slices = even_split(vocab, ranks),
                           .asked = seed % 2 == 0 ? query{} : all_outputs(stage::final),
                           .tamper = tamper});
    }
    return made;
  });
}

template <class T>
const T* with_element(sharded_call& sharded, const T* array, std::size_t index, T value) {
  std::vector<T> values = read_back(array, sharded.whole().rows);
  values[index] = value;
  return sharded.keep(values);
}

}  // namespace

TEST_CASE("A row that breaks the bound is flagged on every rank, and no other", "[shards][faults][gpu]") {
  static const std::vector<std::int32_t> most_ks{0, 1, 50, vocab - 2, INT32_MAX};
  check_shard_trials(most_ks.size(), 11'000, [](const shard_subject& subject, std::uint64_t seed) {
    shard_trial made = mixed_batch(subject.whole.type, seed);
    // A finished request is ok whatever its parameters.
    made.requests.push_back(made.requests[8]);
    made.requests.back().finish = finish_reason::end_id;
    for (const without_top_k others :
         {without_top_k::anything, without_top_k::no_top_p, without_top_k::greedy}) {
      for (const query& asked : {query{}, all_outputs(stage::final)}) {
        made.runs.push_back(
            {.slices = even_split(vocab, ranks), .asked = asked, .bound = {most_ks[seed - 11'000], others}});
      }
    }
    return made;
  });
}

TEST_CASE("A NaN in one rank's slice flags the row on all", "[shards][faults][gpu]") {
  check_shard_trials(5, 12'000, [](const shard_subject& subject, std::uint64_t seed) {
    // At the ends of slices, in groups that ranks share, and in a slice of one token.
    const std::vector<std::int64_t> places{0, 999, 1000, 1001, 2047, 2048, vocab - 1};
    shard_trial made = mixed_batch(subject.whole.type, seed);
    for (std::size_t i = 0; i < places.size(); ++i) {
      made.requests[(i + seed) % made.requests.size()].rows.front()[places[i]] = not_a_number;
    }
    const split slices = split_at({1000, 1001, 2048, vocab});
    made.runs = {{.slices = slices},
                 {.slices = slices, .asked = all_outputs(stage::raw)},
                 {.slices = slices, .values = row_params{.temperature = 0}},
                 {.slices = slices, .values = row_params{.top_k = 5}}};
    return made;
  });
}

TEST_CASE("A null row pointer on one rank flags the row on all", "[shards][faults][gpu]") {
  check_lone_fault(13'000, [](sharded_call& sharded, call& own, std::size_t request) {
    const auto* const pointers = static_cast<const void* const*>(own.pointers);
    own.pointers = static_cast<const void*>(with_element<const void*>(sharded, pointers, request, nullptr));
  });
}

TEST_CASE("A bad parameter on one rank flags the row on all", "[shards][faults][gpu]") {
  check_lone_fault(14'000, [](sharded_call& sharded, call& own, std::size_t request) {
    per_request<float>& param = request % 2 == 0 ? own.params.top_p : own.params.temperature;
    param = with_element(sharded, param.array(), request, -1.0F);
  });
}

TEST_CASE("Slices that do not make up the vocabulary flag every row", "[shards][faults][gpu]") {
  static const std::vector<split> broken{
      {{0, 1000}, {1001, 2000}},                // A gap.
      {{0, 1000}, {999, 2002}},                 // An overlap.
      {{0, 1000}, {1032, 1000}, {2000, 1001}},  // Both, so that the lengths add up.
      {{1, 1000}, {1001, 2000}},                // No first token.
      {{0, 1000}, {1000, 2000}},                // No last token.
      {{1024, vocab - 1024}, {0, 1024}},        // Out of order.
      {{0, vocab}, {0, vocab}},                 // Each rank has the whole row.
      {{0, vocab - 1}},
      {{0, 0}, {0, 0}},
  };
  check_shard_trials(broken.size(), 15'000, [](const shard_subject& subject, std::uint64_t seed) {
    shard_trial made = mixed_batch(subject.whole.type, seed);
    const auto flag_all = [count = made.requests.size()](sharded_call& sharded) {
      for (std::size_t request = 0; request < count; ++request) sharded.expect_flagged(request);
    };
    const split& slices = broken[seed - 15'000];
    made.runs = {{.slices = slices, .asked = all_outputs(stage::final), .tamper = flag_all},
                 {.slices = slices, .values = row_params{.temperature = 0}, .tamper = flag_all}};
    return made;
  });
}

}  // namespace logitkit::test
