// Work through the C interface. A case with the name of one in cases.cc does what that one does.

#include <algorithm>
#include <cmath>

#include "c_stand.h"

namespace sweep::in_c {
namespace {

constexpr int kFewClients = 10;
constexpr int kTicks = 60;
constexpr float kSight = 50;

struct Thing {
  tw_pose pose;
  std::int32_t mark;
};
constexpr tw_field kThingFields[] = {
    {TW_FIELD(Thing, pose), .kind = TW_POSE, .flags = TW_UNRELIABLE, .precision = 0.01},
    {TW_FIELD(Thing, mark), .kind = TW_INT32}};
constexpr tw_struct kThing{TW_STRUCT_OF(Thing, kThingFields)};

struct Shout {
  tw_string text;
};
constexpr tw_field kShoutFields[] = {{TW_FIELD(Shout, text), .kind = TW_STRING}};
constexpr tw_struct kShout{TW_STRUCT_OF(Shout, kShoutFields)};
constexpr Shout kCry{{"hear ye, hear ye", 16}};

struct Entry {
  std::int32_t key;
  std::int32_t value;
};
constexpr tw_field kEntryFields[] = {{TW_FIELD(Entry, key), .kind = TW_INT32},
                                     {TW_FIELD(Entry, value), .kind = TW_INT32}};
constexpr tw_struct kEntry{TW_STRUCT_OF(Entry, kEntryFields)};

std::vector<tw_entity> entities_in(tw_world* world, const tw_type* type) {
  std::size_t count = 0;
  check(tw_world_entities(world, type, nullptr, 0, &count));
  std::vector<tw_entity> all(count);
  check(tw_world_entities(world, type, all.data(), all.size(), &count));
  return all;
}

CStand::Test holds(const tw_type* type, int count) {
  return [=](tw_world* world) { return std::ssize(entities_in(world, type)) == count; };
}

bool anything(tw_world* /*world*/) { return true; }

tw_struct struct_of(std::size_t bytes, std::span<const tw_field> fields) {
  return {sizeof(tw_struct), bytes, fields.data(), fields.size()};
}

/// A struct of so many integers, each a field.
struct Numbers {
  explicit Numbers(int count) {
    for (std::size_t i = 0; std::cmp_less(i, count); ++i)
      fields.push_back({.size = sizeof(tw_field), .offset = 4 * i, .kind = TW_INT32});
    members = struct_of(4 * fields.size(), fields);
  }

  std::vector<tw_field> fields;
  tw_struct members{};
};

struct Things {
  tw_vec3 anywhere(double side) {
    const auto along = [&] { return static_cast<float>(stand.random.uniform(0, side)); };
    return {along(), along(), 0};
  }

  std::vector<tw_entity> scatter(int count, double side) {
    std::vector<tw_entity> all(static_cast<std::size_t>(count));
    for (tw_entity& each : all) {
      const Thing value{.pose = {.position = anywhere(side)}};
      each = stand.spawn(thing, &value);
    }
    return all;
  }

  Thing& edit(tw_entity entity) const {
    return *static_cast<Thing*>(check(tw_entity_edit(stand.room, entity, thing)));
  }

