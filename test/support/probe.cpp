#include "support/probe.hpp"

#include <algorithm>
#include <array>

#include "support/generate.hpp"

namespace logitkit::test {

const char* to_string(probe aim) {
  constexpr auto names =
      std::to_array({"nothing", "the last kept", "the first dropped", "the last kept, by the fallback",
                     "the first dropped, by the fallback", "all zeros", "all ones"});
  return names[static_cast<std::size_t>(aim)];
}

token_bits bits_for(probe aim, const judge& row, dice& random) {
  token_bits bits = any_bits(random);
  if (aim == probe::all_zeros || aim == probe::all_ones) {
    bits.fill(aim == probe::all_ones ? UINT64_MAX : 0);
    return bits;
  }
  if (aim == probe::philox || row.expected().status() != row_status::ok) return bits;

  // A sampler that keeps one token too many draws the first dropped; one that keeps too few misses the last.
  const std::size_t kept = row.expected().kept().size();
  const bool at_dropped = aim == probe::first_dropped || aim == probe::first_dropped_by_fallback;
  const std::size_t rank = at_dropped && kept < row.expected().ranking().size() ? kept : kept - 1;
  const std::optional<prefix_bounds> proposed = row.proposed();
  if (!proposed || proposed->least <= kept) {
    bits.front() = row.aim(rank, rank + 1);
    return bits;
  }

  const bool fall_back = aim == probe::last_kept_by_fallback || aim == probe::first_dropped_by_fallback;
  const std::int64_t rejected = fall_back ? top_p_proposals : random.between(0, top_p_proposals - 1);
  const std::size_t dropped =
      kept - 1 + random.log_between(1, static_cast<std::int64_t>(proposed->least - kept));
  std::fill_n(bits.begin(), rejected, row.aim(dropped, proposed->least));
  bits[rejected] = row.aim(rank, fall_back ? rank + 1 : proposed->least);
  return bits;
}

}  // namespace logitkit::test
