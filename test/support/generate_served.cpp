#include "support/generate_served.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace logitkit::test {
namespace {

class feature_maker {
 public:
  feature_maker(served_request& request, float spread, std::int32_t max_length, dice& random)
      : request_(request),
        random_(random),
        spread_(spread),
        step_(static_cast<float>(std::clamp(double{spread} * request.params.scale, 1e-40, 1e24))),
        max_length_(max_length),
        best_(best_tokens(request.rows.front(), std::max(max_length, 8))) {}

  void add(const feature_mix& mix) {
    const auto sometimes = [&](double chance, void (feature_maker::*make)()) {
      if (random_.chance(chance)) std::invoke(make, this);
    };
    if (mix.penalties + mix.phrases + mix.stopping > 0) sometimes(0.95, &feature_maker::history);
    sometimes(mix.dense_bias, &feature_maker::dense_bias);
    sometimes(mix.sparse_bias, &feature_maker::sparse_bias);
    sometimes(mix.penalties, &feature_maker::penalties);
    if (request_.has_penalties()) sometimes(mix.raising, &feature_maker::raise);
    sometimes(mix.grammar, &feature_maker::grammar);
    sometimes(mix.lists, &feature_maker::token_lists);
    sometimes(mix.phrases, &feature_maker::phrase_bans);
    sometimes(mix.stopping, &feature_maker::stopping);
    sometimes(mix.idle, &feature_maker::idle);
    sometimes(mix.faults, &feature_maker::bad_value);
    sometimes(mix.faults, &feature_maker::break_something);
  }

 private:
  std::int32_t between(std::int64_t low, std::int64_t high) {
    return static_cast<std::int32_t>(random_.between(low, high));
  }
  std::int32_t any_token() {
    const std::int32_t token = between(0, request_.vocab() - 1);
    return random_.chance(0.1) ? random_.pick({0, static_cast<std::int32_t>(request_.vocab() - 1)}) : token;
  }
  std::int32_t likely_token() {
    return best_[random_.log_between(1, std::min<std::int64_t>(std::ssize(best_), 8)) - 1];
  }

  token_list tokens(std::int64_t count) {
    token_list made(count);
    const std::int32_t kind = between(0, 4);
    const std::int32_t first = any_token();
    for (std::int64_t i = 0; i < count; ++i) {
      if (kind == 0) made[i] = best_[i % std::ssize(best_)];
      if (kind == 1) made[i] = likely_token();
      if (kind == 2) made[i] = best_[random_.log_between(1, std::ssize(best_)) - 1];
      if (kind == 3) made[i] = static_cast<std::int32_t>((first + i) % request_.vocab());
      if (kind == 4) made[i] = random_.chance(0.2) ? likely_token() : any_token();
    }
    return made;
  }

  // Each is the end of the history and one more token, or misses that by a token.
  token_list phrases() {
    const token_list& history = request_.history;
    token_list made;
    for (std::int64_t left = random_.log_between(1, random_.pick({4, 4, 300})); left > 0; --left) {
      const std::int32_t shared =
          between(0, std::min<std::int64_t>(std::ssize(history), random_.pick({2, 4, 40})));
      if (random_.chance(0.1)) made.push_back(random_.pick({phrase_separator, any_token()}));
      made.insert(made.end(), history.end() - shared, history.end());
      if (shared > 0 && random_.chance(0.3)) made[made.size() - between(1, shared)] = any_token();
      made.push_back(random_.chance(0.7) ? likely_token() : any_token());
      if (left > 1 || random_.chance(0.3)) made.push_back(phrase_separator);
    }
    return made;
  }

  void history() {
    const std::int32_t length =
        random_.chance(0.1) ? max_length_ - random_.pick({1, 1, 0}) : between(0, max_length_ - 1);
    request_.history = tokens(length);
    if (random_.chance(0.8))
      request_.prompt_length = random_.pick({0, between(0, length), std::max(length - 2, 0)});
    for (std::int32_t* start :
         {&request_.repetition_start, &request_.presence_start, &request_.frequency_start}) {
      if (random_.chance(0.4)) *start = random_.pick({-1, 0, 0, between(0, length + 2), INT32_MAX});
    }
    if (random_.chance(0.2)) return;
    request_.logprobs.resize(length);
    std::ranges::generate(request_.logprobs, [&] { return random_.uniform(-5, 0); });
  }

  void dense_bias() { request_.bias = random_bias({"", request_.rows.front(), spread_}, random_); }

  void sparse_bias() {
    request_.biased_tokens = tokens(random_.log_between(1, random_.pick({8, 300, 3000})));
    if (random_.chance(0.4)) std::ranges::sort(request_.biased_tokens);
    const float size = step_ * random_.pick({0.3F, 3.0F, 40.0F});
    request_.bias_values.resize(request_.biased_tokens.size());
    std::ranges::generate(request_.bias_values,
                          [&] { return random_.chance(0.03) ? -inf : size * random_.normal(); });
  }

  void penalties() {
    if (random_.chance(0.7)) request_.repetition = random_.pick({1.1F, 2.0F, random_.log_uniform(1, 1000)});
    if (random_.chance(0.6)) request_.presence = step_ * random_.pick({1.0F, random_.log_uniform(0.01, 100)});
    if (random_.chance(0.6)) request_.frequency = step_ * random_.pick({1.0F, random_.log_uniform(1e-4, 10)});
  }

