// From a dtype's code to its C++ type, for those that the `dtypes` option builds.
#pragma once

#include "arguments.hpp"

#define LOGITKIT_C_LEFT_OUT(name) \
  result::invalid_argument("logits.dtype is " name ", which this library's `dtypes` option left out")

namespace logitkit::c {

/// Calls `use` with a value of the type.
template <class Use>
result with_dtype(std::uint8_t dtype, [[maybe_unused]] Use use) {
  switch (dtype) {
    case LOGITKIT_F32:
#ifdef LOGITKIT_HAS_F32
      return use(float{});
#else
      return LOGITKIT_C_LEFT_OUT("f32");
#endif
    case LOGITKIT_F16:
#ifdef LOGITKIT_HAS_F16
      return use(__half{});
#else
      return LOGITKIT_C_LEFT_OUT("f16");
#endif
    case LOGITKIT_BF16:
#ifdef LOGITKIT_HAS_BF16
      return use(__nv_bfloat16{});
#else
      return LOGITKIT_C_LEFT_OUT("bf16");
#endif
    case LOGITKIT_E4M3:
#ifdef LOGITKIT_HAS_E4M3
      return use(__nv_fp8_e4m3{});
#else
      return LOGITKIT_C_LEFT_OUT("e4m3");
#endif
    case LOGITKIT_E5M2:
#ifdef LOGITKIT_HAS_E5M2
      return use(__nv_fp8_e5m2{});
#else
      return LOGITKIT_C_LEFT_OUT("e5m2");
#endif
    default:
      return result::invalid_argument("logits.dtype must be one of LOGITKIT_F32 to LOGITKIT_E5M2");
  }
}

/// Calls `use` with the `logits_view`.
template <class Use>
result with_logits(const logitkit_logits* given, Use use) {
  const auto logits = LOGITKIT_C_READ(logits, given);
  return with_dtype(logits.dtype, [&]<class T>(T /*element*/) {
    return use(
        logits_view<T>{.data = static_cast<const T*>(logits.data),
                       .rows = logits.rows,
                       .vocab = logits.vocab,
                       .stride = logits.stride != 0 ? logits.stride : logits.vocab,
                       .kind = logits.are_probabilities ? input_kind::probabilities : input_kind::logits,
                       .pointers = reinterpret_cast<const T* const*>(logits.pointers),
                       .points_to = logits.has_pointer_per_request ? pointee::request : pointee::row});
  });
}

}  // namespace logitkit::c
