#include "jobs.hpp"

#include "beam_jobs.hpp"
#include "diagnostics_jobs.hpp"
#include "floor.hpp"
#include "row_jobs.hpp"
#include "serving_jobs.hpp"
#include "verify_jobs.hpp"

namespace logitkit::bench {
namespace {

enum class written : std::uint8_t { nothing, like_input, fp32 };

job moving(written output) {
  return {[=](const setting& on) {
    const auto out = shared_buffer<float>(output == written::nothing ? 0 : on.rows * on.vocab);
    return on_any_dtype([=]<class T>(logits_view<T> view, cudaStream_t stream) {
      const std::size_t out_bytes = output == written::fp32 ? sizeof(float) : sizeof(like_input<T>);
      const int copies = output == written::nothing ? 0 : static_cast<int>(out_bytes / sizeof(T));
      enqueue_move(view.data, view.rows * view.stride * sizeof(T), out->data(), copies, stream);
      return result{};
    });
  }};
}

// As many bytes as the logits and an fp32 bias for each, in one launch.
call reading_with_bias(const setting& on) {
  const std::size_t bytes = on.rows * on.vocab * (on.pool->stored().element_bytes() + sizeof(float));
  const device_buffer<std::byte> both(bytes);
  return [=](const any_logits& /*logits*/, cudaStream_t stream) {
    enqueue_move(both.data(), bytes, nullptr, 0, stream);
  };
}

}  // namespace

const std::map<std::string, job>& jobs() {
  static const std::map<std::string, job> all =
      with_diagnostics(with_beams(with_verification(with_serving(with_row_jobs({
          {"read_floor", moving(written::nothing)},
          {"copy_floor", moving(written::like_input)},
          {"widen_floor", moving(written::fp32)},
          {"bias_floor", {reading_with_bias}},
      })))));
  return all;
}

}  // namespace logitkit::bench
