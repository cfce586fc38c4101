// Puts requests into slots: their parameters, random state and prompt. Each call is one launch, which neither
// allocates nor synchronises, and a CUDA graph can capture it. Link the library, or include
// <logitkit/admission.cuh>.
#pragma once

#include <logitkit/detail/nvtx_range.hpp>
#include <logitkit/detail/scatter_job.hpp>
#include <logitkit/per_request.hpp>
#include <logitkit/result.hpp>
#include <logitkit/sequences.hpp>
#include <logitkit/slot_list.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

namespace logitkit {

/// to[slot] = values[i] for the i-th slot of the list, or the one value for all.
template <class T>
  requires std::is_trivially_copyable_v<T>
result scatter(T* to, const slot_list& slots, per_request<std::type_identity_t<T>> values,
               cudaStream_t stream) noexcept {
  using namespace detail;
  static_assert(sizeof(T) <= max_scattered_bytes, "scatter a type of over 256 bytes as a list of one");
  const nvtx_range range("logitkit::scatter");
  if (const result listed = validate(slots); !listed || slots.count == 0) return listed;
  const result checked =
      first_failure({{is_usable(to), "to is null or misaligned"}, LOGITKIT_CHECK_ARRAY(values)});
  if (!checked) return checked;
  scatter_job job = scatter_job::of(to, nullptr, 1, {values.array(), 1, values.is_array() ? 1 : 0});
  if (!values.is_array()) {
    const T value = values[0];
    std::memcpy(job.value, &value, sizeof value);
  }
  return launch_scatter(job, slots, stream);
}

/// Where `scatter` puts lists: `data[slot * stride]` on, and `lengths[slot]` unless that is null.
template <class T>
struct list_storage {
  T* data = nullptr;
  std::int32_t* lengths = nullptr;
  std::int64_t stride = 0;
};

/// The same for lists. One that is too long is reported in `slots.status`, and its slot gets the length -1,
/// which flags the request at its next step. A single length that is too long is refused on the host.
template <class T>
  requires std::is_trivially_copyable_v<T>
result scatter(const list_storage<T>& to, const slot_list& slots, const lists<T>& values,
               cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::scatter");
  if (const result listed = validate(slots); !listed || slots.count == 0) return listed;
  const result checked = first_failure({
      {is_usable(to.data), "to.data is null or misaligned"},
      {is_aligned(to.lengths), "to.lengths is misaligned"},
      {to.stride >= 1 && is_addressable(std::max(slots.count, slots_of(slots)), to.stride, sizeof(T)),
       "to.stride must be at least 1, and not overflow an address"},
      LOGITKIT_CHECK_LISTS(values, slots.count),
      {values.length.is_array() || values.length[0] <= to.stride, "values.length exceeds to.stride"},
  });
  return checked ? launch_scatter(scatter_job::of(to.data, to.lengths, to.stride, values), slots, stream)
                 : checked;
}

/// Histories to load, indexed like the slot list and not by slot.
struct histories {
  token_lists tokens{};
  /// How many of the tokens are the prompt, or -1 for all. The rest were generated before an eviction.
  per_request<std::int32_t> prompt_length = -1;
  /// Laid out like the tokens, and read for the generated ones. Without it those get NaN, as does their sum.
  const float* logprobs = nullptr;

  /// The first position that each penalty sees, or -1 for the first generated token.
  per_request<std::int32_t> repetition_start = 0;
  per_request<std::int32_t> presence_start = -1;
  per_request<std::int32_t> frequency_start = -1;
};

/// Replaces all that the slots held. Where only the device can see it, a history that is too long, or has a
/// bad token, length or start, leaves its slot empty and finished with an error. The tokens and log-probs may
/// be those that the slot itself holds, but not those of another slot in the list.
template <class = void>  // So that a program may have both the library's definition and the header's.
result load(const sequences_view& sequences, const slot_list& slots, const histories& from,
            cudaStream_t stream) noexcept;

/// Loads an empty history.
template <class Unused = void>  // So that nvcc compiles the kernel only where this is called.
result reset(const sequences_view& sequences, const slot_list& slots, cudaStream_t stream) noexcept {
  return load<Unused>(sequences, slots, {}, stream);
}

/// Whether the requests in these slots have finished, by `sequences.host_finish`. It never waits. Both the
/// slots and the answer are on the host, and the answer counts only once the slots' `load` has run. A slot
/// that is out of range, or has no `host_finish`, has not finished.
inline bool all_finished(const sequences_view& sequences, std::span<const std::int32_t> slots) noexcept {
  return std::ranges::all_of(slots, [&](std::int32_t slot) {
    return sequences.host_finish != nullptr && slot >= 0 && slot < sequences.slots &&
           std::atomic_ref(sequences.host_finish[slot]).load(std::memory_order_acquire) !=
               finish_reason::none;
  });
}

}  // namespace logitkit
