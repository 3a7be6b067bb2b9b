#pragma once

#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <bit>
#include <cstdint>
#include <vector>

#include "schema/items.h"

namespace tickwire {

/// Finds numbers by encoded keys that the caller keeps. Unlike a general hash map, it holds on to
/// its memory when it is emptied.
class KeyTable {
 public:
  static constexpr std::uint32_t kFree = UINT32_MAX;

  /// Empties it, for at most `count` keys.
  void reset(std::size_t count) { cells_.assign(std::bit_ceil((3 * count) + 1), kFree); }

  /// The key's number, or the free cell where that belongs. `key_of` gives a number's key.
  std::uint32_t& cell(Bytes key, const auto& key_of) {
    const absl::string_view text(reinterpret_cast<const char*>(key.data()), key.size());
    for (std::size_t place = absl::Hash<absl::string_view>()(text);; ++place) {
      std::uint32_t& found = cells_[place & (cells_.size() - 1)];
      if (found == kFree || equal_bytes(key_of(found), key)) return found;
    }
  }

 private:
  std::vector<std::uint32_t> cells_;
};

}  // namespace tickwire
