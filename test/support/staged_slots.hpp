// What outlives a step, on either backend: the sequences and random states of some slots.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/memory.hpp"
#include "support/served_request.hpp"

namespace logitkit::test {

/// One slot's share of every array, on the host.
struct slot_contents {
  sequence_state state;
  random_state random;
  token_list tokens;
  std::vector<float> logprobs;
  std::vector<std::uint32_t> counts;
  finish_reason host_finish;

  /// The first thing that is not as expected, or nothing. Any NaN equals any other.
  [[nodiscard]] std::string difference_from(const slot_contents& expected) const;
};

/// The library's `load` or the reference's.
result load_on(backend where, const sequences_view& sequences, const slot_list& slots, const histories& from);

/// Every byte starts as 0xFF, so a slot holds nothing valid until it is loaded.
class staged_slots {
 public:
  staged_slots(backend where, std::int64_t slots, std::int64_t vocab, std::int32_t max_length,
               std::size_t guard_bytes = default_guard_bytes);

  [[nodiscard]] const sequences_view& view() const { return view_; }
  [[nodiscard]] random_state* random_states() const { return random_.as<random_state>(); }

  /// Loads and seeds a slot as an engine would, and then applies the request's finish and damage.
  void admit(const served_request& request, std::int32_t slot);
  /// The same with one `load`, for a large batch.
  void admit_all(const std::vector<const served_request*>& requests, const token_list& slots);

  /// Waits for the device. Throws if something was written next to an array.
  [[nodiscard]] std::vector<slot_contents> read() const;
  void write(std::int32_t slot, const slot_contents& contents) { write_from(slot, {&contents, 1}); }
  void write_from(std::int32_t first, std::span<const slot_contents> contents);

 private:
  void load_histories(const std::vector<const served_request*>& requests, const slot_list& slots,
                      input_arrays& inputs) const;

  backend where_;
  std::size_t guard_bytes_;
  std::int64_t count_words_;
  guarded_array states_;
  guarded_array random_;
  guarded_array tokens_;
  guarded_array logprobs_;
  guarded_array counts_;
  guarded_array host_finish_;
  sequences_view view_;
};

}  // namespace logitkit::test
