// A call's `row_params` in one line of the constant cache, since a small batch waits for every instruction
// that reads them.
#pragma once

#include <logitkit/detail/row_params.hpp>

namespace logitkit::detail {

/// The usual call has arrays of at most these four.
struct usual_params {
  row_params single;
  const float* temperature = nullptr;
  const std::int32_t* top_k = nullptr;
  const float* top_p = nullptr;
  const float* min_p = nullptr;
  bool has_other_arrays = false;

  static constexpr usual_params of(const sampling_params& params) {
    const auto value = [](const auto& each) { return each.is_array() ? decltype(each[0]){} : each[0]; };
    return {{value(params.scale), value(params.temperature), value(params.top_k), value(params.top_p),
             value(params.min_p), value(params.top_p_unfiltered), value(params.min_p_last),
             value(params.keep_ties)},
            params.temperature.array(),
            params.top_k.array(),
            params.top_p.array(),
            params.min_p.array(),
            params.scale.is_array() || params.top_p_unfiltered.is_array() || params.min_p_last.is_array() ||
                params.keep_ties.is_array()};
  }

  [[nodiscard]] __host__ __device__ row_params load(const sampling_params& params, std::int64_t slot) const {
    if (has_other_arrays) [[unlikely]]
      return row_params::of(params, slot);
    row_params own = single;
    if (temperature != nullptr) own.temperature = temperature[slot];
    if (top_k != nullptr) own.top_k = top_k[slot];
    if (top_p != nullptr) own.top_p = top_p[slot];
    if (min_p != nullptr) own.min_p = min_p[slot];
    return own;
  }
};

}  // namespace logitkit::detail
