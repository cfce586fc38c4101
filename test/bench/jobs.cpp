#include "jobs.hpp"

#include <logitkit/sample.hpp>

#include <memory>
#include <vector>

#include "floor.hpp"

namespace logitkit::bench {
namespace {

struct filters {
  float temperature = 1;
  std::int32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
};

template <class T>
device_buffer<T> cycled(const std::vector<filters>& mix, T filters::* field, std::int64_t rows) {
  std::vector<T> values(rows);
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = mix[row % mix.size()].*field;
  return device_buffer<T>(values);
}

// As an engine holds them: a device array for each parameter.
struct requests {
  device_buffer<float> temperature;
  device_buffer<std::int32_t> top_k;
  device_buffer<float> top_p;
  device_buffer<float> min_p;
  device_buffer<random_state> states;
  device_buffer<std::int32_t> tokens;
  device_buffer<row_status> status;

  requests(const std::vector<filters>& mix, std::int64_t rows)
      : temperature(cycled(mix, &filters::temperature, rows)),
        top_k(cycled(mix, &filters::top_k, rows)),
        top_p(cycled(mix, &filters::top_p, rows)),
        min_p(cycled(mix, &filters::min_p, rows)),
        states(rows),
        tokens(rows),
        status(rows) {
    check(seed(states.data(), rows, shared_seed{1}, nullptr));
  }

  [[nodiscard]] sampling_params params() const {
    return {.temperature = temperature.data(),
            .top_k = top_k.data(),
            .top_p = top_p.data(),
            .min_p = min_p.data()};
  }
};

job sampling(const std::vector<filters>& mix) {
  return [mix](std::int64_t rows, std::int64_t /*vocab*/, const launch_options& options) -> call {
    return [held = std::make_shared<requests>(mix, rows), options](const any_logits& logits,
                                                                   cudaStream_t stream) {
      const sample_outputs outputs{.tokens = held->tokens.data(), .status = held->status.data()};
      std::visit(
          [&](auto view) {
            check(sample(view, held->params(), {held->states.data()}, outputs, options, stream));
          },
          logits);
    };
  };
}

call reading(std::int64_t /*rows*/, std::int64_t /*vocab*/, const launch_options& /*options*/) {
  return [](const any_logits& logits, cudaStream_t stream) {
    std::visit(
        [&](auto view) { enqueue_read(view.data, view.rows * view.stride * sizeof(*view.data), stream); },
        logits);
  };
}

}  // namespace

const std::map<std::string, job>& jobs() {
  constexpr filters greedy{.temperature = 0};
  constexpr filters plain{};
  constexpr filters top_k_top_p{.top_k = 50, .top_p = 0.9F};
  constexpr filters top_p{.top_p = 0.9F};
  constexpr filters min_p{.min_p = 0.05F};
  constexpr filters top_k_1000_top_p{.top_k = 1000, .top_p = 0.9F};
  static const std::map<std::string, job> all{
      {read_floor, reading},
      {"greedy", sampling({greedy})},
      {"plain", sampling({plain})},
      {"top_k_top_p", sampling({top_k_top_p})},
      {"top_p", sampling({top_p})},
      {"min_p", sampling({min_p})},
      {"top_k_1000", sampling({{.top_k = 1000}})},
      {"top_k_1000_top_p", sampling({top_k_1000_top_p})},
      {"top_k_20000", sampling({{.top_k = 20000}})},
      {"top_k_20000_top_p", sampling({{.top_k = 20000, .top_p = 0.9F}})},
      {"top_p_0.999", sampling({{.top_p = 0.999F}})},
      {"top_p_0.1", sampling({{.top_p = 0.1F}})},
      {"top_p_1e-6", sampling({{.top_p = 1e-6F}})},
      {"mixed", sampling({top_p,
                          greedy,
                          top_k_top_p,
                          plain,
                          min_p,
                          top_k_1000_top_p,
                          {.temperature = 0.7F, .top_p = 0.95F, .min_p = 0.01F}})},
  };
  return all;
}

}  // namespace logitkit::bench
