#pragma once

// Encoded values that follow logs, at a cost that goes by the logs.

#include <memory>
#include <vector>

#include "schema/item_log.h"

namespace tickwire {

/// A field's value, encoded: as it once was, and the changes since. Those are folded in when the
/// value is asked for, or once they take as much memory as it does.
class KnownItems {
 public:
  /// As `Items::save`.
  absl::Status save(const Field& field, const std::byte* object);
  void set(const Items& items);
  void read_image(BitReader& in);
  /// The log must begin from this value.
  void follow(const ItemLog& log);

  const Items& get();
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t count() const;

 private:
  struct Backlog {
    ItemLog log;
    /// How many of its changes move the items of a sequence.
    std::size_t shifts = 0;

    Items folded;
    KeyTable keys;
    std::vector<std::uint32_t> order;
  };

  void forget_backlog();
  void fold_keyed();
  void fold_sequence();

  Items items_;
  /// Null until the first log.
  std::unique_ptr<Backlog> backlog_;
};

/// The whole of a part, as a sender keeps it for the clients that edits will not do for.
class WholeValue {
 public:
  /// A smaller collection is never followed by its logs: comparing it costs as little. One of this
  /// size is too large to go with its entity, so an estimate of its size is enough.
  static constexpr std::size_t kLeastFollowed = 512;

  /// Appends what `follow` takes: a log, and the value that it begins from if `assign` gave that.
  static void append_journal(const Items* before, const ItemLog& log, std::vector<std::byte>& out);

  void assign(Bytes whole);
  void follow(Bytes journal);

  /// Exact for a value that was assigned, and otherwise to within a few bytes.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Bytes bytes() const;

 private:
  struct Followed {
    KnownItems items;
    ItemLog log;
    /// `bytes_` lacks some of what `items` has.
    bool ahead = false;
  };

  mutable std::vector<std::byte> bytes_;
  std::unique_ptr<Followed> followed_;
};

}  // namespace tickwire
