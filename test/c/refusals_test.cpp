// Nothing here gets as far as a launch, so host memory serves and no GPU is needed.
#include <logitkit/logitkit.h>
#include <logitkit/launch_options.hpp>
#include <logitkit/sequences.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <array>

#include "sized.hpp"

using logitkit::test::sized;

namespace {

void check_refused(logitkit_result result, const std::string& words) {
  CHECK(result.code == LOGITKIT_INVALID_ARGUMENT);
  CHECK_THAT(result.message, Catch::Matchers::ContainsSubstring(words));
}

struct arguments {
  std::array<float, 4> values{};
  logitkit_random_state state{};
  std::int32_t token = 0;
  std::uint8_t status = 0;
  logitkit_logits logits = sized<logitkit_logits>();
  logitkit_params params = sized<logitkit_params>();
  logitkit_random random = sized<logitkit_random>();
  logitkit_outputs outputs = sized<logitkit_outputs>();

  arguments() {
    logits.data = values.data();
    logits.dtype = LOGITKIT_F32;
    logits.rows = 1;
    logits.vocab = 4;
    random.states = &state;
    outputs.tokens = &token;
    outputs.status = &status;
  }

  void check_sample_refused(const std::string& words) const {
    check_refused(logitkit_sample(&logits, &params, &random, &outputs, nullptr), words);
  }
};

}  // namespace

TEST_CASE_METHOD(arguments, "a struct without its size is refused") {
  params = {};
  check_sample_refused("params.size must be the sizeof");
  params.size = sizeof(void*);
  check_sample_refused("params.size must be the sizeof");
  params.size = sizeof params - 1;
  check_sample_refused("params.size must be the sizeof");
  params.size = sizeof params + 8;
  check_sample_refused("the header is newer than the library");
}

TEST_CASE_METHOD(arguments, "the members past an older struct's size are not read") {
  logits.rows = 0;
  params.min_p = LOGITKIT_VALUE(2);
  check_sample_refused("params.min_p must be from 0 to 1");
  params.size = offsetof(logitkit_params, min_p);
  const logitkit_result accepted = logitkit_sample(&logits, &params, &random, &outputs, nullptr);
  CHECK(accepted.code == LOGITKIT_OK);
  CHECK(std::string(accepted.message) == "ok");
}

TEST_CASE_METHOD(arguments, "a missing struct is refused") {
  check_refused(logitkit_sample(nullptr, &params, &random, &outputs, nullptr), "logits is null");
  check_refused(logitkit_sample(&logits, &params, &random, nullptr, nullptr), "outputs is null");
  check_refused(logitkit_softmax(&logits, nullptr, nullptr, nullptr), "outputs is null");
  check_refused(logitkit_log_softmax(&logits, nullptr, nullptr, nullptr), "outputs is null");
  check_refused(logitkit_top_k(&logits, nullptr, nullptr, nullptr), " is null");
  check_refused(logitkit_verify(&logits, nullptr, nullptr, &random, nullptr, nullptr), " is null");
  check_refused(logitkit_seed(&state, nullptr, nullptr, nullptr), "seeds is null");
  check_refused(logitkit_load(nullptr, nullptr, nullptr, nullptr), " is null");
}

TEST_CASE_METHOD(arguments, "the defaults are not greedy, so they need random states") {
  check_refused(logitkit_sample(&logits, &params, nullptr, &outputs, nullptr), "random.states is null");
  check_refused(logitkit_sample(&logits, nullptr, nullptr, &outputs, nullptr), "random.states is null");
}

TEST_CASE_METHOD(arguments, "what would be ignored is refused") {
  SECTION("a value that is not marked as given") {
    params.temperature.value = 0.5F;
    check_sample_refused("params.temperature must be LOGITKIT_VALUE");
  }
  SECTION("a value beside an array") {
    params.top_p = {0.5F, true, values.data()};
    check_sample_refused("params.top_p must be LOGITKIT_VALUE");
  }
  SECTION("a list without a length") {
    params.banned.data = &token;
    check_sample_refused("params.banned.length");
  }
  SECTION("tokens among the outputs of score") {
    const auto targets = sized<logitkit_targets>();
    check_refused(logitkit_score(&logits, &params, &targets, &outputs, nullptr),
                  "outputs.tokens must be null");
  }
  SECTION("one seed beside an array of them") {
    const auto slots = sized<logitkit_slots>();
    const logitkit_seeds seeds{sizeof seeds, 1, 0, &state.seed, {}};
    check_refused(logitkit_seed(&state, &slots, &seeds, nullptr), "seeds.seeds excludes");
  }
}

TEST_CASE_METHOD(arguments, "an unknown code is refused") {
  SECTION("dtype") {
    logits.dtype = 0;
    check_sample_refused("logits.dtype must be");
    CHECK_FALSE(logitkit_has_dtype(0));
    CHECK_FALSE(logitkit_has_dtype(LOGITKIT_E5M2 + 1));
  }
  SECTION("purpose") {
    random.purpose = 2;
    check_sample_refused("random.purpose");
  }
  SECTION("stage") {
    outputs.of = 3;
    check_sample_refused("is not a stage");
  }
  SECTION("the dtype of dense rows") {
    const logitkit_softmax_outputs dense{
        sizeof dense, {values.data(), LOGITKIT_E4M3, 0, 0}, {}, nullptr, &status};
    check_refused(logitkit_softmax(&logits, &params, &dense, nullptr), "outputs.values.dtype");
  }
}

TEST_CASE_METHOD(arguments, "the C++ calls' refusals come through") {
  params.repetition_penalty = LOGITKIT_VALUE(1.1F);
  check_sample_refused("need params.sequences");
  logits.stride = 3;
  check_sample_refused("logits.stride must be at least");
}

TEST_CASE("sizes are those of C++, or 0 out of range") {
  CHECK(logitkit_count_words(50257, 100) == logitkit::count_words(50257, 100));
  CHECK(logitkit_workspace_bytes(5, 50257) == logitkit::workspace_bytes(5, 50257));
  CHECK(logitkit_count_words(0, 100) == 0);
  CHECK(logitkit_count_words(50257, -1) == 0);
  CHECK(logitkit_workspace_bytes(-1, 50257) == 0);
}
