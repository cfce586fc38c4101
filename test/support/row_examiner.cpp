#include "support/row_examiner.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <future>
#include <utility>

#include "support/bounds.hpp"
#include "support/describe.hpp"

namespace logitkit::test {

using reference::ranked_softmax;

// The checks of one answer. Each returns what is wrong, or nothing.
class row_examiner::inspection {
 public:
  inspection(row_examiner& row, const row_answer& answer, row_status status)
      : row_(row),
        answer_(answer),
        asked_(answer.asked),
        is_flagged_(status != row_status::ok),
        of_(asked_.which <= entry::score ? asked_.of : stage::final) {
    const reference::distribution& expected = row.judge_.expected();
    if (is_flagged_) {
      stand_in_ = expected.over({});
    } else if (asked_.which == entry::top_k) {
      stand_in_ = expected.over(expected.ranking());
    } else if (asked_.kept >= kept_source::other_mask) {
      stand_in_ =
          expected.over(expected.kept_for(answer.targets.view(), static_cast<std::int64_t>(answer.slot)));
    }
  }

  [[nodiscard]] std::string check(field which) {
    field_ = which;
    switch (which) {
      case field::raw_logprob:
        return check_log_prob(stage::raw);
      case field::tempered_logprob:
        return check_log_prob(stage::tempered);
      case field::final_logprob:
        return check_log_prob(stage::final);
      case field::rank:
        return check_integers({at(of_).rank(token())});
      case field::entropy:
        return check_scalar(quantity::entropy, at(of_).entropy());
      case field::log_sum_exp:
        return check_scalar(quantity::log_sum_exp, at(of_).log_sum_exp());
      case field::top_ids:
        return check_integers(top_ids());
      case field::top_values:
        return check_top_values();
      case field::mask:
        return check_integers(at(stage::final).mask());
      case field::size:
        return check_integers({static_cast<std::int32_t>(at(stage::final).ranking().size())});
      case field::cutoff:
        return check_cutoff();
      case field::values:
        return check_values();
      default:
        return check_processed();
    }
  }

 private:
  [[nodiscard]] bool stands_in_for(stage which) const {
    return stand_in_ && (is_flagged_ || which == stage::final);
  }

  [[nodiscard]] const ranked_softmax& at(stage which) const {
    return stand_in_ && stands_in_for(which) ? *stand_in_ : row_.at(which);
  }

  [[nodiscard]] std::int32_t token() const {
    return asked_.which == entry::score ? answer_.targets.tokens[answer_.slot] : row_.drawn();
  }

  template <class T>
  [[nodiscard]] std::vector<T> got() const {
    return answer_.got.row<T>(field_, answer_.slot);
  }

  [[nodiscard]] std::int32_t vocab() const {
    return static_cast<std::int32_t>(row_.judge_.expected().raw().size());
  }

  // Null for what no other query is sure to report too.
  sightings* earlier(quantity what, stage which, dense_type type = dense_type::f32) {
    if (stands_in_for(which)) return nullptr;
    sightings& found = row_.seen_[{what, row_.equivalent(which), type}];
    const std::size_t count = what < quantity::entropy ? vocab() : 1;
    found.values.resize(count, not_a_number);
    found.query_indices.resize(count);
    return &found;
  }

  [[nodiscard]] std::string check_value(float value, const bounds& allowed, sightings* seen = nullptr,
                                        std::int32_t index = 0) const {
    if (!allowed.hold(value)) return text("gave ", value, ", allowed ", allowed.describe());
    // A finished row scores any target, even one outside the vocabulary.
    if (seen == nullptr || index < 0 || index >= std::ssize(seen->values)) return {};
    float& before = seen->values[index];
    if (std::isnan(before)) {
      before = value;
      seen->query_indices[index] = static_cast<std::uint8_t>(answer_.query_index);
    }
    if (std::bit_cast<std::uint32_t>(before) == std::bit_cast<std::uint32_t>(value)) return {};
    return text("gave ", value, ", but query ", int{seen->query_indices[index]}, " gave other bits, ",
                before);
  }

  [[nodiscard]] std::string about(std::int32_t token, const std::string& wrong) const {
    return wrong.empty() ? wrong : text("token ", row_.judge_.describe_token(token), ' ', wrong);
  }

