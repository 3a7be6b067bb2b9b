// What one client may see, and in which order it enters.

#include <algorithm>
#include <cmath>

#include "replication/interest.h"

namespace tickwire::replication {

bool Interest::update(Sight& sight, View& view) {
  // When the entity that it follows goes, the eye stays where it was.
  if (sight.follows_id != EntityId{} && rules_.has(sight.follows) &&
      entities_.details[sight.follows].id == sight.follows_id) {
    sight.eye = spots_[sight.follows].position;
  }
  sight.stale |= std::exchange(view.slots_freed, false) && sight.awaits_slots;
  if (!needs_refresh(sight, view)) {
    gather_changes(sight);
    if (touched_.empty() || follow_changes(sight, view)) return false;
  }
  refresh(sight, view);
  return true;
}

std::optional<EntityIndex> Interest::next_to_enter(Sight& sight, const View& view) const {
  while (!sight.backlog.empty()) {
    const EntityIndex entity = sight.backlog.back();
    sight.backlog.pop_back();
    if (!sight.backlog_dated ||
        (admits(sight, view, entity, held_reach(sight)) && !view.find(entity, entities_))) {
      return entity;
    }
  }
  return std::nullopt;
}

bool Interest::may_hold_stirred(const Sight& sight) const {
  if (stirred_anywhere_ || !sight.has_viewpoint()) return !stirs_.empty();
  return std::ranges::any_of(stirs_, [&](const glm::vec3& stir) {
    return distance2(sight.eye, stir) <= square(held_reach(sight));
  });
}

Interest::Claim Interest::claim_on(const Sight& sight, EntityIndex entity) const {
  const Entities::Details& details = entities_.details[entity];
  if (ordered_[entity] != 0) {
    const auto order = sight.overrides.find(entity);
    if (order != sight.overrides.end() && order->second.id == details.id) {
      return order->second.shown ? Claim::always : Claim::none;
    }
  }
  const Traits& traits = details.traits;
  if (traits.owner == sight.peer) return Claim::always;
  const bool outsider =
      traits.owner_only || (traits.group != GroupId{} && !sight.groups.contains(traits.group));
  return outsider ? Claim::none : Claim::if_near;
}

bool Interest::may_see(const Sight& sight, EntityIndex entity, float reach) const {
  for (; rules_[entity] == Rule::with_parent; entity = entities_.details[entity].traits.parent) {
    if (claim_on(sight, entity) == Claim::none) return false;
  }
  if (rules_[entity] == Rule::gone) return false;
  if (const Claim claim = claim_on(sight, entity); claim != Claim::if_near)
    return claim == Claim::always;
  return !in_grid(entity) || !sight.has_viewpoint() ||
         distance2(sight.eye, spots_[entity].position) <= square(reach);
}

// A child enters with a parent that is held anywhere in its margin.
bool Interest::admits(const Sight& sight, const View& view, EntityIndex entity, float reach) const {
  while (rules_[entity] == Rule::with_parent) {
    if (claim_on(sight, entity) == Claim::none) return false;
    entity = entities_.details[entity].traits.parent;
    const std::optional<Place> place = view.find(entity, entities_);
    if (place && view.is_present(*place)) return true;
  }
  return may_see(sight, entity, reach);
}

bool Interest::would_return(const Sight& sight, EntityIndex entity) const {
  const bool child = rules_[entity] == Rule::with_parent;
  return may_see(sight, entity, child ? leave_reach(sight) : enter_reach(sight));
}

float Interest::away(const Sight& sight, EntityIndex entity) const {
  if (entities_.details[entity].traits.owner == sight.peer) return -1;
  if (!in_grid(entity) || !sight.has_viewpoint()) return 0;
  const float found = distance2(sight.eye, spots_[entity].position);
  return std::isnan(found) ? HUGE_VALF : found;
}

void Interest::next_mark() {
  if (++mark_ != 0) return;
  for (Spot& spot : spots_) spot.mark = 0;
  mark_ = 1;
}

void Interest::sort_candidates() {
  std::ranges::sort(candidates_, [](const Candidate& a, const Candidate& b) {
    return a.distance2 != b.distance2 ? a.distance2 > b.distance2 : a.entity > b.entity;
  });
}

}  // namespace tickwire::replication
