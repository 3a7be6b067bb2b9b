// Frames, the lives of entities, and their owners.

#include "c_api/world.h"

#include <bit>

using namespace tickwire;
using namespace tickwire::c_api;
using detail::Record;
using detail::Untyped;

tw_world::tw_world(World& of, const Options& options)
    : world(of),
      types(*options.types),
      client(options.client),
      server(options.server),
      depth_(options.depth) {}

tw_world::~tw_world() {
  closed = true;
  for (const auto& [id, request] : requests) request->world = nullptr;
  for (const auto& [callback, user] : on_end) call_back(callback, user);
}

Record* tw_world::look_up(tw_entity entity) {
  Record* found = world.core().find(EntityId{entity});
  if (found == nullptr) return nullptr;
  const std::size_t count = world.core().by_id.size();
  if (count > hints_.size()) hints_.assign(std::bit_ceil(count), nullptr);
  return hints_[entity & (hints_.size() - 1)] = found;
}

Record& tw_world::record(tw_entity entity) {
  if (Record* found = find(entity)) return *found;
  throw Failure(absl::StatusCode::kNotFound, absl::StrCat("entity ", entity, " is not here"));
}

Record& tw_world::record(tw_entity entity, const tw_type& type) {
  Record& found = record(entity);
  if (&type_of(found) == &type) return found;
  refuse("entity ", entity, " is of type ", quote(type_of(found).name), ", and not ",
         quote(this->type(&type, tw_type::Role::entity).name));
}

Peer tw_world::peer(tw_peer id) const {
  if (const Peer found = world.find_peer(PeerId{id})) return found;
  throw Failure(absl::StatusCode::kNotFound, absl::StrCat("peer ", id, " is not here"));
}

tw_status tw_world_on_stage(tw_world* world, tw_stage stage, tw_world_fn callback, void* user) {
  return guarded([&] {
    given(callback, "the callback");
    open_world(world).world.on(enum_from(stage, Stage::post_late_update, "tw_stage"),
                               [=] { world->call_back(callback, user); });
  });
}

tw_status tw_world_on_end(tw_world* world, tw_world_fn callback, void* user) {
  return guarded(
      [&] { open_world(world).on_end.emplace_back(given(callback, "the callback"), user); });
}

tw_status tw_world_time(tw_world* world, tw_time* time) {
  return guarded([&] {
    const tw_world& own = open_world(world);
    tw_time now{.tick = count(own.world.tick()),
                .tick_seconds = to_seconds(own.world.tick_period())};
    if (own.timeline != nullptr) {
      now.server_time = own.timeline->server_time().ticks;
      now.view_time = own.timeline->view_time().ticks;
    }
    write_tagged(now, time, "tw_time");
  });
}

tw_status tw_world_spawn(tw_world* world, const tw_type* type, const void* value,
                         const tw_spawn_options* options, tw_entity* entity) {
  return guarded([&] {
    if (entity != nullptr) *entity = 0;
    tw_world& own = open_world(world);
    const tw_type& spawned = own.type(type, tw_type::Role::entity);
    const auto said = read_tagged(options, "tw_spawn_options");
    const SpawnOptions how{
        .owner = said.owner == 0 ? Peer() : own.peer(said.owner),
        .owner_only = said.owner_only,
        .group = GroupId{said.group},
        .active_side = said.owner_writes ? ActiveSide::owner : ActiveSide::server,
        .player = said.player,
        .owner_leaves = said.outlives_owner ? OwnerLeaves::keep : OwnerLeaves::automatic,
        .parent = said.parent == 0 ? EntityRef() : EntityRef(own.record(said.parent))};
    Record& record = (own.world.*Untyped::kCreate)(spawned, how);
    Untyped::touch(record, Record::State::deep);
    try {
      if (value != nullptr) {
        spawned.set(value_in(record), spawned.whole, static_cast<const std::byte*>(value));
      }
    } catch (...) {
      own.world.despawn(EntityRef(record));
      throw;
    }
    if (entity != nullptr) *entity = id_of(record.id);
  });
}

