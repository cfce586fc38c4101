// Every call, on the CPU: the same arguments, errors, statuses and placeholders, with a functor in place of
// the options and the stream. Use it to check results, not to serve them. Every pointer here is a host
// pointer.
#pragma once

#include <logitkit/detail/validate.hpp>
#include <logitkit/reference/distribution.hpp>

#include <cstdint>

namespace logitkit::detail {

enum class reference_values : std::uint8_t { probabilities, log_probs };

// Each writes one row of a call's outputs.
void write_reference_row(const reference::distribution& source, std::int64_t row, const random_source& random,
                         const sample_outputs& outputs);
void write_reference_row(const reference::distribution& source, std::int64_t row,
                         const score_targets& targets, const score_outputs& outputs);
void write_reference_row(const reference::distribution& source, std::int64_t row, std::int32_t k,
                         const top_k_outputs& outputs);
void write_reference_row(const reference::distribution& source, std::int64_t row, reference_values values,
                         const softmax_outputs& outputs);

/// Does nothing unless `verdict` on the arguments is a success, and returns it.
template <class T, class Functor, class Request, class Outputs>
result write_reference_rows(result verdict, logits_view<T> logits, const sampling_params& params,
                            const Functor& functor, const Request& request, const Outputs& outputs) {
  for (std::int64_t row = 0; verdict && row < logits.rows; ++row) {
    write_reference_row(
        reference::distribution_of(logits, row, reference::params_of_row(params, row), functor), row, request,
        outputs);
  }
  return verdict;
}

}  // namespace logitkit::detail

namespace logitkit::reference {

template <logit_type T, class Functor = unchanged>
result sample(logits_view<T> logits, const sampling_params& params, const random_source& random,
              const sample_outputs& outputs, const Functor& functor = {}) {
  return detail::write_reference_rows(detail::validate(logits, params, random, outputs), logits, params,
                                      functor, random, outputs);
}

template <logit_type T, class Functor = unchanged>
result score(logits_view<T> logits, const sampling_params& params, const score_targets& targets,
             const score_outputs& outputs, const Functor& functor = {}) {
  return detail::write_reference_rows(detail::validate(logits, params, targets, outputs), logits, params,
                                      functor, targets, outputs);
}

template <logit_type T, class Functor = unchanged>
result top_k(logits_view<T> logits, const top_k_params& params, const top_k_outputs& outputs,
             const Functor& functor = {}) {
  return detail::write_reference_rows(detail::validate(logits, params, outputs), logits,
                                      detail::as_sampling_params(params), functor, params.k, outputs);
}

template <logit_type T, class Functor = unchanged>
result softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
               const Functor& functor = {}) {
  return detail::write_reference_rows(detail::validate(logits, params, outputs), logits, params, functor,
                                      detail::reference_values::probabilities, outputs);
}

template <logit_type T, class Functor = unchanged>
result log_softmax(logits_view<T> logits, const sampling_params& params, const softmax_outputs& outputs,
                   const Functor& functor = {}) {
  return detail::write_reference_rows(detail::validate(logits, params, outputs), logits, params, functor,
                                      detail::reference_values::log_probs, outputs);
}

}  // namespace logitkit::reference
