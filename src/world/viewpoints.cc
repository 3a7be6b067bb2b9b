#include "world/viewpoints.h"

#include <cmath>
#include <cstring>
#include <glm/geometric.hpp>

#include "world/authority.h"

namespace tickwire::detail {
namespace {

/// As it is now, and not as last committed. Its type must have a position.
glm::vec3 present_place(Record& record) {
  const Store& store = Store::of(record);
  const RowFormat::Locator& locator = store.format.locator();
  std::size_t field = 0;
  while (store.format.lanes_of(field).end <= locator.lane) ++field;
  std::array<float, 3> place{};
  std::memcpy(place.data(), store.value_of(record) + store.type.fields[field].offset,
              (locator.flat ? 2 : 3) * sizeof(float));
  return {place[0], place[1], place[2]};
}

glm::vec3 eye_of(const Viewpoint& viewpoint) {
  const Lookout* lookout = viewpoint.lookout.get();
  if (lookout == nullptr) return viewpoint.point;
  return lookout->entity ? present_place(lookout->entity.record()) : lookout->last_place;
}

}  // namespace

void Lookouts::apply(const replication::ViewCommand& command, const Authority& authority,
                     Viewpoint& viewpoint) {
  using Kind = replication::ViewCommand::Kind;
  if (command.kind == Kind::look_everywhere) viewpoint = {};
  if (command.kind == Kind::look_from_point) viewpoint = {command.radius, command.point};
  if (command.kind != Kind::look_from_entity) return;
  std::shared_ptr<Lookout>& lookout = by_id_[command.id];
  if (!lookout)
    lookout = std::make_shared<Lookout>(Lookout{EntityRef(*authority.find(command.id))});
  viewpoint = {.radius = command.radius, .lookout = lookout};
}

// The sender's eye stays at the last commit. Where there was none, nothing counts as near.
void Lookouts::note_despawn(Record& record, Authority& authority) {
  const auto found = by_id_.find(record.id);
  if (found == by_id_.end()) return;
  const auto place = Store::of(record).format.locator()(authority.committed_row(record));
  found->second->last_place =
      record.fresh ? glm::vec3(NAN) : glm::vec3(place[0], place[1], place[2]);
  by_id_.erase(found);
}

}  // namespace tickwire::detail

bool tickwire::Peer::sees(EntityRef entity) const {
  if (!may_see(entity)) return false;
  const detail::Guest& guest = *guests_->find(*this);
  if (guest.phase != detail::Guest::Phase::present || guest.join_failed) return false;
  while (const EntityRef parent = entity.parent()) entity = parent;
  const replication::Traits& traits = guests_->authority.traits_of(entity);
  const detail::Viewpoint& viewpoint = guest.viewpoint;
  return viewpoint.radius < 0 || traits.always_visible || traits.owner == id_ ||
         guest.shown.contains(entity.id()) ||
         !detail::Store::of(entity.record()).format.located() ||
         glm::distance(detail::eye_of(viewpoint), detail::present_place(entity.record())) <=
             viewpoint.radius;
}
