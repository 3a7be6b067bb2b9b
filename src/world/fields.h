#pragma once

#include <optional>
#include <vector>

#include "world/sent_items.h"

namespace tickwire::detail {

/// Copies and compares single fields of entity values, with scratch space that it reuses. A field
/// that varies in size goes through its encoding, so its type needs no more than that.
class Fields {
 public:
  void copy(const Field& field, const std::byte* from, std::byte* to);
  [[nodiscard]] bool same(const Field& field, const std::byte* a, const std::byte* b);

  /// Encodes a field that varies in size, and tells whether it differs from `last`. These two then
  /// speak of that comparison, until the next call.
  absl::StatusOr<bool> scan(const Field& field, const std::byte* value, const Items& last);
  [[nodiscard]] const Items& scanned() const { return scanned_; }
  [[nodiscard]] std::span<const ItemDiffer::Run> runs() const { return runs_; }

  /// How a field that varies in size differs from what was last sent. Valid until the next call.
  struct Change {
    bool any = false;
    bool clamped = false;
    /// Of the new value.
    std::size_t size = 0;
    /// None if only the whole will do.
    Bytes edits;
    /// What the edits were made from. If null, the value was compared, and `scanned` has it.
    const ItemLog* log = nullptr;
  };

  /// With `compare`, the field may have been written in a way that `sent` has not heard of.
  absl::StatusOr<Change> find_change(const Field& field, const std::byte* value, SentItems& sent,
                                     bool compare);
  /// Call it next, or else `sent.forget_writes(false)`.
  void note_sent(const Change& change, SentItems& sent) const;

 private:
  std::optional<Change> change_in_log(const SentItems& sent);

  Items first_;
  Items scanned_;
  ItemDiffer differ_;
  LogEditor editor_;
  std::span<const ItemDiffer::Run> runs_;
  std::vector<std::byte> whole_;
  std::vector<std::byte> edits_;
};

/// Remembers fields of one value, to tell later whether they were written. A copy would not do: one
/// that holds a hash table need not save as its original does.
class Imprint {
 public:
  void take(Fields& fields, const EntityType& type, std::size_t field, const std::byte* value);
  [[nodiscard]] bool matches(Fields& fields, const EntityType& type, std::size_t field,
                             const std::byte* value);

  /// Of a field that varies in size, and has been taken.
  [[nodiscard]] KnownItems& items(std::size_t field) { return items_[field]; }

 private:
  /// Each field of fixed size at its offset.
  std::vector<std::byte> fixed_;
  /// By field.
  std::vector<KnownItems> items_;
};

}  // namespace tickwire::detail
