#include "verify_jobs.hpp"

#include <logitkit/sample.hpp>
#include <logitkit/softmax.hpp>
#include <logitkit/verify.hpp>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>

#include "draft_noise.hpp"
#include "served_requests.hpp"

namespace logitkit::bench {
namespace {

enum class drafts_with : std::uint8_t { probabilities, logits, nothing };

struct speculation {
  drafts_with kind = drafts_with::probabilities;
  /// The drafter has the target's temperature and filters, and no processors.
  work asked{.temperature = 1, .top_k = 0, .top_p = 1, .rows_per_request = target_rows_per_request};
  bool served = false;  ///< Otherwise the target has no processors either, nor sequences.
  /// How many drafts of a chain are plausibly accepted, on average over many peaked rows of 16 bits or more.
  double least_accepted = 1.5;
  double most_accepted = 3.9;
};

// Each of the pool's batches that a graph reaches has drafts of its own.
class verified_batch {
 public:
  verified_batch(const speculation& how, const setting& on)
      : how_(how),
        on_(on),
        requests_(how.asked.requests(on)),
        chains_(requests_ * std::min<std::int64_t>(calls_per_graph, on.pool->rows() / on.rows)),
        draft_rows_(chains_ * drafts_per_request * on.vocab),
        draft_tokens_(chains_ * drafts_per_request),
        status_(std::vector(chains_, row_status::ok)),
        states_(requests_) {
    how_.asked.temperature = on.temperature_for(how.asked.temperature);
    draft();
    check(seed(states_.data(), requests_, shared_seed{1}, nullptr));
    const auto for_all = [&](auto value) { return arrays_.filled(requests_, value); };
    drafter_ = {.scale = on.scale(),
                .temperature = for_all(how_.asked.temperature),
                .top_k = for_all(how.asked.top_k),
                .top_p = for_all(how.asked.top_p),
                .min_p = for_all(0.0F)};
    outputs_ = {arrays_.uninitialised<std::int32_t>(on.rows), for_all(0), for_all(0)};
    if (how.served) {
      params_ = serving_params(how.asked, on, sequences_.emplace(how.asked, on).view(), arrays_);
      outputs_.logprobs = arrays_.uninitialised<float>(on.rows);
    } else {
      params_ = {.scale = on.scale(),
                 .temperature = drafter_.temperature,
                 .top_k = drafter_.top_k,
                 .top_p = drafter_.top_p,
                 .min_p = drafter_.min_p,
                 .batch = {.rows_per_request = target_rows_per_request}};
    }
    on_.options.workspace = arrays_.workspace(workspace_bytes(on.rows, on.vocab));
  }

  template <class T>
  result step(logits_view<T> logits, cudaStream_t stream) const {
    const std::int64_t first_chain = on_.pool->first_row_of(logits) / target_rows_per_request;
    const std::int64_t first_draft = first_chain * drafts_per_request;
    draft_chains<T> drafts{.tokens = draft_tokens_.data() + first_draft};
    if (how_.kind == drafts_with::probabilities)
      drafts.probabilities = draft_rows_.data() + (first_draft * on_.vocab);
    if (how_.kind == drafts_with::logits) {
      drafts.logits = reinterpret_cast<const T*>(draft_rows_.data()) + (first_draft * on_.vocab);
      drafts.params = drafter_;
    }
    verify_outputs outputs = outputs_;
    outputs.status = status_.data() + first_chain;
    return logitkit::verify(logits, params_, drafts, {states_.data()}, outputs, on_.options, stream);
  }

  [[nodiscard]] workspace_view workspace() const { return on_.options.workspace; }

  void verify(int calls) const {
    require_ok(status_);
    if (sequences_) sequences_->require_running_after(calls, calls * target_rows_per_request);
    // A position counts the tokens that were emitted, which are one more a call than the accepted drafts.
    double emitted = 0;
    for (const random_state& state : states_.to_host()) emitted += static_cast<double>(state.position);
    const double accepted = (emitted / static_cast<double>(requests_ * calls)) - 1;
    const bool is_known = on_.pool->shape() == row_shape::peaked && on_.temperature == 0 &&
                          on_.pool->stored().element_bytes() > 1 && requests_ * calls >= calls_per_timing;
    if (accepted < (is_known ? how_.least_accepted : 0) ||
        accepted > (is_known ? how_.most_accepted : drafts_per_request))
      throw std::runtime_error("implausibly, " + std::to_string(accepted) + " drafts a chain were accepted");
  }

 private:
  void draft() const {
    const std::int64_t rows = chains_ * drafts_per_request;
    const sampling_params drafter{.scale = on_.scale(),
                                  .temperature = how_.asked.temperature,
                                  .top_k = how_.asked.top_k,
                                  .top_p = how_.asked.top_p};
    const device_buffer<random_state> states(rows);
    const device_buffer<row_status> status(rows);
    check(seed(states.data(), rows, shared_seed{2}, nullptr));
    const auto draw = [&]<class T>(logits_view<T> /*dtype*/) {
      check(sample(logits_view{reinterpret_cast<const T*>(draft_rows_.data()), rows, on_.vocab}, drafter,
                   {.states = states.data(), .purpose = random_purpose::draft},
                   {draft_tokens_.data(), status.data()}, nullptr));
    };
    const bool widened = how_.kind != drafts_with::logits;
    write_draft_logits(*on_.pool, chains_, draft_rows_.data(), widened);
    std::visit(draw, widened ? logits_view<float>{} : on_.pool->all());
    if (how_.kind == drafts_with::probabilities) {
      check(softmax(logits_view{draft_rows_.data(), rows, on_.vocab}, drafter,
                    {.values = {draft_rows_.data(), on_.vocab}, .status = status.data()}, nullptr));
    }
    check(cudaDeviceSynchronize());
  }

  speculation how_;
  setting on_;
  std::int64_t requests_;
  std::int64_t chains_;
  device_buffer<float> draft_rows_;
  device_buffer<std::int32_t> draft_tokens_;
  device_buffer<row_status> status_;
  device_buffer<random_state> states_;
  device_arrays arrays_;
  std::optional<loaded_sequences> sequences_;
  sampling_params params_;
  draft_params drafter_;
  verify_outputs outputs_;
};

job by_requests(job by_rows) {
  by_rows.floor = "verify_floor";
  by_rows.rows_per_batch = target_rows_per_request;
  return by_rows;
}

job verifying(const speculation& how) { return by_requests(stepping<verified_batch>(how)); }

}  // namespace

std::map<std::string, job> with_verification(std::map<std::string, job> others) {
  constexpr work filtered{.temperature = 1, .rows_per_request = target_rows_per_request};
  constexpr work served{.rows_per_request = target_rows_per_request};
  others.insert({
      {"verify_floor", by_requests(others.at("read_floor"))},
      {"verify", verifying({})},
      {"verify_logits", verifying({.kind = drafts_with::logits})},
      {"verify_filtered", verifying({.asked = filtered, .least_accepted = 1})},
      {"verify_tokens", verifying({.kind = drafts_with::nothing, .least_accepted = 0.1, .most_accepted = 2})},
      {"verify_serving", verifying({.kind = drafts_with::nothing,
                                    .asked = served,
                                    .served = true,
                                    .least_accepted = 0.05,
                                    .most_accepted = 2.5})},
  });
  return others;
}

}  // namespace logitkit::bench
