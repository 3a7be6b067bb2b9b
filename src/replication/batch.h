#pragma once

// All that a game and its sender share: a batch goes down each tick, and an uplink comes up.

#include <cstdint>
#include <glm/ext/vector_float3.hpp>
#include <vector>

#include "base/table.h"
#include "schema/layout.h"
#include "tickwire/base/bytes.h"
#include "tickwire/base/ids.h"
#include "tickwire/base/time.h"
#include "tickwire/schema/schema.h"
#include "wire/residual.h"

namespace tickwire::replication {

/// An entity's place in the tables of both sides. It is reused, but not in the batch that frees it.
enum class EntityIndex : std::uint32_t {};

/// A client's place in the tables of both sides. It is reused, so commands also name the peer.
enum class ViewerIndex : std::uint32_t {};

inline constexpr EntityIndex kNoEntity{UINT32_MAX};

/// A stretch of one of a batch's lists.
struct Extent {
  std::size_t offset = 0;
  std::size_t size = 0;
};

/// Who may see an entity, and how it is sent.
struct Traits {
  PeerId owner{};
  /// It is seen only with this one, wherever it is itself.
  EntityIndex parent = kNoEntity;
  /// Only members see it, unless this is zero.
  GroupId group{};
  bool owner_only = false;
  bool always_visible = false;
  /// Ticks between its commits.
  std::uint32_t period = 1;
  float importance = 1;
};

struct Spawn {
  EntityIndex entity{};
  EntityId id{};
  TypeIndex type{};
  Traits traits;
};

struct TraitsChange {
  EntityIndex entity{};
  Traits traits;
};

/// The new rows of one type. An entity's first row comes in the batch that spawns it.
struct Rows {
  std::vector<EntityIndex> entities;
  /// A row for each of `entities`, and perhaps unused room after them.
  std::vector<wire::Block> blocks;
};

struct PartChange {
  EntityIndex entity{};
  PartIndex part{};
  Extent whole;
  /// What turns the last value into this one. None if only the whole will do.
  Extent edits;
  /// If there is one, it comes in place of the whole. See `WholeValue::follow`.
  Extent journal;
};

/// A call or a reply, on its way to clients.
struct Letter {
  /// To every admitted client but `peer`, or else to that one alone.
  bool to_all = false;
  bool reliable = true;
  /// It goes only to a client that sees the first entity named.
  bool needs_sight = false;
  ViewerIndex viewer{};
  PeerId peer{};
  /// Unless zero, it comes back in an `unseen` event if the letter is not sent.
  std::uint64_t token = 0;
  /// In `Batch::named`. The client holds those that it sees by the time that it reads the letter.
  Extent named;
  Extent body;
  /// The number of the call that it makes or answers, if it does.
  std::uint32_t call = UINT32_MAX;
};

struct ViewCommand {
  enum class Kind : std::uint8_t {
    /// Nothing is sent to a viewer before this, so the game can first say what it sees.
    admit,
    look_everywhere,
    look_from_point,
    look_from_entity,
    show,
    hide,
    /// Undoes `show` or `hide`.
    forget,
    join_group,
    leave_group,
    set_budget,
  };

  Kind kind{};
  ViewerIndex viewer{};
  PeerId peer{};
  EntityIndex entity{};
  EntityId id{};
  GroupId group{};
  glm::vec3 point{0};
  float radius = 0;
  std::size_t bytes_per_second = 0;
};

struct Batch {
  Tick tick{};
  std::vector<EntityIndex> despawns;
  std::vector<Spawn> spawns;
  std::vector<TraitsChange> traits;
  Table<TypeIndex, Rows> rows;
  std::vector<PartChange> parts;
  std::vector<ViewCommand> commands;
  std::vector<Letter> letters;
  std::vector<EntityIndex> named;
  std::vector<std::byte> bytes;

  [[nodiscard]] Bytes bytes_of(Extent extent) const {
    return Bytes(bytes).subspan(extent.offset, extent.size);
  }
};

/// What happened to clients since the game last looked, in order.
struct Uplink {
  struct Event {
    enum class Kind : std::uint8_t { join, input, messages, letter, unseen, leave };

    Kind kind{};
    ViewerIndex viewer{};
    PeerId peer{};
    /// The place of an input or a letter in `bytes`.
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
    /// The entity that a letter is about, if its client sees it.
    EntityId seen{};
    std::uint64_t token = 0;
  };

  std::vector<Event> events;
  std::vector<std::byte> bytes;

  void add(Event event, Bytes payload) {
    event.offset = static_cast<std::uint32_t>(bytes.size());
    event.size = static_cast<std::uint32_t>(payload.size());
    events.push_back(event);
    bytes.insert(bytes.end(), payload.begin(), payload.end());
  }
};

/// Ticks between updates for a rate in updates a second, at most an hour's worth.
std::uint32_t period_of(double rate, int ticks_per_second);

}  // namespace tickwire::replication
