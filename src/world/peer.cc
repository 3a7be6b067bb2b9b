// What the game does through its handle to a client.

#include <absl/strings/str_cat.h>

#include "world/authority.h"

namespace tickwire {
namespace {

using detail::PeerLine;
using replication::ViewCommand;
using Order = ViewCommand::Kind;

float checked_radius(float radius) {
  if (!(radius >= 0))
    throw UsageError(absl::StrCat("the radius is ", radius, ": give one of 0 or more"));
  return radius;
}

GroupId checked_group(GroupId group) {
  if (group == GroupId{}) throw UsageError("group 0 is the whole room: number groups from 1");
  return group;
}

ViewCommand about(detail::Guests& guests, EntityRef entity, Order kind) {
  const detail::Record& record = guests.authority.own(entity);
  return {.kind = kind, .entity = replication::EntityIndex{record.index}, .id = record.id};
}

void order(detail::Guests& guests, const Peer& peer, const ViewCommand& command) {
  guests.order(*guests.find(peer), command);
}

absl::Status has_left() {
  return absl::FailedPreconditionError("cannot send: the client has left");
}

Task<absl::Status> fail_to_send() { co_return has_left(); }

}  // namespace

Peer::operator bool() const { return guests_ != nullptr && guests_->find(*this) != nullptr; }

PeerLine* Peer::line() const { return *this ? guests_->find(*this)->line.get() : nullptr; }

Scope* Peer::scope() const {
  return *this && !guests_->find(*this)->gone ? &guests_->find(*this)->tasks : nullptr;
}

std::byte* Peer::find_input(const detail::ValueType& type) const {
  if (!*this) return nullptr;
  detail::checked_input_type(guests_->authority.schema, type);
  return guests_->authority.inputs.input(guests_->find(*this)->viewer, id_);
}

InputInfo Peer::input_info() const {
  return *this ? guests_->authority.inputs.info(guests_->find(*this)->viewer, id_) : InputInfo{};
}

detail::Record* Peer::find_player(const detail::ValueType& type) const {
  if (!*this) return nullptr;
  const detail::Core& core = guests_->authority;
  detail::Record* record = core.find(core.player_of(id_));
  return record != nullptr && detail::Store::of(*record).type.value == &type ? record : nullptr;
}

Admission* Peer::admission() const { return line() == nullptr ? nullptr : &line()->admission(); }

std::string_view Peer::user() const {
  return admission() == nullptr ? std::string_view() : admission()->user;
}

Address Peer::address() const { return line() == nullptr ? Address{} : line()->address(); }

ConnectionStats Peer::stats() const {
  return line() == nullptr ? ConnectionStats{} : line()->stats();
}

void Peer::kick(std::string text) const {
  if (line() != nullptr) line()->abort({.code = CloseCode::kicked, .text = std::move(text)});
}

absl::Status Peer::try_send(LaneId lane, const Payload& message) const {
  return line() == nullptr ? has_left() : line()->try_send(lane, message);
}

absl::Status Peer::send_or_close(LaneId lane, const Payload& message) const {
  return line() == nullptr ? has_left() : line()->send_or_close(lane, message);
}

Task<absl::Status> Peer::send_payload(LaneId lane, Payload&& message, Duration timeout) const {
  return line() == nullptr ? fail_to_send() : line()->send(lane, std::move(message), timeout);
}

void Peer::look_from(EntityRef entity, float radius) const {
  if (!*this) return;
  ViewCommand command = about(*guests_, entity, Order::look_from_entity);
  if (const detail::Store& store = detail::Store::of(entity.record()); !store.format.located()) {
    throw UsageError(absl::StrCat("entity type ", quote(store.type.name),
                                  " has no position to look from: give it a Pose, or mark a "
                                  "vector with tickwire::as_position"));
  }
  command.radius = checked_radius(radius);
  order(*guests_, *this, command);
}

void Peer::look_from(const glm::vec3& point, float radius) const {
  if (!*this) return;
  order(*guests_, *this,
        {.kind = Order::look_from_point, .point = point, .radius = checked_radius(radius)});
}

void Peer::look_everywhere() const {
  if (*this) order(*guests_, *this, {.kind = Order::look_everywhere});
}

void Peer::show(EntityRef entity) const {
  if (*this) order(*guests_, *this, about(*guests_, entity, Order::show));
}

void Peer::hide(EntityRef entity) const {
  if (*this) order(*guests_, *this, about(*guests_, entity, Order::hide));
}

void Peer::reset_visibility(EntityRef entity) const {
  if (*this) order(*guests_, *this, about(*guests_, entity, Order::forget));
}

bool Peer::may_see(EntityRef entity) const {
  if (!*this) return false;
  const detail::Guest& guest = *guests_->find(*this);
  const auto allows = [&](EntityRef member) {
    const replication::Traits& traits = guests_->authority.traits_of(member);
    if (const auto order = guest.shown.find(member.id()); order != guest.shown.end())
      return order->second;
    return traits.owner == id_ || (!traits.owner_only && (traits.group == GroupId{} ||
                                                          guest.groups.contains(traits.group)));
  };
  // Even a child that is owned or shown is seen only with its parent.
  for (; entity && allows(entity); entity = entity.parent()) {
    if (guests_->authority.traits_of(entity).parent == replication::kNoEntity) return true;
  }
  return false;
}

void Peer::join_group(GroupId group) const {
  if (*this) order(*guests_, *this, {.kind = Order::join_group, .group = checked_group(group)});
}

void Peer::leave_group(GroupId group) const {
  if (*this) order(*guests_, *this, {.kind = Order::leave_group, .group = checked_group(group)});
}

void Peer::set_budget(std::size_t bytes_per_second) const {
  if (*this)
    order(*guests_, *this, {.kind = Order::set_budget, .bytes_per_second = bytes_per_second});
}

}  // namespace tickwire
