#include <algorithm>
#include <limits>

#include "support/generate.hpp"

namespace logitkit::test {
namespace {

constexpr float smallest_float = std::numeric_limits<float>::denorm_min();
constexpr float largest_float = std::numeric_limits<float>::max();
constexpr float just_below_one = 1.0F - 0x1p-24F;

float random_scale(dice& random) {
  if (random.chance(0.7)) return 1;
  return random.chance(0.85) ? random.log_uniform(0.01, 2) : random.log_uniform(1e-44, 1e30);
}

float random_temperature(double spread, dice& random) {
  if (random.chance(0.08)) return random.pick({0.0F, 0.0F, -0.0F});
  if (random.chance(0.1)) return random.log_uniform(smallest_float, 1e38);
  if (random.chance(0.1)) return random.pick({1.0F, 1.0F, 1.0F, smallest_float, largest_float});
  const double suited = spread * random.log_uniform(0.2, 8);
  return static_cast<float>(std::clamp<double>(suited, smallest_float, largest_float));
}

std::int32_t random_top_k(std::int32_t vocab, dice& random) {
  if (random.chance(0.45)) return random.pick({0, 0, 0, -1, INT32_MIN, INT32_MAX, vocab, vocab + 1});
  if (random.chance(0.25)) return random.pick({1, 2, 32, 33, 50, 1024, 2047, 2048, 2049, vocab - 1});
  return static_cast<std::int32_t>(random.chance(0.6) ? random.log_between(1, vocab)
                                                      : random.between(1, vocab));
}

float random_top_p(dice& random) {
  if (random.chance(0.4)) return random.pick({1.0F, 1.0F, 1.0F, 1.5F, inf});
  if (random.chance(0.15)) return random.pick({0.0F, -0.0F, smallest_float, 0.5F, 0.999F, just_below_one});
  return random.chance(0.75) ? random.uniform(0, 1) : random.log_uniform(1e-7, 0.1);
}

float random_min_p(dice& random) {
  if (random.chance(0.6)) return random.pick({0.0F, 0.0F, -0.0F});
  if (random.chance(0.15)) return random.pick({1.0F, just_below_one, smallest_float, 1e-20F});
  return random.chance(0.5) ? random.uniform(0, 1) : random.log_uniform(1e-6, 0.3);
}

dense_request random_dense(const dtype& logits_type, dice& random) {
  const dense_type type = random.pick_from(all_dense_types);
  const memory_layout layout = random_layout(random);
  return {.type = type,
          .offset = layout.offset,
          .padding = layout.padding,
          .extra_columns = random.pick<std::int64_t>({0, random.between(0, 20), 70}),
          .in_place = dtype_of(type).size == logits_type.size && random.chance(0.5)};
}

}  // namespace

row_params random_params(const shaped_row& row, dice& random) {
  const float scale = random_scale(random);
  return {.scale = scale,
          .temperature = random_temperature(double{row.spread} * scale, random),
          .top_k = random_top_k(static_cast<std::int32_t>(row.logits.size()), random),
          .top_p = random_top_p(random),
          .min_p = random_min_p(random),
          .top_p_unfiltered = random.chance(0.3),
          .min_p_last = random.chance(0.3),
          .keep_ties = random.chance(0.3)};
}

void spoil(row_params& params, dice& random) {
  const auto member =
      random.pick({&row_params::scale, &row_params::temperature, &row_params::top_p, &row_params::min_p});
  params.*member = random.pick({-1.0F, -smallest_float, -inf, not_a_number});
}

void move_to_boundary(row_params& params, const sampler& subject, const logit_row& logits, std::int64_t slot,
                      const input_form& form, dice& random) {
  row_params before_top_p = params;
  before_top_p.top_p = 1;
  if (params.min_p_last) before_top_p.min_p = 0;
  const reference::distribution row = subject.expected(logits, before_top_p, slot, form);
  if (row.status() != row_status::ok) return;

  const std::vector<double> share = row.softmax(params.top_p_unfiltered ? stage::tempered : stage::final);
  const auto prefix = row.kept().first(random.log_between(1, std::ssize(row.kept())));
  const double nudge = random.pick({0.0, 3e-6, -3e-6, 2e-5, -2e-5});
  if (random.chance(0.7)) {
    double through = 0;
    for (const std::int32_t token : prefix) through += share[token];
    params.top_p = static_cast<float>(std::max(through + nudge, 0.0));
  } else {
    params.min_p =
        static_cast<float>(std::min(share[prefix.back()] / share[prefix.front()] * (1 + nudge), 1.0));
  }
}

random_state any_state(dice& random) {
  return {.seed = random.bits(),
          .position = random.pick<std::uint64_t>({0, random.bits(), UINT32_MAX, UINT64_MAX}),
          .stream = static_cast<std::uint32_t>(random.bits())};
}

token_bits any_bits(dice& random) {
  token_bits bits{};
  std::ranges::generate(bits, [&] { return random.bits(); });
  return bits;
}

memory_layout random_layout(dice& random) {
  return {.offset = random.chance(0.4) ? 0 : random.between(1, 17),
          .padding = random.chance(0.4) ? 0 : random.between(1, 70),
          .filler = random.pick({not_a_number, 100.0F, inf}),
          .bias_offset = random.pick({0, 0, 1, 2, 3}),
          .bias_padding = random.chance(0.5) ? 0 : random.between(1, 9)};
}

launch_options random_launch(dice& random) {
  return {.blocks_per_row = static_cast<int>(random.chance(0.8) ? random.pick({0, 0, 1, 2, 3, 4, 8, 16})
                                                                : random.between(1, 16)),
          .max_summary_bytes = random.pick({0, 0, 0, 0, 1, 64, 1024, 5000})};
}

query random_query(entry which, const dtype& type, dice& random) {
  query made = everything_from(which);
  made.options = {.launch = random_launch(random), .as_values = random.chance(0.5)};
  made.of = random.pick({stage::raw, stage::tempered, stage::final});
  made.n = static_cast<std::int32_t>(random.chance(0.3) ? random.pick({1, 20, 32, 33, 1024, max_top_n})
                                                        : random.log_between(1, max_top_n));
  made.values = random_dense(type, random);
  made.processed = random_dense(type, random);
  if (made.values.in_place) made.processed.in_place = false;

  // A lone output shows whether it leans on work that is done only for another.
  const field sure = which == entry::top_k ? field::top_ids : random.pick_from(made.fields);
  const double share = random.pick({0.0, 0.3, 0.6, 1.0});
  std::erase_if(made.fields, [&](field each) { return each != sure && !random.chance(share); });
  if (made.wants(field::top_values)) made.fields.insert(field::top_ids);
  return made;
}

}  // namespace logitkit::test