  // Never as far as +inf, which has a test of its own.
  void raise() {
    const auto is_huge = [&](float x) {
      return std::isfinite(x) && double{std::abs(x)} * request_.params.scale > 1e36;
    };
    const auto has_huge = [&](const logit_row& row) { return std::ranges::any_of(row, is_huge); };
    if (random_.chance(0.5) && std::ranges::none_of(request_.rows, has_huge))
      request_.repetition = random_.uniform(0.25, 1);
    if (random_.chance(0.5)) request_.presence = -step_ * random_.log_uniform(0.1, 30);
    if (random_.chance(0.5)) request_.frequency = -step_ * random_.log_uniform(0.01, 3);
  }

  void grammar() {
    while (request_.grammar.size() < request_.rows.size()) {
      token_list mask = mask_of(request_.vocab(), tokens(random_.log_between(1, 400)));
      const std::int32_t kind = between(0, 2);
      for (std::int32_t& word : mask) {
        if (kind == 0) word = static_cast<std::int32_t>(random_.bits());
        if (kind == 1 && request_.vocab() > 400) word = ~word;
      }
      request_.grammar.push_back(mask);
    }
  }

  void token_lists() {
    if (random_.chance(0.4)) request_.allowed = tokens(random_.log_between(1, 2000));
    if (random_.chance(0.7))
      request_.banned = tokens(random_.log_between(1, std::min<std::int64_t>(request_.vocab(), 2000)));
  }

  void phrase_bans() {
    if (random_.chance(0.6)) request_.banned_sequences = phrases();
    if (random_.chance(0.6))
      request_.no_repeat_ngram = random_.pick({1, 2, 2, 3, 4, between(1, 40), INT32_MAX});
  }

  void stopping() {
    const std::int32_t generated = static_cast<std::int32_t>(request_.history.size()) - request_.prompt();
    if (random_.chance(0.7)) request_.end_ids = tokens(random_.pick({1, 1, 2, 3, 40}));
    if (random_.chance(0.6)) request_.stop_sequences = phrases();
    if (random_.chance(0.4)) request_.min_new_tokens = generated + between(0, 1);
    if (random_.chance(0.4)) request_.max_new_tokens = generated + random_.pick({0, 1, 1, 2});
  }

  void idle() {
    using enum finish_reason;
    const std::int32_t kind = between(0, 2);
    if (kind == 0) request_.skip = true;
    if (kind == 1) request_.row_count = between(0, std::ssize(request_.rows));
    if (kind == 2) request_.finish = random_.pick({error, end_id, stop_sequence, length});
  }

  void bad_value() {
    const std::int32_t kind = between(0, 6);
    const std::int32_t negative = random_.pick({-2, INT32_MIN});
    const float not_finite = random_.pick({inf, not_a_number});
    if (kind == 0) spoil(request_.params, random_);
    if (kind == 1) request_.repetition = random_.pick({0.0F, -1.0F, not_finite});
    if (kind == 2) *random_.pick({&request_.presence, &request_.frequency}) = not_finite;
    if (kind == 3) {
      *random_.pick({&request_.no_repeat_ngram, &request_.min_new_tokens, &request_.max_new_tokens,
                     &request_.row_count}) = negative;
    }
    if (kind == 4) {
      request_.biased_tokens.push_back(any_token());
      request_.bias_values.push_back(not_finite);
    }
    if (kind < 5) return;
    token_list& list = request_.*random_.pick_from(all_lists);
    list.insert(list.begin() + between(0, std::ssize(list)),
                random_.pick({negative, static_cast<std::int32_t>(request_.vocab()), INT32_MAX}));
    request_.bias_values.resize(request_.biased_tokens.size());
  }

  void break_something() {
    request_.broken = static_cast<damage>(between(1, static_cast<std::int64_t>(damage::prompt_length)));
    request_.excess = random_.pick({0, -1, INT32_MAX, INT32_MIN});
    request_.broken_list = random_.pick_from(all_lists);
  }

  served_request& request_;
  dice& random_;
  float spread_;
  float step_;  // About how far apart the scaled logits are.
  std::int32_t max_length_;
  token_list best_;
};

}  // namespace

token_list best_tokens(const logit_row& logits, std::size_t count) {
  token_list ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto end = ids.begin() + static_cast<std::ptrdiff_t>(std::min(count, ids.size()));
  std::ranges::partial_sort(ids, end, {}, [&](std::int32_t id) {
    return std::pair(std::isnan(logits[id]) ? inf : -logits[id], id);
  });
  return {ids.begin(), end};
}

feature_mix feature_mix::any(dice& random) {
  const auto often = [&] { return random.pick({0.0, 0.4, 0.4, 0.9}); };
  return {.dense_bias = random.pick({0.0, 0.0, 0.5}),
          .sparse_bias = often(),
          .penalties = often(),
          .raising = random.pick({0.0, 0.4}),
          .grammar = often() / 2,
          .lists = often() / 2,
          .phrases = often(),
          .stopping = often(),
          .idle = random.pick({0.0, 0.2}),
          .faults = random.pick({0.0, 0.0, 0.12})};
}

float add_rows(served_request& request, const dtype& type, input_kind kind, std::int64_t vocab,
               std::int64_t count, dice& random) {
  const std::string_view usual = random.pick_from(row_shapes());
  float spread = 1;
  for (std::int64_t index = 0; index < count; ++index) {
    shaped_row row =
        make_row(random.chance(0.03) ? random.pick({"NaN", "+inf", "all -inf"}) : usual, vocab, type, random);
    if (kind == input_kind::probabilities) make_probabilities(row, type, random);
    if (index == 0) {
      request.params = random_params(row, random);
      spread = row.spread;
    }
    request.rows.push_back(std::move(row.logits));
  }
  request.state = any_state(random);
  return spread;
}

void add_features(served_request& request, float spread, std::int32_t max_length, const feature_mix& mix,
                  dice& random) {
  feature_maker(request, spread, max_length, random).add(mix);
}

}  // namespace logitkit::test
