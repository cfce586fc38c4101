// The random state: its bits, its seeding and its advance.
#include <algorithm>
#include <cmath>

#include "support/describe.hpp"
#include "support/frequencies.hpp"
#include "support/generate.hpp"
#include "support/seeding.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

// In a row of 2^n equal logits the token is the top n bits of the draw.
staged_batch uniform_rows(backend where, std::size_t rows, std::size_t vocab) {
  return {sampler_for<__nv_fp8_e4m3>(where), {logit_row(vocab, 0)}, {.repeats = rows}};
}

constexpr std::size_t few_tokens = 8;

// Pairs of independent uniform tokens are uniform over the square.
double dependence_sigmas(const std::vector<std::int32_t>& first, const std::vector<std::int32_t>& second) {
  std::vector<double> counts(few_tokens * few_tokens);
  for (std::size_t pair = 0; pair < first.size(); ++pair)
    ++counts.at((first[pair] * few_tokens) + second[pair]);
  return chi_square_sigmas(counts, std::vector(counts.size(), 1.0 / static_cast<double>(counts.size())));
}

}  // namespace

TEST_ON_BOTH("Draws use cuRAND's Philox bits under the documented layout", "[random]") {
  constexpr unsigned token_width = 14;
  staged_batch batch = uniform_rows(where, 64, std::size_t{1} << token_width);
  dice random(1);
  std::vector<request> requests(batch.rows());
  for (request& each : requests) each.state = any_state(random);

  for (const random_purpose purpose : {random_purpose::sample, random_purpose::draft}) {
    std::vector<std::int32_t> top_bits;
    for (request& each : requests) {
      each.params = {};
      each.injected = reference::random_bits(each.state, purpose);
      top_bits.push_back(static_cast<std::int32_t>(each.injected.front() >> (64 - token_width)));
    }
    CHECK(batch.run(requests, {.purpose = purpose}).tokens == top_bits);

    // Nine in ten proposals fail, so every draw index decides some rows.
    for (request& each : requests) each.params.top_p = 0.1F;
    CHECK(batch.run(requests, {.purpose = purpose}).tokens == batch.run(requests, {.inject = true}).tokens);
  }
}

TEST_ON_BOTH("The low word of a draw counts", "[random]") {
  // Only so near 0 can fp32 logits put a step of the CDF closer to u than the high word resolves.
  request asked;
  const auto u = [&] { return static_cast<double>(reference::random_bits(asked.state).front()) * 0x1p-64; };
  const auto is_mid_word = [&] { return std::abs(std::fmod(u() * 0x1p32, 1.0) - 0.5) < 0.1; };
  while (u() > 0x1p-19 || !is_mid_word()) ++asked.state.position;

  std::vector<logit_row> rows;
  for (const double step : {u() + 0x1p-34, u() - 0x1p-34}) {
    // The two tokens are far apart, so that no fp32 sum holds both.
    rows.emplace_back(1024, -inf);
    rows.back().front() = static_cast<float>(std::log(step / (1 - step)));
    rows.back().back() = 0;
  }
  CHECK(staged_batch(sampler_for<float>(where), rows).run({asked, asked}).tokens == std::vector{0, 1023});
}

TEST_ON_BOTH("Every row advances by one, unless that is turned off", "[random]") {
  const logit_row flat(256, 0);
  staged_batch batch(sampler_for<float>(where), {flat, flat, flat, logit_row(256, not_a_number), flat});
  const std::vector<request> requests{{.state = {1, UINT32_MAX, 2}},
                                      {.params = {.top_p = 0.01F}, .state = {3, UINT64_MAX, 4}},
                                      {.params = {.temperature = 0}, .state = {5, 6, 7}},
                                      {.state = {8, 9, 10}},
                                      {.params = {.min_p = 2}, .state = {11, 12, 13}}};
  std::vector<random_state> before(requests.size());
  std::ranges::transform(requests, before.begin(), &request::state);
  std::vector<random_state> after = before;
  for (random_state& state : after) ++state.position;

  for (const launch_options& launch : launch_shapes(where)) {
    INFO(text(launch));
    const outcome held = batch.run(requests, {.launch = launch, .advance = false});
    CHECK(held.states == before);
    const outcome advanced = batch.step({.launch = launch});
    CHECK(advanced.states == after);
    CHECK(advanced.tokens == held.tokens);
    CHECK(batch.run(requests, {.launch = launch, .inject = true}).states == after);
  }
}

