#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace tickwire {

/// A bounded queue that any thread pushes to and one thread pops from. Nobody locks or waits.
template <typename T>
class MpscQueue {
 public:
  /// The capacity is rounded up to a power of two.
  explicit MpscQueue(std::size_t capacity)
      : cells_(std::bit_ceil(std::max<std::size_t>(capacity, 2))) {
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      cells_[i].turn.store(i, std::memory_order_relaxed);
    }
  }

  /// Returns false, and leaves `value` alone, when the queue is full.
  [[nodiscard]] bool try_push(T&& value) {
    std::size_t position = tail_.load(std::memory_order_relaxed);
    while (true) {
      Cell& cell = at(position);
      const std::size_t turn = cell.turn.load(std::memory_order_acquire);
      if (turn < position) return false;
      if (turn > position) {
        position = tail_.load(std::memory_order_relaxed);
      } else if (tail_.compare_exchange_weak(position, position + 1, std::memory_order_relaxed)) {
        cell.value.emplace(std::move(value));
        cell.turn.store(position + 1, std::memory_order_release);
        return true;
      }
    }
  }

  /// For the consuming thread only.
  std::optional<T> try_pop() {
    Cell& cell = at(head_);
    if (cell.turn.load(std::memory_order_acquire) != head_ + 1) return std::nullopt;
    std::optional<T> value = std::exchange(cell.value, std::nullopt);
    cell.turn.store(head_ + cells_.size(), std::memory_order_release);
    ++head_;
    return value;
  }

  [[nodiscard]] std::size_t capacity() const { return cells_.size(); }

 private:
  /// `turn` equals a position when the cell is free for it, and is one more once it is filled.
  struct Cell {
    std::atomic<std::size_t> turn;
    std::optional<T> value;
  };

  Cell& at(std::size_t position) { return cells_[position & (cells_.size() - 1)]; }

  alignas(64) std::atomic<std::size_t> tail_ = 0;
  alignas(64) std::size_t head_ = 0;
  std::vector<Cell> cells_;
};

}  // namespace tickwire
