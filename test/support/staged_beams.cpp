#include "support/staged_beams.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <tuple>

#include "support/cuda.hpp"

namespace logitkit {

std::ostream& operator<<(std::ostream& out, const beam_state& state) {
  return out << test::text("{generated ", state.generated, ", running ", state.running, ", finished ",
                           state.finished, '}');
}

std::ostream& reference::operator<<(std::ostream& out, const running_beam& beam) {
  return out << test::text(test::listed(beam.tokens), " sum ", beam.logprob_sum);
}

std::ostream& reference::operator<<(std::ostream& out, const scored_beam& beam) {
  const scored_sequence& own = beam.scored;
  return out << test::text(test::listed(beam.tokens), " score ", own.score, ", sum ", own.logprob_sum,
                           ", length ", own.length, ", ", own.finish);
}

namespace test {
namespace {

template <class T>
std::vector<T> part_of(const std::vector<T>& all, std::int64_t index, std::int64_t size) {
  return {all.begin() + (index * size), all.begin() + ((index + 1) * size)};
}

}  // namespace

beams_view beam_contents::view() {
  return {shape.max_width, shape.max_new_tokens, states.data(),
          tokens.data(),   logprob_sums.data(),  finished.data()};
}

std::vector<std::byte> beam_contents::bytes_of(std::size_t slot) const {
  std::vector<std::byte> bytes;
  const auto add = [&](const auto& array) {
    const std::size_t share = array.size() / states.size();
    const auto own = std::as_bytes(std::span(array).subspan(slot * share, share));
    for (const std::byte each : own) bytes.push_back(each);
  };
  add(states);
  add(tokens);
  add(logprob_sums);
  add(finished);
  return bytes;
}

staged_beams::staged_beams(backend where, std::int64_t slots, std::int32_t max_width,
                           std::int32_t max_new_tokens, std::size_t guard_bytes)
    : where_(where),
      guard_bytes_(guard_bytes),
      states_(where, "the beam states", slots * sizeof(beam_state), guard_bytes),
      tokens_(where, "the beams' tokens", slots * 3 * max_width * max_new_tokens * sizeof(std::int32_t),
              guard_bytes),
      logprob_sums_(where, "the beams' sums", slots * 2 * max_width * sizeof(float), guard_bytes),
      finished_(where, "the finished sequences", slots * max_width * sizeof(scored_sequence), guard_bytes),
      view_{max_width,
            max_new_tokens,
            states_.as<beam_state>(),
            tokens_.as<std::int32_t>(),
            logprob_sums_.as<float>(),
            finished_.as<scored_sequence>()} {}

beam_contents staged_beams::read() const {
  wait_for(where_);
  return {view_, states_.read<beam_state>(), tokens_.read<std::int32_t>(), logprob_sums_.read<float>(),
          finished_.read<scored_sequence>()};
}

result staged_beams::start(const sequences_view& sequences, const slot_list& slots,
                           const histories& prompts) const {
  return where_ == backend::gpu ? start_beams(sequences, view_, slots, prompts, nullptr)
                                : reference::start_beams(sequences, view_, slots, prompts);
}

result staged_beams::best(const sequences_view& sequences, const beam_params& search, const slot_list& slots,
                          const best_beam_outputs& outputs) const {
  return where_ == backend::gpu ? best_beams(sequences, view_, search, slots, outputs, nullptr)
                                : reference::best_beams(sequences, view_, search, slots, outputs);
}

std::vector<best_result> staged_beams::best_of(const sequences_view& sequences,
                                               const std::vector<float>& length_penalties,
                                               const token_list& slots, std::int32_t n) const {
  input_arrays inputs(where_, guard_bytes_);
  const std::size_t count = slots.size() * n;
  const guarded_array tokens(where_, "the best tokens", count * view_.max_new_tokens * sizeof(std::int32_t),
                             guard_bytes_);
  const guarded_array scored(where_, "the best sequences", count * sizeof(scored_sequence), guard_bytes_);
  const guarded_array status(where_, "the slots' statuses", slots.size(), guard_bytes_);
  throw_if_failed(
      best(sequences, {inputs.add("the length penalties", length_penalties)},
           {std::ssize(slots), inputs.add("the slot list", slots), sequences.slots, status.as<row_status>()},
           {n, tokens.as<std::int32_t>(), scored.as<scored_sequence>()}),
      "best_beams");
  wait_for(where_);
  inputs.require_unchanged();

  std::vector<best_result> results;
  for (const row_status each : status.read<row_status>()) results.push_back({each, {}});
  const token_list all_tokens = tokens.read<std::int32_t>();
  for (std::int64_t index = 0; const scored_sequence& each : scored.read<scored_sequence>()) {
    token_list own = part_of(all_tokens, index, view_.max_new_tokens);
    while (!own.empty() && own.back() == no_token) own.pop_back();
    if (std::ssize(own) != each.length)
      throw std::runtime_error(text("best_beams gave ", listed(own), " the length ", each.length));
    results[index++ / n].sequences.push_back({own, each});
  }
  return results;
}

guarded_array staged_beam_step::array_of(const char* name, std::size_t bytes) const {
  return {step_.batch().subject().where, name, bytes, step_.layout().memory.guard_bytes};
}

template <class T>
per_request<T> staged_beam_step::stage_param(const std::vector<beam_request>& requests,
                                             T beam_request::* member, bool as_value) {
  const T first = requests.front().*member;
  if (as_value && std::ranges::count(requests, first, member) == std::ssize(requests)) return first;
  std::vector<T> by_slot(step_.slots().view().slots);
  for (std::size_t i = 0; i < requests.size(); ++i) by_slot[step_.layout().slot_of(i)] = requests[i].*member;
  return inputs_.add("a parameter of the search", by_slot);
}

staged_beam_step::staged_beam_step(const decoder& subject, const staged_slots& slots,
                                   const staged_beams& beams, const std::vector<beam_request>& requests,
                                   const step_layout& layout, const run_options& options)
    : step_(subject.plain, slots, served_parts(requests), layout),
      args_{.common = step_.arguments(accepted_options(step_, options)), .beams = beams.view()},
      inputs_(subject.plain.where, layout.memory.guard_bytes),
      parents_(array_of("the parents", args_.common.rows * sizeof(std::int32_t))),
      logprob_sums_(array_of("the new beams' sums", args_.common.rows * sizeof(float))),
      workspace_(array_of("the beams' workspace",
                          beam_workspace_bytes(args_.common.rows, args_.common.vocab, args_.common.params))) {
  call& common = args_.common;
  if (common.params.sequences.states == nullptr) common.params.sequences = slots.view();
  common.options.workspace = {workspace_.as<std::byte>(),
                              beam_workspace_bytes(common.rows, common.vocab, common.params)};
  const beam_request& first = requests.front();
  args_.search = {stage_param(requests, &beam_request::length_penalty,
                              options.as_values && std::isfinite(first.length_penalty)),
                  stage_param(requests, &beam_request::stopping,
                              options.as_values && first.stopping <= early_stopping::never)};
  args_.outputs = {common.outputs.tokens, parents_.as<std::int32_t>(),
                   layout.omits_optional ? nullptr : logprob_sums_.as<float>(), common.outputs.status};
}

std::vector<float> staged_beam_step::log_probs() const {
  call args = args_.common;
  const guarded_array values = array_of("the log-probs", args.rows * args.vocab * sizeof(float));
  const guarded_array status = array_of("the log-probs' statuses", args.rows);
  args.which = entry::log_softmax;
  args.params = {.scale = args.params.scale, .batch = args.params.batch};
  args.params.batch.dense_outputs = indexed_by::batch;
  args.outputs = {.status = status.as<row_status>()};
  args.values = {values.as<float>(), args.vocab};
  args.options = {.blocks_per_row = 1};
  step_.batch().run_alone(args);
  return values.read<float>();
}

std::vector<beam_result> staged_beam_step::collect() const {
  wait_for(step_.batch().subject().where);
  step_.require_inputs_unchanged();
  inputs_.require_unchanged();
  std::ignore = workspace_.read<std::byte>();
  const outcome got = step_.batch().collect();
  const auto parents = parents_.read<std::int32_t>();
  const auto sums = logprob_sums_.read<float>();
  const std::int32_t rows = step_.rows_per_request();
  std::vector<beam_result> results(step_.requests().size());
  for (std::int64_t i = 0; i < std::ssize(results); ++i) {
    results[i] = {got.status[i], part_of(got.tokens, i, rows), part_of(parents, i, rows),
                  part_of(sums, i, rows)};
  }
  return results;
}

}  // namespace test
}  // namespace logitkit
