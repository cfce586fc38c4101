// The reference's rows, against values worked out separately.
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

// cuRAND's header needs the runtime's vector types first.
#include <cuda_runtime_api.h>
#include <curand_philox4x32_x.h>

#include <algorithm>
#include <cmath>

#include "support/describe.hpp"

namespace logitkit::test {
namespace {

using reference::distribution;

void check_close(const std::vector<double>& got, const std::vector<double>& expected) {
  REQUIRE(got.size() == expected.size());
  for (std::size_t token = 0; token < got.size(); ++token) {
    CHECK(got[token] == Catch::Approx(expected[token]).epsilon(1e-6));
  }
}

std::vector<std::int32_t> ids(std::span<const std::int32_t> tokens) { return {tokens.begin(), tokens.end()}; }

std::uint64_t bits_at(double u) { return static_cast<std::uint64_t>(u * 0x1p64); }

}  // namespace

TEST_CASE("The reference gives the distribution of each stage", "[reference][cpu]") {
  const distribution row({std::log(1.0F), std::log(9.0F), -inf, std::log(4.0F)},
                         {.temperature = 2, .top_k = 2});
  check_close(row.softmax(stage::raw), {1.0 / 14, 9.0 / 14, 0, 4.0 / 14});
  check_close(row.softmax(stage::tempered), {1.0 / 6, 3.0 / 6, 0, 2.0 / 6});
  check_close(row.softmax(stage::final), {0, 0.6, 0, 0.4});
  check_close(row.log_probs(stage::final), {std::log(0.0), std::log(0.6), std::log(0.0), std::log(0.4)});
  CHECK(ids(row.ranking()) == std::vector{1, 3, 0});
  CHECK(ids(row.kept()) == std::vector{1, 3});
}

TEST_CASE("A greedy row is one-hot but for its raw stage", "[reference][cpu]") {
  const distribution row({2, 2}, {.temperature = 0, .keep_ties = true});
  check_close(row.softmax(stage::raw), {0.5, 0.5});
  CHECK(row.softmax(stage::tempered) == std::vector{1.0, 0.0});
  CHECK(row.softmax(stage::final) == std::vector{1.0, 0.0});
}

TEST_CASE("The reference's log-probs neither underflow nor lose the tail", "[reference][cpu]") {
  CHECK(distribution({0, -inf}, {}).log_probs(stage::raw).front() == 0);
  CHECK(distribution({0, -1000}, {}).log_probs(stage::raw).back() == -1000);
  check_close(distribution(logit_row(5, -1e30F), {}).softmax(stage::raw), std::vector(5, 0.2));
  logit_row long_tail(131'072, -17);
  long_tail.front() = 0;
  CHECK(1 / distribution(long_tail, {}).softmax(stage::raw).front() == Catch::Approx(1.005426).epsilon(1e-6));
}

TEST_CASE("A flagged row has no kept set and NaN log-probs", "[reference][cpu]") {
  const distribution row({0, inf}, {});
  CHECK(row.status() == row_status::bad_logit);
  CHECK(row.kept().empty());
  CHECK_FALSE(row.is_kept(0));
  for (const stage which : {stage::raw, stage::tempered, stage::final}) {
    CHECK(std::ranges::count_if(row.log_probs(which), [](double x) { return std::isnan(x); }) == 2);
  }
}

TEST_CASE("The reference scales a logit and then applies the functor", "[reference][cpu]") {
  const std::vector<std::int8_t> logits{0, 0, 99, 4, -6};
  const auto functor = [](float logit, std::int32_t row, std::int32_t token) {
    return logit + static_cast<float>((100 * row) + (10 * token));
  };
  const distribution row =
      reference::distribution_of(logits_view{logits.data(), 2, 2, 3}, 1, {.scale = 0.5F}, functor);
  CHECK(logit_row(row.raw().begin(), row.raw().end()) == logit_row{102, 107});
}

TEST_CASE("The first proposal that is kept wins, and else the last draw", "[reference][cpu]") {
  // Proposals are uniform over four tokens, of which the first two are kept.
  const logit_row logits(4, 0);
  const distribution row(logits, {.top_p = 0.5F});
  token_bits bits{};
  bits.fill(bits_at(0.9));
  bits.back() = bits_at(0.4);
  CHECK(row.draw(bits) == 0);
  bits[top_p_proposals - 1] = bits_at(0.4);
  CHECK(row.draw(bits) == 1);
  bits[3] = bits_at(0.2);
  CHECK(row.draw(bits) == 0);
  // With top-k there are no proposals: draw 0 is over the kept set.
  CHECK(distribution(logits, {.top_k = 3, .top_p = 0.5F}).draw(bits) == 1);
}

TEST_CASE("A draw exactly on a step of the CDF takes the later token", "[reference][cpu]") {
  const distribution row({0, 0}, {});
  CHECK(row.draw({bits_at(0.5) - 1}) == 0);
  CHECK(row.draw({bits_at(0.5)}) == 1);
}

TEST_CASE("The reference lays out the Philox counter as documented", "[reference][random][cpu]") {
  const random_state state{
      .seed = 0x1111'1111'2222'2222, .position = 0x3333'3333'4444'4444, .stream = 0x5555'5555};
  const uint4 words =
      curand_Philox4x32_10({0x4444'4444, 0x3333'3333, 0x5555'5555, 0x0001'0008}, {0x2222'2222, 0x1111'1111});
  CHECK(reference::random_bits(state, random_purpose::draft)[8] == (std::uint64_t{words.y} << 32U) + words.x);
}

}  // namespace logitkit::test
