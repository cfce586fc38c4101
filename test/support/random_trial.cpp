#include <algorithm>
#include <utility>

#include "support/trial.hpp"

namespace logitkit::test {
namespace {

constexpr std::int64_t most_rows = 40;

// Moving a parameter to a boundary sorts the row once more.
constexpr std::int64_t most_vocab_for_boundaries = 300'000;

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

run_options random_options(bool as_values, dice& random) {
  return {.launch = {.blocks_per_row = static_cast<int>(
                         random.chance(0.8) ? random.pick({0, 0, 1, 2, 3, 4, 8, 16}) : random.between(1, 16)),
                     .max_summary_bytes = random.pick({0, 0, 0, 0, 1, 64, 1024, 5000})},
          .advance = random.chance(0.8),
          .purpose = random.pick({random_purpose::sample, random_purpose::draft}),
          .as_values = as_values};
}

}  // namespace

trial random_trial(const sampler& subject, std::uint64_t seed, const trial_size& size) {
  dice random(seed);
  trial made(subject, seed, random_layout(random));
  const std::int64_t vocab = random_vocab(size, random);
  const std::int64_t room = std::clamp<std::int64_t>(size.most_logits / vocab, 2, most_rows);
  const std::int64_t rows = random.chance(0.1) ? random.between(1, room) : room;
  const bool shared_params = random.chance(0.15);
  const std::vector<std::string_view> shapes = row_shapes();

  for (std::int64_t slot = 0; slot < rows; ++slot) {
    const std::string_view shape =
        random.chance(0.04) ? random.pick({"NaN", "+inf", "all -inf"}) : random.pick_from(shapes);
    shaped_row row = make_row(shape, vocab, subject.type, random);
    row_params params = shared_params && slot > 0 ? made.params.front() : random_params(row, random);
    if (!shared_params) {
      if (vocab <= most_vocab_for_boundaries && random.chance(0.25)) {
        move_to_boundary(params, subject, row.logits, slot, random);
      }
      if (random.chance(0.02)) spoil(params, random);
    }
    made.rows.push_back(std::move(row));
    made.params.push_back(params);
  }

  for (const probe aim :
       {probe::philox, probe::philox, probe::philox, probe::last_kept, probe::first_dropped,
        probe::last_kept_by_fallback, probe::first_dropped_by_fallback, probe::all_zeros, probe::all_ones}) {
    made.runs.push_back({aim, random_options(shared_params, random)});
  }
  return made;
}

}  // namespace logitkit::test