  CSchema schema = new_schema();
  const tw_type* thing = tw_schema_entity(schema.get(), "Thing", &kThing, nullptr);
  tw_call_options to_others{.size = sizeof(tw_call_options), .target = thing, .to = TW_TO_OTHERS};
  const tw_type* shout = tw_schema_call(schema.get(), "Shout", &kShout, &to_others);
  const tw_type* note = tw_schema_message(schema.get(), "Note", &kShout);
  CStand stand{schema};
};

// Values

Cost wide(int fields, bool by_name) {
  constexpr int kEntities = 50;
  const Numbers numbers(fields);
  const CSchema schema = new_schema();
  const tw_type* type = tw_schema_entity(schema.get(), "Wide", &numbers.members, nullptr);
  CStand stand(schema);
  std::vector<std::string> names(numbers.fields.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  std::vector<tw_entity> all(kEntities);
  for (tw_entity& each : all) each = stand.spawn(type);
  stand.add_clients(kFewClients);
  stand.prepare(holds(type, kEntities));
  const auto write = [&] {
    for (const tw_entity each : all) {
      auto* values = static_cast<std::int32_t*>(check(tw_entity_edit(stand.room, each, type)));
      for (std::size_t i = 0; i < names.size(); ++i) {
        const std::int32_t next = values[i] + static_cast<int>(stand.random.below(3));
        if (by_name) {
          check(tw_entity_set(stand.room, each, tw_type_var(type, names[i].c_str()), &next));
        } else {
          values[i] = next;
        }
      }
    }
  };
  for (int tick = 0; tick < kTicks; ++tick) stand.step(write);
  return stand.finish(fields * kEntities * kTicks, [&](tw_world* world) {
    return std::ranges::all_of(all, [&](tw_entity each) {
      return std::memcmp(tw_entity_read(world, each, type), tw_entity_read(stand.room, each, type),
                         numbers.members.bytes) == 0;
    });
  });
}

/// Changes one entity's string or list some times, and waits for each to arrive.
template <typename Item>
Cost rewrite(tw_field field, int size, auto change) {
  constexpr int kTimes = 5;
  field.size = sizeof field;
  field.name = "value";
  const tw_struct members = struct_of(sizeof(tw_list), {&field, 1});
  const CSchema schema = new_schema();
  const tw_type* type = tw_schema_entity(schema.get(), "Holder", &members, nullptr);
  CStand stand(schema);
  const tw_entity holder = stand.spawn(type);
  std::vector<Item> items;
  const auto arrived = [&](tw_world* world) {
    const auto* copy = static_cast<const tw_list*>(tw_entity_read(world, holder, type));
    return copy != nullptr &&
           std::ranges::equal(
               std::as_bytes(std::span(static_cast<const Item*>(copy->items), copy->count)),
               std::as_bytes(std::span(items)));
  };
  stand.add_clients(kFewClients);
  stand.prepare(arrived);
  Cost cost;
  for (int time = 0; time < kTimes; ++time) {
    stand.step([&] {
      items.resize(static_cast<std::size_t>(size));
      change(items, stand.random);
      const tw_list list{items.data(), items.size()};
      check(tw_entity_set(stand.room, holder, tw_type_var(type, "value"), &list));
    });
    cost = stand.finish(size * kTimes, arrived);
  }
  cost.ticks_to_settle /= kTimes;
  return cost;
}

Cost strings(int bytes) {
  return rewrite<char>({.kind = TW_STRING}, bytes, [](auto& text, tw::Random& random) {
    std::ranges::fill(text, static_cast<char>(random.next() | 1U));
    text.front() = static_cast<char>(random.next());
  });
}

Cost shuffled(const tw_field& field, int items) {
  return rewrite<std::int32_t>(field, items, [items](auto& list, tw::Random& random) {
    for (std::int32_t& item : list) item += random.chance(0.1) ? 1 : 0;
    std::ranges::rotate(list, list.begin() + (items / 7));
  });
}

Cost vectors(int items) { return shuffled({.kind = TW_INT32, .container = TW_LIST}, items); }

Cost nested(int items) {
  const Numbers innermost(1);
  std::array<tw_field, 14> fields{};
  std::array<tw_struct, 14> structs{};
  const tw_struct* inner = &innermost.members;
  for (std::size_t i = 0; i < fields.size(); inner = &structs[i++]) {
    fields[i] = {.size = sizeof(tw_field), .kind = TW_STRUCT, .members = inner};
    structs[i] = struct_of(sizeof(std::int32_t), {&fields[i], 1});
  }
  return shuffled({.kind = TW_STRUCT, .container = TW_LIST, .members = inner}, items);
}

Cost maps(int items) {
  const tw_field field{.kind = TW_STRUCT, .container = TW_MAP, .members = &kEntry};
  return rewrite<Entry>(field, items, [](auto& map, tw::Random& random) {
    std::int32_t key = 0;
    for (Entry& entry : map) entry = {key++, entry.value + (random.chance(0.1) ? 1 : 0)};
  });
}

// Lifetimes

Cost families(int count, int depth, int width) {
  Things game;
  CStand& stand = game.stand;
  stand.add_clients(kFewClients);
  stand.prepare(anything);
  std::vector<tw_entity> heads;
  const int total = count * (1 + (depth * width));
  stand.step([&] {
    for (int family = 0; family < count; ++family) {
      tw_entity parent = heads.emplace_back(stand.spawn(game.thing));
      for (int level = 0; level < depth; ++level) {
        for (int i = 1; i < width; ++i) stand.spawn(game.thing, nullptr, parent);
        parent = stand.spawn(game.thing, nullptr, parent);
      }
    }
  });
  stand.finish(0, holds(game.thing, total));
  for (const tw_visibility order : {TW_HIDDEN, TW_BY_THE_RULES}) {
    stand.step([&] {
      for (const tw_peer peer : stand.peers())
        for (const tw_entity head : heads)
          check(tw_peer_set_visibility(stand.room, peer, head, order));
    });
    stand.finish(0, holds(game.thing, order == TW_HIDDEN ? 0 : total));
  }
  stand.step([&] {
    for (const tw_entity head : heads) check(tw_world_despawn(stand.room, head));
  });
  return stand.finish(total, holds(game.thing, 0));
}

Cost churn(int each_tick) {
  Things game;
  game.stand.add_clients(kFewClients);
  game.stand.prepare(anything);
  std::deque<std::vector<tw_entity>> alive;
  for (int tick = 0; tick < kTicks || !alive.empty(); ++tick) {
    game.stand.step([&] {
      if (tick < kTicks) alive.push_back(game.scatter(each_tick, 700));
      if (tick < 10) return;
      for (const tw_entity each : alive.front()) check(tw_world_despawn(game.stand.room, each));
      alive.pop_front();
    });
  }
  return game.stand.finish(each_tick * kTicks, holds(game.thing, 0));
}

Cost teleports(int count) {
  constexpr int kTimes = 5;
  const double side = 10 * std::sqrt(count);
  Things game;
  std::vector<tw_entity> all = game.scatter(count, side);
  const auto look = [](void* eyes, tw_world* world, tw_peer peer) {
    tw_peer_look_from(world, peer, static_cast<tw_entity*>(eyes)[peer - 1], kSight);
  };
  check(tw_world_on_peer_join(game.stand.room, look, all.data()));
  game.stand.add_clients(count / 200);
  game.stand.prepare(anything);
  Cost cost;
  for (int time = 1; time <= kTimes; ++time) {
    game.stand.step([&] {
      for (const tw_entity each : all) {
        tw_pose& pose = game.edit(each).pose;
        pose.position = game.anywhere(side);
        ++pose.teleports;
      }
    });
    cost = game.stand.finish(count * kTimes, [&](tw_world* world) {
      const std::vector<tw_entity> seen = entities_in(world, game.thing);
      return !seen.empty() && std::ranges::all_of(seen, [&](tw_entity each) {
        return static_cast<const Thing*>(tw_entity_read(world, each, game.thing))->pose.teleports ==
               time;
      });
    });
  }
  cost.ticks_to_settle /= kTimes;
  return cost;
}

Cost transfers(int each_tick) {
  Things game;
  CStand& stand = game.stand;
  const std::vector<tw_entity> all = game.scatter(each_tick, 100);
  stand.add_clients(kFewClients);
  stand.prepare(holds(game.thing, each_tick));
  const std::vector<tw_peer> peers = stand.peers();
  for (int tick = 0; tick < kTicks; ++tick) {
    stand.step([&] {
      for (const tw_entity each : all)
        check(tw_entity_set_owner(stand.room, each, peers[stand.random.below(kFewClients)], true));
    });
  }
  const auto owner = [](tw_world* world, tw_entity entity) {
    tw_entity_info info{.size = sizeof info};
    check(tw_entity_get_info(world, entity, &info));
    return info.owner;
  };
  return stand.finish(each_tick * kTicks, [&](tw_world* world) {
    return std::ranges::all_of(
        all, [&](tw_entity each) { return owner(world, each) == owner(stand.room, each); });
  });
}

// Many clients

Cost joins(int clients) {
  Things game;
  game.scatter(200, 100);
  game.stand.prepare(anything);
  game.stand.add_clients(clients);
  return game.stand.finish(clients, holds(game.thing, 200));
}

Cost broadcasts(int clients, int each_tick, bool as_calls) {
  Things game;
  CStand& stand = game.stand;
  const tw_call call{
      .size = sizeof call, .type = game.shout, .target = stand.spawn(game.thing), .message = &kCry};
  stand.add_clients(clients);
  int heard = 0;
  const auto on_call = [](void* count, tw_world*, const tw_request*) -> tw_status {
    ++*static_cast<int*>(count);
    return TW_OK;
  };
  const auto on_note = [](void* count, tw_world*, tw_peer, const void*, std::size_t) {
    ++*static_cast<int*>(count);
  };
  for (const tw_client& client : stand.clients) {
    check(tw_world_handle(client.world, game.shout, on_call, &heard));
    check(tw_world_on_message(client.world, TW_LANE_ORDERED, game.note, on_note, &heard));
  }
  stand.prepare(holds(game.thing, 1));
  for (int tick = 0; tick < kTicks; ++tick) {
    stand.step([&] {
      for (int i = 0; i < each_tick; ++i) {
        check(as_calls
                  ? tw_world_call(stand.room, &call)
                  : tw_world_broadcast(stand.room, TW_LANE_ORDERED, game.note, &kCry, sizeof kCry));
      }
    });
  }
  const int due = clients * each_tick * kTicks;
  return stand.finish(due, [&](tw_world*) { return heard == due; });
}

/// Each client gives a new input in every frame, and the server reads them all in every tick.
Cost inputs(int clients) {
  struct Pad {
    const tw_type* type;
    std::vector<tw_peer> peers;
    std::int32_t pressed = 0;
    std::size_t current = 0;
  };
  const CSchema schema = new_schema();
  Pad pad{tw_schema_input(schema.get(), "Input", &kEntry)};
  CStand stand(schema);
  stand.add_clients(clients);
  std::deque<std::pair<tw_client*, Pad*>> hands;
  const auto give = [](void* user, tw_world*) {
    const auto [client, own] = *static_cast<std::pair<tw_client*, Pad*>*>(user);
    const Entry input{1, own->pressed};
    tw_client_send_input(client, own->type, &input);
  };
  for (tw_client& client : stand.clients)
    check(tw_world_on_stage(client.world, TW_UPDATE, give, &hands.emplace_back(&client, &pad)));
  const auto read = [](void* user, tw_world* world) {
    Pad& own = *static_cast<Pad*>(user);
    own.current = 0;
    for (const tw_peer peer : own.peers) {
      const auto* input = static_cast<const Entry*>(tw_peer_input(world, peer, own.type));
      if (input != nullptr && input->value == kTicks) ++own.current;
    }
  };
  check(tw_world_on_stage(stand.room, TW_FIXED_UPDATE, read, &pad));
  stand.prepare(anything);
  pad.peers = stand.peers();
  for (int tick = 0; tick < kTicks; ++tick) stand.step([&] { ++pad.pressed; });
  return stand.finish(clients * kTicks, [&](tw_world*) { return pad.current == pad.peers.size(); });
}

/// One client draws every entity in every frame.
Cost poses(int count) {
  struct View {
    const tw_var* pose;
    std::vector<tw_entity> all;
    std::size_t arrived = 0;
  };
  Things game;
  View view{tw_type_var(game.thing, "pose"), game.scatter(count, 100)};
  game.stand.add_clients(1);
  tw_world* copies = game.stand.clients[0].world;
  check(tw_world_interpolate(copies, view.pose));
  game.stand.prepare(holds(game.thing, count));
  const auto draw = [](void* user, tw_world* world) {
    View& own = *static_cast<View*>(user);
    own.arrived = 0;
    for (const tw_entity each : own.all) {
      tw_pose shown{};
      tw_entity_shown(world, each, own.pose, &shown);
      if (shown.position.z > kTicks - 0.5F) ++own.arrived;
    }
  };
  check(tw_world_on_stage(copies, TW_UPDATE, draw, &view));
  for (int tick = 0; tick < kTicks; ++tick) {
    game.stand.step([&] {
      for (const tw_entity each : view.all) ++game.edit(each).pose.position.z;
    });
  }
  return game.stand.finish(count * kTicks,
                           [&](tw_world*) { return view.arrived == view.all.size(); });
}

Cost declarations(int types) {
  const Numbers numbers(20);
  const tw::Duration start = tw::thread_cpu_time();
  const CSchema schema = new_schema();
  for (int i = 0; i < types; ++i)
    check(tw_schema_entity(schema.get(), std::to_string(i).c_str(), &numbers.members, nullptr));
  check(tw_schema_describe(schema.get()));
  return {.job = 1.0 * types, .server = tw::thread_cpu_time() - start};
}

constexpr Case kCases[] = {
    {"C: fields of an entity", "field written", 2, [](int size) { return wide(size, false); }},
    {"C: fields set by name", "field written", 2, [](int size) { return wide(size, true); }},
    {"C: bytes of a string", "byte", 1000, strings},
    {"C: items of a shuffled vector", "item", 1000, vectors},
    {"C: items of a map, a tenth changing", "item", 1000, maps},
    {"C: items nested 16 deep", "item", 1000, nested},
    {"C: chains of 31 parents", "entity", 3, [](int size) { return families(size, 30, 1); }},
    {"C: children of one parent", "entity", 100, [](int size) { return families(1, 1, size); }},
    {"C: spawns a tick, seen by all", "entity", 10, churn},
    {"C: entities teleported at once", "entity", 1000, teleports},
    {"C: transfers a tick", "transfer", 10, transfers},
    {"C: clients joining at once", "client", 10, joins},
    {"C: clients of a broadcast", "delivery", 10, [](int n) { return broadcasts(n, 1, true); }},
    {"C: broadcasts a tick", "delivery", 2, [](int n) { return broadcasts(kFewClients, n, true); }},
    {"C: messages a tick", "delivery", 2, [](int n) { return broadcasts(kFewClients, n, false); }},
    {"C: clients giving input", "input", 10, inputs},
    {"C: poses interpolated", "pose and frame", 100, poses},
    {"C: types of 20 fields declared", "type", 40, declarations},
};

}  // namespace
}  // namespace sweep::in_c

std::span<const sweep::Case> sweep::c_cases() { return in_c::kCases; }
