#pragma once

#include <span>
#include <vector>

#include "schema/items.h"
#include "schema/key_table.h"

namespace tickwire {

/// Finds what changed between two values of a field, in time linear in their size.
class ItemDiffer {
 public:
  /// `removed` items from `was` on give way to `added` items from `now` on. In a keyed collection a
  /// run has at most one of each, and with both it is an item whose value was altered. There, those
  /// that only remove come first.
  struct Run {
    std::size_t was = 0;
    std::size_t removed = 0;
    std::size_t now = 0;
    std::size_t added = 0;
  };

  /// None if the values are the same. Valid until the next call.
  std::span<const Run> compare(const Field& field, const Items& was, const Items& now);

  /// Appends the last comparison as edits. False, with nothing appended, if the whole is better.
  bool append_edits(const Field& field, const Items& was, const Items& now,
                    std::vector<std::byte>& out) const;

 private:
  void compare_in_order(const Items& was, const Items& now, const Run& middle);
  void compare_by_key(const Items& was, const Items& now, const Run& middle);
  void match_moved(const Items& was, const Items& now);

  std::vector<Run> runs_;
  /// The old items whose keys were not near their old places, and which of them turned up.
  std::vector<std::uint32_t> unmatched_;
  std::vector<bool> matched_;
  KeyTable keys_;
};

}  // namespace tickwire
