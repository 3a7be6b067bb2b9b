#pragma once

#include <memory>

#include "schema/known_items.h"

namespace tickwire::detail {

/// What this side last sent of a field that varies in size, and what it knows of the writes since.
/// A write through a plain reference is not seen here: that marks the record as `deep`.
class SentItems {
 public:
  /// Begins again from the entity's value, as if that had just been sent.
  void restart(const Field& field, const std::byte* value);

  /// See `open_item_log`.
  ItemLog* open_log(const Field& field, std::size_t count);
  /// Notes changes that were made to the collection when it had `count` items.
  void note(const Field& field, std::size_t count, const ItemLog& changes);
  /// Has the field compared at the next send.
  void mark() { marked_ = true; }

  [[nodiscard]] bool written() const {
    return !is_logged() || (log_ != nullptr && log_->size() != 0);
  }
  /// Null unless it holds every write.
  [[nodiscard]] const ItemLog* log() const {
    return in_step_ && is_logged() ? log_.get() : nullptr;
  }

  /// Forgets the writes. `in_step` says that `known` has taken them all in.
  void forget_writes(bool in_step);

  KnownItems known;
  /// On the server: the sender has `known` item by item, and can follow a log.
  bool followed = false;

 private:
  [[nodiscard]] bool is_logged() const {
    return !marked_ &&
           (log_ == nullptr || (log_->status().ok() && !log_->clamped() && !log_->open));
  }

  std::unique_ptr<ItemLog> log_;
  bool in_step_ = false;
  bool marked_ = false;
};

}  // namespace tickwire::detail
