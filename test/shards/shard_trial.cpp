#include "shards/shard_trial.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <exception>
#include <string>

#include "support/failure_log.hpp"
#include "support/graph.hpp"
#include "support/placed_requests.hpp"

namespace logitkit::test {
namespace {

shard_bound needed_by(const served_request& request) {
  const row_params& params = request.params;
  if (params.temperature == 0) return {0, without_top_k::greedy};
  if (params.top_k > 0 && params.top_k < request.vocab()) return {params.top_k, without_top_k::greedy};
  return {0, params.top_p < 1 ? without_top_k::anything : without_top_k::no_top_p};
}

bool breaks(const served_request& request, const shard_bound& bound) {
  const shard_bound needed = needed_by(request);
  return needed.max_top_k > bound.max_top_k || needed.others < bound.others;
}

void give_as_values(sampling_params& to, const row_params& values) {
  for_each_param([&](std::size_t, auto member, auto param) { to.*param = values.*member; });
}

std::string describe_split(const split& slices) {
  std::string said = text(slices.size(), " slices (offset+length/lead/padding)");
  for (const slice_plan& each : slices)
    said += text(' ', each.offset, '+', each.length, '/', each.lead, '/', each.padding);
  return said;
}

// All that the sequence of exchanges may depend on, apart from the outputs.
std::string describe_form(const call& args, const shard_bound& bound) {
  const sampling_params& params = args.params;
  std::string said = "form:";
  const auto add = [&](const char* name, const auto& param) {
    said += param.is_array() ? text(' ', name, " [],") : text(' ', name, ' ', param[0], ',');
  };
  add("scale", params.scale);
  add("T", params.temperature);
  add("top_k", params.top_k);
  add("top_p", params.top_p);
  add("min_p", params.min_p);
  add("top_p_unfiltered", params.top_p_unfiltered);
  add("min_p_last", params.min_p_last);
  add("keep_ties", params.keep_ties);
  constexpr std::array others{"anything", "no_top_p", "greedy"};
  return text(said, params.bias.data != nullptr ? " dense bias," : "",
              params.sparse_bias.tokens.may_hold_any() ? " sparse bias," : "",
              params.penalties.may_apply() ? " penalties," : "",
              params.sequences.states != nullptr ? " sequences," : "",
              args.random.states == nullptr ? " no random states," : "", " bound {", bound.max_top_k, ", ",
              others[static_cast<std::size_t>(bound.others)], '}');
}

class shard_runner {
 public:
  shard_runner(const shard_subject& subject, std::uint64_t seed)
      : subject_(subject), seed_(seed), random_(~seed) {}

  // The first failure, or nothing.
  std::string run(const shard_trial_maker& make_trial) {
    const std::string named = text(subject_.whole.name, ", seed ", seed_);
    heading_ = named;
    try {
      shard_trial plan = make_trial(subject_, seed_);
      plan.layout.has_workspace = true;
      std::vector<const served_request*> requests(plan.requests.size());
      std::ranges::transform(plan.requests, requests.begin(),
                             [](const served_request& each) { return &each; });
      const staged_slots slots = slots_with(backend::gpu, requests, plan.layout);
      const staged_step step(subject_.whole, slots, requests, plan.layout);
      for (std::size_t index = 0; index < plan.runs.size(); ++index) {
        heading_ =
            text(named, ", run ", index, ", ", requests.size(), " x ", step.rows_per_request(), " x ",
                 step.batch().vocab(), ", ", step.layout(), "\n  ", describe_split(plan.runs[index].slices));
        const std::string wrong = differences_in(step, plan.runs[index]);
        if (!wrong.empty()) return heading_ + wrong;
      }
      step.require_inputs_unchanged();
    } catch (const std::exception& error) {
      return text(heading_, "\n  ", error.what());
    }
    return {};
  }

 private:
  static query query_for(const staged_step& step, const shard_run& run) {
    query asked = run.asked;
    std::erase_if(asked.fields, [](field each) { return each > field::top_values; });
    asked.n = std::min(asked.n, max_top_n / static_cast<std::int32_t>(run.slices.size()));
    asked.options.inject = run.aim != probe::philox;
    return step.adapted(asked);
  }

  std::vector<token_bits> aimed_bits(const staged_step& step, const shard_run& run) {
    const step_layout& layout = step.layout();
    std::vector<token_bits> bits;
    for (std::size_t i = 0; run.aim != probe::philox && i < step.requests().size(); ++i) {
      served_request request = *step.requests()[i];
      request.params = run.values.value_or(request.params);
      for (std::int32_t row = 0; row < step.rows_per_request(); ++row) {
        const judge expected(
            request.expected(subject_.whole, row, layout.slot_of(i), layout.max_length, layout.kind));
        bits.push_back(bits_for(run.aim, expected, random_));
      }
    }
    return bits;
  }

