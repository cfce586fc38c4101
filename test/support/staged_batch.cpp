#include "support/staged_batch.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "support/cuda.hpp"

namespace logitkit::test {
namespace {

template <class Project>
auto column(const std::vector<request>& requests, Project project) {
  std::vector<decltype(project(requests.front()))> values(requests.size());
  std::ranges::transform(requests, values.begin(), project);
  return values;
}

// As bytes, since std::vector<bool> is not an array and NaN does not equal itself.
template <class T>
auto param_column(const std::vector<request>& requests, T row_params::* member) {
  return column(requests, [member](const request& each) {
    return std::bit_cast<std::array<std::byte, sizeof(T)>>(each.params.*member);
  });
}

std::size_t byte_count(const dtype& type, const std::vector<logit_row>& rows, const memory_layout& layout) {
  const std::size_t stride = rows.front().size() + layout.padding;
  return (layout.offset + (rows.size() * layout.repeats * stride) - layout.padding) * type.size;
}

std::vector<std::byte> lay_out(const dtype& type, const std::vector<logit_row>& rows,
                               const memory_layout& layout) {
  std::vector<std::byte> bytes(byte_count(type, rows, layout) + (layout.padding * type.size));
  std::byte* next = bytes.data();
  const auto append = [&](const logit_row& values) {
    for (const float value : values) type.store(value, std::exchange(next, next + type.size));
  };
  append(logit_row(layout.offset, layout.filler));
  std::byte* const first_row = next;
  for (const logit_row& row : rows) {
    append(row);
    append(logit_row(layout.padding, layout.filler));
  }
  const std::ptrdiff_t set_bytes = next - first_row;
  for (std::size_t set = 1; set < layout.repeats; ++set) next = std::copy_n(first_row, set_bytes, next);
  bytes.resize(byte_count(type, rows, layout));
  return bytes;
}

}  // namespace

std::vector<request> like_requests(std::size_t count, const row_params& params, std::uint64_t seed) {
  std::vector<request> requests(count, {.params = params, .state = {.seed = seed}});
  for (std::uint32_t stream = 0; request& each : requests) each.state.stream = stream++;
  return requests;
}

template <class T>
guarded_array staged_batch::array_per_row(std::string name) const {
  return {subject_.where, std::move(name), rows_ * sizeof(T), layout_.guard_bytes};
}

staged_batch::staged_batch(sampler subject, const std::vector<logit_row>& rows, const memory_layout& layout,
                           const input_form& form)
    : subject_(std::move(subject)),
      layout_(layout),
      rows_(rows.size() * layout.repeats),
      vocab_(std::ssize(rows.front())),
      logits_(subject_.where, "the logits", lay_out(subject_.type, rows, layout), layout.guard_bytes),
      kind_(form.kind),
      states_(array_per_row<random_state>("the random states")),
      injected_(array_per_row<token_bits>("the injected bits")),
      tokens_(array_per_row<std::int32_t>("the tokens")),
      status_(array_per_row<row_status>("the statuses")) {
  if (!form.bias.empty()) {
    const bool is_shared = form.bias.size() == 1;
    const memory_layout placed{.offset = layout.bias_offset,
                               .padding = layout.bias_padding,
                               .repeats = is_shared ? 1 : layout.repeats};
    bias_.emplace(subject_.where, "the bias", lay_out(dtype_of<float>(), form.bias, placed),
                  layout.guard_bytes);
    bias_view_ = {bias_->as<float>() + placed.offset, is_shared ? 0 : vocab_ + placed.padding};
  }
  for_each_param([this]<class T>(std::size_t index, T row_params::*, auto) {
    params_.push_back(array_per_row<T>("parameter array " + std::to_string(index)));
  });
}

void staged_batch::load(const std::vector<request>& requests) {
  loaded_ = requests;
  for_each_param(
      [&](std::size_t index, auto member, auto) { params_[index].update(param_column(requests, member)); });
  injected_.update(column(requests, [](const request& each) { return each.injected; }));
  states_.write(column(requests, [](const request& each) { return each.state; }));
  tokens_.restore();
  status_.restore();
}

call staged_batch::arguments(const run_options& options) const {
  call args{.data = logits_.as<std::byte>() + (layout_.offset * subject_.type.size),
            .rows = static_cast<std::int64_t>(rows_),
            .vocab = vocab_,
            .stride = vocab_ + layout_.padding,
            .kind = kind_,
            .params = {.bias = bias_view_},
            .random = {.states = states_.as<random_state>(),
                       .advance = options.advance,
                       .purpose = options.purpose,
                       .injected_bits = options.inject ? injected_.as<std::uint64_t>() : nullptr},
            .outputs = {.tokens = tokens_.as<std::int32_t>(), .status = status_.as<row_status>()},
            .options = options.launch};
  for_each_param(
      [&]<class T>(std::size_t index, T row_params::* member, per_request<T> sampling_params::* param) {
        args.params.*param = params_[index].as<T>();
        if (!options.as_values) return;
        const auto values = param_column(loaded_, member);
        if (std::ranges::count(values, values.front()) == std::ssize(values)) {
          args.params.*param = loaded_.front().params.*member;
        }
      });
  return args;
}

void staged_batch::enqueue(const call& args) const {
  throw_if_failed(subject_.launch(args), to_string(args.which));
}

void staged_batch::run_alone(const call& args) const {
  if (subject_.where == backend::gpu) {
    run_alone_on_gpu([&] { enqueue(args); });
  } else {
    enqueue(args);
  }
}

outcome staged_batch::collect() const {
  wait_for(subject_.where);
  return {tokens_.read<std::int32_t>(), status_.read<row_status>(), states_.read<random_state>()};
}

outcome staged_batch::step(const run_options& options) const {
  run_alone(arguments(options));
  return collect();
}

outcome staged_batch::run(const std::vector<request>& requests, const run_options& options) {
  load(requests);
  return step(options);
}

void staged_batch::require_inputs_unchanged() const {
  logits_.require_unchanged();
  if (bias_) bias_->require_unchanged();
  injected_.require_unchanged();
  for (const guarded_array& each : params_) each.require_unchanged();
}

}  // namespace logitkit::test
