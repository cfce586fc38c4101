#include "support/staged_step.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <type_traits>
#include <utility>

#include "support/describe.hpp"

namespace logitkit::test {
namespace {

// As a token, a length, an index or a penalty, this would flag a row.
constexpr std::int32_t poison = -77;

bool host_accepts(const served_request* request) {
  const reference::row_processors values{.repetition = request->repetition,
                                         .presence = request->presence,
                                         .frequency = request->frequency,
                                         .no_repeat_ngram = request->no_repeat_ngram,
                                         .min_new_tokens = request->min_new_tokens,
                                         .max_new_tokens = request->max_new_tokens,
                                         .is_malformed = request->processors().is_malformed};
  return request->params.is_valid() && values.is_valid(request->vocab());
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const step_layout& layout) {
  constexpr std::array sources{"strided", "row pointers", "request pointers"};
  out << "max_length " << layout.max_length << (layout.slots.empty() ? ", no slot list" : ", slots");
  for (const std::int32_t slot : layout.slots) out << ' ' << slot;
  return out << ", " << sources[static_cast<std::size_t>(layout.source)]
             << (layout.kind == input_kind::probabilities ? ", probabilities" : "")
             << (layout.logits == indexed_by::slot ? ", logits by slot" : "")
             << (layout.dense_outputs == indexed_by::slot ? ", dense outputs by slot" : "")
             << (layout.indexes_grammar ? ", indexed grammar" : "")
             << (layout.passes_neutral ? ", neutral processors" : "")
             << (layout.omits_optional ? ", no optional arrays" : "")
             << (layout.has_workspace ? ", workspace" : "") << ", list padding " << layout.list_padding
             << ", " << layout.memory;
}

bool staged_step::any_has(damage what) const {
  return std::ranges::count(requests_, what, &served_request::broken) > 0;
}

template <class Get>
bool staged_step::all_share(Get get) const {
  return std::ranges::all_of(requests_, [&](const served_request* each) {
    return std::invoke(get, each) == std::invoke(get, requests_.front());
  });
}

step_layout staged_step::with_damaged_arrays(step_layout layout) const {
  if (layout.slots.empty() && any_has(damage::slot)) {
    layout.slots.resize(requests_.size());
    std::iota(layout.slots.begin(), layout.slots.end(), 0);
  }
  const bool needs_pointers = any_has(damage::null_pointer) || any_has(damage::misaligned_pointer);
  if (needs_pointers && layout.source == logit_source::strided) layout.source = logit_source::row_pointers;
  if (any_has(damage::grammar_row)) layout.indexes_grammar = true;
  return layout;
}

std::int64_t staged_step::index_of(std::size_t request, indexed_by index) const {
  return index == indexed_by::slot ? layout_.slot_of(request) : static_cast<std::int64_t>(request);
}

// Behind pointers the order is reversed, so that a call cannot find a row without them.
std::int64_t staged_step::stored_row(std::size_t request, std::int32_t row) const {
  std::int64_t index = index_of(request, layout_.logits);
  if (layout_.source != logit_source::strided) index = slots_.view().slots - 1 - index;
  if (layout_.source == logit_source::row_pointers) row = rows_per_request_ - 1 - row;
  return (index * rows_per_request_) + row;
}

staged_batch staged_step::stage_rows(const sampler& subject) const {
  std::vector<logit_row> rows(slots_.view().slots * rows_per_request_, logit_row(vocab_, not_a_number));
  input_form form{.kind = layout_.kind};
  const bool shares_bias = all_share(&served_request::bias);
  if (!shares_bias) form.bias = rows;
  if (shares_bias && !requests_.front()->bias.empty()) form.bias = {requests_.front()->bias};
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    const served_request& each = *requests_[i];
    for (std::int32_t row = 0; row < rows_per_request_; ++row) rows[stored_row(i, row)] = each.rows[row];
    // Adding -0 changes no bit.
    if (!shares_bias)
      form.bias[layout_.slot_of(i)] = each.bias.empty() ? logit_row(vocab_, -0.0F) : each.bias;
  }
  return {subject, rows, layout_.memory, form};
}

template <class T, class Param>
void staged_step::stage_param(T served_request::* member, Param param) {
  const bool is_shared = all_share(member);
  if (is_shared && requests_.front()->*member == served_request{}.*member && !layout_.passes_neutral) return;
  // std::vector<bool> is not an array.
  using stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
  std::vector<stored> values(slots_.view().slots, static_cast<stored>(std::is_same_v<T, bool> ? 1 : poison));
  for (std::size_t i = 0; i < requests_.size(); ++i) values[layout_.slot_of(i)] = requests_[i]->*member;
  param(as_values_) = param(as_arrays_) =
      reinterpret_cast<const T*>(inputs_.add("a parameter array", values));
  if (is_shared) param(as_values_) = requests_.front()->*member;
}

template <class T>
const T* staged_step::stage_padded(std::vector<T> served_request::* member, std::int64_t stride, T filler) {
  std::vector<T> values(slots_.view().slots * stride, filler);
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    std::ranges::copy(requests_[i]->*member, values.begin() + (layout_.slot_of(i) * stride));
  }
  return inputs_.add("a list", values);
}

