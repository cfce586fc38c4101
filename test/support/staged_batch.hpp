// A batch of logits in a sampler's memory, with everything else that a call on it needs.
#pragma once

#include <logitkit/reference.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/memory.hpp"
#include "support/samplers.hpp"

namespace logitkit::test {

using reference::row_params;
using reference::token_bits;

/// Calls visit(index, member of row_params, member of sampling_params) for each parameter.
template <class Visit>
void for_each_param(Visit visit) {
  std::size_t index = 0;
  visit(index++, &row_params::scale, &sampling_params::scale);
  visit(index++, &row_params::temperature, &sampling_params::temperature);
  visit(index++, &row_params::top_k, &sampling_params::top_k);
  visit(index++, &row_params::top_p, &sampling_params::top_p);
  visit(index++, &row_params::min_p, &sampling_params::min_p);
  visit(index++, &row_params::top_p_unfiltered, &sampling_params::top_p_unfiltered);
  visit(index++, &row_params::min_p_last, &sampling_params::min_p_last);
  visit(index++, &row_params::keep_ties, &sampling_params::keep_ties);
}

/// All that belongs to one row, apart from its logits.
struct request {
  row_params params{};
  random_state state{};
  token_bits injected{};
};

/// `count` requests with the same parameters and seed, and a stream each.
std::vector<request> like_requests(std::size_t count, const row_params& params, std::uint64_t seed = 1);

struct memory_layout {
  std::int64_t offset = 0;      ///< Elements between an aligned address and the first row.
  std::int64_t padding = 0;     ///< The stride less the vocabulary. The last row has none.
  float filler = not_a_number;  ///< What the offset and the padding hold.
  std::size_t repeats = 1;      ///< How many times the rows are laid out, one set after another.
  std::size_t guard_bytes = default_guard_bytes;  ///< 0 leaves stray accesses to a sanitizer.
  std::int64_t bias_offset = 0;
  std::int64_t bias_padding = 0;
};

struct run_options {
  launch_options launch{};
  bool inject = false;
  bool advance = true;
  random_purpose purpose = random_purpose::sample;
  bool as_values = false;  ///< Passes each parameter that all rows share as a value, not an array.
  /// What sequences record, if there are any.
  stage logprobs_of = stage::raw;
  bool keeps_logprobs = true;
};

struct outcome {
  std::vector<std::int32_t> tokens;
  std::vector<row_status> status;
  std::vector<random_state> states;
};

class staged_batch {
 public:
  staged_batch(sampler subject, const std::vector<logit_row>& rows, const memory_layout& layout = {},
               const input_form& form = {});

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t vocab() const { return vocab_; }
  [[nodiscard]] const sampler& subject() const { return subject_; }
  [[nodiscard]] const memory_layout& layout() const { return layout_; }
  /// The logits with their offset and padding.
  [[nodiscard]] std::vector<std::byte> logit_bytes() const { return logits_.read<std::byte>(); }

  /// Uploads a request for each row, and poisons the outputs.
  void load(const std::vector<request>& requests);
  [[nodiscard]] call arguments(const run_options& options = {}) const;
  /// Throws if the call is refused.
  void enqueue(const call& args) const;
  /// Enqueues and waits, as `run_alone_on_gpu` does.
  void run_alone(const call& args) const;
  /// Waits for the device. Throws if a kernel failed or wrote next to an output.
  [[nodiscard]] outcome collect() const;

  /// Runs the loaded requests, from wherever their positions have got to.
  [[nodiscard]] outcome step(const run_options& options = {}) const;
  outcome run(const std::vector<request>& requests, const run_options& options = {});

  /// Throws if a call has written to the logits, the bias, a parameter or the injected bits.
  void require_inputs_unchanged() const;

 private:
  template <class T>
  [[nodiscard]] guarded_array array_per_row(std::string name) const;

  sampler subject_;
  memory_layout layout_;
  std::size_t rows_;
  std::int64_t vocab_;
  std::vector<request> loaded_;
  guarded_array logits_;
  input_kind kind_;
  std::optional<guarded_array> bias_;
  dense_bias bias_view_;
  guarded_array states_;
  guarded_array injected_;
  guarded_array tokens_;
  guarded_array status_;
  std::vector<guarded_array> params_;
};

}  // namespace logitkit::test
