// Grids of jobs and inputs, and the single cases that they stand for.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "jobs.hpp"

namespace logitkit::bench {

inline constexpr std::int64_t usual_vocab = 128256;

/// Every combination of these.
struct grid {
  std::vector<std::string> jobs{"top_k_top_p"};
  std::vector<std::string> dtypes{"bf16"};
  std::vector<std::int64_t> vocabs{usual_vocab};
  std::vector<std::string> shapes{"peaked"};
  std::vector<std::int64_t> batches{1, 8, 32, 256, 1024};
  std::vector<std::int64_t> row_offsets{0};
  std::vector<float> temperatures{0};  ///< 0 is each job's own.
  std::vector<int> teams{0};           ///< Blocks for each row; 0 is the library's choice.
};

/// Ordered by input first, so that each pool is made once.
struct timed_case {
  input source;
  float temperature;
  std::int64_t batch;
  std::string job;
  int team;

  friend auto operator<=>(const timed_case&, const timed_case&) = default;

  [[nodiscard]] std::int64_t rows() const { return batch * jobs().at(job).rows_per_batch; }
  /// The rows that its calls go through in turn.
  [[nodiscard]] std::int64_t pool_rows() const;
  [[nodiscard]] setting on(const row_pool& pool) const;
  /// The shape, with any temperature and row offset: `real@0.3+1`.
  [[nodiscard]] std::string shape_label() const;
};

/// The logits of the shape `real`, which are read when they are first needed.
class recorded_logits {
 public:
  explicit recorded_logits(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] std::int64_t vocab();
  /// Empty until `vocab` is called.
  [[nodiscard]] std::span<const float> values() const { return values_; }

 private:
  std::string path_;
  std::int64_t vocab_ = 0;
  std::vector<float> values_;
};

/// Cases of the shape `real` have the file's vocabulary, whatever their grid says.
std::set<timed_case> cases_of(const std::vector<grid>& grids, recorded_logits& recorded);

std::map<input, std::vector<timed_case>> by_input(const std::set<timed_case>& cases);

/// Enough for each of the cases, which share their input.
row_pool pool_for(const std::vector<timed_case>& cases, const recorded_logits& recorded);

}  // namespace logitkit::bench
