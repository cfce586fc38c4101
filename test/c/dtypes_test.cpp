// Built with f32 alone.
#include <logitkit/logitkit.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <array>
#include <string>

namespace {

logitkit_result largest_of_four(std::uint8_t dtype, std::int32_t& id) {
  const std::array<float, 4> values{1, 4, 3, 0};
  std::uint8_t status = 0;
  const logitkit_logits logits{sizeof logits, values.data(), dtype, 1, 4, 0, false, false, nullptr};
  const logitkit_top_k_params params{sizeof params, 1, {}, nullptr, 0};
  const logitkit_top_k_outputs outputs{sizeof outputs, &id, nullptr, &status};
  return logitkit_top_k(&logits, &params, &outputs, nullptr);
}

}  // namespace

TEST_CASE("a dtype that was built works") {
  std::int32_t id = -1;
  CHECK(logitkit_has_dtype(LOGITKIT_F32));
  CHECK(largest_of_four(LOGITKIT_F32, id).code == LOGITKIT_OK);
  CHECK(id == 1);
}

TEST_CASE("a dtype that was left out is refused by name") {
  const auto [dtype, name] = GENERATE(table<std::uint8_t, std::string>(
      {{LOGITKIT_F16, "f16"}, {LOGITKIT_BF16, "bf16"}, {LOGITKIT_E4M3, "e4m3"}, {LOGITKIT_E5M2, "e5m2"}}));
  std::int32_t id = -1;
  const logitkit_result refused = largest_of_four(dtype, id);
  CHECK_FALSE(logitkit_has_dtype(dtype));
  CHECK(refused.code == LOGITKIT_INVALID_ARGUMENT);
  CHECK(refused.message == "logits.dtype is " + name + ", which this library's `dtypes` option left out");
  CHECK(id == -1);
}
