// Looks at all that one client holds or could see: what must leave, and what should enter.

#include <algorithm>
#include <cmath>

#include "replication/interest.h"

namespace tickwire::replication {

bool Interest::needs_refresh(const Sight& sight, const View& view) const {
  if (sight.stale || all_stale_ || count_changes(sight) > most_changes(sight, view)) return true;
  if (!sight.has_viewpoint()) return false;
  const double drift =
      (travel_ - sight.refreshed_travel) + std::sqrt(distance2(sight.eye, sight.refreshed_eye));
  // NaN counts as far.
  return !(drift <= sight.radius * kMargin);
}

void Interest::refresh(Sight& sight, View& view) {
  sight.stale = sight.awaits_slots = sight.backlog_dated = false;
  sight.refreshed_eye = sight.eye;
  sight.refreshed_travel = travel_;
  next_mark();
  review_held(sight, view);
  find_candidates(sight);
  if (children_ != 0) consider_children(sight, view);
  sort_candidates();
  // A client that cannot keep up takes the oldest next, or nearer newcomers could starve it for
  // good.
  if (!sight.backlog.empty() && !candidates_.empty()) {
    const auto oldest = std::ranges::min_element(
        candidates_.rbegin(), candidates_.rend(), {},
        [&](const Candidate& candidate) { return entities_.details[candidate.entity].born; });
    std::rotate(candidates_.rbegin(), oldest, oldest + 1);
  }
  sight.backlog.clear();
  for (const Candidate& candidate : candidates_) sight.backlog.push_back(candidate.entity);
}

void Interest::review_held(Sight& sight, View& view) {
  const simd::Floats eye = point_of(sight.eye);
  const float reach = leave_reach(sight);
  const float reach2 = sight.has_viewpoint() ? square(reach) : HUGE_VALF;
  const std::uint32_t mark = mark_;
  view.prefetch_entities();
  for (std::uint32_t number = 0; number < view.streams.size(); ++number) {
    const StreamIndex index{number};
    const Stream& stream = view.streams[index];
    for (const EntityIndex entity : stream.entities) prefetch(&spots_[entity]);
    // An entity gets no second slot while its leave is unacked, so it has to wait for that ack.
    for (const std::size_t slot : EachSlot{stream.leaving}) {
      const EntityIndex entity = stream.entities[slot];
      if (!stream.left_by(slot, entities_.details[entity].born, entities_.now)) continue;
      spots_[entity].mark = mark;
      sight.awaits_slots |= would_return(sight, entity);
    }
    for (const std::size_t slot : EachSlot{stream.present}) {
      const EntityIndex entity = stream.entities[slot];
      Spot& spot = spots_[entity];
      spot.mark = mark;
      if (rules_[entity] == Rule::distance && distance2(eye, spot.point()) <= reach2) continue;
      if (!may_see(sight, entity, reach)) view.leave(place_of(index, slot), entities_.now);
    }
  }
}

void Interest::consider(const Sight& sight, EntityIndex entity) {
  Spot& spot = spots_[entity];
  if (spot.mark == mark_ || rules_[entity] == Rule::with_parent ||
      !may_see(sight, entity, enter_reach(sight))) {
    return;
  }
  spot.mark = mark_;
  candidates_.push_back({.distance2 = away(sight, entity), .entity = entity});
}

// A child is as near as its parent, and enters with one that is held anywhere in its margin.
void Interest::consider_children(const Sight& sight, const View& view) {
  const auto add_children = [&](EntityIndex parent, float rank) {
    homes_.for_each(parent_key(parent), [&](EntityIndex child) {
      if (spots_[child].mark == mark_ || claim_on(sight, child) == Claim::none) return;
      spots_[child].mark = mark_;
      candidates_.push_back({.distance2 = rank, .entity = child});
    });
  };
  for (const Stream& stream : view.streams) {
    for (const std::size_t slot : EachSlot{stream.present}) add_children(stream.entities[slot], 0);
  }
  // By index, because the list grows meanwhile.
  for (std::size_t i = 0; i < candidates_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    add_children(candidates_[i].entity, std::nextafter(candidates_[i].distance2, HUGE_VALF));
  }
}

void Interest::find_candidates(Sight& sight) {
  candidates_.clear();
  const auto consider_any = [&](EntityIndex entity) { consider(sight, entity); };
  const simd::Floats eye = point_of(sight.eye);
  const float reach2 = square(enter_reach(sight));
  const std::uint32_t mark = mark_;
  const Spot* spots = spots_.data();
  const auto search_cells = [&](std::span<const KeyedLists::Key> cells) {
    homes_.for_each_of(cells, [=, this, &sight](EntityIndex entity) {
      // One branch that is rarely taken, where two would each be a coin toss.
      const Spot& spot = spots[static_cast<std::size_t>(entity)];
      const unsigned near = distance2(eye, spot.point()) <= reach2 ? 1 : 0;
      if ((near & (spot.mark != mark ? 1U : 0U)) != 0) [[unlikely]]
        consider(sight, entity);
    });
  };
  if (!sight.has_viewpoint() ||
      !grid_.search(sight.eye, enter_reach(sight), rules_.size() / 2, search_cells)) {
    for (std::uint32_t index = 0; index < rules_.size(); ++index)
      consider(sight, EntityIndex{index});
  } else {
    homes_.for_each(group_key({}), consider_any);
    for (const GroupId group : sight.groups) homes_.for_each(group_key(group), consider_any);
    by_owner_.for_each(owner_key(sight.peer), consider_any);
  }
  absl::erase_if(sight.overrides, [&](const auto& order) {
    const auto& [entity, override] = order;
    if (rules_[entity] == Rule::gone || entities_.details[entity].id != override.id) return true;
    consider(sight, entity);
    return false;
  });
}

}  // namespace tickwire::replication
