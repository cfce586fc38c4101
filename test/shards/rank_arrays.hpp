// One device array for each rank, each between guard zones.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/memory.hpp"

namespace logitkit::test {

using byte_list = std::vector<std::byte>;

/// The arrays share an allocation, which saves most of a trial's calls to the driver. Without guards each has
/// its own, of the exact size, for a sanitizer to watch.
class rank_arrays {
 public:
  rank_arrays(std::string name, const std::vector<byte_list>& contents, std::size_t guard_bytes);

  template <class T>
  [[nodiscard]] T* at(std::size_t rank) const {
    return reinterpret_cast<T*>(blocks_[places_[rank].block].as<std::byte>() + places_[rank].start);
  }

  /// Throws if a guard has changed.
  [[nodiscard]] std::vector<byte_list> read() const;
  void require_unchanged() const;

 private:
  struct place {
    std::size_t block;
    std::size_t start;
    std::size_t bytes;
    std::size_t gap;  ///< The guard after it.
  };

  std::string name_;
  std::vector<place> places_;
  std::vector<guarded_array> blocks_;
};

}  // namespace logitkit::test
