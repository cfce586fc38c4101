#include "support/samplers.hpp"

namespace logitkit::test {

reference::distribution sampler::expected(const logit_row& logits, const reference::row_params& params,
                                          std::int64_t slot, const input_form& form,
                                          reference::row_processors processors) const {
  if (!form.bias.empty()) processors.bias = form.bias[slot % form.bias.size()];
  const logit_row stored = type.rounded(logits);
  // With stride 0 the row is in every slot.
  const logits_view<float> view{stored.data(), slot + 1, std::ssize(stored), 0, form.kind};
  return functor ? reference::distribution_of(view, slot, params, functor, processors)
                 : reference::distribution_of(view, slot, params, reference::unchanged{}, processors);
}

}  // namespace logitkit::test
