#include <algorithm>
#include <cmath>

#include "support/generate.hpp"

namespace logitkit::test {

void make_probabilities(shaped_row& row, const dtype& type, dice& random) {
  double top = -type.largest;
  for (const float logit : row.logits) {
    if (std::isfinite(logit)) top = std::max<double>(top, logit);
  }
  const double largest =
      std::max(random.pick({1.0F, 1.0F, 1e-3F, 0.0F, type.largest / 4}), 100 * type.smallest);
  const float zero = random.pick({0.0F, -0.0F});
  const float invalid = random.pick({not_a_number, -1.0F, -type.smallest});
  for (float& value : row.logits) {
    value = std::isnan(value) ? invalid : static_cast<float>(largest * std::exp((value - top) / row.spread));
    if (value == 0) value = zero;
  }
  row.spread = 1;
}

logit_row random_bias(const shaped_row& row, dice& random) {
  // The large offset rounds logits that differed into ties.
  const float offset = random.pick({0.0F, 0.0F, 0.0F, -0.0F, -30.0F, 1e6F});
  const float deviation = std::min(row.spread, 1e30F) * random.pick({0.1F, 1.0F, 10.0F});
  const double moved_share = random.pick({0.0, 0.01, 1.0, 1.0});
  const double banned_share = random.pick({0.0, 0.0, 0.02, 0.5, 0.98});
  logit_row bias(row.logits.size());
  std::ranges::generate(bias, [&] {
    if (random.chance(banned_share)) return -inf;
    return random.chance(moved_share) ? offset + (deviation * random.normal()) : offset;
  });
  if (random.chance(0.3)) bias[std::ranges::max_element(row.logits) - row.logits.begin()] = -inf;
  return bias;
}

input_form random_form(std::vector<shaped_row>& rows, const dtype& type, dice& random) {
  input_form form;
  if (random.chance(0.25)) {
    form.kind = input_kind::probabilities;
    for (shaped_row& row : rows) make_probabilities(row, type, random);
  }
  if (random.chance(0.55)) return form;
  if (random.chance(0.35)) {
    form.bias = {random_bias(rows.front(), random)};
    return form;
  }
  for (const shaped_row& row : rows) {
    logit_row& bias = form.bias.emplace_back(random_bias(row, random));
    if (random.chance(0.02)) std::ranges::fill(bias, -inf);
    if (random.chance(0.04)) bias[random.between(0, std::ssize(bias) - 1)] = random.pick({not_a_number, inf});
  }
  return form;
}

}  // namespace logitkit::test
