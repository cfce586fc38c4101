// Requests in their own rows' slots, with filters and at most one processor.
#pragma once

#include <logitkit/params.hpp>
#include <logitkit/random.hpp>

#include <optional>
#include <vector>

#include "served_requests.hpp"

namespace logitkit::bench {

struct filters {
  float temperature = 1;
  std::int32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
};

inline constexpr filters greedy{.temperature = 0};
inline constexpr filters plain{};
inline constexpr filters top_k_50{.top_k = 50};
inline constexpr filters top_k_top_p{.top_k = 50, .top_p = 0.9F};
inline constexpr filters top_p{.top_p = 0.9F};
inline constexpr filters min_p{.min_p = 0.05F};
inline constexpr filters top_k_20000_top_p{.top_k = 20000, .top_p = 0.9F};

/// Rows take these in turn.
using filter_mix = std::vector<filters>;

enum class processor : std::uint8_t {
  none,
  bias,
  shared_bias,
  sorted_bias,
  unsorted_bias,
  ngram,
  allowed,
  banned,
  ten_listed,
  ten_masked,
  penalties,
};

/// As an engine holds them: a device array for each parameter.
struct requests {
  device_arrays arrays;
  std::optional<loaded_sequences> sequences;
  sampling_params params;
  launch_options options;
  device_buffer<random_state> states;
  device_buffer<std::int32_t> tokens;
  device_buffer<row_status> status;

  requests(const filter_mix& mix, processor applied, const setting& on);

  /// Throws if a row was flagged, which is less work.
  void verify(int calls) const;

 private:
  void add(processor applied, const setting& on);
};

}  // namespace logitkit::bench
