// `verify` and `beam_step` from many host threads at once. Their examiners check every result.
#include <catch2/catch_test_macros.hpp>

#include <barrier>
#include <exception>
#include <string>
#include <thread>

#include "support/beam_loop.hpp"
#include "support/generate_chains.hpp"
#include "support/graph.hpp"
#include "support/step_trial.hpp"

namespace logitkit::test {
namespace {

constexpr std::size_t thread_count = 8;

// A decoder holds plain functions, which can learn of their thread only this way.
struct thread_setting {
  decoder subject;
  cudaStream_t stream;
  std::barrier<>* together;
};

thread_local thread_setting own{};

template <auto Entry, class Call>
result with_the_other_threads(const Call& given) {
  Call args = given;
  args.common.stream = own.stream;
  own.together->arrive_and_wait();
  return (own.subject.*Entry)(args);
}

void decode(const decoder& racing, dice& random) {
  for (const draft_form form : all_draft_forms) {
    examine_chains(racing,
                   random_chains(racing.plain, {form, 4, 3, random.log_between(500, 20'000)}, random));
  }

  std::vector<beam_request> searches;
  for (const served_request& served : requests_on_every_route(racing.plain.type, 4099, random.bits(), 3))
    searches.push_back({served});
  beam_loop loop(racing, searches, 2, {.max_length = routes_max_length});
  loop.step();
  loop.step();
}

// Returns what went wrong.
std::string decode_every_dtype(std::uint64_t seed, std::barrier<>& together) {
  std::string wrong;
  try {
    const owned<cudaStream_t> stream = make_stream();
    dice random(seed);
    for (const decoder& subject : all_decoders(backend::gpu)) {
      own = {subject, stream.get(), &together};
      decode({subject.plain, with_the_other_threads<&decoder::verify, verify_call>,
              with_the_other_threads<&decoder::beam_step, beam_call>},
             random);
    }
  } catch (const std::exception& error) {
    wrong = error.what();
  }
  together.arrive_and_drop();
  return wrong;
}

}  // namespace

TEST_CASE("Eight threads on their own streams verify drafts and search beams", "[threads][gpu]") {
  require_gpu();
  std::vector<std::string> wrong(thread_count);
  std::barrier<> together(thread_count);
  std::vector<std::thread> threads(thread_count);
  for (std::size_t thread = 0; thread < thread_count; ++thread)
    threads[thread] = std::thread([&, thread] { wrong[thread] = decode_every_dtype(thread, together); });
  for (std::thread& each : threads) each.join();
  for (const std::string& said : wrong) {
    INFO(said);
    CHECK(said.empty());
  }
}

}  // namespace logitkit::test
