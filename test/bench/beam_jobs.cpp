#include "beam_jobs.hpp"

#include <logitkit/beams.hpp>

#include <stdexcept>
#include <string>

#include "histories.hpp"
#include "served_requests.hpp"

namespace logitkit::bench {
namespace {

struct search {
  std::int32_t width = 4;
  bool penalised = false;
  std::int32_t generated = 128;  ///< Halfway through the timing.

  [[nodiscard]] std::int32_t generated_at_first() const { return generated - (calls_per_timing / 2); }
  [[nodiscard]] std::int32_t generated_at_last() const { return generated_at_first() + calls_per_timing; }
  [[nodiscard]] work requests() const {
    return {.rows_per_request = width, .new_tokens = generated_at_last() + 1};
  }
};

// Best first, and close enough for every beam to compete.
std::vector<float> logprob_sums(const search& asked, std::int64_t slots) {
  std::vector<float> sums(slots * 2 * asked.width);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = -static_cast<float>(asked.generated_at_first()) -
              (static_cast<float>(i % asked.width) / static_cast<float>(asked.width));
  }
  return sums;
}

// Where the last token may be likely, searches that had it as their end id would finish.
bool has_end_id(const setting& on) {
  constexpr std::int64_t least_vocab = 32000;
  return on.vocab >= least_vocab && on.pool->shape() != row_shape::ascending &&
         on.pool->shape() != row_shape::real && on.pool->shape() != row_shape::ten_finite;
}

// Searches that are under way, with every beam running. Their end id is the least likely token.
class beam_batch {
 public:
  beam_batch(const search& asked, const setting& on)
      : asked_(asked),
        options_(on.options),
        prompts_(asked.requests(), on),
        states_(std::vector<beam_state>(prompts_.view().slots, {asked.generated_at_first(), asked.width, 0})),
        status_(prompts_.view().slots) {
    const std::int64_t slots = prompts_.view().slots;
    const work each = asked.requests();
    const std::int64_t places = 3 * on.rows * each.new_tokens;
    beams_ = {.max_width = asked.width,
              .max_new_tokens = each.new_tokens,
              .states = states_.data(),
              .tokens = arrays_.uninitialised<std::int32_t>(places),
              .logprob_sums = arrays_.upload(logprob_sums(asked, slots)),
              .finished = arrays_.filled(on.rows, scored_sequence{})};
    draw_zipf_tokens(numbers(on.vocab, false), beams_.tokens, places);

    const auto for_all = [&](auto value) { return arrays_.filled(slots, value); };
    params_ = {.scale = on.scale(),
               .stop = {.end_ids = {for_all(end_id(on)), for_all(has_end_id(on) ? 1 : 0), 1}},
               .sequences = prompts_.view(),
               .batch = {.rows_per_request = asked.width}};
    if (asked.penalised)
      params_.penalties = {for_all(each.repetition), for_all(each.presence), for_all(each.frequency)};
    search_.length_penalty = for_all(1.0F);
    outputs_ = {.tokens = arrays_.uninitialised<std::int32_t>(on.rows),
                .parents = arrays_.uninitialised<std::int32_t>(on.rows),
                .status = status_.data()};
    options_.workspace = arrays_.workspace(beam_workspace_bytes(on.rows, on.vocab, params_));
  }

  template <class T>
  result step(logits_view<T> logits, cudaStream_t stream) const {
    return beam_step(logits, params_, search_, beams_, outputs_, options_, stream);
  }

  [[nodiscard]] workspace_view workspace() const { return options_.workspace; }

  void verify(int calls) const {
    const std::int32_t generated = asked_.generated_at_first() + calls;
    for (const beam_state& state : states_.to_host()) {
      if (state.generated != generated || state.running != asked_.width) {
        throw std::runtime_error("a search has " + std::to_string(state.running) + " beams of " +
                                 std::to_string(state.generated) + " tokens, not " +
                                 std::to_string(asked_.width) + " of " + std::to_string(generated));
      }
    }
    prompts_.require_running_after(0, 0);
    require_ok(status_);
  }

 private:
  search asked_;
  launch_options options_;
  loaded_sequences prompts_;
  device_buffer<beam_state> states_;
  device_buffer<row_status> status_;
  device_arrays arrays_;
  beams_view beams_;
  sampling_params params_;
  beam_params search_;
  beam_outputs outputs_;
};

job searching(const search& asked) {
  job steps = stepping<beam_batch>(asked);
  steps.batch_step = asked.width;
  return steps;
}

}  // namespace

std::map<std::string, job> with_beams(std::map<std::string, job> others) {
  others.insert({
      {"beam_4", searching({})},
      {"beam_16", searching({.width = 16})},
      {"beam_128", searching({.width = 128})},
      {"beam_4_penalties", searching({.penalised = true})},
      {"beam_4_long", searching({.penalised = true, .generated = 2048})},
  });
  return others;
}

}  // namespace logitkit::bench
