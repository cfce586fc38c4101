#include "support/staged_chains.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "support/cuda.hpp"

namespace logitkit::test {
namespace {

step_layout with_workspace_for(draft_form form, step_layout layout) {
  if (form == draft_form::logits) layout.has_workspace = true;
  return layout;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, draft_form form) {
  return out << std::array{"tokens alone", "draft probabilities",
                           "draft logits"}[static_cast<std::size_t>(form)];
}

draft_params drafter_params(const sampling_params& own) {
  return {own.scale, own.temperature,      own.top_k,      own.top_p,
          own.min_p, own.top_p_unfiltered, own.min_p_last, own.keep_ties};
}

std::int32_t drafted_request::draft_at(std::int32_t row) const {
  return row < std::ssize(drafts) && served.uses_row(row + 1) ? drafts[row] : no_token;
}

bool chain_result::operator==(const chain_result& other) const {
  const auto is_same = [](float a, float b) {
    return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) ||
           (std::isnan(a) && std::isnan(b));
  };
  return tokens == other.tokens && std::ranges::equal(logprobs, other.logprobs, is_same) &&
         emitted == other.emitted && accepted == other.accepted && status == other.status;
}

std::ostream& operator<<(std::ostream& out, const chain_result& chain) {
  return out << chain.status << ", emitted " << chain.emitted << ", accepted " << chain.accepted
             << ", tokens " << listed(chain.tokens) << ", log-probs " << listed(chain.logprobs);
}

template <class T>
guarded_array staged_chains::output(const char* name, std::size_t each_has) const {
  return {subject_.plain.where, name, step_.requests().size() * each_has * sizeof(T),
          step_.layout().memory.guard_bytes};
}

staged_chains::staged_chains(const decoder& subject, const staged_slots& slots,
                             const std::vector<drafted_request>& requests, draft_form form,
                             step_layout layout, const memory_layout& draft_memory)
    : subject_(subject),
      form_(form),
      step_(subject.plain, slots, served_parts(requests), with_workspace_for(form, std::move(layout))),
      inputs_(subject.plain.where, step_.layout().memory.guard_bytes),
      tokens_(output<std::int32_t>("the emitted tokens", step_.rows_per_request())),
      logprobs_(output<float>("the emitted log-probs", step_.rows_per_request())),
      emitted_(output<std::int32_t>("the emitted counts", 1)),
      accepted_(output<std::int32_t>("the accepted counts", 1)),
      status_(output<row_status>("the requests' statuses", 1)) {
  token_list drafts;
  std::vector<token_bits> injected;
  for (const drafted_request& each : requests) {
    drafts.insert(drafts.end(), each.drafts.begin(), each.drafts.end());
    for (std::size_t row = 0; row < each.served.rows.size(); ++row) injected.push_back(each.injected_at(row));
  }
  drafts_ = inputs_.add("the drafts", drafts);
  injected_ = inputs_.add("the injected bits", injected);
  if (form != draft_form::tokens) stage_draft_rows(requests, draft_memory);
}

// A batch has parameters for each of its rows, so it is padded to have them for each slot.
void staged_chains::stage_draft_rows(const std::vector<drafted_request>& requests,
                                     const memory_layout& memory) {
  std::vector<logit_row> rows;
  for (const drafted_request& each : requests)
    rows.insert(rows.end(), each.draft_rows.begin(), each.draft_rows.end());
  rows.resize(std::max(std::ssize(rows), step_.slots().view().slots),
              logit_row(step_.batch().vocab(), not_a_number));
  std::vector<request> by_slot(rows.size(), {.params = requests.front().drafter});
  for (std::size_t i = 0; i < requests.size(); ++i) {
    by_slot[step_.layout().slot_of(i)].params = requests[i].drafter;
    if (!requests[i].drafter.is_valid()) has_valid_drafters_ = false;
  }
  const sampler holder =
      form_ == draft_form::logits ? subject_.plain : fp32_decoder(subject_.plain.where).plain;
  draft_rows_.emplace(holder, rows, memory).load(by_slot);
}

verify_call staged_chains::arguments(const run_options& options) const {
  verify_call args{
      .common = step_.arguments(accepted_options(step_, options)),
      .drafts = {.tokens = drafts_},
      .outputs = {tokens_.as<std::int32_t>(), emitted_.as<std::int32_t>(), accepted_.as<std::int32_t>(),
                  logprobs_.as<float>(), status_.as<row_status>()}};
  if (options.inject) args.common.random.injected_bits = reinterpret_cast<const std::uint64_t*>(injected_);
  if (step_.layout().omits_optional) {
    args.outputs.emitted = args.outputs.accepted = nullptr;
    if (args.common.params.sequences.states == nullptr || !options.keeps_logprobs)
      args.outputs.logprobs = nullptr;
  }
  if (!draft_rows_) return args;

  const call rows = draft_rows_->arguments({.as_values = options.as_values && has_valid_drafters_});
  args.drafts.stride = rows.stride == rows.vocab ? 0 : rows.stride;
  if (form_ == draft_form::probabilities) {
    args.drafts.probabilities = static_cast<const float*>(rows.data);
  } else {
    args.draft_logits = rows.data;
    args.drafts.params = drafter_params(rows.params);
  }
  return args;
}

std::vector<chain_result> staged_chains::collect() const {
  wait_for(subject_.plain.where);
  step_.require_inputs_unchanged();
  inputs_.require_unchanged();
  if (draft_rows_) draft_rows_->require_inputs_unchanged();

  const auto tokens = tokens_.read<std::int32_t>();
  const auto logprobs = logprobs_.read<float>();
  const auto emitted = emitted_.read<std::int32_t>();
  const auto accepted = accepted_.read<std::int32_t>();
  const auto status = status_.read<row_status>();
  const std::int64_t rows = step_.rows_per_request();
  std::vector<chain_result> results(status.size());
  for (std::int64_t i = 0; i < std::ssize(results); ++i) {
    results[i] = {{tokens.begin() + (i * rows), tokens.begin() + ((i + 1) * rows)},
                  {logprobs.begin() + (i * rows), logprobs.begin() + ((i + 1) * rows)},
                  emitted[i],
                  accepted[i],
                  status[i]};
  }
  return results;
}

std::vector<chain_result> staged_chains::run(const run_options& options) const {
  throw_if_failed(subject_.verify(arguments(options)), "verify");
  return collect();
}

}  // namespace logitkit::test
