#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <glm/ext/vector_float3.hpp>
#include <vector>

#include "replication/batch.h"

namespace tickwire::replication {

/// What the game has said one client may see, and where its last refresh left off.
struct Sight {
  struct Override {
    EntityId id{};
    bool shown = false;
  };

  /// Negative without a viewpoint, when distance hides nothing.
  float radius = -1;
  glm::vec3 eye{0};
  /// The entity that the eye rides on, if `follows_id` is not zero.
  EntityIndex follows{};
  glm::vec3 refreshed_eye{0};
  EntityId follows_id{};
  double refreshed_travel = 0;
  PeerId peer{};
  /// Something has happened that the margin for motion does not cover.
  bool stale = true;
  /// An entity is back in sight before its leave was acked, or found no slot.
  bool awaits_slots = false;
  /// Some in the backlog may since have gone, been hidden or got a slot.
  bool backlog_dated = false;
  /// Entities in sight that have no slot yet, the next to enter last.
  std::vector<EntityIndex> backlog;

  absl::flat_hash_set<GroupId> groups;
  absl::flat_hash_map<EntityIndex, Override> overrides;

  [[nodiscard]] bool has_viewpoint() const { return radius >= 0; }
};

}  // namespace tickwire::replication
