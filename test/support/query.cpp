#include "support/query.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <utility>

namespace logitkit::test {
namespace {

// Makes a large positive number of any type, and no placeholder.
constexpr std::byte unwritten{0x7B};

std::size_t words_per_row(field which, const query& asked, std::int64_t vocab) {
  if (which == field::top_ids || which == field::top_values) return asked.n;
  if (which == field::mask) return mask_words(vocab);
  return which == field::cutoff ? 2 : 1;
}

template <class T>
const T* data_or_null(const std::vector<T>& values) {
  return values.empty() ? nullptr : values.data();
}

}  // namespace

const char* to_string(field which) {
  constexpr std::array names{"raw_logprob", "tempered_logprob", "final_logprob", "rank", "entropy",
                             "log_sum_exp", "top_ids",          "top_values",    "mask", "size",
                             "cutoff",      "values",           "processed"};
  return names[static_cast<std::size_t>(which)];
}

query everything_from(entry which, const launch_options& launch) {
  using enum field;
  query made{.which = which, .fields = {values, processed, entropy}, .options = {.launch = launch}};
  if (which == entry::top_k) made.fields = {top_ids, top_values};
  if (which == entry::sample || which == entry::score) {
    made.fields = {raw_logprob, tempered_logprob, final_logprob, rank, entropy, log_sum_exp,
                   top_ids,     top_values,       mask,          size, cutoff};
  }
  return made;
}

score_targets target_lists::view() const {
  return {data_or_null(tokens), data_or_null(mask), data_or_null(cutoffs)};
}

staged_query::staged_query(const staged_batch& batch, query asked, const target_lists& targets)
    : batch_(batch),
      asked_(std::move(asked)),
      inputs_(batch.subject().where, batch.layout().guard_bytes),
      targets_{inputs_.add("the targets", targets.tokens), inputs_.add("the given mask", targets.mask),
               inputs_.add("the given cutoffs", targets.cutoffs)} {
  for (const field which : asked_.fields) {
    if (which == field::values || which == field::processed) {
      stage_dense(which, which == field::values ? asked_.values : asked_.processed);
    } else {
      const std::size_t bytes =
          batch.rows() * words_per_row(which, asked_, batch.vocab()) * sizeof(std::uint32_t);
      // The usual 0xFF would pass for the placeholders -1 and NaN.
      stage_output(which, std::vector(bytes, unwritten));
    }
  }
}

void staged_query::stage_output(field which, const std::vector<std::byte>& bytes) {
  outputs_.try_emplace(which, batch_.subject().where, to_string(which), bytes, batch_.layout().guard_bytes);
}

void staged_query::stage_dense(field which, dense_request shape) {
  std::vector<std::byte> bytes;
  if (shape.in_place) {
    shape.offset = batch_.layout().offset;
    shape.padding = batch_.layout().padding;
    bytes = batch_.logit_bytes();
  }
  shape.extra_columns = std::min(shape.extra_columns, shape.padding);
  const std::size_t elements =
      shape.offset + (batch_.rows() * (batch_.vocab() + shape.padding)) - shape.padding + shape.extra_columns;
  bytes.resize(elements * dtype_of(shape.type).size, unwritten);
  stage_output(which, bytes);
  dense_[which] = {shape, std::move(bytes)};
}

template <class T>
T* staged_query::pointer(field which) const {
  return asked_.wants(which) ? outputs_.at(which).as<T>() : nullptr;
}

dense_rows staged_query::dense_view(field which) const {
  dense_rows view;
  if (!asked_.wants(which)) return view;
  const dense_request& shape = dense_.at(which).shape;
  view.data = pointer<std::byte>(which) + (shape.offset * dtype_of(shape.type).size);
  view.type = shape.type;
  view.stride = batch_.vocab() + shape.padding;
  view.columns = batch_.vocab() + shape.extra_columns;
  return view;
}

call staged_query::arguments() const {
  call args = batch_.arguments(asked_.options);
  args.which = asked_.which;
  args.targets = targets_;
  args.outputs.stats = {.raw_logprob = pointer<float>(field::raw_logprob),
                        .tempered_logprob = pointer<float>(field::tempered_logprob),
                        .final_logprob = pointer<float>(field::final_logprob),
                        .of = asked_.of,
                        .rank = pointer<std::int32_t>(field::rank),
                        .entropy = pointer<float>(field::entropy),
                        .log_sum_exp = pointer<float>(field::log_sum_exp),
                        .top = {asked_.wants(field::top_ids) ? asked_.n : 0,
                                pointer<std::int32_t>(field::top_ids), pointer<float>(field::top_values)},
                        .kept = {pointer<std::int32_t>(field::mask), pointer<std::int32_t>(field::size),
                                 pointer<kept_cutoff>(field::cutoff)}};
  args.values = dense_view(field::values);
  args.processed = dense_view(field::processed);
  for (const auto& [which, output] : dense_) {
    if (output.shape.in_place) args.data = dense_view(which).data;
  }
  return args;
}

std::vector<std::uint32_t> staged_query::read_dense(field which) const {
  const auto& [shape, before] = dense_.at(which);
  const dense_rows view = dense_view(which);
  const dtype& type = dtype_of(shape.type);
  const std::vector<std::byte> now = outputs_.at(which).read<std::byte>();
  std::vector<std::uint32_t> words;
  words.reserve(batch_.rows() * view.columns);
  std::size_t next = 0;
  for (std::size_t row = 0; row < batch_.rows(); ++row) {
    const std::size_t start = (shape.offset + (row * view.stride)) * type.size;
    if (!std::equal(now.data() + next, now.data() + start, before.data() + next)) {
      throw std::runtime_error(std::string("the call wrote between the rows of ") + to_string(which));
    }
    for (next = start; next < start + (view.columns * type.size); next += type.size) {
      words.push_back(std::bit_cast<std::uint32_t>(type.load(&now[next])));
    }
  }
  return words;
}

report staged_query::collect() const {
  report got{batch_.collect(), {}};
  for (const auto& [which, array] : outputs_) {
    got.words[which] = dense_.contains(which) ? read_dense(which) : array.read<std::uint32_t>();
  }
  inputs_.require_unchanged();
  return got;
}

report staged_query::run() const {
  batch_.run_alone(arguments());
  return collect();
}

report staged_query::rerun(const launch_options& launch) {
  asked_.options.launch = launch;
  for (auto& each : outputs_) each.second.restore();
  return run();
}

}  // namespace logitkit::test
