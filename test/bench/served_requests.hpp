// Requests as an engine holds them: loaded histories, and a device array for each parameter.
#pragma once

#include <logitkit/params.hpp>
#include <logitkit/random.hpp>

#include <cstddef>
#include <span>
#include <vector>

#include "jobs.hpp"

namespace logitkit::bench {

/// What every request of a job asks for.
struct work {
  std::int32_t history = 2048;
  bool scattered = false;  ///< Otherwise the history's frequent tokens have low ids, as the likely ones do.
  float temperature = 0.8F;
  std::int32_t top_k = 50;
  float top_p = 0.9F;
  float repetition = 1.1F;
  float presence = 0.2F;
  float frequency = 0.1F;
  std::int32_t biases = 16;
  bool masked = true;  ///< Without the mask that forbids it, a request has no end id either.
  std::int32_t rows_per_request = 1;
  std::int32_t new_tokens = calls_per_timing * rows_per_request;  ///< The most that a timing generates.

  /// One to spare, since a request that fills its slot finishes.
  [[nodiscard]] std::int32_t max_length() const { return history + new_tokens + 1; }
  /// Throws unless the rows make whole requests.
  [[nodiscard]] std::int64_t requests(const setting& on) const;
};

inline constexpr std::int32_t bias_stride = work{}.biases;

/// From 0 up.
std::vector<std::int32_t> numbers(std::int64_t count, bool shuffled);
std::int32_t end_id(const setting& on);
/// `bias_stride` for each row.
std::vector<std::int32_t> bias_tokens(const setting& on);
std::vector<float> bias_values(const setting& on);
/// One for each row. Each allows about half the tokens, and never the end id. Each leaves
/// something of the shape `ten_finite`.
std::vector<std::int32_t> bitmasks(const setting& on);

void require_running(bool holds);
void require_ok(const device_buffer<row_status>& statuses);

/// A slot for each request, loaded with a history that all three penalties see.
class loaded_sequences {
 public:
  loaded_sequences(const work& asked, const setting& on);

  [[nodiscard]] const sequences_view& view() const { return view_; }
  void load_from(const loaded_sequences& source, cudaStream_t stream) const;
  /// A request that was ever flagged has finished.
  void require_running_after(std::int32_t least_tokens, std::int32_t most_tokens) const;

 private:
  device_arrays arrays_;
  device_buffer<sequence_state> states_;
  sequences_view view_;
  std::int32_t history_;
};

/// All that `asked` has, through shuffled slots.
sampling_params serving_params(const work& asked, const setting& on, const sequences_view& sequences,
                               device_arrays& arrays);

}  // namespace logitkit::bench
