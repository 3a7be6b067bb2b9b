// What a handle to an entity does beyond reading and marking it.

#include <absl/strings/str_cat.h>

#include "world/authority.h"

namespace tickwire {
namespace detail {

void throw_stale(EntityId id) {
  if (id == EntityId{}) throw UsageError("this handle names no entity: test it before use");
  throw UsageError(absl::StrCat("entity ", static_cast<std::uint64_t>(id),
                                " has gone: test the handle before use"));
}

void write_copy(Record& record, Reach member) {
  Store& store = Store::of(record);
  const auto refuse = [&](const std::string& what) {
    throw UsageError(absl::StrCat(what, "entity ", static_cast<std::uint64_t>(record.id),
                                  " of type ", quote(store.type.name),
                                  " is a passive copy: only its active side writes it, so send "
                                  "that side an input or a call"));
  };
  bool deep = member.size == 0;
  store.each_field(member, [&](std::size_t index) {
    const Field& field = store.type.fields[index];
    if (!Core::writes(record, field)) refuse("field " + quote(field.name) + " of ");
    deep |= field.shape.varies();
  });
  if (record.state == Record::State::passive) refuse("");
  store.core.touch(record, deep ? Record::State::deep : Record::State::dirty);
}

bool is_active(const Record& record) { return Core::writes(record, Field{}); }

bool is_active(const Record& record, Reach member) {
  const Store& store = Store::of(record);
  bool active = record.state != Record::State::passive;
  if (!record.annexed) return active;
  store.each_field(
      member, [&](std::size_t field) { active &= Core::writes(record, store.type.fields[field]); });
  return active;
}

void invalidate(Record& record, Reach member) {
  Store& store = Store::of(record);
  store.each_field(member, [&](std::size_t field) { store.core.release(record, field); });
}

}  // namespace detail

namespace {

detail::Core& core_of(const EntityRef& entity) { return detail::Store::of(entity.record()).core; }

}  // namespace

void EntityRef::set_send_options(const SendOptions& options) const {
  core_of(*this).authority("set_send_options").set_send_options(record(), options);
}

PeerId EntityRef::owner() const { return detail::Core::standing_of(record()).owner; }
bool EntityRef::is_owner() const { return owner() == core_of(*this).self; }

void EntityRef::set_owner(const Peer& owner, ActiveSide active_side) const {
  core_of(*this).authority("set_owner").transfer(record(), owner, active_side);
}

void EntityRef::set_player(const Peer& owner, ActiveSide active_side) const {
  if (owner.id() == PeerId{}) throw UsageError("a player needs an owner: give a client's Peer");
  core_of(*this).authority("set_player").transfer(record(), owner, active_side, true);
}

void EntityRef::revoke_owner() const {
  core_of(*this).authority("revoke_owner").transfer(record(), {}, ActiveSide::server);
}

Task<absl::Status> EntityRef::request_ownership(const CallTo& to) const {
  const detail::OwnershipRequest request;
  return detail::await_result(detail::begin_call(
      *this, {detail::kValueType<detail::OwnershipRequest>, detail::bytes_of(request), to}));
}

EntityRef EntityRef::parent() const {
  detail::Record* found = core_of(*this).find(detail::Core::standing_of(record()).parent);
  return found == nullptr ? EntityRef() : EntityRef(*found);
}

std::vector<EntityRef> EntityRef::children() const {
  std::vector<EntityRef> found;
  for (detail::Record* child : core_of(*this).children_of(id_)) {
    if (child->id != EntityId{}) found.emplace_back(*child);
  }
  return found;
}

void EntityRef::set_parent(EntityRef parent) const {
  core_of(*this).authority("set_parent").set_parent(record(), parent);
}

Scope& EntityRef::scope() const { return core_of(*this).annex(record()).tasks; }

}  // namespace tickwire
