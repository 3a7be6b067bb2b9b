#pragma once

// Where the game has told each client to look from. The sender has its own record, which may be on
// another thread and is a commit behind.

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "replication/batch.h"
#include "tickwire/world/entity.h"

namespace tickwire::detail {

class Authority;

/// An entity that viewpoints follow, and where it left them if it has gone.
struct Lookout {
  EntityRef entity;
  glm::vec3 last_place{0};
};

struct Viewpoint {
  /// Negative for none.
  float radius = -1;
  glm::vec3 point{0};
  /// In place of `point`.
  std::shared_ptr<const Lookout> lookout;
};

class Lookouts {
 public:
  /// Ignores an order that is not about the viewpoint.
  void apply(const replication::ViewCommand& command, const Authority& authority,
             Viewpoint& viewpoint);
  void note_despawn(Record& record, Authority& authority);

 private:
  absl::flat_hash_map<EntityId, std::shared_ptr<Lookout>> by_id_;
};

}  // namespace tickwire::detail
