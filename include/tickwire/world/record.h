#pragma once

// What handles read and write in place. Games do not use it.

#include <cstddef>
#include <cstdint>

#include "tickwire/base/ids.h"
#include "tickwire/base/time.h"

namespace tickwire::detail {

struct DirtyQueue;

/// What the library keeps in front of each entity's value. Its memory lasts as long as the world.
struct Record {
  /// A client's copy is passive, or leased if that client writes some of it. On the server, `deep`
  /// says that a field which varies in size may be among those written.
  enum class State : std::uint8_t { passive, leased, clean, dirty, deep };

  /// Zero once the entity has gone.
  EntityId id{};
  DirtyQueue* queue = nullptr;
  Tick tick{};
  /// Its place among the records of its type.
  std::uint32_t place = 0;
  /// On the server, its place among all entities and the ticks between its commits. On a client,
  /// its slot and the low bits of the tick at which it came.
  std::uint32_t index = 0;
  std::uint32_t period = 1;
  State state = State::clean;
  /// No commit, or on a client no callback, has told of it yet.
  bool fresh = false;
  /// Its leave callbacks are running.
  bool leaving = false;
  /// It has more to it than a row: an owner, a parent, tasks, or fields that need watching.
  bool annexed = false;

  static constexpr std::size_t value_offset(std::size_t alignment) {
    return (sizeof(Record) + alignment - 1) / alignment * alignment;
  }
  std::byte* at(std::size_t offset) { return reinterpret_cast<std::byte*>(this) + offset; }
};

/// The entities of one type that were written since the last commit. There is always room for all
/// of them, and only the world's thread pushes, so a push is one store: no lock, no atomic.
struct DirtyQueue {
  Record** end = nullptr;
  /// By offset in a record, the state that a write to a number there needs. It is `deep` inside a
  /// value that saves itself.
  const Record::State* depths = nullptr;
};

/// Some bytes of a record: a member, or the whole value.
struct Reach {
  std::size_t offset = 0;
  std::size_t size = 0;
};

}  // namespace tickwire::detail
