#include "serving_jobs.hpp"

#include <logitkit/sample.hpp>
#include <logitkit/sampler.hpp>

#include <vector>

#include "histories.hpp"
#include "served_requests.hpp"

namespace logitkit::bench {
namespace {

constexpr std::int32_t long_history = 131072;

class serving_batch {
 public:
  serving_batch(const work& asked, const setting& on)
      : options_(on.options),
        sequences_(asked, on),
        params_(serving_params(asked, on, sequences_.view(), arrays_)),
        states_(on.rows),
        tokens_(on.rows),
        status_(on.rows),
        logprobs_(on.rows) {
    check(seed(states_.data(), on.rows, shared_seed{1}, nullptr));
  }

  template <class T>
  result step(logits_view<T> logits, cudaStream_t stream) const {
    return sample(logits, params_, {states_.data()},
                  {tokens_.data(), status_.data(), {.raw_logprob = logprobs_.data()}}, options_, stream);
  }

  void verify(int calls) const { sequences_.require_running_after(calls, calls); }

 private:
  launch_options options_;
  device_arrays arrays_;
  loaded_sequences sequences_;
  sampling_params params_;
  device_buffer<random_state> states_;
  device_buffer<std::int32_t> tokens_;
  device_buffer<row_status> status_;
  device_buffer<float> logprobs_;
};

// The same work through `sampler`, which has an array for every parameter, and room for every list.
class class_batch {
 public:
  class_batch(const work& asked, const setting& on)
      : masks_(bitmasks(on)),
        sampler_({.slots = static_cast<std::int32_t>(on.rows),
                  .vocab = on.vocab,
                  .max_length = asked.max_length()},
                 nullptr) {
    const device_buffer<std::int32_t> drawn_tokens(on.rows * asked.history);
    draw_zipf_tokens(numbers(on.vocab, asked.scattered), drawn_tokens.data(), on.rows * asked.history);
    const std::vector<std::int32_t> prompts = drawn_tokens.to_host();
    const std::vector<std::int32_t> tokens = bias_tokens(on);
    const std::vector<float> values = bias_values(on);
    std::vector<request_id> ids;
    for (std::int64_t slot = 0; slot < on.rows; ++slot) {
      request_params params{.seed = slot,
                            .scale = on.scale(),
                            .temperature = on.temperature_for(asked.temperature),
                            .top_k = asked.top_k,
                            .top_p = asked.top_p,
                            .penalties = {asked.repetition, asked.presence, asked.frequency, 0, 0, 0},
                            .stop = {.end_ids = {end_id(on)}}};
      for (std::int64_t i = slot * bias_stride; i < (slot * bias_stride) + asked.biases; ++i)
        params.sparse_bias.push_back({tokens[i], values[i]});
      ids.push_back(sampler_.add(std::span(prompts).subspan(slot * asked.history, asked.history), params));
    }
    std::vector<request_id> rows;
    for (const std::int32_t slot : numbers(on.rows, true)) rows.push_back(ids[slot]);
    sampler_.schedule(rows);
  }

  template <class T>
  result step(logits_view<T> logits, cudaStream_t stream) {
    sampler_.step(logits, {.grammar = {masks_.data(), logits.rows}}, stream);
    return {};
  }

  void verify(int calls) {
    const std::vector<step_result> results = sampler_.results();
    require_running(std::ssize(results) == sampler_.size());
    for (const step_result& each : results)
      require_running(each.finish == finish_reason::none && each.new_tokens == calls);
  }

 private:
  device_buffer<std::int32_t> masks_;
  sampler sampler_;
};

job loading(const work& asked) {
  return {[=](const setting& on) {
    const auto from = std::make_shared<loaded_sequences>(asked, on);
    const auto to = std::make_shared<loaded_sequences>(asked, on);
    call copy = [=](const any_logits& /*logits*/, cudaStream_t stream) { to->load_from(*from, stream); };
    copy.verify = [=](int /*calls*/) { to->require_running_after(0, 0); };
    return copy;
  }};
}

}  // namespace

std::map<std::string, job> with_serving(std::map<std::string, job> others) {
  constexpr work idle{.repetition = 1, .presence = 0, .frequency = 0, .biases = 0, .masked = false};
  others.insert({
      {"serving_step", stepping<serving_batch>(work{})},
      {"serving_step_long", stepping<serving_batch>(work{.history = long_history})},
      {"serving_step_scattered", stepping<serving_batch>(work{.history = long_history, .scattered = true})},
      {"serving_step_top_p", stepping<serving_batch>(work{.top_k = 0})},
      {"serving_step_idle", stepping<serving_batch>(idle)},
      {"serving_class", stepping<class_batch>(work{})},
      {"load", loading({})},
      {"load_long", loading({.history = long_history})},
  });
  return others;
}

}  // namespace logitkit::bench
