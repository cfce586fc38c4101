#include <algorithm>
#include <array>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "support/generate.hpp"

namespace logitkit::test {
namespace {

// Each shape fills the row and returns its spread.
class row_maker {
 public:
  row_maker(logit_row& row, const dtype& type, dice& random) : row_(row), type_(type), random_(random) {}

  float peaked() {
    const float offset = random_.pick({0.0F, 0.0F, -100.0F, 20.0F});
    normal(offset, 2.5F);
    for (int peak = 0; peak < 6; ++peak) anywhere() = offset + random_.uniform(8, 18);
    return 1;
  }

  float flat() { return normal(random_.uniform(-4, 4), random_.log_uniform(0.01, 1)); }
  float wide() { return normal(0, random_.log_uniform(20, std::min(type_.largest / 4.0, 1e6))); }

  float ascending() {
    const float spread = normal(0, 2);
    std::ranges::sort(row_);
    return spread;
  }

  float descending() {
    const float spread = ascending();
    std::ranges::reverse(row_);
    return spread;
  }

  float tied() {
    const std::int64_t levels = random_.between(1, 6);
    fill([&] { return static_cast<float>(random_.between(0, levels) - 2); });
    return 1;
  }

  float all_equal() {
    std::ranges::fill(row_, random_.pick({0.0F, -0.0F, 3.0F, -7.0F, -1e30F, 1e30F}));
    return 1;
  }

  float mostly_masked() {
    const float share = random_.log_uniform(1e-4, 0.3);
    fill([&] { return random_.chance(share) ? random_.normal() : -inf; });
    anywhere() = 1;
    return 1;
  }

  // Leaves most blocks of a cluster with nothing but -inf.
  float one_window() { return window_in(-inf); }

  // Packs the best tokens into few groups, whose maxima then say little about the cutoff.
  float one_hill() { return window_in(-6); }

  // Puts every cutoff far below the maximum, among values that are close together.
  float outlier() {
    normal(0, random_.log_uniform(1e-3, 1));
    return anywhere() = random_.pick({12.0F, 40.0F, 100.0F, 400.0F});
  }

  // Differences of these overflow fp32.
  float huge() {
    fill([&] { return random_.uniform(-type_.largest, type_.largest); });
    return type_.largest / 4;
  }

  float subnormal() {
    fill([&] { return static_cast<float>(random_.between(-60, 60)) * type_.smallest; });
    return 30 * type_.smallest;
  }

  float signed_zeros() {
    fill([&] { return random_.pick({0.0F, -0.0F, 0.0F, -0.0F, -type_.smallest}); });
    return random_.pick({1.0F, type_.smallest});
  }

  // Close in value, yet as far apart in their bits as floats get.
  float zero_crossing() {
    fill([&] { return random_.pick({-1.0F, 1.0F}) * random_.log_uniform(type_.smallest, 2); });
    return 1;
  }

  float last_bits() {
    const float base = random_.pick({1.0F, -1.0F, 100.0F});
    const std::int64_t steps = random_.log_between(2, 5000);
    fill([&] { return base * (1 + (static_cast<float>(random_.between(0, steps)) * 0x1p-23F)); });
    return random_.pick({1.0F, std::abs(base) * static_cast<float>(steps) * 0x1p-23F});
  }

  float with_nan() { return with_one(not_a_number); }
  float with_infinity() { return with_one(inf); }

  float all_masked() {
    std::ranges::fill(row_, -inf);
    return 1;
  }

 private:
  template <class Next>
  void fill(Next next) {
    std::ranges::generate(row_, next);
  }

  // The ends of a row are where loads are ragged.
  float& anywhere() {
    const std::int64_t last = std::ssize(row_) - 1;
    return row_[random_.chance(0.2) ? random_.pick<std::int64_t>({0, last}) : random_.between(0, last)];
  }

  float normal(float mean, float deviation) {
    fill([&] { return mean + (deviation * random_.normal()); });
    return deviation;
  }

  float window_in(float background) {
    std::ranges::fill(row_, background);
    const std::int64_t length = random_.log_between(1, std::ssize(row_));
    const std::int64_t start = random_.between(0, std::ssize(row_) - length);
    std::generate_n(row_.begin() + start, length, [&] { return random_.normal(); });
    return 1;
  }

  float with_one(float value) {
    const float spread = random_.chance(0.3) ? all_masked() : peaked();
    anywhere() = value;
    return spread;
  }

  logit_row& row_;
  dtype type_;
  dice& random_;
};

struct named_shape {
  std::string_view name;
  float (row_maker::*fill)();
  bool drawable = true;
};

constexpr auto shapes = std::to_array<named_shape>({
    {"peaked", &row_maker::peaked},
    {"flat", &row_maker::flat},
    {"wide", &row_maker::wide},
    {"ascending", &row_maker::ascending},
    {"descending", &row_maker::descending},
    {"tied", &row_maker::tied},
    {"all equal", &row_maker::all_equal},
    {"mostly -inf", &row_maker::mostly_masked},
    {"one window", &row_maker::one_window},
    {"one hill", &row_maker::one_hill},
    {"outlier", &row_maker::outlier},
    {"huge", &row_maker::huge},
    {"subnormal", &row_maker::subnormal},
    {"signed zeros", &row_maker::signed_zeros},
    {"zero crossing", &row_maker::zero_crossing},
    {"last bits", &row_maker::last_bits},
    {"NaN", &row_maker::with_nan, false},
    {"+inf", &row_maker::with_infinity, false},
    {"all -inf", &row_maker::all_masked, false},
});

}  // namespace

// Groups, loads and blocks all have sizes that are powers of two, so their multiples are the edges.
std::int64_t random_vocab(const trial_size& size, dice& random) {
  std::int64_t vocab = random.log_between(size.least_vocab, size.most_vocab);
  if (random.chance(0.3)) {
    vocab -= vocab % random.pick({32, 512, 4096});
    vocab += random.between(-1, 1);
  }
  return vocab < size.least_vocab || vocab > size.most_vocab
             ? random.log_between(size.least_vocab, size.most_vocab)
             : vocab;
}

std::vector<std::string_view> row_shapes() {
  std::vector<std::string_view> names;
  for (const named_shape& shape : shapes) {
    if (shape.drawable) names.push_back(shape.name);
  }
  return names;
}

shaped_row make_row(std::string_view shape, std::int64_t vocab, const dtype& type, dice& random) {
  for (const named_shape& each : shapes) {
    if (each.name != shape) continue;
    logit_row logits(vocab);
    const float spread = std::invoke(each.fill, row_maker(logits, type, random));
    return {each.name, std::move(logits), spread};
  }
  throw std::logic_error("no row shape is called " + std::string(shape));
}

}  // namespace logitkit::test
