#include "shards/sharded_call.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <ios>
#include <utility>

#include "support/describe.hpp"

namespace logitkit::test {
namespace {

// Calls visit(name, pointer, index, elements for each row or slot) for each array that `sample` is given to
// write.
template <class Visit>
void for_each_written(call& args, Visit visit) {
  const auto given = [&](const char* name, auto*& pointer, indexed_by index, std::int64_t width = 1) {
    if (pointer != nullptr) visit(name, pointer, index, static_cast<std::size_t>(width));
  };
  row_stats& stats = args.outputs.stats;
  sequences_view& sequences = args.params.sequences;
  given("status", args.outputs.status, indexed_by::batch);
  given("token", args.outputs.tokens, indexed_by::batch);
  given("raw_logprob", stats.raw_logprob, indexed_by::batch);
  given("tempered_logprob", stats.tempered_logprob, indexed_by::batch);
  given("final_logprob", stats.final_logprob, indexed_by::batch);
  given("rank", stats.rank, indexed_by::batch);
  given("entropy", stats.entropy, indexed_by::batch);
  given("log_sum_exp", stats.log_sum_exp, indexed_by::batch);
  given("top.ids", stats.top.ids, indexed_by::batch, stats.top.n);
  given("top.logprobs", stats.top.logprobs, indexed_by::batch, stats.top.n);
  given("random state", args.random.states, indexed_by::slot);
  given("sequences.states", sequences.states, indexed_by::slot);
  given("sequences.tokens", sequences.tokens, indexed_by::slot, sequences.max_length);
  given("sequences.logprobs", sequences.logprobs, indexed_by::slot, sequences.max_length);
  given("sequences.counts", sequences.counts, indexed_by::slot,
        count_words(sequences.vocab, sequences.max_length));
  given("sequences.host_finish", sequences.host_finish, indexed_by::slot);
}

// Shows every bit that matters, which leaves out only a struct's padding.
template <class T>
std::string exactly(const std::byte* from) {
  T value{};
  std::memcpy(&value, from, sizeof value);
  if constexpr (std::same_as<T, float>) {
    return text(value, " (0x", std::hex, std::bit_cast<std::uint32_t>(value), ')');
  } else if constexpr (std::same_as<T, sequence_state>) {
    return text(value, " (0x", std::hex, std::bit_cast<std::uint64_t>(value.logprob_sum), ')');
  } else {
    return text(value);
  }
}

template <class T>
std::string contrast(const std::byte* got, const std::byte* expected) {
  if (std::memcmp(got, expected, sizeof(T)) == 0 || exactly<T>(got) == exactly<T>(expected)) return {};
  return text(exactly<T>(got), ", unsharded ", exactly<T>(expected));
}

}  // namespace

sharded_call::sharded_call(const staged_step& step, const call& args, const split& slices,
                           const shard_bound& bound, std::byte workspace_poison)
    : step_(step),
      guard_bytes_(step.layout().memory.guard_bytes),
      whole_(args),
      inputs_(backend::gpu, guard_bytes_) {
  for (const slice_plan& each : slices) {
    const shard_rank rank{static_cast<std::int32_t>(ranks_.size()), static_cast<std::int32_t>(slices.size())};
    ranks_.push_back({args, {args.vocab, each.offset, bound}, rank});
  }
  stage_slices(slices);
  if (args.pointers != nullptr) stage_pointers();
  stage_workspaces(workspace_poison);
  copy_written_arrays();
}

void sharded_call::stage_slices(const split& slices) {
  const staged_batch& batch = step_.batch();
  const byte_list logits = batch.logit_bytes();
  const std::size_t size = batch.subject().type.size;
  std::vector<byte_list> contents;
  for (const slice_plan& each : slices) {
    const std::size_t stride = each.length + each.padding;
    const std::size_t elements = each.lead + (batch.rows() * stride) - each.padding;
    // The guard's byte is NaN in every dtype.
    byte_list& own = contents.emplace_back(std::max<std::size_t>(elements, 1) * size, guard_byte);
    for (std::size_t row = 0; row < batch.rows(); ++row) {
      const std::size_t first = batch.layout().offset + (row * whole_.stride) + each.offset;
      std::copy_n(logits.data() + (first * size), each.length * size,
                  own.data() + ((each.lead + (row * stride)) * size));
    }
  }
  slices_ = std::make_unique<rank_arrays>("slice", contents, guard_bytes_);
  for (std::size_t rank = 0; rank < slices.size(); ++rank) {
    call& own = ranks_[rank].args;
    own.data = slices_->at<std::byte>(rank) + (slices[rank].lead * size);
    own.vocab = slices[rank].length;
    own.stride = slices[rank].length + slices[rank].padding;
    // As an empty tensor's often is.
    if (own.stride == 0 && own.pointers == nullptr) own.data = nullptr;
  }
}

// Each points to the same row of the slice as of the whole, and is as null or as misaligned.
void sharded_call::stage_pointers() {
  const auto* const first_row = static_cast<const std::byte*>(step_.batch().arguments().data);
  const auto size = static_cast<std::int64_t>(step_.batch().subject().type.size);
  const std::int64_t each_has = whole_.points_to == pointee::row ? step_.rows_per_request() : 1;
  const auto given =
      read_back(static_cast<const std::byte* const*>(whole_.pointers), step_.slots().view().slots * each_has);
  for (rank_call& own : ranks_) {
    const auto* const slice = static_cast<const std::byte*>(std::exchange(own.args.data, nullptr));
    std::vector<const std::byte*> pointers = given;
    for (const std::byte*& pointer : pointers) {
      if (pointer == nullptr) continue;
      const std::int64_t row = (pointer - first_row) / (whole_.stride * size);
      pointer = slice + (row * own.args.stride * size) + ((pointer - first_row) % size);
    }
    own.args.pointers = static_cast<const void*>(keep(pointers));
  }
}

void sharded_call::stage_workspaces(std::byte poison) {
  std::vector<byte_list> contents;
  contents.reserve(ranks_.size());
  for (const rank_call& own : ranks_) {
    contents.emplace_back(shard_workspace_bytes(own.args.rows, own.args.vocab, own.rank.count), poison);
  }
  workspaces_ = std::make_unique<rank_arrays>("workspace", contents, guard_bytes_);
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    ranks_[rank].args.options.workspace = {workspaces_->at<std::byte>(rank), contents[rank].size()};
  }
}

