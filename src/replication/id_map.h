#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

namespace tickwire::replication {

/// For ids that are given out in order, and so come and go together: neighbours share cache lines.
struct NeighbourHash {
  template <typename Id>
  std::size_t operator()(Id id) const {
    // Abseil takes a tag from the low seven bits and a place from the rest. This steps both by one.
    constexpr std::size_t kStep = 0x81;
    const auto number = static_cast<std::uint64_t>(id);
    return absl::Hash<std::uint64_t>()(number / 4) + ((number % 4) * kStep);
  }
};

template <typename Id, typename T>
using IdMap = absl::flat_hash_map<Id, T, NeighbourHash>;

}  // namespace tickwire::replication
