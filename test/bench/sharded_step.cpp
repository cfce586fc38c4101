// A phase changes its workspace in place and needs what the other ranks sent, so it cannot be replayed alone.
// All ranks first make some calls together, and every all-gather is recorded. Each rank then repeats those
// calls in a graph, with copies from the record between its phases. The time of the copies alone is taken
// off.
#include "sharded_step.hpp"

#include <logitkit/shards.hpp>

#include <algorithm>
#include <deque>
#include <string>

#include "timing.hpp"
#include "word_copy.hpp"

namespace logitkit::bench {
namespace {

constexpr int recorded_calls = 8;

shard_bound tightest_bound(const filters& asked, std::int64_t vocab) {
  if (asked.temperature == 0) return {0, without_top_k::greedy};
  if (asked.top_k > 0 && asked.top_k < vocab) return {asked.top_k, without_top_k::greedy};
  return {0, asked.top_p < 1 ? without_top_k::anything : without_top_k::no_top_p};
}

// One rank's copy of the requests, with outputs for each of the recorded calls.
class replica {
 public:
  replica(const sharded_job& asked, const setting& on, shard_rank rank)
      : on_(on),
        rank_(rank),
        shard_{on.vocab, start_of(rank.index), tightest_bound(asked.asked, on.vocab)},
        held_({asked.asked}, processor::none, on),
        tokens_(recorded_calls * on.rows),
        logprob_bits_(asked.with_logprob ? recorded_calls * on.rows : 0) {
    if (asked.served)
      held_.params = serving_params({}, on, held_.sequences.emplace(work{}, on).view(), held_.arrays);
    const std::int64_t longest_slice = (on.vocab + rank.count - 1) / rank.count;
    held_.options.workspace =
        held_.arrays.workspace(shard_workspace_bytes(on.rows, longest_slice, rank.count));
    rewind();
  }

  /// Goes back to before the first call.
  void rewind() const {
    check(seed(held_.states.data(), on_.rows, shared_seed{1}, nullptr));
    if (held_.sequences) held_.sequences->load_from(*held_.sequences, nullptr);
    check(cudaMemset(tokens_.data(), -1, recorded_calls * on_.rows * sizeof(std::int32_t)));
    check(cudaDeviceSynchronize());
  }

  void sample_whole_rows(int call, cudaStream_t stream) const {
    std::visit(
        [&](auto view) {
          check(sample(view, held_.params, {held_.states.data()}, outputs(call), on_.options, stream));
        },
        on_.pool->batch(on_.rows, call));
  }

  shard_exchange run_phase(int call, int phase, cudaStream_t stream) const {
    shard_exchange next;
    std::visit(
        [&](auto slice) {
          slice.data += shard_.offset;
          slice.vocab = start_of(rank_.index + 1) - shard_.offset;
          check(sample_phase(phase, slice, shard_, rank_, held_.params, {held_.states.data()}, outputs(call),
                             held_.options, next, stream));
        },
        on_.pool->batch(on_.rows, call));
    return next;
  }

  /// The tokens of all recorded calls, and then the bits of their log-probs. Throws if a row was flagged.
  [[nodiscard]] std::vector<std::int32_t> results() const {
    held_.verify(calls_per_timing);
    std::vector<std::int32_t> all = tokens_.to_host();
    std::ranges::copy(logprob_bits_.to_host(), std::back_inserter(all));
    return all;
  }

  void require_results(const std::vector<std::int32_t>& expected, const std::string& when) const {
    if (results() != expected) {
      throw std::runtime_error("rank " + std::to_string(rank_.index) + " differs from the unsharded call " +
                               when);
    }
  }

 private:
  [[nodiscard]] std::int64_t start_of(std::int32_t rank) const { return on_.vocab * rank / rank_.count; }

  [[nodiscard]] sample_outputs outputs(int call) const {
    const std::int64_t first = call % recorded_calls * on_.rows;
    auto* logprobs = reinterpret_cast<float*>(logprob_bits_.data());
    return {tokens_.data() + first,
            held_.status.data(),
            {.raw_logprob = logprobs == nullptr ? nullptr : logprobs + first}};
  }

