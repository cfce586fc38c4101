// The definitions behind `scatter` and `load`, for nvcc.
#pragma once

#include <logitkit/admission.hpp>
#include <logitkit/detail/load_kernel.cuh>
#include <logitkit/detail/nvtx_range.hpp>
#include <logitkit/detail/scatter_kernel.cuh>
#include <logitkit/detail/validate_load.hpp>

namespace logitkit {

template <class>
result load(const sequences_view& sequences, const slot_list& slots, const histories& from,
            cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::load");
  if (const result checked = validate(sequences, slots, from); !checked || slots.count == 0) return checked;
  const int windows = sequences.counts == nullptr
                          ? 1
                          : cuda::ceil_div(static_cast<int>(sequences.vocab), history_loader::window_tokens);
  return launch_plain(load_kernel<history_loader>, dim3(static_cast<unsigned>(slots.count), windows),
                      history_loader::threads, stream, sequences, slots, from);
}

}  // namespace logitkit
