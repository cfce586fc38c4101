// Decides whether the contract allows a token. Rounding may move a top-p or min-p cutoff and the steps of the
// CDF a little, so the judge works with the least and the most that each can be. Whatever lies outside those
// bounds is wrong, however rarely it happens.
#pragma once

#include <logitkit/reference.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace logitkit::test {

/// The bounds on the length of a prefix of the ranking.
struct prefix_bounds {
  std::size_t least = 0;
  std::size_t most = 0;
};

bool has_top_k(const reference::distribution& row);

class judge {
 public:
  explicit judge(reference::distribution expected);

  [[nodiscard]] const reference::distribution& expected() const { return expected_; }
  [[nodiscard]] prefix_bounds kept() const { return kept_.length; }
  /// The set that proposals come from, if the row has them.
  [[nodiscard]] std::optional<prefix_bounds> proposed() const;

  [[nodiscard]] bool may_keep(std::int32_t token) const;
  /// Whether the kept set may be exactly this prefix of the ranking.
  [[nodiscard]] bool may_keep_first(std::size_t length) const;
  [[nodiscard]] bool allows(std::int32_t token, const reference::token_bits& bits) const;

  /// The bits that land in the middle of the token at `rank`, in a draw over the first `length` tokens.
  [[nodiscard]] std::uint64_t aim(std::size_t rank, std::size_t length) const;

  /// A token's rank, value and mass.
  [[nodiscard]] std::string describe_token(std::int32_t token) const;
  /// The bounds, and the tokens on either side of the cutoff.
  [[nodiscard]] std::string describe_cutoff() const;

 private:
  // A draw over a prefix of uncertain length. The sums are of the ids below each index.
  struct uncertain_cdf {
    prefix_bounds length;
    std::vector<double> certain_mass;
    std::vector<double> doubtful_mass;
  };
  struct id_range {
    std::int32_t begin;
    std::int32_t end;
  };

  [[nodiscard]] uncertain_cdf cdf_over(prefix_bounds length) const;
  [[nodiscard]] static id_range within_reach(const uncertain_cdf& cdf, std::uint64_t bits);
  [[nodiscard]] bool may_draw(const uncertain_cdf& cdf, std::uint64_t bits, std::int32_t token) const;
  [[nodiscard]] bool may_be_rejected(const uncertain_cdf& proposals, std::uint64_t bits) const;

  reference::distribution expected_;
  std::vector<std::uint32_t> rank_;  // By token. Past the ranking's end for -inf.
  std::vector<double> mass_;         // By rank, relative to the first.
  uncertain_cdf kept_;
  std::optional<uncertain_cdf> proposals_;
};

}  // namespace logitkit::test
