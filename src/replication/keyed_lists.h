#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "replication/batch.h"

namespace tickwire::replication {

/// Lists of entities by key, with each entity in at most one. A list is a chain of cache lines, so
/// it reads nearly as fast as an array, and moving an entity between lists allocates nothing.
class KeyedLists {
 public:
  enum class Key : std::uint64_t { none };

  /// Moves an entity to the list of `key`, or with `Key::none` out of any.
  void file(EntityIndex entity, Key key);

  [[nodiscard]] bool has(Key key) const { return heads_.contains(key); }

  template <typename Visit>
  void for_each(Key key, Visit visit) const {
    for_each_of({&key, 1}, visit);
  }

  static constexpr std::size_t kMaxKeysAtOnce = 64;

  /// Walks the lists side by side, a chunk of each in turn, so that their cache misses overlap.
  template <typename Visit>
  void for_each_of(std::span<const Key> keys, Visit visit) const {
    std::array<ChunkIndex, kMaxKeysAtOnce> pending;
    std::size_t count = 0;
    const auto queue = [&](ChunkIndex index) {
      if (index == kEnd) return;
      prefetch(&chunks_[index]);
      pending[count++] = index;
    };
    for (const Key key : keys) heads_.prefetch(key);
    for (const Key key : keys) {
      if (const auto head = heads_.find(key); head != heads_.end()) queue(head->second);
    }
    while (count != 0) {
      for (const ChunkIndex index : std::span(pending).first(std::exchange(count, 0))) {
        const Chunk& chunk = chunks_[index];
        queue(chunk.next);
        for (const EntityIndex entity : std::span(chunk.entities).first(chunk.count)) visit(entity);
      }
    }
  }

 private:
  enum class ChunkIndex : std::uint32_t {};
  static constexpr ChunkIndex kEnd{UINT32_MAX};

  /// Only the first chunk of a list may be less than full.
  struct alignas(64) Chunk {
    std::array<EntityIndex, 14> entities{};
    std::uint32_t count = 0;
    ChunkIndex next = kEnd;
  };

  struct Member {
    Key key = Key::none;
    ChunkIndex chunk{};
    std::uint32_t place = 0;
  };

  void add(EntityIndex entity, Key key);
  void remove(const Member& member);

  absl::flat_hash_map<Key, ChunkIndex> heads_;
  Table<ChunkIndex, Chunk> chunks_;
  ChunkIndex free_chunks_ = kEnd;
  Table<EntityIndex, Member> members_;
  std::size_t filed_ = 0;
  std::size_t room_ = 0;
};

}  // namespace tickwire::replication
