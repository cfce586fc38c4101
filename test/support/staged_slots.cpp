#include "support/staged_slots.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/cuda.hpp"
#include "support/describe.hpp"

namespace logitkit::test {
namespace {

template <class T>
bool is_same(T a, T b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

template <class T>
std::string first_difference(const char* name, const std::vector<T>& got, const std::vector<T>& expected) {
  const auto [wrong, right] = std::ranges::mismatch(got, expected, is_same<T>);
  if (wrong == got.end()) return {};
  return text(name, '[', wrong - got.begin(), "] is ", *wrong, ", not ", *right, "; ");
}

template <class T>
std::vector<T> share_of(const std::vector<T>& all, std::int64_t slot, std::int64_t width) {
  return {all.begin() + (slot * width), all.begin() + ((slot + 1) * width)};
}

bool is_altered_after_loading(const served_request& request) {
  return request.finish != finish_reason::none || request.broken >= damage::length;
}

void alter(slot_contents& loaded, const served_request& request, std::int32_t max_length) {
  loaded.state.finish = loaded.host_finish = request.finish;
  if (request.broken == damage::length) loaded.state.length = request.outside(request.prompt(), max_length);
  if (request.broken == damage::prompt_length)
    loaded.state.prompt_length = request.outside(0, std::ssize(request.history));
}

}  // namespace

std::string slot_contents::difference_from(const slot_contents& expected) const {
  sequence_state own = state;
  sequence_state other = expected.state;
  const bool sums_agree = is_same(std::exchange(own.logprob_sum, 0), std::exchange(other.logprob_sum, 0));
  if (own != other || !sums_agree) return text("the state is ", state, ", not ", expected.state);
  if (random != expected.random) return text("the random state is ", random, ", not ", expected.random);
  if (host_finish != expected.host_finish)
    return text("host_finish is ", host_finish, ", not ", expected.host_finish);
  return first_difference("tokens", tokens, expected.tokens) +
         first_difference("logprobs", logprobs, expected.logprobs) +
         first_difference("counts", counts, expected.counts);
}

result load_on(backend where, const sequences_view& sequences, const slot_list& slots,
               const histories& from) {
  return where == backend::gpu ? load(sequences, slots, from, nullptr)
                               : reference::load(sequences, slots, from);
}

staged_slots::staged_slots(backend where, std::int64_t slots, std::int64_t vocab, std::int32_t max_length,
                           std::size_t guard_bytes)
    : where_(where),
      guard_bytes_(guard_bytes),
      count_words_(count_words(vocab, max_length)),
      states_(where, "the sequence states", slots * sizeof(sequence_state), guard_bytes),
      random_(where, "the slots' random states", slots * sizeof(random_state), guard_bytes),
      tokens_(where, "the sequences' tokens", slots * max_length * sizeof(std::int32_t), guard_bytes),
      logprobs_(where, "the sequences' log-probs", slots * max_length * sizeof(float), guard_bytes),
      counts_(where, "the counts", slots * count_words_ * sizeof(std::uint32_t), guard_bytes),
      host_finish_(guarded_array::mapped(where, "host_finish", slots, guard_bytes)),
      view_{.slots = slots,
            .vocab = vocab,
            .max_length = max_length,
            .states = states_.as<sequence_state>(),
            .tokens = tokens_.as<std::int32_t>(),
            .logprobs = logprobs_.as<float>(),
            .counts = counts_.as<std::uint32_t>(),
            .host_finish = host_finish_.as<finish_reason>()} {}

void staged_slots::load_histories(const std::vector<const served_request*>& requests, const slot_list& slots,
                                  input_arrays& inputs) const {
  // One request alone is loaded with single values.
  const bool is_alone = requests.size() == 1;
  const auto given = [&](auto get) -> per_request<std::int32_t> {
    token_list values(requests.size());
    std::ranges::transform(requests, values.begin(), get);
    if (is_alone) return values.front();
    return inputs.add("an array of the histories", values);
  };
  const auto length_of = [](const served_request* each) {
    return static_cast<std::int32_t>(each->history.size());
  };
  std::int64_t stride = is_alone ? 0 : 1;
  for (const served_request* each : requests) stride = std::max(stride, std::ssize(each->history));
  token_list tokens(requests.size() * stride, no_token);
  std::vector<float> logprobs(is_alone ? requests.front()->logprobs.size() : tokens.size(), not_a_number);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    std::ranges::copy(requests[i]->history, tokens.data() + (i * stride));
    std::ranges::copy(requests[i]->logprobs, logprobs.data() + (i * stride));
  }
  const histories from{.tokens = {inputs.add("the history", tokens), given(length_of), is_alone ? 0 : stride},
                       .prompt_length = given(&served_request::prompt_length),
                       .logprobs = inputs.add("the history's log-probs", logprobs),
                       .repetition_start = given(&served_request::repetition_start),
                       .presence_start = given(&served_request::presence_start),
                       .frequency_start = given(&served_request::frequency_start)};
  const std::shared_lock lock(capture_gate());
  throw_if_failed(load_on(where_, view_, slots, from), "load");
}

void staged_slots::admit(const served_request& request, std::int32_t slot) {
  input_arrays inputs(where_, guard_bytes_);
  const slot_list only(1, inputs.add("the slot", token_list{slot}), view_.slots);
  load_histories({&request}, only, inputs);
  const random_state& random = request.state;
  if (where_ == backend::gpu && random.position <= INT32_MAX) {
    const shared_seed from{random.seed, random.stream, static_cast<std::int32_t>(random.position)};
    const std::shared_lock lock(capture_gate());
    throw_if_failed(seed(random_states(), only, from, nullptr), "seed");
  } else {
    copy_bytes(where_, random_states() + slot, &random, sizeof random);
  }
  inputs.require_unchanged();
  if (!is_altered_after_loading(request)) return;
  slot_contents changed = read()[slot];
  alter(changed, request, view_.max_length);
  write(slot, changed);
}

void staged_slots::admit_all(const std::vector<const served_request*>& requests, const token_list& slots) {
  input_arrays inputs(where_, guard_bytes_);
  load_histories(requests, {std::ssize(slots), inputs.add("the slots", slots), view_.slots}, inputs);
  inputs.require_unchanged();
  std::vector<slot_contents> all = read();
  for (std::size_t i = 0; i < requests.size(); ++i) {
    all[slots[i]].random = requests[i]->state;
    if (is_altered_after_loading(*requests[i])) alter(all[slots[i]], *requests[i], view_.max_length);
  }
  write_from(0, all);
}

std::vector<slot_contents> staged_slots::read() const {
  wait_for(where_);
  const auto states = states_.read<sequence_state>();
  const auto random = random_.read<random_state>();
  const auto tokens = tokens_.read<std::int32_t>();
  const auto logprobs = logprobs_.read<float>();
  const auto counts = counts_.read<std::uint32_t>();
  const auto host_finish = host_finish_.read<finish_reason>();
  std::vector<slot_contents> all;
  all.reserve(states.size());
  for (std::int64_t slot = 0; slot < view_.slots; ++slot) {
    all.push_back({states[slot], random[slot], share_of(tokens, slot, view_.max_length),
                   share_of(logprobs, slot, view_.max_length), share_of(counts, slot, count_words_),
                   host_finish[slot]});
  }
  return all;
}

void staged_slots::write_from(std::int32_t first, std::span<const slot_contents> contents) {
  const auto put = [&]<class T, class Share>(T* array, Share slot_contents::* member) {
    std::vector<T> joined;
    for (const slot_contents& each : contents) {
      if constexpr (std::same_as<Share, T>) {
        joined.push_back(each.*member);
      } else {
        joined.insert(joined.end(), (each.*member).begin(), (each.*member).end());
      }
    }
    copy_bytes(where_, array + (first * (joined.size() / contents.size())), joined.data(),
               joined.size() * sizeof(T));
  };
  put(view_.states, &slot_contents::state);
  put(random_states(), &slot_contents::random);
  put(view_.tokens, &slot_contents::tokens);
  put(view_.logprobs, &slot_contents::logprobs);
  put(view_.counts, &slot_contents::counts);
  std::ranges::transform(contents, view_.host_finish + first, &slot_contents::host_finish);
}

}  // namespace logitkit::test
