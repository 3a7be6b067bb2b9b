// Follows single changes for one client, at a cost that does not depend on how much it holds.

#include <algorithm>
#include <limits>

#include "replication/interest.h"

namespace tickwire::replication {

// Every comparison is written so that NaN counts as far away.
void Interest::gather_changes(const Sight& sight) {
  touched_.clear();
  if (count_changes(sight) == 0 && personal_.empty()) return;
  next_mark();
  for (const Turnover& turnover : turnover_) {
    const Claim claim = claim_on(sight, turnover.entity);
    // One that anybody near may see is among the jumps too.
    const bool concerns =
        rules_[turnover.entity] == Rule::with_parent
            ? may_see(sight, turnover.entity, held_reach(sight))
            : claim == Claim::always ||
                  (claim == Claim::if_near && !(turnover.in_grid && sight.has_viewpoint()));
    if (concerns) touch(turnover.entity);
  }
  for (const EntityIndex entity : rearranged_) touch(entity);
  for (const Personal& change :
       std::ranges::equal_range(personal_, sight.peer, {}, &Personal::peer))
    touch(change.entity);
  if (!sight.has_viewpoint()) return;

  for (const Jump& jump : jumps_) {
    const float before = distance2(sight.eye, jump.from);
    // Drift is measured from where the eye was, so a landing must be judged from there too.
    const float after = distance2(sight.refreshed_eye, jump.to);
    if ((after <= square(enter_reach(sight)) && !(before <= square(sight.radius))) ||
        (before <= square(held_reach(sight)) && !(after <= square(leave_reach(sight))))) {
      touch(jump.entity);
    }
  }
}

std::size_t Interest::count_changes(const Sight& sight) const {
  return turnover_.size() + rearranged_.size() + (sight.has_viewpoint() ? jumps_.size() : 0);
}

std::size_t Interest::most_changes(const Sight& sight, const View& view) const {
  return most_changes(sight.has_viewpoint() ? view.slots() : rules_.size());
}

void Interest::touch(EntityIndex entity) {
  if (std::exchange(spots_[entity].mark, mark_) != mark_) touched_.push_back(entity);
}

bool Interest::follow_changes(Sight& sight, View& view) {
  // Only a refresh puts newcomers in order of distance among those that wait, or drops the dead.
  if (sight.backlog.size() > (sight.has_viewpoint() ? 0 : rules_.size())) return false;
  for (std::size_t i = 0; i < touched_.size() && children_ != 0; ++i) {
    homes_.for_each(parent_key(touched_[i]), [&](EntityIndex child) { touch(child); });
    if (touched_.size() > most_changes(sight, view)) return false;
  }
  // These are judged from where the eye is now, so its way here counts as others' travel.
  sight.refreshed_travel -= std::sqrt(distance2(sight.eye, sight.refreshed_eye));
  sight.refreshed_eye = sight.eye;

  // Leaves come first, because a child enters with a parent that is held.
  std::erase_if(touched_, [&](EntityIndex entity) { return review(sight, view, entity); });
  candidates_.clear();
  for (const EntityIndex entity : touched_) {
    if (!admits(sight, view, entity)) continue;
    const bool child = rules_[entity] == Rule::with_parent;
    candidates_.push_back(
        {child ? std::numeric_limits<float>::max() : away(sight, entity), entity});
  }
  sort_candidates();
  sight.backlog_dated = !sight.backlog.empty();
  // Behind those that wait, or a stream of newcomers could keep them out for good.
  sight.backlog.insert(sight.backlog.begin(), candidates_.size(), {});
  std::ranges::transform(candidates_, sight.backlog.begin(), &Candidate::entity);
  return true;
}

bool Interest::review(Sight& sight, View& view, EntityIndex entity) const {
  if (entities_.details[entity].born == entities_.now) return false;
  const std::optional<Place> place = view.find(entity, entities_);
  if (!place) return false;
  if (!view.is_present(*place)) {
    sight.awaits_slots |= would_return(sight, entity);
  } else if (!may_see(sight, entity, leave_reach(sight))) {
    view.leave(*place, entities_.now);
  }
  return true;
}

}  // namespace tickwire::replication
