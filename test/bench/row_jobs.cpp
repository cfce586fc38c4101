#include "row_jobs.hpp"

#include <logitkit/sample.hpp>
#include <logitkit/score.hpp>
#include <logitkit/top_k.hpp>

#include <algorithm>
#include <random>

namespace logitkit::bench {
namespace {

/// Allocates the stats that a job asks for.
using stats_maker = std::function<row_stats(device_arrays&, const setting&)>;

row_stats no_stats(device_arrays& /*arrays*/, const setting& /*on*/) { return {}; }

row_stats raw_logprob(device_arrays& arrays, const setting& on) {
  return {.raw_logprob = arrays.uninitialised<float>(on.rows)};
}

row_stats top_20(device_arrays& arrays, const setting& on) {
  constexpr int n = 20;
  row_stats stats = raw_logprob(arrays, on);
  stats.top = {n, arrays.uninitialised<std::int32_t>(on.rows * n), arrays.uninitialised<float>(on.rows * n)};
  return stats;
}

/// Log-prob, rank, entropy and log-sum-exp.
stats_maker totals_of(stage of) {
  return [=](device_arrays& arrays, const setting& on) {
    const auto floats = [&] { return arrays.uninitialised<float>(on.rows); };
    return row_stats{.raw_logprob = of == stage::raw ? floats() : nullptr,
                     .final_logprob = of == stage::final ? floats() : nullptr,
                     .of = of,
                     .rank = arrays.uninitialised<std::int32_t>(on.rows),
                     .entropy = floats(),
                     .log_sum_exp = floats()};
  };
}

row_stats kept_tokens(device_arrays& arrays, const setting& on) {
  return {.kept = {arrays.uninitialised<std::int32_t>(on.rows * mask_words(on.vocab)),
                   arrays.uninitialised<std::int32_t>(on.rows), arrays.uninitialised<kept_cutoff>(on.rows)}};
}

/// `prepare(requests&, setting)` gives what enqueues a call on a view of any dtype. The requests last as long
/// as that call.
template <class Prepare>
job on_requests(const filter_mix& mix, processor applied, const std::string& floor, const Prepare& prepare) {
  return {[=](const setting& on) {
            const auto held = std::make_shared<requests>(mix, applied, on);
            call timed = on_any_dtype(prepare(*held, on));
            timed.verify = [held](int calls) { held->verify(calls); };
            timed.workspace_bytes = held->options.workspace.bytes;
            return timed;
          },
          floor};
}

std::string read_floor_of(processor applied) {
  return applied == processor::bias ? "bias_floor" : "read_floor";
}

auto sample_of(const requests& held, const row_stats& stats) {
  return [&held, stats](auto view, cudaStream_t stream) {
    return sample(view, held.params, {held.states.data()}, {held.tokens.data(), held.status.data(), stats},
                  held.options, stream);
  };
}

job sampling(const filter_mix& mix, const stats_maker& stats = no_stats,
             processor applied = processor::none) {
  return on_requests(mix, applied, read_floor_of(applied), [=](requests& held, const setting& on) {
    return sample_of(held, stats(held.arrays, on));
  });
}

job sampling_probabilities(const filter_mix& mix) {
  return on_requests(mix, processor::none, "read_floor", [](requests& held, const setting& on) {
    return [draw = sample_of(held, {}), on, probabilities = on.pool->as_probabilities()]<class T>(
               logits_view<T> view, cudaStream_t stream) {
      view.data =
          std::get<logits_view<T>>(probabilities.all()).data + (on.pool->first_row_of(view) * on.vocab);
      return draw(view.as_probabilities(), stream);
    };
  });
}

// Of uniformly random tokens. `replayed` scores them under the sets that the filters keep of the first batch.
job scoring(const filter_mix& mix, stage of, processor applied = processor::none, bool replayed = false) {
  return on_requests(mix, applied, read_floor_of(applied), [=](requests& held, const setting& on) {
    std::vector<std::int32_t> chosen(on.rows);
    std::minstd_rand random(static_cast<unsigned>(on.rows));
    std::ranges::generate(chosen, [&] { return static_cast<std::int32_t>(random() % on.vocab); });
    score_targets targets{held.arrays.upload(chosen)};
    if (replayed) {
      const row_stats exported = kept_tokens(held.arrays, on);
      on_any_dtype(sample_of(held, exported))(on.pool->batch(on.rows, 0), nullptr);
      targets.kept_mask = exported.kept.mask;
    }
    const score_outputs outputs{held.status.data(), totals_of(of)(held.arrays, on)};
    return [&held, targets, outputs](auto view, cudaStream_t stream) {
      return score(view, held.params, targets, outputs, held.options, stream);
    };
  });
}

job sorting(int k) {
  return on_requests(filter_mix(1), processor::none, "read_floor", [=](requests& held, const setting& on) {
    const top_k_outputs outputs{held.arrays.uninitialised<std::int32_t>(on.rows * k),
                                held.arrays.uninitialised<float>(on.rows * k), held.status.data()};
    return [=](auto view, cudaStream_t stream) {
      return top_k(view, {k, on.scale()}, outputs, on.options, stream);
    };
  });
}

job whole_rows(bool logs, processor applied = processor::none) {
  return on_requests(filter_mix(1), applied, "copy_floor", [=](requests& held, const setting& on) {
    // Arrays of these would select the kernel that can filter.
    held.params.top_k = 0;
    held.params.top_p = 1.0F;
    auto* out = held.arrays.uninitialised<float>(on.rows * on.vocab);
    return [=, &held]<class T>(logits_view<T> view, cudaStream_t stream) {
      const softmax_outputs outputs{.values = {reinterpret_cast<like_input<T>*>(out), on.vocab},
                                    .status = held.status.data()};
      return logs ? log_softmax(view, held.params, outputs, held.options, stream)
                  : softmax(view, held.params, outputs, held.options, stream);
    };
  });
}

job filtered_rows(const filter_mix& mix, dense_rows softmax_outputs::* written) {
  return on_requests(mix, processor::none, "widen_floor", [=](requests& held, const setting& on) {
    softmax_outputs outputs{.status = held.status.data()};
    outputs.*written = {held.arrays.uninitialised<float>(on.rows * on.vocab), on.vocab};
    return [=, &held](auto view, cudaStream_t stream) {
      return softmax(view, held.params, outputs, held.options, stream);
    };
  });
}

constexpr filters top_k_1000_top_p{.top_k = 1000, .top_p = 0.9F};

filter_mix mixed() {
  constexpr filters cooled{.temperature = 0.7F, .top_p = 0.95F, .min_p = 0.01F};
  return {top_p, greedy, top_k_top_p, plain, min_p, top_k_1000_top_p, cooled};
}

void add_processed(std::map<std::string, job>& all, const std::string& name, processor applied) {
  all.insert({
      {name + "_greedy", sampling({greedy}, no_stats, applied)},
      {name + "_plain", sampling({plain}, no_stats, applied)},
      {name + "_top_k", sampling({top_k_top_p}, no_stats, applied)},
      {name + "_top_p", sampling({top_p}, no_stats, applied)},
      {name + "_mixed", sampling(mixed(), no_stats, applied)},
      {name + "_score", scoring({plain}, stage::final, applied)},
      {name + "_softmax", whole_rows(false, applied)},
  });
}

}  // namespace

std::map<std::string, job> with_row_jobs(std::map<std::string, job> others) {
  others.insert({
      {"softmax", whole_rows(false)},
      {"log_softmax", whole_rows(true)},
      {"top_p_probs", filtered_rows({top_p}, &softmax_outputs::values)},
      {"top_k_top_p_probs", filtered_rows({top_k_top_p}, &softmax_outputs::values)},
      {"processed_logits", filtered_rows({top_k_top_p}, &softmax_outputs::logits)},
      {"top20_logprobs", sampling({top_k_top_p}, top_20)},
      {"tempered_logprob", sampling({{.temperature = 0.8F}}, raw_logprob)},
      {"final_stats_top_k", sampling({top_k_top_p}, totals_of(stage::final))},
      {"final_stats_top_p", sampling({top_p}, totals_of(stage::final))},
      {"kept_top_k", sampling({top_k_top_p}, kept_tokens)},
      {"kept_top_p", sampling({top_p}, kept_tokens)},
      {"from_probs_plain", sampling_probabilities({plain})},
      {"from_probs_top_k", sampling_probabilities({top_k_top_p})},
      {"from_probs_top_p", sampling_probabilities({top_p})},
      {"score", scoring({plain}, stage::raw)},
      {"score_top_p", scoring({top_p}, stage::final)},
      {"score_kept", scoring({top_p}, stage::final, processor::none, true)},
      {"sorted_top_20", sorting(20)},
      {"sorted_top_1024", sorting(1024)},
      {"greedy", sampling({greedy})},
      {"plain", sampling({plain})},
      {"top_k_top_p", sampling({top_k_top_p})},
      {"top_p", sampling({top_p})},
      {"min_p", sampling({min_p})},
      {"top_k_50", sampling({top_k_50})},
      {"top_k_1000", sampling({{.top_k = 1000}})},
      {"top_k_1000_top_p", sampling({top_k_1000_top_p})},
      {"top_k_20000", sampling({{.top_k = 20000}})},
      {"top_k_20000_top_p", sampling({top_k_20000_top_p})},
      {"top_p_0.999", sampling({{.top_p = 0.999F}})},
      {"top_p_0.1", sampling({{.top_p = 0.1F}})},
      {"top_p_1e-6", sampling({{.top_p = 1e-6F}})},
      {"mixed", sampling(mixed())},
  });
  add_processed(others, "bias", processor::bias);
  add_processed(others, "shared_bias", processor::shared_bias);
  add_processed(others, "sorted_bias", processor::sorted_bias);
  add_processed(others, "unsorted_bias", processor::unsorted_bias);
  add_processed(others, "ngram", processor::ngram);
  add_processed(others, "allowed", processor::allowed);
  add_processed(others, "banned", processor::banned);
  add_processed(others, "ten_listed", processor::ten_listed);
  add_processed(others, "ten_masked", processor::ten_masked);
  add_processed(others, "penalties", processor::penalties);
  // `shared_bias_softmax` has a floor that fits it, and this has none.
  others.erase("bias_softmax");
  return others;
}

}  // namespace logitkit::bench
