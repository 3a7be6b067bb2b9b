// The authority's entities: their spawns and despawns, owners and parents.

#include <absl/strings/str_cat.h>

#include <ranges>

#include "world/authority.h"

namespace tickwire::detail {

using replication::EntityIndex;

namespace {

std::size_t height_of(const Core& core, EntityId id) {
  std::size_t height = 0;
  for (const Record* child : core.children_of(id))
    height = std::max(height, 1 + height_of(core, child->id));
  return height;
}

}  // namespace

std::unique_ptr<Annex> Authority::make_annex(const Record& record) {
  const Store& store = Store::of(record);
  auto made = std::make_unique<ServerAnnex>(record.id, store.type.fields.size(), scheduler);
  made->items.resize(store.layout.varying().size());
  return made;
}

void Authority::touch(Record& record, Record::State depth) {
  if (record.state == Record::State::clean) *record.queue->end++ = &record;
  record.state = std::max(record.state, depth);
}

void Authority::release(Record& record, std::size_t field) {
  ServerAnnex& own_annex = server_annex(record);
  const Field& released = Store::of(record).type.fields[field];
  ++own_annex.releases[field];
  own_annex.released[field] = true;
  (released.options.readers == Readers::all ? own_annex.releases_changed
                                            : own_annex.owner_releases_changed) = true;
  touch(record, released.shape.varies() ? Record::State::deep : Record::State::dirty);
}

void Authority::each_written(absl::FunctionRef<void(EntityRef)> visit) {
  for (const std::unique_ptr<Store>& store : stores) {
    for (std::size_t i = 0; i < store->dirty().size(); ++i) {
      Record& record = *store->dirty()[i];
      if (record.id != EntityId{}) visit(EntityRef(record));
    }
  }
}

void Authority::apply(const SendOptions& options, replication::Traits& traits) const {
  if (const absl::Status status = options.validate(); !status.ok()) {
    throw UsageError(std::string(status.message()));
  }
  traits.always_visible = options.always_visible;
  traits.period = replication::period_of(options.rate, tick_rate_);
  traits.importance = options.importance;
}

Record& Authority::spawn(Store& store, const SpawnOptions& options) {
  Guest* owner = guests.as_owner(options.owner);
  if (owner == nullptr &&
      (options.owner_only || options.player || options.active_side == ActiveSide::owner)) {
    throw UsageError(
        "an entity that is for its owner only, is a player, or is written by its owner "
        "needs an owner: set SpawnOptions::owner, or call set_owner or set_player later");
  }
  replication::Traits traits{
      .owner = options.owner.id(), .group = options.group, .owner_only = options.owner_only};
  apply(options.send.value_or(store.type.options), traits);
  if (options.parent.id() != EntityId{}) {
    check_parent(nullptr, options.parent);
    traits.parent = EntityIndex{options.parent.record().index};
  }

  if (static_cast<std::uint32_t>(last_id_) == UINT32_MAX && take_id_block_)
    last_id_ = take_id_block_();
  Record& record = store.take_free();
  make(record, EntityId{++last_id_}, Record::State::clean);
  if (free_indexes_.empty()) free_indexes_.push_back(traits_.next_index());
  const EntityIndex index = free_indexes_.back();
  free_indexes_.pop_back();
  traits_.reach(index) = traits;
  record.index = static_cast<std::uint32_t>(index);
  record.period = traits.period;
  record.tick = frames.tick();
  record.fresh = true;
  committers_[store.index].reset(record);
  spawned_.push_back(&record);
  unstarted_.emplace_back(record);

  const Layout& layout = store.layout;
  if (layout.has_owner_row() || !layout.varying().empty() || !layout.manual().empty() ||
      options.owner_leaves != OwnerLeaves::automatic) {
    server_annex(record).owner_leaves = options.owner_leaves;
  }
  const Standing standing{traits.owner, options.parent.id(), options.active_side, options.player};
  if (options.player) demote_player(traits.owner);
  if (standing != Standing{}) change_standing(record, standing);
  if (owner != nullptr) {
    server_annex(record).first_owner = traits.owner;
    Guests::note_owned(*owner, EntityRef(record));
    leases.renew(record);
  }
  return record;
}

Record& Authority::own(EntityRef entity) {
  Record& record = entity.record();
  if (&Store::of(record).core != this) throw UsageError("this entity belongs to another world");
  return record;
}

bool Authority::lingers(const Record& record) {
  return record.annexed &&
         static_cast<const ServerAnnex&>(Store::of(record).annex(record)).mentioned;
}

void Authority::despawn(EntityRef entity) {
  if (!entity) return;
  Record& record = own(entity);
  if (record.leaving) return;
  announce_leave(record);
  const std::vector<EntityRef> children = entity.children();
  for (const EntityRef child : std::views::reverse(children)) {
    // Another child's callback may have moved or despawned it.
    if (child && child.parent() == entity) despawn(child);
  }
  // The sender must not be left with a child whose parent it has forgotten.
  const auto linger = [&](Record& parent) {
    if (!std::exchange(server_annex(parent).mentioned, true)) mentioned_.push_back(&parent);
  };
  if (!children_of(record.id).empty()) linger(record);
  Record* parent = find(standing_of(record).parent);
  if (parent != nullptr && lingers(record)) linger(*parent);

  guests.lookouts.note_despawn(record, *this);
  withdraw(record);
  retire(record);
  // One that comes and goes between two commits never reaches the sender.
  (lingers(record) ? late_despawns_
   : record.fresh  ? unseen_despawns_
                   : despawns_)
      .push_back(EntityIndex{record.index});
}

void Authority::set_send_options(Record& record, const SendOptions& options) {
  replication::Traits& traits = traits_[EntityIndex{record.index}];
  apply(options, traits);
  record.period = traits.period;
  if (!record.fresh) retuned_.push_back(&record);
}

void Authority::change_standing(Record& record, const Standing& standing) {
  set_standing(record, standing);
  server_annex(record).standing_changed = server_annex(record).urgent = true;
  touch(record, Record::State::dirty);
  replication::Traits& traits = traits_[EntityIndex{record.index}];
  const Record* parent = find(standing.parent);
  traits.owner = standing.owner;
  traits.parent = parent == nullptr ? replication::kNoEntity : EntityIndex{parent->index};
  if (!record.fresh) retuned_.push_back(&record);
}

void Authority::demote_player(PeerId peer) {
  Record* player = find(player_of(peer));
  if (player == nullptr) return;
  Standing ordinary = standing_of(*player);
  ordinary.player = false;
  change_standing(*player, ordinary);
}

void Authority::transfer(Record& record, const Peer& owner, ActiveSide side, bool as_player) {
  Guest* guest = guests.as_owner(owner);
  const Standing was = standing_of(record);
  const Standing now{.owner = owner.id(),
                     .parent = was.parent,
                     .active_side = guest == nullptr ? ActiveSide::server : side,
                     .player = as_player || (was.player && was.owner == owner.id())};
  if (now == was) return;
  if (as_player) demote_player(now.owner);
  change_standing(record, now);
  if (now.owner == was.owner && now.active_side == was.active_side) return;
  const EntityRef entity(record);
  if (now.owner != was.owner) {
    server_annex(record).first_owner = {};
    if (guest != nullptr) Guests::note_owned(*guest, entity);
  }
  leases.renew(record);
  on_transfer.call(scheduler, entity, entity, was.owner);
}

void Authority::orphan(Record& record) {
  const ServerAnnex& own_annex = server_annex(record);
  const bool goes = own_annex.owner_leaves == OwnerLeaves::automatic
                        ? own_annex.first_owner != PeerId{}
                        : own_annex.owner_leaves == OwnerLeaves::despawn;
  if (goes) {
    despawn(EntityRef(record));
  } else {
    transfer(record, {}, ActiveSide::server);
  }
}

void Authority::check_parent(const Record* child, EntityRef parent) {
  std::size_t ancestors = child == nullptr ? 0 : height_of(*this, child->id);
  if (own(parent).leaving) throw UsageError("the parent is being despawned");
  for (; parent; parent = parent.parent(), ++ancestors) {
    if (&parent.record() == child) throw UsageError("an entity cannot be its own ancestor");
  }
  if (ancestors > kMaxAncestors) {
    throw UsageError(absl::StrCat("an entity would have ", ancestors,
                                  " ancestors, and the limit is ", kMaxAncestors));
  }
}

void Authority::set_parent(Record& record, EntityRef parent) {
  if (parent.id() != EntityId{}) check_parent(&record, parent);
  Standing standing = standing_of(record);
  if (std::exchange(standing.parent, parent.id()) != parent.id()) change_standing(record, standing);
}

}  // namespace tickwire::detail
