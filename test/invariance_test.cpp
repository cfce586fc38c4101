// A token must not depend on how its row is batched or launched, or on what else is asked for. Random draws
// would hide a change in the last bit of a sum, so each row is first bisected to two neighbouring inputs that
// give different tokens.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "support/describe.hpp"
#include "support/generate.hpp"
#include "support/placed_requests.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

constexpr std::size_t row_count = 20;

// The input that a row is bisected over. Floats from 0 to 1 are in the order of their bits.
struct dial {
  const char* name;
  std::uint64_t most;
  std::uint64_t (*start)(dice&);
  void (*set)(request&, std::uint64_t);
};

constexpr std::uint64_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }
float float_of(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

constexpr dial bits_dial{"bits", UINT64_MAX, [](dice& random) { return random.bits() / 4 * 3; },
                         [](request& asked, std::uint64_t to) { asked.injected.fill(to); }};
constexpr dial top_p_dial{"top_p", bits_of(1) - 1,
                          [](dice& random) { return bits_of(random.uniform(0, 0.6)); },
                          [](request& asked, std::uint64_t to) { asked.params.top_p = float_of(to); }};
constexpr auto dials = std::to_array<dial>({
    bits_dial,
    top_p_dial,
    bits_dial,
    {"min_p", bits_of(1), [](dice& random) { return bits_of(random.log_uniform(1e-4, 0.1)); },
     [](request& asked, std::uint64_t to) { asked.params.min_p = float_of(to); }},
});

// With `proposals`, every row has top-p without top-k and flips as a proposal enters the nucleus.
enum class focus : std::uint8_t { anything, proposals };

// The requests just below the flips, or just above, and what they gave.
struct side {
  std::vector<request> requests;
  outcome expected;
};

// At a flip of top-p or min-p, the draw and the exported set must change in the same step.
bool mask_has_token(const report& got, std::size_t slot) {
  if (!got.words.contains(field::mask) || got.status[slot] != row_status::ok) return true;
  const auto token = static_cast<std::uint32_t>(got.tokens[slot]);
  return ((got.row<std::uint32_t>(field::mask, slot).at(token / 32) >> (token % 32)) & 1U) != 0;
}

class flipping_rows {
 public:
  flipping_rows(sampler baseline, std::int64_t vocab, focus aim = focus::anything)
      : baseline_(std::move(baseline)), aim_(aim) {
    dice random(vocab);
    const std::vector<std::string_view> shapes = row_shapes();
    std::vector<request> requests;
    for (std::size_t row = 0; row < row_count; ++row) {
      shaped_row made = make_row(random.pick_from(shapes), vocab, baseline_.type, random);
      requests.push_back({.params = random_params(made, random), .injected = any_bits(random)});
      if (random.chance(0.7)) requests.back().params.temperature = made.spread * requests.back().params.scale;
      if (aim == focus::proposals)
        requests.back().params = {.temperature = made.spread, .keep_ties = row % 4 == 0};
      shapes_.push_back(made.shape);
      logits_.push_back(std::move(made.logits));
    }
    bisect(requests, random);
  }

  [[nodiscard]] std::size_t flips() const {
    std::size_t count = 0;
    for (std::size_t row = 0; row < row_count; ++row) {
      count += sides_[0].expected.tokens[row] != sides_[1].expected.tokens[row] ? 1 : 0;
    }
    return count;
  }

  /// Runs `rows`, in that order, under each of `runs`. Describes the first that differs from the baseline.
  [[nodiscard]] std::string difference(const sampler& subject, const std::vector<std::size_t>& rows,
                                       const memory_layout& layout, const std::vector<query>& runs) const {
    std::vector<logit_row> logits(rows.size());
    std::ranges::transform(rows, logits.begin(), [&](std::size_t row) { return logits_[row]; });
    staged_batch batch(subject, logits, layout);
    for (const side& each : sides_) {
      std::vector<request> requests(batch.rows());
      for (std::size_t slot = 0; slot < requests.size(); ++slot) {
        requests[slot] = each.requests[rows[slot % rows.size()]];
      }
      for (query asked : runs) {
        asked.options.inject = true;
        batch.load(requests);
        const report got = staged_query(batch, asked).run();
        for (std::size_t slot = 0; slot < requests.size(); ++slot) {
          const std::size_t row = rows[slot % rows.size()];
          if (got.tokens[slot] == each.expected.tokens[row] &&
              got.status[slot] == each.expected.status[row] && mask_has_token(got, slot)) {
            continue;
          }
          return text(subject.name, ", slot ", slot, " of ", requests.size(), ", ", layout, ", ", asked,
                      "\n  gave ", got.tokens[slot], ", ", got.status[slot],
                      mask_has_token(got, slot) ? "" : ", outside its mask", "; expected ",
                      each.expected.tokens[row], describe(row), "\n  ", requests[slot].params, "\n  ",
                      requests[slot].injected, '\n');
        }
      }
    }
    return {};
  }

 private:
  [[nodiscard]] const dial& dial_of(std::size_t row) const {
    return aim_ == focus::proposals ? top_p_dial : dials[row % dials.size()];
  }

  [[nodiscard]] std::string describe(std::size_t row) const {
    return text("\n  row ", row, " (", shapes_[row], ", vocab ", logits_[row].size(), ") goes from ",
                sides_[0].expected.tokens[row], " to ", sides_[1].expected.tokens[row], " in one step of ",
                dial_of(row).name);
  }

  void bisect(std::vector<request> requests, dice& random) {
    staged_batch batch(baseline_, logits_);
    const auto run_at = [&](const std::vector<std::uint64_t>& settings) {
      for (std::size_t row = 0; row < row_count; ++row) dial_of(row).set(requests[row], settings[row]);
      return side{requests, batch.run(requests, {.launch = {.blocks_per_row = 1}, .inject = true})};
    };
    std::vector<std::uint64_t> low(row_count);
    std::vector<std::uint64_t> high(row_count);
    for (std::size_t row = 0; row < row_count; ++row) {
      high[row] = dial_of(row).most;
      // The flip found is the first after `low`. One near 0 would depend on few of the row's sums.
      low[row] = dial_of(row).start(random);
    }
    const std::vector<std::int32_t> at_low = run_at(low).expected.tokens;
    for (int halving = 0; halving < 64; ++halving) {
      std::vector<std::uint64_t> middle(row_count);
      std::ranges::transform(low, high, middle.begin(), [](auto a, auto b) { return std::midpoint(a, b); });
      const std::vector<std::int32_t> tokens = run_at(middle).expected.tokens;
      for (std::size_t row = 0; row < row_count; ++row)
        (tokens[row] == at_low[row] ? low : high)[row] = middle[row];
    }
    sides_ = {run_at(low), run_at(high)};
  }

  sampler baseline_;
  focus aim_;
  std::vector<std::string_view> shapes_;
  std::vector<logit_row> logits_;
  std::array<side, 2> sides_;
};

std::vector<std::size_t> all_rows() {
  std::vector<std::size_t> rows(row_count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<query> every_launch(backend where) {
  if (where == backend::reference) return {query{}};
  std::vector<query> runs;
  for (const int bytes : {0, 64, 1024}) {
    for (const int blocks : {0, 1, 2, 3, 4, 8, 16}) runs.push_back({.options = {.launch = {blocks, bytes}}});
  }
  return runs;
}

std::vector<query> with_stats(const dtype& type, std::int64_t seed) {
  dice random(seed);
  std::vector<query> runs{everything_from(entry::sample), {.fields = {field::mask}}};
  while (runs.size() < 8) runs.push_back(random_query(entry::sample, type, random));
  return runs;
}

std::string differences_in_placement(const flipping_rows& flipping, const sampler& subject,
                                     std::int64_t vocab) {
  const std::vector<query> two_launches{{}, {.options = {.launch = {.blocks_per_row = 3}}}};
  std::string found = flipping.difference(subject, all_rows(), {}, every_launch(subject.where));
  // With an odd stride the rows start at every alignment; the other layout aligns them all.
  found += flipping.difference(subject, all_rows(), {.offset = 1, .padding = 1 + (vocab % 2)}, two_launches);
  found += flipping.difference(subject, all_rows(), {.padding = 128 - (vocab % 128)}, two_launches);
  found += flipping.difference(subject, all_rows(), {}, with_stats(subject.type, vocab));
  if (subject.depends_on_slot) return found;

  std::vector<std::size_t> reversed = all_rows();
  std::ranges::reverse(reversed);
  // Enough rows that the library picks another launch shape.
  const std::size_t repeats = subject.where == backend::gpu ? 15 : 2;
  found += flipping.difference(subject, reversed, {.repeats = repeats}, {query{}});
  for (std::size_t row = 0; row < row_count; ++row) {
    found += flipping.difference(subject, {row}, {}, {{.options = {.as_values = true}}});
  }
  return found;
}

std::vector<std::int64_t> vocabularies(backend where) {
  if (where == backend::reference) return {300};
  return {300, 9001, 66'000};
}

}  // namespace

TEST_ON_BOTH("Tokens flip at the same bit however a row is placed, launched and reported on",
             "[invariance]") {
  const std::vector<sampler> samplers = all_samplers(where);
  const std::vector<std::int64_t> vocabs = vocabularies(where);
  const auto subject_of = [&](std::size_t index) { return samplers[index / vocabs.size()].name; };
  check_each(samplers.size() * vocabs.size(), subject_of, [&](std::size_t index) {
    const sampler& subject = samplers[index / vocabs.size()];
    const std::int64_t vocab = vocabs[index % vocabs.size()];
    const flipping_rows flipping(subject, vocab);
    if (flipping.flips() < row_count / 3)
      throw std::runtime_error(text("only ", flipping.flips(), " rows of ", vocab, " tokens flip"));
    const std::string differences = differences_in_placement(flipping, subject, vocab);
    if (!differences.empty()) throw std::runtime_error(differences);
  });
}

// Without the kept set among the outputs, a proposal is judged by a bracket with a margin and not by the
// cutoff.
TEST_ON_BOTH("A proposal enters the nucleus at the same bit with and without the cutoff",
             "[invariance][proposals]") {
  const std::vector<query> runs{{.fields = {field::mask}}, {}, {.options = {.launch = {2, 1}}}};
  for (const sampler& subject : {sampler_for<__nv_bfloat16>(where), sampler_for<float>(where)}) {
    for (const std::int64_t vocab : {301, 1000, where == backend::gpu ? 20'011 : 70}) {
      const flipping_rows flipping(subject, vocab, focus::proposals);
      const std::string differences = flipping.difference(subject, all_rows(), {}, runs);
      INFO(text(subject.name, ", vocab ", vocab, '\n', differences));
      CHECK(flipping.flips() >= row_count / 4);
      CHECK(differences.empty());
    }
  }
}

TEST_CASE("Tokens flip at the same bit under every policy", "[invariance][gpu]") {
  require_gpu();
  for (const sampler& library :
       {sampler_for<float>(backend::gpu), sampler_for<__nv_bfloat16>(backend::gpu)}) {
    for (const std::int64_t vocab : {77, 4097, 151'936}) {
      const flipping_rows flipping(library, vocab);
      CHECK(flipping.flips() >= row_count / 3);
      std::string differences;
      for (const sampler& retuned : retuned_samplers()) {
        if (retuned.type.name != library.type.name) continue;
        differences += flipping.difference(retuned, all_rows(), {}, every_launch(backend::gpu));
      }
      INFO(differences);
      CHECK(differences.empty());
    }
  }
}

}  // namespace logitkit::test
