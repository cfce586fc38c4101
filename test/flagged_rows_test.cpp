// A flagged row gets its placeholders from every call, and its neighbours get what they would without it.
#include <algorithm>
#include <cmath>
#include <functional>

#include "support/describe.hpp"
#include "support/test_on_both.hpp"

namespace logitkit::test {
namespace {

constexpr std::int32_t vocab = 70;
constexpr std::size_t flagged = 1;

struct three_rows {
  std::vector<logit_row> logits{3, logit_row(vocab, 1)};
  input_form form{.bias = {3, logit_row(vocab, 0)}};
  std::vector<request> requests = like_requests(3, {.top_k = 50});
  target_lists targets{.tokens = {5, 5, 5}};
};

struct flaw {
  const char* name;
  row_status status;
  std::function<void(three_rows&)> apply;
};

std::vector<flaw> flaws_for(entry which) {
  using enum row_status;
  const auto bad_scale = [](three_rows& rows) { rows.requests[flagged].params.scale = -1; };
  const auto nan_logit = [](three_rows& rows) { rows.logits[flagged].back() = not_a_number; };
  const auto nan_bias = [](three_rows& rows) { rows.form.bias[flagged].back() = not_a_number; };
  const auto all_banned = [](three_rows& rows) { rows.form.bias[flagged].assign(vocab, -inf); };
  const auto both = [](auto first, auto second) {
    return [=](three_rows& rows) {
      first(rows);
      second(rows);
    };
  };
  std::vector<flaw> flaws{
      {"a bad scale and a NaN", bad_parameter, both(bad_scale, nan_logit)},
      {"a NaN in logits and bias", bad_logit, both(nan_logit, nan_bias)},
      {"a banned NaN", bad_logit, both(nan_logit, all_banned)},
      {"a NaN among bans", bad_bias, both(all_banned, nan_bias)},
      {"a bias of +inf", bad_bias, [](three_rows& rows) { rows.form.bias[flagged][33] = inf; }},
      {"a bias that overflows", bad_bias,
       [](three_rows& rows) {
         rows.requests[flagged].params.scale = 3e38F;
         rows.form.bias[flagged].front() = 3e38F;
       }},
      {"all banned", nothing_to_draw, all_banned}};
  if (which != entry::score) return flaws;

  const auto with_cutoff = [](kept_cutoff cutoff) {
    return [=](three_rows& rows) { rows.targets.cutoffs = {{1, 49}, cutoff, {1, 49}}; };
  };
  // The neighbours' sets are the ones that their filters leave.
  const auto only_past_the_end = [](three_rows& rows) {
    rows.targets.mask = {-1, 0x3FFFF, 0, 0, 0, ~0x3F, -1, 0x3FFFF, 0};
  };
  flaws.insert(
      flaws.end(),
      {{"token -1", bad_parameter, [](three_rows& rows) { rows.targets.tokens[flagged] = -1; }},
       {"a token past the end", bad_parameter,
        both(nan_logit, [](three_rows& rows) { rows.targets.tokens[flagged] = vocab; })},
       {"a NaN cutoff", bad_parameter, with_cutoff({not_a_number, 5})},
       {"an ignored, bad filter", bad_parameter,
        both(with_cutoff({1, 5}), [](three_rows& rows) { rows.requests[flagged].params.min_p = 2; })},
       {"a flagged row's cutoff", nothing_to_draw, with_cutoff({inf, -1})},
       {"an empty mask", nothing_to_draw, only_past_the_end}});
  return flaws;
}

report ask(const sampler& subject, const three_rows& rows, const query& asked) {
  staged_batch batch(subject, rows.logits, {}, rows.form);
  batch.load(rows.requests);
  return staged_query(batch, asked, rows.targets).run();
}

bool holds_placeholders(const report& got, field which, entry call) {
  const std::vector<float> floats = got.row<float>(which, flagged);
  const std::vector<std::int32_t> integers = got.row<std::int32_t>(which, flagged);
  const auto all_are = [&](std::int32_t value) {
    return std::ranges::count(integers, value) == std::ssize(integers);
  };
  if (which == field::rank || which == field::mask || which == field::size) return all_are(0);
  if (which == field::top_ids) return all_are(-1);
  if (which == field::cutoff) return floats.front() == inf && integers.back() == -1;

  const auto padding = floats.begin() + std::min<std::ptrdiff_t>(vocab, std::ssize(floats));
  const float filler = which == field::values && call == entry::softmax ? 0 : -inf;
  return std::all_of(floats.begin(), padding, [](float value) { return std::isnan(value); }) &&
         std::all_of(padding, floats.end(), [&](float value) { return value == filler; });
}

std::string complaints(const report& got, const report& healthy, entry which, row_status status) {
  std::string said;
  if (got.status != std::vector{row_status::ok, status, row_status::ok}) {
    said += text(" statuses ", got.status[0], ' ', got.status[1], ' ', got.status[2], ';');
  }
  if (which == entry::sample && got.tokens != std::vector{healthy.tokens[0], 0, healthy.tokens[2]})
    said += " tokens;";
  for (const auto& output : got.words) {
    const field each = output.first;
    if (!holds_placeholders(got, each, which)) said += text(" placeholder of ", to_string(each), ';');
    for (const std::size_t neighbour : {flagged - 1, flagged + 1}) {
      if (got.row<std::uint32_t>(each, neighbour) == healthy.row<std::uint32_t>(each, neighbour)) continue;
      said += text(' ', to_string(each), " of row ", neighbour, ';');
    }
  }
  return said;
}

}  // namespace

TEST_ON_BOTH("A flagged row gets placeholders from every call, and spares its neighbours",
             "[errors][queries]") {
  const std::vector<launch_options> launches = launch_shapes(where);
  for (const entry which : all_entries) {
    query asked = everything_from(which);
    asked.values = {.type = dense_type::bf16, .padding = 3, .extra_columns = 2};
    asked.processed = {.padding = 1, .extra_columns = 1};
    std::string failures;
    for (std::size_t turn = 0; const sampler& subject : plain_samplers(where)) {
      const report healthy = ask(subject, {}, asked);
      for (const flaw& each : flaws_for(which)) {
        three_rows rows;
        each.apply(rows);
        asked.options.launch = launches[turn++ % launches.size()];
        const std::string heading = text(subject.name, ", ", asked.options.launch, ", ", each.name, ':');
        INFO(heading);
        const std::string wrong = complaints(ask(subject, rows, asked), healthy, which, each.status);
        if (!wrong.empty() && failures.size() < 1500) failures += heading + wrong + '\n';
      }
    }
    INFO(text(to_string(which), '\n', failures));
    CHECK(failures.empty());
  }
}

TEST_ON_BOTH("A negative probability flags its row, and all zeros leave nothing to draw",
             "[errors][queries]") {
  three_rows rows{.form = {input_kind::probabilities}};
  rows.logits[0][40] = -1;
  rows.logits[1][40] = -0.0F;
  rows.logits[2].assign(vocab, 0);
  for (const sampler& subject : plain_samplers(where)) {
    for (const entry which : all_entries) {
      INFO(text(subject.name, ", ", to_string(which)));
      CHECK(ask(subject, rows, everything_from(which)).status ==
            std::vector{row_status::bad_logit, row_status::ok, row_status::nothing_to_draw});
    }
  }
}

}  // namespace logitkit::test
