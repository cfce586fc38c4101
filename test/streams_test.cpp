// Calls in CUDA graphs and on concurrent streams.
#include <catch2/catch_test_macros.hpp>

#include <set>

#include "support/describe.hpp"
#include "support/expect.hpp"
#include "support/graph.hpp"

namespace logitkit::test {
namespace {

void enqueue_on(cudaStream_t stream, const staged_batch& batch, call args) {
  args.stream = stream;
  batch.enqueue(args);
}

captured_graph capture(const staged_batch& batch, const run_options& options = {}) {
  return captured_graph([&](cudaStream_t stream) { enqueue_on(stream, batch, batch.arguments(options)); });
}

std::vector<request> requests_in_every_mode() {
  std::vector<request> requests;
  for (const row_params& params : every_mode()) requests.push_back({params, {.seed = requests.size()}});
  return requests;
}

}  // namespace

TEST_CASE("A call is one kernel node", "[graph][gpu]") {
  require_gpu();
  const std::vector<request> requests = requests_in_every_mode();
  for (const sampler& subject : all_samplers(backend::gpu)) {
    staged_batch batch(subject, {logit_row(50'257, 0)}, {.repeats = requests.size()});
    for (const launch_options& launch : {launch_options{}, launch_options{1, 64}, launch_options{16, 0}}) {
      INFO(text(subject.name, ", ", launch));
      batch.load(requests);
      const captured_graph graph = capture(batch, {.launch = launch});
      CHECK(graph.is_one_kernel());
      graph.replay();
      const outcome replayed = batch.collect();
      CHECK(replayed.tokens == batch.run(requests).tokens);
    }
  }
}

TEST_CASE("Every call is one kernel node with all its outputs", "[graph][queries][gpu]") {
  require_gpu();
  const std::vector<request> requests = requests_in_every_mode();
  const target_lists targets{.tokens = std::vector(requests.size(), 1)};
  for (const sampler& subject : all_samplers(backend::gpu)) {
    staged_batch batch(subject, {logit_row(20'001, 0)}, {.repeats = requests.size()});
    for (const entry which : all_entries) {
      INFO(text(subject.name, ", ", to_string(which)));
      batch.load(requests);
      const staged_query captured(batch, everything_from(which), targets);
      const captured_graph graph(
          [&](cudaStream_t stream) { enqueue_on(stream, batch, captured.arguments()); });
      CHECK(graph.is_one_kernel());
      graph.replay();
      const report replayed = captured.collect();
      batch.load(requests);
      const report eager = staged_query(batch, everything_from(which), targets).run();
      CHECK(replayed.status == std::vector(requests.size(), row_status::ok));
      CHECK((replayed.words == eager.words));
    }
  }
}

TEST_CASE("Seeding is one kernel node, and an empty or refused call is none", "[graph][gpu]") {
  require_gpu();
  const guarded_array states(backend::gpu, "the random states", 4 * sizeof(random_state));
  const captured_graph seeding([&](cudaStream_t stream) {
    throw_if_failed(seed(states.as<random_state>(), 4, shared_seed{1}, stream), "seed");
  });
  CHECK(seeding.is_one_kernel());

  const captured_graph nothing([](cudaStream_t stream) {
    CHECK(sample(logits_view<float>{nullptr, 0, 8}, {}, {}, {}, stream).ok());
    CHECK_FALSE(sample(logits_view<float>{nullptr, 1, 8}, {}, {}, {}, stream).ok());
  });
  CHECK(nothing.node_count() == 0);
}

TEST_CASE("A graph replayed 64 times equals 64 eager steps", "[graph][cases][gpu]") {
  require_gpu();
  const std::vector<request> requests = like_requests(1, {});
  for (const sampler& subject : plain_samplers(backend::gpu)) {
    INFO(subject.name);
    staged_batch batch(subject, {logit_row(1024, 0)});
    std::vector<std::int32_t> eager(64);
    batch.load(requests);
    for (std::int32_t& token : eager) token = batch.step().tokens.front();

    std::vector<std::int32_t> replayed(eager.size());
    batch.load(requests);
    const captured_graph graph = capture(batch);
    for (std::int32_t& token : replayed) {
      graph.replay();
      token = batch.collect().tokens.front();
    }
    CHECK(replayed == eager);
    CHECK(std::set(replayed.begin(), replayed.end()).size() > 50);
    CHECK(batch.collect().states.front().position == eager.size());
  }
}

TEST_CASE("A replay reads the parameter arrays afresh", "[graph][gpu]") {
  require_gpu();
  staged_batch batch(sampler_for<float>(backend::gpu), {{0, 1, 0}});
  batch.load({{.params = {.temperature = -1}}});
  const captured_graph graph = capture(batch);
  graph.replay();
  CHECK(batch.collect().status.front() == row_status::bad_parameter);

  batch.load({{.params = {.temperature = 0}}});
  graph.replay();
  const outcome got = batch.collect();
  CHECK(got.status.front() == row_status::ok);
  CHECK(got.tokens.front() == 1);
}

TEST_CASE("Calls on two streams at once each get their own peak", "[cases][gpu]") {
  require_gpu();
  const std::vector<request> requests = requests_in_every_mode();
  const auto peaked_at = [&](std::int32_t peak) {
    logit_row logits(128'256, 0);
    logits[peak] = 64;
    return staged_batch(sampler_for<__nv_bfloat16>(backend::gpu), {logits}, {.repeats = requests.size()});
  };
  staged_batch first = peaked_at(5);
  staged_batch second = peaked_at(100'000);
  const owned<cudaStream_t> first_stream = make_stream();
  const owned<cudaStream_t> second_stream = make_stream();

  for (const launch_options& launch : launch_shapes(backend::gpu)) {
    INFO(text(launch));
    first.load(requests);
    second.load(requests);
    // A queue of calls on each stream makes the last ones overlap.
    for (int step = 0; step < 16; ++step) {
      enqueue_on(first_stream.get(), first, first.arguments({.launch = launch}));
      enqueue_on(second_stream.get(), second, second.arguments({.launch = launch}));
    }
    CHECK(first.collect().tokens == std::vector(requests.size(), 5));
    CHECK(second.collect().tokens == std::vector(requests.size(), 100'000));
  }
}

}  // namespace logitkit::test
