// Every implementation of the calls under test: each dtype, functor, policy and set of compiler flags.
#pragma once

#include <logitkit/reference.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/backend.hpp"
#include "support/call.hpp"
#include "support/dtype.hpp"

namespace logitkit::test {

/// What a batch's rows hold, and what is added to them.
struct input_form {
  input_kind kind = input_kind::logits;
  std::vector<logit_row> bias{};  ///< No rows, one for all, or one for each.
};

struct sampler {
  std::string name;
  backend where;
  dtype type;
  std::function<result(const call&)> launch;
  /// The host's copy of the functor. Empty for none.
  std::function<float(float, std::int32_t, std::int32_t)> functor = nullptr;
  /// The functor reads the slot, so moving a row changes it.
  bool depends_on_slot = false;

  /// What the reference makes of `logits` in row `slot`, once they are rounded to this sampler's type.
  [[nodiscard]] reference::distribution expected(const logit_row& logits, const reference::row_params& params,
                                                 std::int64_t slot = 0, const input_form& form = {},
                                                 reference::row_processors processors = {}) const;
};

/// The compiled library's calls, or their mirrors in the reference.
template <logit_type T>
sampler sampler_for(backend where) {
  const auto on_gpu = [](const call& args) { return call_library<T>(args, args.options); };
  const dtype& type = dtype_of<T>();
  return {std::string(type.name), where, type, where == backend::gpu ? +on_gpu : call_reference<T>};
}

/// Other builds of a kernel that the library has too. Each must give the library's very bits.
std::vector<sampler> retuned_samplers();
sampler retuned(std::string_view name);

/// The fp32 kernels, compiled with --use_fast_math.
sampler fast_math_sampler();

/// Captures each call in a graph of its own, replays that once, and waits. For `staged_batch::run_alone`.
sampler through_graphs(const sampler& eager);

std::vector<sampler> all_samplers(backend where);

/// Those without a functor whose type holds `values`.
std::vector<sampler> plain_samplers(backend where, const logit_row& values = {});

/// A spread of cluster sizes and summary limits, the library's own choice first. The reference has just that.
std::vector<launch_options> launch_shapes(backend where);

}  // namespace logitkit::test
