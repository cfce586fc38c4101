// For the library's own files. Each dtype has one, so that they compile in parallel and link only when used.
#pragma once

#include <logitkit/sample.cuh>

#define LOGITKIT_INSTANTIATE_SAMPLE(T)                                                                     \
  template logitkit::result logitkit::sample(logits_view<T>, const sampling_params&, const random_source&, \
                                             const sample_outputs&, const launch_options&,                 \
                                             cudaStream_t) noexcept