  std::string check_log_prob(stage which) {
    return about(token(), check_value(got<float>().front(), bounds::of_log_prob(at(which).log_prob(token())),
                                      earlier(quantity::log_prob, which), token()));
  }

  std::string check_scalar(quantity what, double expected) {
    return check_value(got<float>().front(), bounds::of_log_prob(expected), earlier(what, of_));
  }

  [[nodiscard]] std::string check_integers(const std::vector<std::int32_t>& expected) const {
    const std::vector<std::int32_t> values = got<std::int32_t>();
    const auto [wrong, right] = std::ranges::mismatch(values, expected);
    if (wrong == values.end()) return {};
    const std::string said = text("element ", wrong - values.begin(), " of ", values.size(), " is ");
    if (field_ == field::mask) return text(said, std::hex, std::showbase, *wrong, ", not ", *right);
    if (field_ != field::top_ids) return about(token(), text("gave ", *wrong, ", not ", *right));
    return text(said, row_.judge_.describe_token(*wrong), ", not ", row_.judge_.describe_token(*right));
  }

  [[nodiscard]] std::vector<std::int32_t> top_ids() const {
    const auto ranking = at(of_).ranking();
    std::vector<std::int32_t> ids(asked_.n, -1);
    std::copy_n(ranking.begin(), std::min(ids.size(), ranking.size()), ids.begin());
    return ids;
  }

  std::string check_top_values() {
    const std::vector<float> values = got<float>();
    const ranked_softmax& source = at(of_);
    sightings* const seen = earlier(quantity::log_prob, of_);
    const auto check_place = [&](float value, std::int32_t id) {
      if (id < 0)
        return check_value(value, bounds::exactly(is_flagged_ ? double{not_a_number} : log_of_zero));
      if (asked_.which == entry::top_k) return check_value(value, bounds::exactly(source.logit(id)));
      return check_value(value, bounds::of_log_prob(source.log_prob(id)), seen, id);
    };
    for (std::size_t place = 0; const std::int32_t id : top_ids()) {
      const std::string wrong = about(id, check_place(values[place], id));
      if (!wrong.empty()) return text("place ", place, ": ", wrong);
      ++place;
    }
    return {};
  }

  [[nodiscard]] std::string check_cutoff() const {
    const kept_cutoff cutoff{got<float>().front(), got<std::int32_t>().back()};
    const kept_cutoff expected = at(stage::final).cutoff();
    if (cutoff == expected) return {};
    return text("gave ", cutoff.logit, " at ", cutoff.token, ", not ", expected.logit, " at ",
                expected.token);
  }

  template <class Allowed>
  std::string check_dense(sightings* seen, float padding, Allowed allowed_for) const {
    const std::vector<float> values = got<float>();
    const std::int32_t tokens = vocab();
    // The longest rows would keep a whole case waiting for one thread, so others take a stretch each.
    constexpr std::int32_t stretch = 1 << 19;
    const auto columns = static_cast<std::int32_t>(values.size());
    const auto check_from = [&](std::int32_t begin) {
      std::pair<std::size_t, std::string> found;
      for (std::int32_t column = begin; column < std::min(begin + stretch, columns); ++column) {
        const std::string wrong = column < tokens
                                      ? check_value(values[column], allowed_for(column), seen, column)
                                      : check_value(values[column], bounds::exactly(padding));
        if (!wrong.empty() && found.first++ == 0) found.second = about(column, wrong);
      }
      return found;
    };
    std::vector<std::future<decltype(check_from(0))>> others;
    for (std::int32_t begin = stretch; begin < columns; begin += stretch)
      others.push_back(std::async(std::launch::async, check_from, begin));
    auto [count, first] = check_from(0);
    for (auto& other : others) {
      const auto [more, wrong] = other.get();
      if (count == 0) first = wrong;
      count += more;
    }
    return count == 0 ? first : text(count, " wrong columns, the first ", first);
  }

  std::string check_values() {
    const ranked_softmax& source = at(stage::final);
    const dense_type type = asked_.values.type;
    if (asked_.which == entry::softmax) {
      return check_dense(earlier(quantity::probability, stage::final, type), 0,
                         [&](std::int32_t id) { return bounds::of_probability(source.log_prob(id), type); });
    }
    return check_dense(earlier(quantity::log_prob, stage::final, type), -inf,
                       [&](std::int32_t id) { return bounds::of_log_prob(source.log_prob(id), type); });
  }

