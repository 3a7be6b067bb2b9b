#pragma once

#include <cstdint>
#include <vector>

#include "tickwire/world/world.h"
#include "world/fixed_row.h"
#include "world/sent_items.h"

namespace tickwire::detail {

/// What every client that sees an entity knows of its place in the world.
struct Standing {
  PeerId owner{};
  EntityId parent{};
  ActiveSide active_side = ActiveSide::server;
  bool player = false;

  void append_to(std::vector<std::byte>& out) const {
    append_varint(out, static_cast<std::uint64_t>(owner));
    append_varint(out, static_cast<std::uint64_t>(parent));
    append_varint(out, static_cast<std::uint64_t>(active_side) | (player ? 2U : 0U));
  }

  static Standing read(BitReader& in) {
    Standing standing{.owner = PeerId{in.read_varint()}, .parent = EntityId{in.read_varint()}};
    const std::uint64_t flags = in.read_varint();
    standing.active_side = static_cast<ActiveSide>(flags & 1U);
    standing.player = (flags & 2U) != 0;
    return standing;
  }

  friend bool operator==(const Standing&, const Standing&) = default;
};

/// An owner's right to write. A proposal counts only in the epoch that it was made in.
struct Lease {
  /// Zero is no lease.
  std::uint64_t epoch = 0;
  ActiveSide active_side = ActiveSide::server;

  [[nodiscard]] bool covers(const Field& field) const {
    const Writer writer = field.options.writer;
    return epoch != 0 && (writer == Writer::owner ||
                          (writer == Writer::active_side && active_side == ActiveSide::owner));
  }

  void append_to(std::vector<std::byte>& out) const {
    append_varint(out, (epoch << 1U) | static_cast<std::uint64_t>(active_side));
  }

  static Lease read(BitReader& in) {
    const std::uint64_t word = in.read_varint();
    return {.epoch = word >> 1U, .active_side = static_cast<ActiveSide>(word & 1U)};
  }

  friend bool operator==(const Lease&, const Lease&) = default;
};

/// All that an entity has beyond its record and its value. One that needs none of it has none.
/// Each side adds its own members.
struct Annex {
  Annex(EntityId own_id, std::size_t fields, Scheduler& scheduler)
      : id(own_id), releases(fields), released(fields), tasks(scheduler) {}
  Annex(const Annex&) = delete;
  Annex& operator=(const Annex&) = delete;
  virtual ~Annex() = default;

  /// Still set once the record's is not.
  EntityId id;
  Standing standing;
  std::size_t place_among_siblings = 0;
  Lease lease;

  /// By field: how often it was invalidated, and whether it was since this side last sent it.
  std::vector<std::uint32_t> releases;
  std::vector<bool> released;
  /// What this side last sent of the fields that vary in size, and of the others.
  std::vector<SentItems> items;
  FixedRow row;

  /// By field, how many changes have come since a task first waited for one.
  std::vector<std::uint32_t> changes;
  Signal changed;
  Scope tasks;
};

}  // namespace tickwire::detail
