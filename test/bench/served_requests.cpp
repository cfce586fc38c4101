#include "served_requests.hpp"

#include <logitkit/admission.hpp>

#include <algorithm>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>

#include "histories.hpp"

namespace logitkit::bench {
namespace {

template <class Draw>
auto drawn(std::int64_t count, unsigned seed, Draw draw) {
  std::mt19937 random(seed);
  std::vector<decltype(draw(random))> values(count);
  std::ranges::generate(values, [&] { return draw(random); });
  return values;
}

}  // namespace

std::int64_t work::requests(const setting& on) const {
  if (on.rows % rows_per_request != 0)
    throw std::runtime_error("the batch must be a multiple of " + std::to_string(rows_per_request));
  return on.rows / rows_per_request;
}

std::vector<std::int32_t> numbers(std::int64_t count, bool shuffled) {
  std::vector<std::int32_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  if (shuffled) std::ranges::shuffle(values, std::mt19937(static_cast<unsigned>(count)));
  return values;
}

std::int32_t end_id(const setting& on) { return static_cast<std::int32_t>(on.vocab - 1); }

std::vector<std::int32_t> bias_tokens(const setting& on) {
  return drawn(on.rows * bias_stride, 1, std::uniform_int_distribution<std::int32_t>(0, end_id(on)));
}

std::vector<float> bias_values(const setting& on) {
  return drawn(on.rows * bias_stride, 2, std::uniform_real_distribution<float>(-2, 2));
}

std::vector<std::int32_t> bitmasks(const setting& on) {
  const std::int64_t words = mask_words(on.vocab);
  // Drawing them again for each job would take longer than timing it.
  static std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): every run has the same masks.
  static std::vector<std::int32_t> random_words;
  while (std::ssize(random_words) < on.rows * words)
    random_words.push_back(static_cast<std::int32_t>(random()));
  std::vector<std::int32_t> masks(random_words.begin(), random_words.begin() + (on.rows * words));
  const std::int32_t first_token = on.pool->shape() == row_shape::ten_finite ? 1 : 0;
  for (std::int64_t row = 0; row < on.rows; ++row) {
    masks[row * words] |= first_token;
    masks[(row * words) + (end_id(on) / 32)] &= static_cast<std::int32_t>(~(1U << (end_id(on) % 32)));
  }
  return masks;
}

void require_running(bool holds) {
  if (!holds) throw std::runtime_error("a request was flagged, finished or left out");
}

void require_ok(const device_buffer<row_status>& statuses) {
  for (const row_status status : statuses.to_host()) {
    if (status != row_status::ok)
      throw std::runtime_error(std::string("a request was flagged: ") + to_string(status));
  }
}

loaded_sequences::loaded_sequences(const work& asked, const setting& on)
    : states_(asked.requests(on)),
      view_{asked.requests(on), on.vocab, asked.max_length(), states_.data()},
      history_(asked.history) {
  const std::int64_t places = view_.slots * view_.max_length;
  view_.tokens = arrays_.uninitialised<std::int32_t>(places);
  view_.logprobs = arrays_.uninitialised<float>(places);
  view_.counts = arrays_.uninitialised<std::uint32_t>(view_.slots * count_words(on.vocab, view_.max_length));
  draw_zipf_tokens(numbers(on.vocab, asked.scattered), view_.tokens, places);
  load_from(*this, nullptr);
}

void loaded_sequences::load_from(const loaded_sequences& source, cudaStream_t stream) const {
  const token_lists tokens{source.view_.tokens, history_, source.view_.max_length};
  check(load(view_, view_.slots, {.tokens = tokens, .presence_start = 0, .frequency_start = 0}, stream));
}

void loaded_sequences::require_running_after(std::int32_t least_tokens, std::int32_t most_tokens) const {
  for (const sequence_state& state : states_.to_host()) {
    require_running(state.finish == finish_reason::none && state.length >= history_ + least_tokens &&
                    state.length <= history_ + most_tokens);
  }
}

sampling_params serving_params(const work& asked, const setting& on, const sequences_view& sequences,
                               device_arrays& arrays) {
  const auto for_all = [&](auto value) { return arrays.filled(sequences.slots, value); };
  std::vector<std::int32_t> mask_rows = numbers(sequences.slots, false);
  for (std::int32_t& row : mask_rows) row = asked.masked ? row * asked.rows_per_request : -1;
  return {
      .scale = on.scale(),
      .temperature = for_all(on.temperature_for(asked.temperature)),
      .top_k = for_all(asked.top_k),
      .top_p = for_all(asked.top_p),
      .min_p = for_all(0.0F),
      .sparse_bias = {{arrays.upload(bias_tokens(on)), for_all(asked.biases), bias_stride},
                      arrays.upload(bias_values(on))},
      .penalties = {for_all(asked.repetition), for_all(asked.presence), for_all(asked.frequency)},
      .masks = {.grammar = {.words = arrays.upload(bitmasks(on)),
                            .rows = on.rows,
                            .row = arrays.upload(mask_rows)}},
      .stop = {.end_ids = {for_all(end_id(on)), for_all(asked.masked ? 1 : 0), 1},
               .max_new_tokens = for_all(asked.max_length())},
      .sequences = sequences,
      .batch = {.slots = arrays.upload(numbers(sequences.slots, true)),
                .slot_count = sequences.slots,
                .rows_per_request = asked.rows_per_request},
  };
}

}  // namespace logitkit::bench