  std::string check_processed() {
    const ranked_softmax& source = at(stage::final);
    const dense_type type = asked_.processed.type;
    const double shift = is_flagged_ ? 0 : shift_of_processed(source, type);
    const bool is_exact = shift == 0 && source.temperature() == 1;
    return check_dense(earlier(quantity::processed_logit, stage::final, type), -inf, [&](std::int32_t id) {
      const double expected = source.processed_logit(id, shift);
      return is_exact ? bounds::exactly(expected).in(type) : bounds::of_quotient(expected, type);
    });
  }

  // A top that is within rounding of overflow may be shifted or not, and its own output tells which.
  [[nodiscard]] double shift_of_processed(const ranked_softmax& source, dense_type type) const {
    const std::int32_t top = source.ranking().front();
    const double share = std::abs(source.processed_logit(top, 0)) / reference::largest_finite(type);
    if (source.temperature() == 1 || std::abs(share - 1) > 1e-6) return source.shift(type);
    return got<float>()[top] == 0 ? source.logit(top) : 0;
  }

  row_examiner& row_;
  const row_answer& answer_;
  const query& asked_;
  bool is_flagged_;
  stage of_;
  field field_{};
  // Replaces the final stage where the filters do not decide it, and every stage of a flagged row.
  std::optional<ranked_softmax> stand_in_;
};

row_examiner::row_examiner(const judge& expected, const token_bits& bits)
    : judge_(expected),
      bits_(bits),
      is_unprocessed_(std::ranges::equal(expected.expected().raw(), expected.expected().biased())) {}

const ranked_softmax& row_examiner::at(stage which) {
  if (!stages_.contains(which)) stages_.emplace(which, judge_.expected().at(which));
  return stages_.at(which);
}

stage row_examiner::equivalent(stage which) const {
  const row_params& params = judge_.expected().params();
  const bool is_filtered = has_top_k(judge_.expected()) || params.top_p < 1 || params.min_p > 0;
  if (which == stage::final && is_filtered && params.temperature != 0) return stage::final;
  return which == stage::raw || (params.temperature == 1 && is_unprocessed_) ? stage::raw : stage::tempered;
}

std::optional<fault> row_examiner::examine_draw(const row_answer& answer) {
  const std::int32_t token = answer.got.tokens[answer.slot];
  const auto wrong_token = [&](const std::string& why) {
    return fault{"token", text("gave ", judge_.describe_token(token), ", ", why, "\n  ", bits_)};
  };
  if (drawn_) {
    if (token == *drawn_) return std::nullopt;
    return wrong_token("but the first call gave " + judge_.describe_token(*drawn_));
  }
  const reference::distribution& expected = judge_.expected();
  drawn_ = judge_.allows(token, bits_) ? token : expected.draw(bits_);
  if (token != *drawn_) return wrong_token("not " + judge_.describe_token(*drawn_));
  if (expected.status() != row_status::ok || !answer.asked.wants(field::size)) return std::nullopt;

  const std::int32_t size = answer.got.row<std::int32_t>(field::size, answer.slot).front();
  if (!judge_.may_keep_first(size)) return fault{"size", text("gave ", size)};
  stages_.insert_or_assign(stage::final, expected.over(expected.ranking().first(size)));
  if (kept().logit(token) == -inf) return wrong_token(text("which is outside the ", size, " that it keeps"));
  return std::nullopt;
}

std::optional<fault> row_examiner::examine(const row_answer& answer) {
  const reference::distribution& expected = judge_.expected();
  const row_status status =
      answer.asked.which == entry::score
          ? expected.status_for(answer.targets.view(), static_cast<std::int64_t>(answer.slot))
          : expected.status();
  if (answer.got.status[answer.slot] != status) {
    return fault{"status", text("gave ", answer.got.status[answer.slot], ", not ", status)};
  }
  if (answer.asked.which == entry::sample) {
    if (std::optional<fault> found = examine_draw(answer)) return found;
  }

  // Every wrong output is described, since together they show where the error came in.
  std::optional<fault> found;
  inspection checks(*this, answer, status);
  for (const field which : answer.asked.fields) {
    const std::string wrong = checks.check(which);
    if (wrong.empty()) continue;
    if (found) {
      found->detail += text("\n  ", to_string(which), ": ", wrong);
    } else {
      found = {to_string(which), wrong};
    }
  }
  return found;
}

}  // namespace logitkit::test
