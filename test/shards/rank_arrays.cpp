#include "shards/rank_arrays.hpp"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

#include "support/describe.hpp"

namespace logitkit::test {

rank_arrays::rank_arrays(std::string name, const std::vector<byte_list>& contents, std::size_t guard_bytes)
    : name_(std::move(name)) {
  byte_list block;
  for (const byte_list& own : contents) {
    const std::size_t gap = guard_bytes == 0 ? 0 : (2 * guard_bytes) - (own.size() % guard_bytes);
    places_.push_back({blocks_.size(), block.size(), own.size(), gap});
    block.insert(block.end(), own.begin(), own.end());
    block.resize(block.size() + gap, guard_byte);
    if (guard_bytes != 0 && places_.size() < contents.size()) continue;
    blocks_.emplace_back(backend::gpu, name_, block, guard_bytes);
    block.clear();
  }
}

std::vector<byte_list> rank_arrays::read() const {
  std::vector<byte_list> blocks(blocks_.size());
  std::ranges::transform(blocks_, blocks.begin(), &guarded_array::read<std::byte>);
  std::vector<byte_list> contents;
  for (const place& own : places_) {
    const auto with_gap = std::span(blocks[own.block]).subspan(own.start, own.bytes + own.gap);
    if (!std::ranges::all_of(with_gap.last(own.gap), [](std::byte each) { return each == guard_byte; })) {
      throw std::runtime_error(
          text("a call wrote between rank ", contents.size(), "'s ", name_, " and the next"));
    }
    const auto bytes = with_gap.first(own.bytes);
    contents.emplace_back(bytes.begin(), bytes.end());
  }
  return contents;
}

void rank_arrays::require_unchanged() const {
  for (const guarded_array& each : blocks_) each.require_unchanged();
}

}  // namespace logitkit::test