  setting on_;
  shard_rank rank_;
  vocab_shard shard_;
  requests held_;
  device_buffer<std::int32_t> tokens_;
  device_buffer<std::int32_t> logprob_bits_;
};

struct recorded_gather {
  device_buffer<std::byte> contents;
  std::size_t bytes;
  std::vector<void*> destinations;  ///< By rank.

  void deliver(std::size_t rank, cudaStream_t stream) const {
    enqueue_copy(destinations[rank], contents.data(), bytes, stream);
  }
};

using recorded_call = std::vector<recorded_gather>;

recorded_gather all_gather(const std::vector<shard_exchange>& exchanges) {
  const std::size_t each = exchanges.front().bytes;
  recorded_gather gather{device_buffer<std::byte>(each * exchanges.size()), each * exchanges.size(), {}};
  for (std::size_t rank = 0; rank < exchanges.size(); ++rank) {
    enqueue_copy(gather.contents.data() + (rank * each), exchanges[rank].sent, each, nullptr);
    gather.destinations.push_back(exchanges[rank].gathered);
  }
  for (std::size_t rank = 0; rank < exchanges.size(); ++rank) gather.deliver(rank, nullptr);
  return gather;
}

recorded_call run_together(const std::deque<replica>& ranks, int call) {
  recorded_call gathers;
  for (int phase = 0;; ++phase) {
    std::vector<shard_exchange> exchanges;
    for (const replica& rank : ranks) {
      exchanges.push_back(rank.run_phase(call, phase, nullptr));
      if (exchanges.back().bytes != exchanges.front().bytes)
        throw std::runtime_error("the ranks disagree on the size of an exchange");
    }
    if (exchanges.front().bytes == 0) return gathers;
    gathers.push_back(all_gather(exchanges));
  }
}

std::vector<std::int32_t> unsharded_results(const sharded_job& asked, const setting& on) {
  const replica whole(asked, on, {});
  for (int call = 0; call < recorded_calls; ++call) whole.sample_whole_rows(call, nullptr);
  return whole.results();
}

double microseconds_with_copies(const replica& rank, std::size_t index,
                                const std::vector<recorded_call>& record) {
  const auto replay = [&](int call, cudaStream_t stream) {
    for (int phase = 0; rank.run_phase(call, phase, stream).bytes != 0; ++phase)
      record[call].at(phase).deliver(index, stream);
  };
  return median_replay(replay, recorded_calls, replays, [&] { rank.rewind(); });
}

double microseconds_of_copies(const std::vector<recorded_call>& record) {
  const auto replay = [&](int call, cudaStream_t stream) {
    for (const recorded_gather& gather : record[call]) gather.deliver(0, stream);
  };
  return record.front().empty() ? 0 : median_replay(replay, recorded_calls, replays);
}

}  // namespace

double unsharded_microseconds(const sharded_job& asked, const setting& on) {
  const replica whole(asked, on, {});
  return time_fully([&](int call, cudaStream_t stream) { whole.sample_whole_rows(call, stream); })
      .microseconds;
}

sharded_figures measure_sharded(const sharded_job& asked, const setting& on, std::int32_t rank_count) {
  const std::vector<std::int32_t> expected = unsharded_results(asked, on);
  std::deque<replica> ranks;
  for (std::int32_t index = 0; index < rank_count; ++index)
    ranks.emplace_back(asked, on, shard_rank{index, rank_count});
  std::vector<recorded_call> record(recorded_calls);
  for (int call = 0; call < recorded_calls; ++call) record[call] = run_together(ranks, call);

  sharded_figures figures{.collectives = record.front().size()};
  for (const recorded_gather& gather : record.front()) figures.gathered_bytes += gather.bytes;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    ranks[index].require_results(expected, "beside the other ranks");
    figures.slowest_rank_us =
        std::max(figures.slowest_rank_us, microseconds_with_copies(ranks[index], index, record));
    ranks[index].require_results(expected, "in a graph");
  }
  figures.slowest_rank_us -= microseconds_of_copies(record);
  return figures;
}

}  // namespace logitkit::bench
