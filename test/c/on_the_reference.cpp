// Defines the calls that the C library forwards to by the CPU reference. Linked in place of the kernels, it
// lets the C and Python layers be tested without a GPU, on host memory.
#include <logitkit/reference.hpp>
#include <logitkit/reference/verify.hpp>

#include <type_traits>

namespace logitkit {

template <class Seeds>
  requires std::same_as<Seeds, shared_seed> || std::same_as<Seeds, seed_per_request>
result seed(random_state* states, const slot_list& slots, Seeds seeds, cudaStream_t /*stream*/) noexcept {
  for (std::int64_t i = 0; i < slots.count; ++i) {
    const std::int64_t slot = slots.slots != nullptr ? slots.slots[i] : i;
    const bool accepted =
        seeds.position[i] >= 0 && (slots.slots == nullptr || (slot >= 0 && slot < slots.slot_count));
    if (slots.status != nullptr) slots.status[i] = accepted ? row_status::ok : row_status::bad_parameter;
    if (!accepted) continue;
    states[slot].position = seeds.position[i];
    if constexpr (std::is_same_v<Seeds, shared_seed>) {
      states[slot].seed = seeds.seed;
      states[slot].stream = seeds.first_stream + static_cast<std::uint32_t>(i);
    } else {
      states[slot].seed = seeds.seeds[i];
      states[slot].stream = 0;
    }
  }
  return {};
}

template result seed(random_state*, const slot_list&, shared_seed, cudaStream_t) noexcept;
template result seed(random_state*, const slot_list&, seed_per_request, cudaStream_t) noexcept;

template <>
result load<void>(const sequences_view& sequences, const slot_list& slots, const histories& from,
                  cudaStream_t /*stream*/) noexcept {
  return reference::load(sequences, slots, from);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define LOGITKIT_ON_THE_REFERENCE(T, call, arguments, ...)                                        \
  template <>                                                                                     \
  result call(logits_view<T> logits, __VA_ARGS__, const launch_options&, cudaStream_t) noexcept { \
    return reference::call arguments;                                                             \
  }

#define LOGITKIT_CALLS_ON_THE_REFERENCE(T)                                                               \
  LOGITKIT_ON_THE_REFERENCE(T, sample, (logits, params, random, outputs), const sampling_params& params, \
                            const random_source& random, const sample_outputs& outputs)                  \
  LOGITKIT_ON_THE_REFERENCE(T, score, (logits, params, targets, outputs), const sampling_params& params, \
                            const score_targets& targets, const score_outputs& outputs)                  \
  LOGITKIT_ON_THE_REFERENCE(T, softmax, (logits, params, outputs), const sampling_params& params,        \
                            const softmax_outputs& outputs)                                              \
  LOGITKIT_ON_THE_REFERENCE(T, log_softmax, (logits, params, outputs), const sampling_params& params,    \
                            const softmax_outputs& outputs)                                              \
  LOGITKIT_ON_THE_REFERENCE(T, top_k, (logits, params, outputs), const top_k_params& params,             \
                            const top_k_outputs& outputs)                                                \
  LOGITKIT_ON_THE_REFERENCE(T, verify, (logits, params, drafts, random, outputs),                        \
                            const sampling_params& params, const draft_chains<T>& drafts,                \
                            const random_source& random, const verify_outputs& outputs)
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(bugprone-exception-escape): a test that runs out of memory may as well stop.
LOGITKIT_CALLS_ON_THE_REFERENCE(float)
LOGITKIT_CALLS_ON_THE_REFERENCE(__half)
LOGITKIT_CALLS_ON_THE_REFERENCE(__nv_bfloat16)
LOGITKIT_CALLS_ON_THE_REFERENCE(__nv_fp8_e4m3)
LOGITKIT_CALLS_ON_THE_REFERENCE(__nv_fp8_e5m2)
// NOLINTEND(bugprone-exception-escape)

}  // namespace logitkit