template <class Lists>
void staged_step::stage_lists(token_list served_request::* member, Lists lists_in) {
  std::int64_t longest = 0;
  for (const served_request* each : requests_) longest = std::max(longest, std::ssize(each->*member));
  if (longest == 0 && !layout_.passes_neutral && !any_has(damage::list_length)) return;

  const std::int64_t stride = std::max<std::int64_t>(longest + layout_.list_padding, 1);
  token_list lengths(slots_.view().slots, poison);
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    const served_request& each = *requests_[i];
    lengths[layout_.slot_of(i)] =
        each.breaks(member) ? each.outside(0, stride) : static_cast<std::int32_t>((each.*member).size());
  }
  const token_lists staged{stage_padded(member, stride, poison), inputs_.add("list lengths", lengths),
                           stride};
  lists_in(as_values_) = lists_in(as_arrays_) = staged;
  const bool shares_values =
      member != &served_request::biased_tokens || all_share(&served_request::bias_values);
  if (all_share(member) && shares_values) {
    lists_in(as_values_) = {staged.data + (layout_.slot_of(0) * stride), static_cast<std::int32_t>(longest)};
  }
}

void staged_step::stage_bias_values() {
  const std::int64_t stride = as_arrays_.sparse_bias.tokens.stride;
  if (stride == 0) return;
  const float* const values = stage_padded(&served_request::bias_values, stride, not_a_number);
  as_arrays_.sparse_bias.values = values;
  as_values_.sparse_bias.values =
      values + (as_values_.sparse_bias.tokens.data - as_arrays_.sparse_bias.tokens.data);
}

// With an index, the first mask row allows nothing and is nobody's.
token_bitmask staged_step::stage_grammar() {
  const auto has_mask = [](const served_request* each) { return !each->grammar.empty(); };
  if (!std::ranges::any_of(requests_, has_mask) && !layout_.passes_neutral && !any_has(damage::grammar_row))
    return {};
  const std::int64_t stride = mask_words(vocab_) + layout_.list_padding;
  token_list words(layout_.indexes_grammar ? stride : 0);
  token_list first_rows(slots_.view().slots, poison);
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    const served_request& each = *requests_[i];
    first_rows[layout_.slot_of(i)] =
        has_mask(&each) ? static_cast<std::int32_t>(std::ssize(words) / stride) : -1;
    if (layout_.indexes_grammar && !has_mask(&each)) continue;
    for (std::int32_t row = 0; row < rows_per_request_; ++row) {
      const token_list mask = has_mask(&each) ? each.grammar[row] : token_list(mask_words(vocab_), -1);
      words.insert(words.end(), mask.begin(), mask.end());
      words.resize(words.size() + layout_.list_padding);
    }
  }
  const std::int64_t rows = std::ssize(words) / stride;
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    if (requests_[i]->broken == damage::grammar_row)
      first_rows[layout_.slot_of(i)] = requests_[i]->outside(-1, rows - 1);
  }
  return {.words = inputs_.add("the grammar", words),
          .rows = rows,
          .stride = layout_.list_padding == 0 ? 0 : stride,
          .row = layout_.indexes_grammar ? inputs_.add("the grammar's index", first_rows) : nullptr};
}

const std::int32_t* staged_step::stage_slots() {
  token_list listed = layout_.slots;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    if (requests_[i]->broken == damage::slot) listed[i] = requests_[i]->outside(0, slots_.view().slots - 1);
  }
  return inputs_.add("the slot list", listed);
}

sequences_view staged_step::sequences() const {
  if (!layout_.passes_neutral && std::ranges::none_of(requests_, &served_request::needs_sequences)) return {};
  sequences_view view = slots_.view();
  if (layout_.omits_optional) {
    view.logprobs = nullptr;
    view.host_finish = nullptr;
    if (!as_arrays_.penalties.may_apply()) view.counts = nullptr;
  }
  return view;
}

void staged_step::stage_pointers() {
  const call plain = batch_.arguments();
  const auto size = static_cast<std::int64_t>(batch_.subject().type.size);
  const std::int32_t each_has = layout_.source == logit_source::row_pointers ? rows_per_request_ : 1;
  std::vector<const std::byte*> pointers(slots_.view().slots * each_has);
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    const served_request& each = *requests_[i];
    const bool is_misaligned = each.broken == damage::misaligned_pointer;
    // A one-byte type cannot be misaligned.
    if (each.skip || each.broken == damage::null_pointer || (is_misaligned && size == 1)) continue;
    for (std::int32_t row = 0; row < each_has; ++row) {
      pointers[(index_of(i, layout_.logits) * each_has) + row] = static_cast<const std::byte*>(plain.data) +
                                                                 (stored_row(i, row) * plain.stride * size) +
                                                                 (is_misaligned ? size / 2 : 0);
    }
  }
  pointers_ = static_cast<const void*>(inputs_.add("the pointers", pointers));
}