TEST_ON_BOTH("Greedy calls and injected bits need no states", "[random]") {
  staged_batch batch(sampler_for<float>(where), {{0, 2, 1}});
  request asked;
  asked.injected.fill(UINT64_MAX);
  for (const bool inject : {false, true}) {
    batch.load({asked});
    call args = batch.arguments({.inject = inject});
    args.random.states = nullptr;
    if (!inject) args.params.temperature = 0;
    batch.enqueue(args);
    CHECK(batch.collect().tokens.front() == (inject ? 2 : 1));
  }
}

TEST_ON_BOTH("Streams, nearby seeds, positions and purposes give independent draws", "[random][cases]") {
  staged_batch batch = uniform_rows(where, 256, few_tokens);
  constexpr int steps = 32;
  const auto draws = [&](std::uint64_t seed, random_purpose purpose) {
    std::vector<std::int32_t> tokens;
    batch.load(like_requests(batch.rows(), {}, seed));
    for (int step = 0; step < steps; ++step) {
      for (const std::int32_t token : batch.step({.purpose = purpose}).tokens) tokens.push_back(token);
    }
    return tokens;
  };
  const std::vector<std::int32_t> tokens = draws(42, random_purpose::sample);
  const auto sigmas_at_distance = [&](std::size_t distance) {
    std::vector<std::int32_t> first;
    std::vector<std::int32_t> second;
    // No token is in two pairs, or the pairs would depend on each other.
    for (std::size_t index = 0; index < tokens.size(); ++index) {
      (index / distance % 2 == 0 ? first : second).push_back(tokens[index]);
    }
    return dependence_sigmas(first, second);
  };

  CHECK(sigmas_at_distance(1) < most_sigmas);
  CHECK(sigmas_at_distance(batch.rows()) < most_sigmas);
  CHECK(dependence_sigmas(tokens, draws(42, random_purpose::draft)) < most_sigmas);
  // A seed that only offsets the counter would repeat the draws of a later stream or position.
  const std::vector<std::int32_t> nearby = draws(46, random_purpose::sample);
  for (const std::size_t shift :
       {std::size_t{0}, std::size_t{1}, std::size_t{4}, batch.rows(), 4 * batch.rows()}) {
    INFO("shifted by " << shift);
    CHECK(dependence_sigmas({tokens.begin() + static_cast<std::ptrdiff_t>(shift), tokens.end()}, nearby) <
          most_sigmas);
  }
}

TEST_ON_BOTH("A request's draws follow its seed, not its slot", "[random][cases]") {
  std::vector<request> requests = like_requests(8, {.top_k = 5});
  requests[1].params = requests[4].params = {.temperature = 0};
  requests[7] = requests[3] = {.state = {.seed = 5}};
  requests[0] = {.state = {.seed = 6}};

  for (const sampler& subject : plain_samplers(where)) {
    INFO(subject.name);
    const logit_row logits(1024, 0);
    const outcome together = staged_batch(subject, {logits}, {.repeats = requests.size()}).run(requests);
    staged_batch single(subject, {logits});
    std::vector<std::int32_t> alone(requests.size());
    std::ranges::transform(requests, alone.begin(),
                           [&](const request& each) { return single.run({each}).tokens[0]; });
    CHECK(together.tokens == alone);
    CHECK(together.tokens[7] == together.tokens[3]);
    CHECK(together.tokens[7] != together.tokens[0]);
  }
}

TEST_CASE("One seed gives each request its own stream", "[random][gpu]") {
  require_gpu();
  constexpr std::uint64_t wide_seed = 0xFEDC'BA98'7654'3210;
  for (const std::size_t count : {1, 257, 70'001}) {
    std::vector<random_state> expected(count, {.seed = wide_seed});
    for (std::uint32_t stream = 9; random_state& state : expected) state.stream = stream++;
    INFO(count << " states");
    CHECK((seeded_states(count, shared_seed{wide_seed, 9}) == expected));
  }
}

TEST_CASE("A seed per request gives each stream 0", "[random][gpu]") {
  require_gpu();
  dice random(2);
  std::vector<std::uint64_t> seeds(1001);
  std::ranges::generate(seeds, [&] { return random.bits(); });
  std::vector<random_state> expected(seeds.size());
  std::ranges::transform(seeds, expected.begin(),
                         [](std::uint64_t each) { return random_state{.seed = each}; });

  guarded_array on_device(backend::gpu, "the seeds", seeds.size() * sizeof(std::uint64_t), 0);
  on_device.write(seeds);
  CHECK((seeded_states(seeds.size(), seed_per_request{on_device.as<std::uint64_t>()}) == expected));
  on_device.require_unchanged();
}

}  // namespace logitkit::test
