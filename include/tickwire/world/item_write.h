#pragma once

// What the item operations of a `Var` are made of.

#include "tickwire/schema/item_codec.h"
#include "tickwire/world/record.h"

namespace tickwire::detail {

/// Marks a collection of `count` items as written. Gives the log to tell of the change, or null if
/// the next commit will compare the collection. It does that too if the log is never closed.
ItemLog* open_item_log(Record& record, std::size_t offset, std::size_t size, const ItemCodec& codec,
                       std::size_t count);
void close_item_log(ItemLog* log);

/// Throws `UsageError` unless `index` is below `end`.
void check_item_index(std::size_t index, std::size_t end, std::size_t count);

/// One write to one item of a collection.
template <typename T>
class ItemWrite {
 public:
  ItemWrite(Record& record, std::size_t offset, T& items)
      : items_(items),
        log_(open_item_log(record, offset, sizeof(T), kItemCodec<T>, items.size())) {}

  void set(KeyOf<T> key, ItemOf<T>& item) {
    if constexpr (Mapped<T>) {
      put_key(items_, std::move(key), log_, [&](ItemOf<T>& held) { held = std::move(item); });
    } else {
      const auto place = at(key, items_.size());
      note_item<T>(log_, ItemEvent::removed, *place, key);
      *place = std::move(item);
      note_item<T>(log_, ItemEvent::altered, *place, key);
    }
    close_item_log(log_);
  }

  void insert(std::size_t index, ItemOf<T>& item) {
    const auto place = items_.insert(at(index, items_.size() + 1), std::move(item));
    note_item<T>(log_, ItemEvent::added, *place, index);
    close_item_log(log_);
  }

  bool insert(KeyOf<T>& key) {
    const bool added = put_key(items_, std::move(key), log_, nullptr);
    close_item_log(log_);
    return added;
  }

  bool erase(const KeyOf<T>& key) {
    bool erased = true;
    if constexpr (Keyed<T>) {
      erased = erase_key(items_, key, log_);
    } else {
      const auto place = at(key, items_.size());
      note_item<T>(log_, ItemEvent::removed, *place, key);
      items_.erase(place);
    }
    close_item_log(log_);
    return erased;
  }

 private:
  [[nodiscard]] auto at(std::size_t index, std::size_t end) const {
    check_item_index(index, end, items_.size());
    return std::next(items_.begin(), static_cast<std::ptrdiff_t>(index));
  }

  T& items_;
  ItemLog* log_;
};

}  // namespace tickwire::detail