staged_step::staged_step(const sampler& subject, const staged_slots& slots,
                         std::vector<const served_request*> requests, step_layout layout)
    : slots_(slots),
      requests_(std::move(requests)),
      rows_per_request_(static_cast<std::int32_t>(requests_.front()->rows.size())),
      vocab_(requests_.front()->vocab()),
      layout_(with_damaged_arrays(std::move(layout))),
      batch_(stage_rows(subject)),
      inputs_(subject.where, layout_.memory.guard_bytes) {
  as_arrays_.batch = {.slots = stage_slots(),
                      .slot_count = layout_.slots.empty() ? 0 : slots.view().slots,
                      .rows_per_request = rows_per_request_,
                      .logits = layout_.logits,
                      .dense_outputs = layout_.dense_outputs};
  as_arrays_.masks.grammar = stage_grammar();
  as_values_ = as_arrays_;

  using from = served_request;
  stage_param(&from::repetition, [](auto& to) -> auto& { return to.penalties.repetition; });
  stage_param(&from::presence, [](auto& to) -> auto& { return to.penalties.presence; });
  stage_param(&from::frequency, [](auto& to) -> auto& { return to.penalties.frequency; });
  stage_param(&from::no_repeat_ngram, [](auto& to) -> auto& { return to.masks.no_repeat_ngram; });
  stage_param(&from::min_new_tokens, [](auto& to) -> auto& { return to.stop.min_new_tokens; });
  stage_param(&from::max_new_tokens, [](auto& to) -> auto& { return to.stop.max_new_tokens; });
  stage_param(&from::row_count, [](auto& to) -> auto& { return to.batch.row_count; });
  stage_param(&from::skip, [](auto& to) -> auto& { return to.batch.skip; });
  stage_lists(&from::biased_tokens, [](auto& to) -> auto& { return to.sparse_bias.tokens; });
  stage_lists(&from::allowed, [](auto& to) -> auto& { return to.masks.allowed; });
  stage_lists(&from::banned, [](auto& to) -> auto& { return to.masks.banned; });
  stage_lists(&from::banned_sequences, [](auto& to) -> auto& { return to.masks.banned_sequences; });
  stage_lists(&from::end_ids, [](auto& to) -> auto& { return to.stop.end_ids; });
  stage_lists(&from::stop_sequences, [](auto& to) -> auto& { return to.stop.sequences; });
  stage_bias_values();
  as_values_.sequences = as_arrays_.sequences = sequences();

  if (layout_.source != logit_source::strided) stage_pointers();
  if (layout_.has_workspace) {
    workspace_.emplace(subject.where, "the workspace",
                       workspace_bytes(std::ssize(requests_) * rows_per_request_, vocab_),
                       layout_.memory.guard_bytes);
  }
  poison_outputs();
}

void staged_step::poison_outputs() {
  std::vector<request> all(batch_.rows(), {.params = requests_.front()->params});
  for (std::size_t i = 0; i < requests_.size(); ++i) {
    all[layout_.slot_of(i)].params = requests_[i]->params;
    for (std::int32_t row = 0; row < rows_per_request_; ++row) {
      all[(i * rows_per_request_) + row].injected = requests_[i]->bits(row);
    }
  }
  batch_.load(all);
  if (!workspace_) return;
  // What the last call left there could hide a read of something that this one has not written.
  std::ignore = workspace_->read<std::byte>();
  workspace_->restore();
}

query staged_step::adapted(query asked) const {
  if (layout_.source != logit_source::strided ||
      (!layout_.slots.empty() && layout_.logits != layout_.dense_outputs)) {
    asked.values.in_place = asked.processed.in_place = false;
  }
  if (!std::ranges::all_of(requests_, host_accepts)) asked.options.as_values = false;
  if (rows_per_request_ > 1) asked.options.advance = false;
  // A call that ignored its injected bits would then draw other ones.
  asked.options.purpose = asked.options.inject ? random_purpose::draft : random_purpose::sample;
  return asked;
}

call staged_step::completed(call args, const run_options& options) const {
  const sampling_params& own = options.as_values ? as_values_ : as_arrays_;
  args.rows = std::ssize(requests_) * rows_per_request_;
  args.params.sparse_bias = own.sparse_bias;
  args.params.penalties = own.penalties;
  args.params.masks = own.masks;
  args.params.stop = own.stop;
  args.params.batch = own.batch;
  args.params.sequences = own.sequences;
  args.params.sequences.logprobs_of = options.logprobs_of;
  args.params.sequences.keeps_logprobs = options.keeps_logprobs;
  args.random.states = slots_.random_states();
  if (workspace_) args.options.workspace = {workspace_->as<std::byte>(), workspace_bytes(args.rows, vocab_)};
  if (pointers_ != nullptr) {
    args.data = nullptr;
    args.pointers = pointers_;
    args.points_to = layout_.source == logit_source::row_pointers ? pointee::row : pointee::request;
  }
  return args;
}

call staged_step::arguments(const run_options& options) const {
  return completed(batch_.arguments(options), options);
}

void staged_step::require_inputs_unchanged() const {
  batch_.require_inputs_unchanged();
  inputs_.require_unchanged();
  if (workspace_) std::ignore = workspace_->read<std::byte>();
}

}  // namespace logitkit::test