void sharded_call::copy_written_arrays() {
  for_each_written(whole_, [&]<class T>(const char* name, T*& pointer, indexed_by index, std::size_t width) {
    const std::size_t lines = index == indexed_by::batch ? whole_.rows : step_.slots().view().slots;
    const byte_list before =
        read_back(reinterpret_cast<const std::byte*>(pointer), lines * width * sizeof(T));
    written_.push_back({name, index, width, sizeof(T), contrast<T>,
                        rank_arrays(name, std::vector(ranks_.size() + 1, before), guard_bytes_)});
  });
  for (std::size_t copy = 0; copy <= ranks_.size(); ++copy) {
    auto next = written_.begin();
    for_each_written(copy < ranks_.size() ? ranks_[copy].args : whole_,
                     [&]<class T>(const char*, T*& pointer, indexed_by, std::size_t) {
                       pointer = (next++)->copies.template at<T>(copy);
                     });
  }
}

void sharded_call::expect_flagged(std::size_t request) {
  if (temperatures_.empty()) {
    temperatures_.resize(step_.slots().view().slots);
    for (std::size_t i = 0; i < step_.requests().size(); ++i) {
      temperatures_[step_.layout().slot_of(i)] = step_.requests()[i]->params.temperature;
    }
  }
  temperatures_[step_.layout().slot_of(request)] = not_a_number;
  whole_.params.temperature = keep(temperatures_);
}

std::optional<std::size_t> sharded_call::request_at(indexed_by index, std::size_t line) const {
  if (index == indexed_by::batch) return line / step_.rows_per_request();
  for (std::size_t i = 0; i < step_.requests().size(); ++i) {
    if (std::cmp_equal(step_.layout().slot_of(i), line)) return i;
  }
  return std::nullopt;
}

std::string sharded_call::differences_in(const written_array& array,
                                         std::set<std::size_t>& shown_requests) const {
  const std::vector<byte_list> copies = array.copies.read();
  const byte_list& expected = copies.back();
  std::string first;
  std::set<std::size_t> wrong_ranks;
  std::set<std::size_t> wrong_lines;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (std::memcmp(copies[rank].data(), expected.data(), expected.size()) == 0) continue;
    for (std::size_t at = 0; at < expected.size(); at += array.element_bytes) {
      const std::string both = array.contrast(&copies[rank][at], &expected[at]);
      if (both.empty()) continue;
      const std::size_t element = at / array.element_bytes;
      wrong_ranks.insert(rank);
      wrong_lines.insert(element / array.width);
      if (!first.empty()) continue;
      first = text(array.name, '[', element / array.width, "][", element % array.width, "] on rank ", rank,
                   " is ", both);
      if (const auto request = request_at(array.index, element / array.width))
        shown_requests.insert(*request);
    }
  }
  if (first.empty()) return {};
  return text("\n  ", first, "; wrong on ", wrong_ranks.size(), " ranks, in ", wrong_lines.size(),
              array.index == indexed_by::batch ? " rows" : " slots");
}

std::string sharded_call::differences() const {
  std::string said;
  std::set<std::size_t> shown_requests;
  for (const written_array& array : written_) said += differences_in(array, shown_requests);
  for (const std::size_t request : shown_requests) {
    said += text("\n  request ", request, " in slot ", step_.layout().slot_of(request), ": ",
                 *step_.requests()[request]);
  }
  std::ignore = workspaces_->read();
  slices_->require_unchanged();
  inputs_.require_unchanged();
  return said;
}

}  // namespace logitkit::test