  std::string differences_in(const staged_step& step, const shard_run& run) {
    const query asked = query_for(step, run);
    const staged_query staged(step.batch(), asked);
    input_arrays inputs(backend::gpu, step.layout().memory.guard_bytes);
    call args = step.completed(staged.arguments(), asked.options);
    args.random.injected_bits =
        reinterpret_cast<const std::uint64_t*>(inputs.add("the aimed bits", aimed_bits(step, run)));
    if (run.values) give_as_values(args.params, *run.values);
    const bool needs_states = !asked.options.inject && args.params.temperature.may_differ_from(0);
    if (run.omits_states && !needs_states) args.random.states = nullptr;
    heading_ +=
        text("\n  ", asked, "; aimed at ", to_string(run.aim), "\n  ", describe_form(args, run.bound));

    const auto poison = static_cast<std::byte>(random_.pick({0xFF, 0x7B, 0x01}));
    sharded_call sharded(step, args, run.slices, run.bound, poison);
    for (std::size_t i = 0; i < step.requests().size(); ++i) {
      if (breaks(*step.requests()[i], run.bound)) sharded.expect_flagged(i);
    }
    if (run.tamper) run.tamper(sharded);
    const std::string wrong = make_steps(sharded, run);
    inputs.require_unchanged();
    return wrong;
  }

  std::string make_steps(sharded_call& sharded, const shard_run& run) const {
    exchange_sizes sizes;
    const auto enqueue = [&](cudaStream_t stream) { sizes = run.enqueue(subject_, sharded.ranks(), stream); };
    std::optional<captured_graph> graph;
    for (int step = 0; step < run.eager_steps + run.replayed_steps; ++step) {
      if (step == run.eager_steps) graph.emplace(enqueue);
      run_alone_on_gpu(
          [&] { throw_if_failed(subject_.whole.launch(sharded.whole()), "the unsharded call"); });
      run_alone_on_gpu([&] { graph ? graph->replay() : enqueue(nullptr); });
      const std::string wrong = sharded.differences();
      if (wrong.empty()) continue;
      return text("\n  ", graph ? "replayed" : "eager", " step ", step, ", exchanges ", listed(sizes), wrong);
    }
    return {};
  }

  const shard_subject& subject_;
  std::uint64_t seed_;
  dice random_;
  std::string heading_;
};

// One bug fails most trials of most cases, so only the first few of a case, and of the process, are shown.
std::string report_on(const std::vector<std::string>& failures, std::uint64_t first_seed) {
  static int left_in_process = 12;
  int left_in_case = 4;
  std::string shown;
  std::vector<std::uint64_t> seeds;
  for (std::size_t index = 0; index < failures.size(); ++index) {
    if (failures[index].empty()) continue;
    seeds.push_back(first_seed + index);
    if (left_in_case-- > 0 && left_in_process-- > 0) shown += failures[index] + '\n';
  }
  if (seeds.empty()) return {};
  return text(shown, seeds.size(), " of ", failures.size(), " trials failed, with the seeds ", listed(seeds));
}

}  // namespace

shard_bound bound_of(const std::vector<served_request>& requests) {
  shard_bound bound{0, without_top_k::greedy};
  for (const served_request& each : requests) {
    const shard_bound needed = needed_by(each);
    bound = {std::max(bound.max_top_k, needed.max_top_k), std::min(bound.others, needed.others)};
  }
  return bound;
}

void check_shard_trials(std::size_t count, std::uint64_t first_seed, const shard_trial_maker& make_trial,
                        const std::vector<shard_subject>& subjects) {
  require_gpu();
  const char* const only = std::getenv("LOGITKIT_SHARD_SEED");
  const std::uint64_t only_index = only == nullptr ? 0 : std::stoull(only) - first_seed;
  if (only_index >= count) SKIP("LOGITKIT_SHARD_SEED is not among this case's seeds");
  std::vector<std::string> failures(count);
  run_logged(count, [&](std::size_t index, failure_log&) {
    if (only != nullptr && index != only_index) return;
    failures[index] = shard_runner(subjects[index % subjects.size()], first_seed + index).run(make_trial);
  });
  const std::string report = report_on(failures, first_seed);
  INFO(report);
  CHECK(report.empty());
}

}  // namespace logitkit::test
