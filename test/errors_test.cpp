// What the host can see is refused before anything is launched, so none of this needs a GPU.
#include <catch2/catch_test_macros.hpp>

#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "support/describe.hpp"

namespace logitkit::test {
namespace {

struct fault {
  std::string argument;
  std::function<void(call&)> apply;
};

template <class T>
T* misaligned(T* pointer) {
  using byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  return reinterpret_cast<T*>(reinterpret_cast<byte*>(pointer) + 1);
}

void add_value_faults(std::vector<fault>& faults, const char* argument,
                      per_row<float> sampling_params::* param, std::vector<float> values) {
  values.insert(values.end(), {-1.0F, -0x1p-149F, -inf, not_a_number});
  for (const float value : values)
    faults.push_back({argument, [=](call& args) { args.params.*param = value; }});
}

template <class T>
void add_array_faults(std::vector<fault>& faults, const char* argument, per_row<T> sampling_params::* param) {
  faults.push_back({argument, [=](call& args) { args.params.*param = static_cast<const T*>(nullptr); }});
  if constexpr (alignof(T) > 1) {
    faults.push_back(
        {argument, [=](call& args) { args.params.*param = misaligned((args.params.*param).array()); }});
  }
}

std::vector<fault> faults_for(const sampler& subject) {
  std::vector<fault> faults{
      {"logits.data", [](call& args) { args.data = nullptr; }},
      {"logits.rows", [](call& args) { args.rows = -1; }},
      {"logits.rows", [](call& args) { args.rows = max_rows + 1; }},
      {"logits.vocab", [](call& args) { args.vocab = 0; }},
      {"logits.vocab", [](call& args) { args.vocab = -1; }},
      {"logits.vocab", [](call& args) { args.vocab = args.stride = max_vocab + 1; }},
      {"logits.stride", [](call& args) { args.stride = args.vocab - 1; }},
      {"logits.stride", [](call& args) { args.stride = INT64_MAX; }},
      {"random.states", [](call& args) { args.random.states = nullptr; }},
      {"random.states", [](call& args) { args.random.states = misaligned(args.random.states); }},
      {"random.injected_bits",
       [](call& args) { args.random.injected_bits = misaligned(&args.random.states->seed); }},
      {"outputs.tokens", [](call& args) { args.outputs.tokens = nullptr; }},
      {"outputs.tokens", [](call& args) { args.outputs.tokens = misaligned(args.outputs.tokens); }},
      {"outputs.status", [](call& args) { args.outputs.status = nullptr; }},
  };
  add_value_faults(faults, "params.scale", &sampling_params::scale, {0.0F, -0.0F, inf});
  add_value_faults(faults, "params.temperature", &sampling_params::temperature, {inf});
  add_value_faults(faults, "params.top_p", &sampling_params::top_p, {});
  add_value_faults(faults, "params.min_p", &sampling_params::min_p, {1 + 0x1p-23F, inf});
  add_array_faults(faults, "params.scale", &sampling_params::scale);
  add_array_faults(faults, "params.temperature", &sampling_params::temperature);
  add_array_faults(faults, "params.top_k", &sampling_params::top_k);
  add_array_faults(faults, "params.top_p ", &sampling_params::top_p);
  add_array_faults(faults, "params.min_p ", &sampling_params::min_p);
  add_array_faults(faults, "params.top_p_unfiltered", &sampling_params::top_p_unfiltered);
  add_array_faults(faults, "params.min_p_last", &sampling_params::min_p_last);
  add_array_faults(faults, "params.keep_ties", &sampling_params::keep_ties);
  if (subject.type.size > 1) {
    faults.push_back({"logits.data", [](call& args) { args.data = misaligned(args.data); }});
  }
  if (subject.where == backend::gpu) {
    faults.insert(faults.end(),
                  {{"options.blocks_per_row", [](call& args) { args.options.blocks_per_row = -1; }},
                   {"options.blocks_per_row", [](call& args) { args.options.blocks_per_row = 17; }},
                   {"options.max_summary_bytes", [](call& args) { args.options.max_summary_bytes = -1; }}});
  }
  return faults;
}

std::vector<sampler> samplers_of_both_backends() {
  std::vector<sampler> samplers = all_samplers(backend::reference);
  for (const sampler& each : all_samplers(backend::gpu)) samplers.push_back(each);
  return samplers;
}

bool refuses(result outcome, const std::string& argument) {
  return !outcome.ok() && outcome.code() == cudaErrorInvalidValue &&
         std::string(outcome.message()).find(argument) != std::string::npos;
}

}  // namespace

TEST_CASE("A refused call names the argument and writes nothing", "[errors][cpu]") {
  // Host memory serves the GPU's samplers too, since they must not get as far as using it.
  staged_batch batch(sampler_for<float>(backend::reference), {{0, 1, 2}, {2, 1, 0}});
  batch.load(like_requests(2, {}));
  const outcome before = batch.collect();

  for (const sampler& subject : samplers_of_both_backends()) {
    std::string missed;
    for (const fault& each : faults_for(subject)) {
      call args = batch.arguments();
      each.apply(args);
      const result got = subject.launch(args);
      if (!refuses(got, each.argument)) missed += text(each.argument, " gave \"", got.message(), "\"\n");
    }
    INFO(text(subject.name, subject.where == backend::gpu ? " on the GPU" : " in the reference"));
    INFO(missed);
    CHECK(missed.empty());
  }
  const outcome after = batch.collect();
  CHECK(after.tokens == before.tokens);
  CHECK(after.status == before.status);
  CHECK(after.states == before.states);
}

TEST_CASE("A call with no rows succeeds without pointers, but its values are checked", "[errors][cpu]") {
  for (const sampler& subject : samplers_of_both_backends()) {
    INFO(subject.name);
    CHECK(subject.launch({.rows = 0, .vocab = 5, .stride = 5}).ok());
    CHECK(refuses(subject.launch({.rows = 0, .vocab = 5, .stride = 5, .params = {.min_p = 2}}),
                  "params.min_p"));
  }
}

TEST_CASE("Seeding names a refused argument", "[errors][cpu]") {
  random_state state;
  const std::uint64_t one_seed = 1;
  CHECK(refuses(seed(nullptr, 1, shared_seed{1}, nullptr), "states"));
  CHECK(refuses(seed(misaligned(&state), 1, shared_seed{1}, nullptr), "states"));
  CHECK(refuses(seed(&state, -1, shared_seed{1}, nullptr), "count"));
  CHECK(refuses(seed(nullptr, 1, seed_per_request{&one_seed}, nullptr), "states"));
  CHECK(refuses(seed(&state, 1, seed_per_request{nullptr}, nullptr), "seeds"));
  CHECK(seed(nullptr, 0, shared_seed{1}, nullptr).ok());
  CHECK(seed(nullptr, 0, seed_per_request{nullptr}, nullptr).ok());
}

}  // namespace logitkit::test
