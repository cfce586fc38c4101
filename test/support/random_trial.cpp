#include <algorithm>

#include "support/trial.hpp"

namespace logitkit::test {
namespace {

// Moving a parameter to a boundary sorts the row once more.
constexpr std::int64_t most_vocab_for_boundaries = 300'000;

run_options random_options(bool as_values, dice& random) {
  return {.launch = random_launch(random),
          .advance = random.chance(0.8),
          .purpose = random.pick({random_purpose::sample, random_purpose::draft}),
          .as_values = as_values};
}

// Another build, order and layout, none of which may change a bit.
placement another_placement(const trial& made, dice& random) {
  placement place{made.subject, random_layout(random), made.placements.front().rows};
  place.subject = equivalent_build(made.subject, random);
  if (!made.subject.depends_on_slot) {
    std::ranges::reverse(place.rows);
    if (random.chance(0.3)) place.rows.resize(random.between(1, std::ssize(place.rows)));
  }
  for (const entry which : all_entries)
    place.queries.push_back(random_query(which, made.subject.type, random));
  return place;
}

}  // namespace

sampler equivalent_build(const sampler& subject, dice& random) {
  if (subject.where != backend::gpu || subject.name != subject.type.name) return subject;
  std::vector<sampler> builds = retuned_samplers();
  std::erase_if(builds, [&](const sampler& each) { return each.type.name != subject.type.name; });
  return builds.empty() ? subject : random.pick_from(builds);
}

std::vector<query> query_every_call(const dtype& type, dice& random) {
  std::vector<query> queries;
  const auto add = [&](entry which, bool in_full) -> query& {
    query& added = queries.emplace_back(random_query(which, type, random));
    if (in_full) added.fields = everything_from(which).fields;
    return added;
  };
  add(entry::sample, true);
  add(entry::sample, false).fields.clear();
  add(entry::sample, false);
  for (const kept_source kept : {kept_source::filters, kept_source::own_mask, kept_source::own_cutoff}) {
    add(entry::score, random.chance(0.5)).kept = kept;
  }
  for (const kept_source kept : {kept_source::filters, kept_source::other_mask, kept_source::other_cutoff}) {
    query& added = add(entry::score, random.chance(0.7));
    added.kept = kept;
    added.scores_drawn = false;
  }
  add(entry::top_k, false);
  add(entry::softmax, random.chance(0.3)).fields.insert(field::values);
  add(entry::log_softmax, false);
  // In fp32, to be compared with the bits of single log-probs.
  query& dense = add(entry::log_softmax, false);
  dense.fields.insert(field::values);
  dense.values.type = dense_type::f32;
  if (type.size != sizeof(float)) dense.values.in_place = false;
  return queries;
}

trial random_query_trial(const sampler& subject, std::uint64_t seed, const trial_size& size) {
  trial made = random_trial(subject, seed, size);
  made.runs.clear();
  dice random(~seed);
  // Plain rows have routes of their own, and stages that must agree.
  const bool all_plain = random.chance(0.15);
  for (row_params& params : made.params) {
    if (all_plain || random.chance(0.25))
      params = {.temperature = all_plain ? 1 : random.pick({1.0F, params.temperature})};
  }
  made.place(query_every_call(subject.type, random));
  made.placements.push_back(another_placement(made, random));
  return made;
}

trial random_trial(const sampler& subject, std::uint64_t seed, const trial_size& size) {
  dice random(seed);
  trial made(subject, seed, random_layout(random));
  const std::int64_t vocab = random_vocab(size, random);
  const std::int64_t room = std::clamp<std::int64_t>(size.most_logits / vocab, 2, size.most_rows);
  const std::int64_t rows = random.chance(0.1) ? random.between(1, room) : room;
  const bool shared_params = random.chance(0.15);
  const std::vector<std::string_view> shapes = row_shapes();

  for (std::int64_t slot = 0; slot < rows; ++slot) {
    const std::string_view shape =
        random.chance(0.04) ? random.pick({"NaN", "+inf", "all -inf"}) : random.pick_from(shapes);
    made.rows.push_back(make_row(shape, vocab, subject.type, random));
  }
  made.form = random_form(made.rows, subject.type, random);
  if (!size.has_bias) made.form.bias.clear();

  for (std::int64_t slot = 0; const shaped_row& row : made.rows) {
    row_params params = shared_params && slot > 0 ? made.params.front() : random_params(row, random);
    if (!shared_params) {
      if (vocab <= most_vocab_for_boundaries && random.chance(0.25)) {
        move_to_boundary(params, subject, row.logits, slot, made.form, random);
      }
      if (random.chance(0.02)) spoil(params, random);
    }
    made.params.push_back(params);
    ++slot;
  }

  for (const probe aim :
       {probe::philox, probe::philox, probe::philox, probe::last_kept, probe::first_dropped,
        probe::last_kept_by_fallback, probe::first_dropped_by_fallback, probe::all_zeros, probe::all_ones}) {
    made.runs.push_back({aim, random_options(shared_params, random)});
  }
  return made;
}

}  // namespace logitkit::test
