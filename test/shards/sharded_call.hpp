// A `sample` of a staged step, split over ranks. Each rank has its own slice, workspace, outputs, random
// states and sequences, and so has the unsharded call that they must agree with. The step itself never
// changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shards/phases.hpp"
#include "shards/rank_arrays.hpp"
#include "support/staged_step.hpp"

namespace logitkit::test {

/// A rank's columns, and how they are laid out. NaN surrounds them.
struct slice_plan {
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::int64_t lead = 0;  ///< Elements between an aligned address and the first row.
  std::int64_t padding = 0;
};

using split = std::vector<slice_plan>;

class sharded_call {
 public:
  /// `args` are the unsharded call's. The step must outlive this.
  sharded_call(const staged_step& step, const call& args, const split& slices, const shard_bound& bound,
               std::byte workspace_poison);

  [[nodiscard]] const call& whole() const { return whole_; }
  [[nodiscard]] std::vector<rank_call>& ranks() { return ranks_; }

  /// Gives the request a bad parameter in the unsharded call alone. The ranks must find a reason of their
  /// own.
  void expect_flagged(std::size_t request);

  /// A device copy that lives as long as this.
  template <class T>
  const T* keep(const std::vector<T>& values) {
    return inputs_.add("an input of the ranks", values);
  }

  /// How the ranks differ from the unsharded call, or nothing. Throws if one wrote where it must not.
  [[nodiscard]] std::string differences() const;

 private:
  /// An array that the call writes. The last copy is the unsharded call's.
  struct written_array {
    const char* name;
    indexed_by index;
    std::size_t width;
    std::size_t element_bytes;
    /// Both elements, or nothing if they are the same.
    std::string (*contrast)(const std::byte* got, const std::byte* expected);
    rank_arrays copies;
  };

  void stage_slices(const split& slices);
  void stage_pointers();
  void stage_workspaces(std::byte poison);
  void copy_written_arrays();
  [[nodiscard]] std::optional<std::size_t> request_at(indexed_by index, std::size_t line) const;
  /// Adds the request that it names to `shown_requests`.
  [[nodiscard]] std::string differences_in(const written_array& array,
                                           std::set<std::size_t>& shown_requests) const;

  const staged_step& step_;
  std::size_t guard_bytes_;
  call whole_;
  std::vector<rank_call> ranks_;
  std::unique_ptr<rank_arrays> slices_;
  std::unique_ptr<rank_arrays> workspaces_;
  std::vector<written_array> written_;
  input_arrays inputs_;
  std::vector<float> temperatures_;  // By slot, once a request is expected to be flagged.
};

}  // namespace logitkit::test
