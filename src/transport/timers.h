#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tickwire/base/time.h"

namespace tickwire::transport {

/// A connection's position in its owner's table.
using Slot = std::uint32_t;

/// One deadline for each slot, in a heap that lies apart from the connections' own memory.
class Timers {
 public:
  [[nodiscard]] Instant next() const { return heap_.empty() ? kNever : heap_[0].deadline; }
  /// The slot whose deadline is `next`.
  [[nodiscard]] Slot first() const { return heap_[0].slot; }
  /// The slot that is likely to be first after that one.
  [[nodiscard]] Slot runner_up() const {
    if (heap_.size() < 3) return heap_.back().slot;
    return heap_[heap_[2].deadline < heap_[1].deadline ? 2 : 1].slot;
  }

  void set(Slot slot, Instant deadline) {
    while (positions_.size() <= slot) {
      const auto added = static_cast<Slot>(positions_.size());
      positions_.push_back(added);
      heap_.push_back({kNever, added});
    }
    std::size_t hole = positions_[slot];
    while (hole > 0 && deadline < heap_[(hole - 1) / 2].deadline) {
      place(hole, heap_[(hole - 1) / 2]);
      hole = (hole - 1) / 2;
    }
    for (std::size_t child = (2 * hole) + 1; child < heap_.size(); child = (2 * hole) + 1) {
      if (child + 1 < heap_.size() && heap_[child + 1].deadline < heap_[child].deadline) ++child;
      if (deadline <= heap_[child].deadline) break;
      place(hole, heap_[child]);
      hole = child;
    }
    place(hole, {deadline, slot});
  }

 private:
  struct Entry {
    Instant deadline;
    Slot slot = 0;
  };

  void place(std::size_t position, Entry entry) {
    heap_[position] = entry;
    positions_[entry.slot] = static_cast<std::uint32_t>(position);
  }

  std::vector<Entry> heap_;
  std::vector<std::uint32_t> positions_;
};

/// The slots that have work now. Most work is of that kind, and a heap would take it to the top and
/// back each time.
class SlotSet {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// The slot must not be a member.
  void add(Slot slot) {
    if (words_.size() <= slot / 64) words_.resize((slot / 64) + 1);
    words_[slot / 64] |= std::uint64_t{1} << (slot % 64);
    ++size_;
  }
  /// The slot must be a member.
  void remove(Slot slot) {
    words_[slot / 64] &= ~(std::uint64_t{1} << (slot % 64));
    --size_;
  }

  /// The first member from `slot` on, or failing that from 0 on. The set must not be empty.
  [[nodiscard]] Slot first_from(Slot slot) const {
    std::size_t word = slot / 64;
    std::uint64_t bits = word < words_.size() ? words_[word] >> (slot % 64) << (slot % 64) : 0;
    while (bits == 0) {
      word = word + 1 < words_.size() ? word + 1 : 0;
      bits = words_[word];
    }
    return static_cast<Slot>((word * 64) + static_cast<std::size_t>(std::countr_zero(bits)));
  }

 private:
  std::vector<std::uint64_t> words_;
  std::size_t size_ = 0;
};

}  // namespace tickwire::transport
