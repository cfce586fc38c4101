// From the C structs to the C++ ones. What only the C form can get wrong is refused here, and the rest is
// left to the C++ calls.
#pragma once

#include <logitkit/logitkit.h>
#include <logitkit/admission.hpp>
#include <logitkit/sample.hpp>
#include <logitkit/softmax.hpp>

#include <cstring>

namespace logitkit::c {

/// Thrown while arguments are read, and caught before the call returns.
struct refusal {
  const char* message;
};

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw refusal{otherwise};
}

/// A copy in which the members that the caller's header did not have are zero.
template <class Struct>
Struct extended(const Struct* given, const char* if_null, const char* if_unsized, const char* if_newer) {
  require(given != nullptr, if_null);
  // A pointer's size is refused too, since `sizeof p` for `sizeof *p` is an easy slip.
  require(given->size > sizeof(void*) && given->size % alignof(Struct) == 0, if_unsized);
  require(given->size <= sizeof(Struct), if_newer);
  Struct whole{};
  std::memcpy(&whole, given, given->size);
  return whole;
}

/// Leaves the C++ default unless a value or an array is given.
template <class T, class Given>
void assign(per_request<T>& to, const Given& from, const char* if_malformed) {
  require(from.has_value ? from.array == nullptr : from.value == T{}, if_malformed);
  if (from.has_value) to = from.value;
  if (from.array != nullptr) to = from.array;
}

// Macros, so that the messages that name the argument are string literals.
#define LOGITKIT_C_READ(name, given)                                                             \
  logitkit::c::extended(given, #name " is null", #name ".size must be the sizeof of its struct", \
                        #name ".size is too large: the header is newer than the library")
#define LOGITKIT_C_MALFORMED(name) #name " must be LOGITKIT_VALUE(x), LOGITKIT_ARRAY(p) or zeroed"
#define LOGITKIT_C_ASSIGN(to, from) logitkit::c::assign(to, from, LOGITKIT_C_MALFORMED(from))

/// The members that a target and its drafter both have.
// NOLINTBEGIN(bugprone-macro-parentheses): they would show in the messages.
#define LOGITKIT_C_ASSIGN_FILTERS(to, from)                        \
  LOGITKIT_C_ASSIGN((to).scale, from.scale);                       \
  LOGITKIT_C_ASSIGN((to).temperature, from.temperature);           \
  LOGITKIT_C_ASSIGN((to).top_k, from.top_k);                       \
  LOGITKIT_C_ASSIGN((to).top_p, from.top_p);                       \
  LOGITKIT_C_ASSIGN((to).min_p, from.min_p);                       \
  LOGITKIT_C_ASSIGN((to).top_p_unfiltered, from.top_p_unfiltered); \
  LOGITKIT_C_ASSIGN((to).min_p_last, from.min_p_last);             \
  LOGITKIT_C_ASSIGN((to).keep_ties, from.keep_ties)
// NOLINTEND(bugprone-macro-parentheses)

struct settings {
  sampling_params params;
  launch_options options;
};

settings settings_of(const logitkit_params* given);
sequences_view sequences_of(const logitkit_sequences* given);
random_source random_of(const logitkit_random* given);
sample_outputs outputs_of(const logitkit_outputs* given);
softmax_outputs outputs_of(const logitkit_softmax_outputs* given, std::int64_t vocab);
slot_list slots_of(const logitkit_slots* given);
histories histories_of(const logitkit_histories* given);

inline row_status* status_of(std::uint8_t* status) { return reinterpret_cast<row_status*>(status); }

}  // namespace logitkit::c
