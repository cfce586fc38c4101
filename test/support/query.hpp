// Any call on a staged batch: which outputs to ask for, the memory for them, and what came back.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "support/staged_batch.hpp"

namespace logitkit::test {

/// The optional outputs. `top_values` are log-probs, or logits from `top_k`.
enum class field : std::uint8_t {
  raw_logprob,
  tempered_logprob,
  final_logprob,
  rank,
  entropy,
  log_sum_exp,
  top_ids,
  top_values,
  mask,
  size,
  cutoff,
  values,
  processed,
};

const char* to_string(field which);

struct dense_request {
  dense_type type = dense_type::f32;
  std::int64_t offset = 0;
  std::int64_t padding = 0;
  std::int64_t extra_columns = 0;  ///< How much of the padding to write, at most.
  bool in_place = false;           ///< Over a copy of the logits, with their offset and padding.
};

/// Where `score` gets its kept set. A row's own is the one that `sample` exported for it.
enum class kept_source : std::uint8_t { filters, own_mask, own_cutoff, other_mask, other_cutoff };

struct query {
  entry which = entry::sample;
  std::set<field> fields{};
  stage of = stage::raw;
  std::int32_t n = 5;  ///< The top n, or k.
  dense_request values{};
  dense_request processed{};
  run_options options{};
  /// These two tell an `examiner` what targets to make.
  bool scores_drawn = true;
  kept_source kept = kept_source::filters;

  [[nodiscard]] bool wants(field each) const { return fields.contains(each); }
};

query everything_from(entry which, const launch_options& launch = {});

/// `score_targets` on the host. What is empty is not given.
struct target_lists {
  std::vector<std::int32_t> tokens{};
  std::vector<std::int32_t> mask{};
  std::vector<kept_cutoff> cutoffs{};

  [[nodiscard]] score_targets view() const;
};

struct report : outcome {
  /// Every output as 32-bit words, row after row. Dense ones are widened, and a cutoff is two.
  std::map<field, std::vector<std::uint32_t>> words;

  [[nodiscard]] std::size_t width(field which) const { return words.at(which).size() / status.size(); }

  template <class T>
  [[nodiscard]] std::vector<T> row(field which, std::size_t slot) const {
    std::vector<T> values(width(which));
    const std::uint32_t* word = words.at(which).data() + (slot * values.size());
    for (T& value : values) value = std::bit_cast<T>(*word++);
    return values;
  }
};

class staged_query {
 public:
  /// The batch must outlive this.
  staged_query(const staged_batch& batch, query asked, const target_lists& targets = {});

  [[nodiscard]] call arguments() const;
  /// Waits for the device. Throws if the call wrote outside what it was asked for.
  [[nodiscard]] report collect() const;
  /// Makes the call with the batch's loaded requests.
  [[nodiscard]] report run() const;
  /// The same in this launch shape, with the optional outputs first put back as they were staged.
  [[nodiscard]] report rerun(const launch_options& launch);

 private:
  struct dense_output {
    dense_request shape;
    std::vector<std::byte> before;
  };

  void stage_output(field which, const std::vector<std::byte>& bytes);
  void stage_dense(field which, dense_request shape);
  template <class T>
  [[nodiscard]] T* pointer(field which) const;
  [[nodiscard]] dense_rows dense_view(field which) const;
  [[nodiscard]] std::vector<std::uint32_t> read_dense(field which) const;

  const staged_batch& batch_;
  query asked_;
  std::map<field, guarded_array> outputs_;
  std::map<field, dense_output> dense_;
  input_arrays inputs_;
  score_targets targets_;
};

}  // namespace logitkit::test
