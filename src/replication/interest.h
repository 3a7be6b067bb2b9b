#pragma once

#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

#include "replication/grid.h"
#include "replication/history.h"
#include "replication/margins.h"
#include "replication/sight.h"
#include "replication/view.h"

namespace tickwire::replication {

/// Decides which entities each client holds.
///
/// Entities enter a little before they reach a client's radius. The client is looked at again only
/// once it and the fastest entity, between them, could have used up that margin, so all that is
/// within the radius is held at every tick. Spawns, despawns, jumps and orders act at once, and
/// while they are few, only on the entities that they are about.
class Interest {
 public:
  explicit Interest(const Entities& entities) : entities_(entities) {}

  /// These tell of one batch, in this order.
  void begin_batch();
  void remove(EntityIndex entity);
  /// Before an entity's traits are replaced with these.
  void note_traits(EntityIndex entity, const Traits& traits);
  /// For a spawn, and for a change of traits.
  void describe(EntityIndex entity, bool located);
  void move(const Rows& rows, const RowFormat& format);
  void apply(const ViewCommand& command, Sight& sight);
  void end_batch();

  void drop(const Sight& sight);

  /// Starts the leaves that are due, and lists in the backlog what should enter. Returns whether
  /// that took a refresh, which looks at all that the client holds.
  bool update(Sight& sight, View& view);

  /// Takes the next entity that should enter from the backlog.
  std::optional<EntityIndex> next_to_enter(Sight& sight, const View& view) const;

  /// Whether the entity would enter now, if it had no slot. Call it after `update`.
  [[nodiscard]] bool admits(const Sight& sight, const View& view, EntityIndex entity) const {
    return admits(sight, view, entity, enter_reach(sight));
  }

  [[nodiscard]] bool has_children(EntityIndex entity) const {
    return children_ != 0 && homes_.has(parent_key(entity));
  }

  /// False if the client surely holds none of `Entities::stirred`. Call it after `update`.
  [[nodiscard]] bool may_hold_stirred(const Sight& sight) const;

  /// Gives 0 for an entity at the edge of sight, rising to 3 for one close by or with no position.
  class Nearness {
   public:
    Nearness(const Interest& interest, const Sight& sight)
        : interest_(interest),
          eye_(point_of(sight.eye)),
          half_radius2_(sight.has_viewpoint() ? sight.radius * sight.radius / 4 : HUGE_VALF) {}

    int operator()(EntityIndex entity) const {
      const float from_eye =
          interest_.in_grid(entity) ? distance2(eye_, interest_.spots_[entity].point()) : 0;
      const auto within = [&](float share) { return from_eye <= share * half_radius2_ ? 1 : 0; };
      return within(1) + within(1.0F / 4) + within(1.0F / 16);
    }

   private:
    const Interest& interest_;
    simd::Floats eye_;
    float half_radius2_;
  };

 private:
  struct alignas(16) Spot {
    glm::vec3 position{0};
    /// Equal to `mark_` once the update under way has dealt with this entity.
    std::uint32_t mark = 0;

    /// The position, with a last lane of zero.
    [[nodiscard]] simd::Floats point() const {
      simd::Ints lanes;
      std::memcpy(&lanes, this, sizeof lanes);
      return std::bit_cast<simd::Floats>(lanes & simd::Ints{-1, -1, -1, 0});
    }
  };

  enum class Rule : std::uint8_t {
    gone,
    /// Anyone near enough sees it.
    distance,
    /// It is in the grid, but has an audience or some client has an order about it.
    restricted_distance,
    /// Distance does not matter.
    anywhere,
    with_parent,
  };

  struct Jump {
    glm::vec3 from;
    glm::vec3 to;
    EntityIndex entity{};
  };

  /// An entity that was spawned or despawned.
  struct Turnover {
    EntityIndex entity{};
    bool in_grid = false;
  };

  /// An order or a transfer, which matters to one client alone.
  struct Personal {
    PeerId peer{};
    EntityIndex entity{};
  };

  /// A client's right to an entity, distance aside.
  enum class Claim : std::uint8_t { none, if_near, always };

  struct Candidate {
    float distance2 = 0;
    EntityIndex entity{};
  };

  [[nodiscard]] bool in_grid(EntityIndex entity) const {
    return rules_[entity] == Rule::distance || rules_[entity] == Rule::restricted_distance;
  }
  void file_in_grid(EntityIndex entity);
  /// Past this many changes, following each costs more than a refresh over so many entities.
  static std::size_t most_changes(std::size_t entities) {
    return std::max<std::size_t>(256, entities / 4);
  }
  template <typename Change>
  void note(std::vector<Change>& changes, const Change& change);
  void count_radius(const Sight& sight, int change);
  void set_radius(Sight& sight, float radius);
  void set_override(const ViewCommand& command, Sight& sight);

  [[nodiscard]] Claim claim_on(const Sight& sight, EntityIndex entity) const;
  [[nodiscard]] bool may_see(const Sight& sight, EntityIndex entity, float reach) const;
  [[nodiscard]] bool admits(const Sight& sight, const View& view, EntityIndex entity,
                            float reach) const;
  /// For an entity whose leave is not acked yet.
  [[nodiscard]] bool would_return(const Sight& sight, EntityIndex entity) const;
  /// What orders the entities that wait to enter, least first.
  [[nodiscard]] float away(const Sight& sight, EntityIndex entity) const;
  void next_mark();
  void sort_candidates();

  [[nodiscard]] std::size_t count_changes(const Sight& sight) const;
  [[nodiscard]] std::size_t most_changes(const Sight& sight, const View& view) const;
  /// Lists in `touched_` the entities whose changes may matter to the client.
  void gather_changes(const Sight& sight);
  void touch(EntityIndex entity);
  /// False, with nothing done, if it takes a refresh.
  bool follow_changes(Sight& sight, View& view);
  /// Has the entity leave if it must. False if it has no slot.
  bool review(Sight& sight, View& view, EntityIndex entity) const;

  [[nodiscard]] bool needs_refresh(const Sight& sight, const View& view) const;
  void refresh(Sight& sight, View& view);
  void review_held(Sight& sight, View& view);
  void consider(const Sight& sight, EntityIndex entity);
  void consider_children(const Sight& sight, const View& view);
  void find_candidates(Sight& sight);

  const Entities& entities_;
  Table<EntityIndex, Spot> spots_;
  Table<EntityIndex, Rule> rules_;
  /// Whether any client has been told to show or hide it.
  Table<EntityIndex, std::uint8_t> ordered_;
  /// Each entity is in a cell, or in its parent's, its group's or the room's list, unless only its
  /// owner sees it.
  KeyedLists homes_;
  KeyedLists by_owner_;
  Grid grid_{32};
  /// How many clients have a radius in each quarter of an octave. Their median sizes the cells.
  std::map<int, int> radii_;
  int viewpoints_ = 0;

  /// The sum over all ticks of the longest step, jumps aside, that any entity took.
  double travel_ = 0;
  float longest_step2_ = 0;
  std::vector<Jump> jumps_;
  std::vector<Turnover> turnover_;
  /// Those with another parent or rule.
  std::vector<EntityIndex> rearranged_;
  /// In order of peer, once the batch has ended.
  std::vector<Personal> personal_;
  /// Where the stirred entities are, unless any client could hold one.
  std::vector<glm::vec3> stirs_;
  bool stirred_anywhere_ = false;
  bool all_stale_ = false;
  std::size_t children_ = 0;

  std::uint32_t mark_ = 0;
  std::vector<EntityIndex> touched_;
  std::vector<Candidate> candidates_;
};

}  // namespace tickwire::replication