tw_status tw_world_despawn(tw_world* world, tw_entity entity) {
  return guarded([&] {
    World& own = open_world(world).world;
    own.despawn(own.find(EntityId{entity}));
  });
}

tw_status tw_world_entities(tw_world* world, const tw_type* type, tw_entity* entities,
                            size_t capacity, size_t* count) {
  return guarded([&] {
    IdList list(entities, capacity, count);
    tw_world& own = open_world(world);
    Untyped::each(own.world, own.type(type, tw_type::Role::entity),
                  [&](Record& record) { list.add(id_of(record.id)); });
  });
}

tw_entity tw_world_player(tw_world* world, tw_peer peer) {
  return guarded([&] {
    const detail::Core& core = open_world(world).world.core();
    const Record* player = core.find(core.player_of(peer == 0 ? core.self : PeerId{peer}));
    return player == nullptr ? tw_entity{0} : id_of(player->id);
  });
}

tw_status tw_world_on_entity(tw_world* world, const tw_type* type, tw_event event,
                             tw_entity_fn callback, void* user) {
  return guarded([&] {
    World& own = open_world(world).world;
    const tw_type& wanted = world->type(type, tw_type::Role::entity);
    given(callback, "the callback");
    const auto tell = [=](Record& record) {
      if (&type_of(record) == type) world->call_back(callback, user, id_of(record.id));
    };
    if (event == TW_TRANSFER) {
      own.on_any_transfer([tell](EntityRef entity, PeerId) { tell(entity.record()); });
    } else if (event == TW_OVERRULE) {
      own.on_any_overrule([tell](EntityRef entity) { tell(entity.record()); });
    } else {
      Untyped::listen(own, wanted, enum_from(event, World::Event::leave, "tw_event"), tell);
    }
  });
}

tw_status tw_entity_get_info(tw_world* world, tw_entity entity, tw_entity_info* info) {
  return guarded([&] {
    const EntityRef found(open_world(world).record(entity));
    write_tagged<tw_entity_info>({.type = &type_of(found.record()),
                                  .owner = id_of(found.owner()),
                                  .parent = id_of(found.parent().id()),
                                  .tick = count(found.tick()),
                                  .active = found.is_active()},
                                 info, "tw_entity_info");
  });
}

tw_status tw_entity_set_owner(tw_world* world, tw_entity entity, tw_peer owner, bool owner_active) {
  return guarded([&] {
    const EntityRef found(open_world(world).record(entity));
    if (owner == 0) return found.revoke_owner();
    found.set_owner(world->peer(owner), owner_active ? ActiveSide::owner : ActiveSide::server);
  });
}

tw_status tw_entity_set_player(tw_world* world, tw_entity entity, tw_peer owner,
                               bool owner_active) {
  return guarded([&] {
    const EntityRef found(open_world(world).record(entity));
    found.set_player(world->peer(owner), owner_active ? ActiveSide::owner : ActiveSide::server);
  });
}

tw_status tw_entity_set_parent(tw_world* world, tw_entity entity, tw_entity parent) {
  return guarded([&] {
    const EntityRef found(open_world(world).record(entity));
    found.set_parent(parent == 0 ? EntityRef() : EntityRef(world->record(parent)));
  });
}

tw_status tw_world_check(tw_world* world, const tw_type* type, tw_check_fn check, void* user) {
  return guarded([&] {
    World& own = open_world(world).world;
    given(check, "the check");
    (own.*Untyped::kSetCheck)(world->type(type, tw_type::Role::entity),
                              [=](Record& record, Peer owner, std::byte* value) {
                                return world->call_back(check, user, id_of(record.id),
                                                        id_of(owner.id()), value);
                              });
  });
}

tw_status tw_world_on_ownership_request(tw_world* world, const tw_type* type, tw_claim_fn hook,
                                        void* user) {
  return guarded([&] {
    World& own = open_world(world).world;
    given(hook, "the hook");
    (own.*Untyped::kSetRequestHook)(
        world->type(type, tw_type::Role::entity), [=](Record& record, Peer peer) {
          world->call_back(hook, user, id_of(record.id), id_of(peer.id()));
        });
  });
}
