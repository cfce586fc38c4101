#include "requests.hpp"

#include <algorithm>

#include "processor_inputs.hpp"

namespace logitkit::bench {

requests::requests(const filter_mix& mix, processor applied, const setting& on)
    : options(on.options), states(on.rows), tokens(on.rows), status(on.rows) {
  const auto cycled = [&](auto field) {
    std::vector<decltype(field(filters{}))> values(on.rows);
    for (std::size_t row = 0; row < values.size(); ++row) values[row] = field(mix[row % mix.size()]);
    return arrays.upload(values);
  };
  params = {.scale = on.scale(),
            .temperature = cycled([&](filters each) { return on.temperature_for(each.temperature); }),
            .top_k = cycled([](filters each) { return each.top_k; }),
            .top_p = cycled([](filters each) { return each.top_p; }),
            .min_p = cycled([](filters each) { return each.min_p; })};
  add(applied, on);
  const mask_params& masks = params.masks;
  // The bitmap of these may not fit in a lone block's shared memory.
  if (masks.allowed.may_hold_any() || masks.banned.may_hold_any() || masks.no_repeat_ngram.is_array())
    options.workspace = arrays.workspace(workspace_bytes(on.rows, on.vocab));
  check(seed(states.data(), on.rows, shared_seed{1}, nullptr));
}

void requests::add(processor applied, const setting& on) {
  const auto listed = [&](std::int64_t longest, bool sorted = true) {
    const auto length = static_cast<std::int32_t>(std::clamp<std::int64_t>(on.vocab / 4, 1, longest));
    return spread_lists(arrays, on.rows, length, on.vocab, sorted);
  };
  const auto for_all = [&](auto value) { return arrays.filled(on.rows, value); };
  constexpr work served{};
  switch (applied) {
    case processor::none:
      break;
    case processor::bias:
      params.bias = {random_biases(arrays, on.rows * on.vocab), on.vocab};
      break;
    case processor::shared_bias:
      params.bias = {random_biases(arrays, on.vocab), 0};
      break;
    case processor::sorted_bias:
    case processor::unsorted_bias:
      params.sparse_bias.tokens = listed(4096, applied == processor::sorted_bias);
      params.sparse_bias.values = random_biases(arrays, on.rows * params.sparse_bias.tokens.stride);
      break;
    case processor::ngram:
      params.masks.no_repeat_ngram = for_all(3);
      params.sequences = sequences.emplace(served, on).view();
      break;
    case processor::allowed:
      params.masks.allowed = listed(1024);
      break;
    case processor::banned: {
      // Token 0 stays, so that every shape has something to draw.
      const token_lists all = listed(1024);
      params.masks.banned = {all.data + 1, for_all(static_cast<std::int32_t>(all.stride - 1)), all.stride};
      break;
    }
    case processor::ten_listed:
      params.masks.allowed = listed(10);
      break;
    case processor::ten_masked:
      params.masks.grammar = bitmask_of(arrays, listed(10), on.rows, on.vocab);
      break;
    case processor::penalties:
      params.penalties = {for_all(served.repetition), for_all(served.presence), for_all(served.frequency)};
      params.sequences = sequences.emplace(served, on).view();
      break;
  }
}

void requests::verify(int calls) const {
  require_ok(status);
  if (sequences) sequences->require_running_after(0, calls);
}

}  // namespace logitkit::bench
