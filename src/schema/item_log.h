#pragma once

#include <span>
#include <vector>

#include "schema/item_differ.h"

namespace tickwire {

using detail::LoggedItem;

/// Changes to the items of one collection, encoded, in the order that they were made.
class detail::ItemLog {
 public:
  /// Empties it, for a field that outlives it.
  void reset(const Field& field);
  void clear();

  /// See `log_item`. An item that is altered to what it was leaves nothing.
  void note(ItemEvent event, std::size_t index, const std::byte* item);
  /// Adds what an `ItemDiffer` found.
  void add(std::span<const ItemDiffer::Run> runs, const Items& was, const Items& now);
  void add(const ItemLog& later);
  /// Notes that some change is missing.
  void fail(const absl::Status& why) { status_.Update(why); }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] LoggedItem operator[](std::size_t place) const;
  /// What tells a change's item from others: its key, or in a sequence its index.
  [[nodiscard]] Bytes key(std::size_t place) const;
  [[nodiscard]] bool keyed() const { return keyed_; }

  /// Why an item could not be saved. The log then lacks it, and all after it.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  /// Whether an item was outside its range.
  [[nodiscard]] bool clamped() const { return clamped_; }

  /// What the changes add to the collection's bytes, and to its count of items.
  [[nodiscard]] std::ptrdiff_t added_bytes() const { return added_bytes_; }
  [[nodiscard]] std::ptrdiff_t added_items() const { return added_items_; }
  [[nodiscard]] std::size_t memory() const { return bytes_.size() + (size() * sizeof(Entry)); }

  /// See `Items::append_image`. A copy that is made so cannot `note`.
  void append_image(std::vector<std::byte>& out) const;
  void read_image(BitReader& in);

  /// A write has begun and not ended. If it never does, the log may lack part of it.
  bool open = false;

 private:
  /// The old item lies at `offset`, and the new one after it.
  struct Entry {
    std::uint32_t index = 0;
    std::uint32_t offset = 0;
    std::uint32_t key_size = 0;
    std::uint32_t was_size = 0;
    std::uint32_t now_size = 0;
  };

  void push(const LoggedItem& change, std::size_t key_size);
  /// Gives the last change, a removal, the item that took the other's place.
  void replace_removed(Bytes item);

  const Field* field_ = nullptr;
  std::vector<Entry> entries_;
  std::vector<std::byte> bytes_;
  std::ptrdiff_t added_bytes_ = 0;
  std::ptrdiff_t added_items_ = 0;
  absl::Status status_;
  bool keyed_ = false;
  bool clamped_ = false;
  Items saved_;
};

/// Turns a log into edits, in which an item that changed many times is told of once.
class LogEditor {
 public:
  /// Appends nothing if the changes undo each other. False if they make too many edits.
  bool append_edits(const ItemLog& log, std::vector<std::byte>& out);

 private:
  /// Of one item, the places in the log of its first change and its last.
  struct Ends {
    std::uint32_t first = 0;
    std::uint32_t last = 0;
  };

  /// Finds the items that differ after the log's changes from `first` to `end`.
  void find_net(const ItemLog& log, std::size_t first, std::size_t end);
  void append_keyed(const ItemLog& log, std::vector<std::byte>& out);
  /// Has the edit that is being gathered take in a change, or else begins another.
  void gather(const LoggedItem& change, std::vector<std::byte>& out);
  void flush(std::vector<std::byte>& out);

  KeyTable keys_;
  std::vector<Ends> net_;
  /// Items that go from the front before `edit_`, so that a queue makes few edits as it rolls.
  std::size_t dropped_ = 0;
  ItemEdit edit_;
  std::vector<std::byte> added_;
  std::size_t shifts_ = 0;
};

}  // namespace tickwire
