// Shapes of work that no scene has. Each ends only when the clients hold the right result.

#include <tickwire/physics.h>

#include <cmath>
#include <deque>
#include <map>

#include "stand.h"

namespace sweep {
namespace {

constexpr int kFewClients = 10;
constexpr int kTicks = 60;
constexpr float kSight = 50;

struct Thing {
  tw::Pose pose;
  int mark = 0;

  void serialize(auto& ar) {
    tw::field(ar, "pose", pose, tw::precision(0.01), tw::unreliable);
    tw::field(ar, "mark", mark);
  }
};

struct Shout {
  using Target = Thing;
  std::string text;

  void serialize(auto& ar) { ar(text); }
};

tw::Schema things() {
  return tw::Schema().entity<Thing>("Thing").call<Shout>("Shout", {.to = tw::To::others});
}

template <typename T>
Stand::Test holds(int count) {
  return [count](tw::Client& client) { return std::cmp_equal(client.count<T>(), count); };
}

template <typename T>
bool each_is(tw::Client& client, auto test) {
  bool all = true;
  client.each<T>([&](tw::Ref<T> entity) { all = all && test(entity); });
  return all;
}

bool anything(tw::Client& /*client*/) { return true; }

glm::vec3 anywhere(tw::Random& random, double side) {
  return {random.uniform(0, side), random.uniform(0, side), 0};
}

std::vector<tw::Ref<Thing>> scatter(Stand& stand, int count, double side) {
  std::vector<tw::Ref<Thing>> all(static_cast<std::size_t>(count));
  for (tw::Ref<Thing>& each : all)
    each = stand.world().spawn(Thing{.pose = {.position = anywhere(stand.random, side)}});
  return all;
}

// Values

template <std::size_t Fields>
struct Wide {
  std::array<int, Fields> values{};

  void serialize(auto& ar) {
    for (std::size_t i = 0; i < Fields; ++i) tw::field(ar, std::to_string(i).c_str(), values[i]);
  }
};

template <std::size_t Fields>
Cost wide_of() {
  constexpr int kEntities = 50;
  using T = Wide<Fields>;
  Stand stand(tw::Schema().entity<T>("Wide"));
  for (int i = 0; i < kEntities; ++i) stand.world().spawn(T{});
  stand.add_clients(kFewClients);
  stand.prepare(holds<T>(kEntities));
  for (int tick = 0; tick < kTicks; ++tick) {
    stand.step([&] {
      stand.world().each<T>([&](tw::Ref<T> entity) {
        for (int& value : entity.edit()->values) value += static_cast<int>(stand.random.below(3));
      });
    });
  }
  return stand.finish(Fields * kEntities * kTicks, [&](tw::Client& client) {
    return each_is<T>(client, [&](tw::Ref<T> copy) {
      return copy->values == stand.world().find<T>(copy.id())->values;
    });
  });
}

Cost wide(int fields) {
  return fields == 2 ? wide_of<2>() : fields == 20 ? wide_of<20>() : wide_of<200>();
}

template <typename Value>
struct Holder {
  Value value;

  void serialize(auto& ar) { tw::field(ar, "value", value); }
};

/// Changes one entity's value some times, and waits for each to arrive.
template <typename Value>
Cost rewrite(int size, auto change) {
  constexpr int kTimes = 5;
  using T = Holder<Value>;
  Stand stand(tw::Schema().entity<T>("Holder"));
  const tw::Ref<T> holder = stand.world().spawn(T{});
  const auto arrived = [&](tw::Client& client) {
    const tw::Ref<T> copy = client.find<T>(holder.id());
    return copy && copy->value == holder->value;
  };
  stand.add_clients(kFewClients);
  stand.prepare(arrived);
  Cost cost;
  for (int time = 0; time < kTimes; ++time) {
    stand.step([&] { change(holder.edit()->value, stand.random); });
    cost = stand.finish(size * kTimes, arrived);
  }
  cost.ticks_to_settle /= kTimes;
  return cost;
}

Cost strings(int bytes) {
  return rewrite<std::string>(bytes, [bytes](std::string& text, tw::Random& random) {
    text.assign(static_cast<std::size_t>(bytes), static_cast<char>(random.next() | 1U));
    text.front() = static_cast<char>(random.next());
  });
}

Cost vectors(int items) {
  return rewrite<std::vector<int>>(items, [items](std::vector<int>& list, tw::Random& random) {
    list.resize(static_cast<std::size_t>(items));
    for (int& item : list) item += random.chance(0.1) ? 1 : 0;
    std::ranges::rotate(list, list.begin() + (items / 7));
  });
}

Cost maps(int items) {
  return rewrite<std::map<int, int>>(items, [items](std::map<int, int>& map, tw::Random& random) {
    for (int key = 0; key < items; ++key) map[key] += random.chance(0.1) ? 1 : 0;
  });
}

// Lifetimes

/// Spawns families, hides and shows their heads, and despawns those.
Cost families(int count, int depth, int width) {
  Stand stand(things());
  stand.add_clients(kFewClients);
  stand.prepare(anything);
  tw::World& world = stand.world();
  std::vector<tw::EntityRef> heads;
  const int total = count * (1 + (depth * width));
  stand.step([&] {
    for (int family = 0; family < count; ++family) {
      tw::EntityRef parent = heads.emplace_back(world.spawn(Thing{}));
      for (int level = 0; level < depth; ++level) {
        for (int i = 1; i < width; ++i) world.spawn(Thing{}, {.parent = parent});
        parent = world.spawn(Thing{}, {.parent = parent});
      }
    }
  });
  stand.finish(0, holds<Thing>(total));
  for (const auto order : {&tw::Peer::hide, &tw::Peer::reset_visibility}) {
    stand.step([&] {
      for (const tw::Peer& peer : world.peers())
        for (const tw::EntityRef head : heads) (peer.*order)(head);
    });
    stand.finish(0, holds<Thing>(order == &tw::Peer::hide ? 0 : total));
  }
  stand.step([&] {
    for (const tw::EntityRef head : heads) world.despawn(head);
  });
  return stand.finish(total, holds<Thing>(0));
}

Cost chains(int count) { return families(count, 30, 1); }
Cost children(int count) { return families(1, 1, count); }

/// Each lives for a sixth of a second, among others that stay.
Cost churn(int each_tick, int staying, bool viewpoints) {
  constexpr double kSide = 700;
  Stand stand(things());
  tw::World& world = stand.world();
  scatter(stand, staying, kSide);
  if (viewpoints) {
    world.on_peer_join(
        [&](tw::Peer peer) { peer.look_from(anywhere(stand.random, kSide), kSight); });
  }
  stand.add_clients(kFewClients);
  stand.prepare(viewpoints ? anything : holds<Thing>(staying));
  std::deque<std::vector<tw::Ref<Thing>>> alive;
  for (int tick = 0; tick < kTicks || !alive.empty(); ++tick) {
    stand.step([&] {
      if (tick < kTicks) alive.push_back(scatter(stand, each_tick, kSide));
      if (tick < 10) return;
      for (const tw::Ref<Thing> each : alive.front()) world.despawn(each);
      alive.pop_front();
    });
  }
  return stand.finish(each_tick * kTicks, [&](tw::Client& client) {
    return each_is<Thing>(client, [&](tw::Ref<Thing> copy) { return !!world.find(copy.id()); });
  });
}

Cost churn_in_sight(int each_tick) { return churn(each_tick, 10'000, true); }
Cost churn_for_all(int each_tick) { return churn(each_tick, 0, false); }
Cost churn_among_many(int staying) { return churn(10, staying, false); }

/// Each tick has a write, a call, an order, a transfer and a new parent, each for another entity.
Cost changes_among_many(int staying) {
  constexpr int kKinds = 5;
  Stand stand(things());
  tw::World& world = stand.world();
  const std::vector<tw::Ref<Thing>> all = scatter(stand, staying, 700);
  stand.add_clients(kFewClients);
  stand.prepare(holds<Thing>(staying));
  const auto stride = static_cast<std::size_t>(staying / kTicks);
  for (std::size_t i = 0; i < kTicks * stride; i += stride) {
    stand.step([&] {
      all[i].edit()->mark = 1;
      all[i + 1].tell(Shout{"hear ye"}).IgnoreError();
      for (const tw::Peer& peer : world.peers()) peer.hide(all[i + 2]);
      all[i + 3].set_owner(world.peers().front(), tw::ActiveSide::owner);
      all[i + 4].set_parent(all[i]);
    });
  }
  return stand.finish(kKinds * kTicks, holds<Thing>(staying - kTicks));
}

/// Ten entities come and go each tick while the clients get the rest.
Cost join_to_many(int staying) {
  Stand stand(things());
  scatter(stand, staying, 700);
  stand.prepare(anything);
  stand.add_clients(kFewClients);
  std::vector<tw::Ref<Thing>> passing;
  const auto is_short = [&](const auto& client) {
    return std::cmp_less(client->template count<Thing>(), staying);
  };
  while (std::ranges::any_of(stand.clients(), is_short)) {
    stand.step([&] {
      for (const tw::Ref<Thing> each : std::exchange(passing, scatter(stand, 10, 700)))
        stand.world().despawn(each);
    });
  }
  return stand.finish(staying, anything);
}

Cost teleports(int count) {
  constexpr int kTimes = 5;
  const double side = 10 * std::sqrt(count);
  Stand stand(things());
  tw::World& world = stand.world();
  const std::vector<tw::Ref<Thing>> all = scatter(stand, count, side);
  std::size_t joined = 0;
  world.on_peer_join([&](tw::Peer peer) { peer.look_from(all[joined++], kSight); });
  stand.add_clients(count / 200);
  stand.prepare(anything);
  Cost cost;
  for (int time = 1; time <= kTimes; ++time) {
    stand.step([&] {
      for (const tw::Ref<Thing> each : all) {
        each.edit()->pose.position = anywhere(stand.random, side);
        ++each.edit()->pose.teleports;
      }
    });
    cost = stand.finish(count * kTimes, [&](tw::Client& client) {
      return client.count<Thing>() > 0 &&
             each_is<Thing>(client, [&](auto copy) { return copy->pose.teleports == time; });
    });
  }
  cost.ticks_to_settle /= kTimes;
  return cost;
}

Cost transfers(int each_tick) {
  Stand stand(things());
  tw::World& world = stand.world();
  const std::vector<tw::Ref<Thing>> all = scatter(stand, each_tick, 100);
  stand.add_clients(kFewClients);
  stand.prepare(holds<Thing>(each_tick));
  for (int tick = 0; tick < kTicks; ++tick) {
    stand.step([&] {
      for (const tw::Ref<Thing> each : all)
        each.set_owner(world.peers()[stand.random.below(kFewClients)], tw::ActiveSide::owner);
    });
  }
  return stand.finish(each_tick * kTicks, [&](tw::Client& client) {
    return each_is<Thing>(
        client, [&](tw::Ref<Thing> copy) { return copy.owner() == world.find(copy.id()).owner(); });
  });
}

// Many clients

Cost joins(int clients) {
  Stand stand(things());
  scatter(stand, 200, 100);
  stand.prepare(anything);
  stand.add_clients(clients);
  return stand.finish(clients, holds<Thing>(200));
}

Cost one_spot(int clients) {
  Stand stand(things());
  tw::World& world = stand.world();
  world.on_peer_join(
      [&](tw::Peer peer) { peer.look_from(world.spawn(Thing{}, {.owner = peer}), kSight); });
  stand.add_clients(clients);
  stand.prepare(holds<Thing>(clients));
  for (int tick = 1; tick <= kTicks; ++tick) {
    stand.step([&] {
      world.each<Thing>([&](tw::Ref<Thing> each) {
        each.edit()->pose.position += anywhere(stand.random, 0.03);
        if (tick == kTicks) each.edit()->mark = 1;
      });
    });
  }
  return stand.finish(1.0 * clients * clients * kTicks, [](tw::Client& client) {
    return each_is<Thing>(client, [](tw::Ref<Thing> copy) { return copy->mark == 1; });
  });
}

Cost broadcasts(int clients, int each_tick) {
  Stand stand(things());
  const tw::Ref<Thing> crier = stand.world().spawn(Thing{});
  stand.add_clients(clients);
  int heard = 0;
  for (const std::unique_ptr<tw::Client>& client : stand.clients())
    client->handle<Shout>([&](tw::Ref<Thing>, tw::Peer, const Shout&) { ++heard; });
  stand.prepare(holds<Thing>(1));
  const Shout shout{"hear ye, hear ye"};
  for (int tick = 0; tick < kTicks; ++tick) {
    stand.step([&] {
      for (int i = 0; i < each_tick; ++i) crier.tell(shout).IgnoreError();
    });
  }
  const int due = clients * each_tick * kTicks;
  return stand.finish(due, [&](tw::Client&) { return heard == due; });
}

Cost broadcast_to_many(int clients) { return broadcasts(clients, 1); }
Cost many_broadcasts(int each_tick) { return broadcasts(kFewClients, each_tick); }

// Physics

/// Goes back ten ticks and replays them, as a predictor does.
Cost rollback(int count) {
  constexpr int kReplayed = 10;
  constexpr int kTimes = 10;
  tw::LocalWorld world(things());
  auto& physics = world.add<tw::Physics>({.floor = true});
  tw::Random random(3);
  std::vector<tw::Body> bodies;
  std::vector<tw::BodyState> saved;
  for (int i = 0; i < count; ++i) {
    const glm::vec3 place(1.3 * (i % 25), 1.3 * std::floor(i / 25.0), 0.5);
    const tw::Body body = physics.attach(world.spawn(Thing{.pose = {place}}), &Thing::pose);
    body.set_velocity(anywhere(random, 4));
    saved.push_back(bodies.emplace_back(body).state());
  }
  std::optional<tw::BodyState> first;
  const tw::Duration start = tw::thread_cpu_time();
  for (int time = 0; time < kTimes; ++time) {
    for (std::size_t i = 0; i < bodies.size(); ++i) bodies[i].set_state(saved[i]).IgnoreError();
    for (int tick = 0; tick < kReplayed; ++tick) physics.replay(bodies);
    if (!first) first = bodies.back().state();
    if (first != bodies.back().state()) throw std::runtime_error("a replay went another way");
  }
  return {.job = 1.0 * count * kReplayed * kTimes, .clients = tw::thread_cpu_time() - start};
}

constexpr Case kCases[] = {
    {"fields of an entity", "field written", 2, wide},
    {"bytes of a string", "byte", 1000, strings},
    {"items of a shuffled vector", "item", 1000, vectors},
    {"items of a map, a tenth changing", "item", 1000, maps},
    {"chains of 31 parents", "entity", 3, chains},
    {"children of one parent", "entity", 100, children},
    {"spawns a tick, with viewpoints", "entity", 10, churn_in_sight},
    {"spawns a tick, seen by all", "entity", 10, churn_for_all},
    {"entities at rest beside 10 spawns", "entity spawned", 300, churn_among_many},
    {"entities at rest beside 5 changes", "change", 300, changes_among_many},
    {"entities that a joiner is sent", "entity", 1000, join_to_many},
    {"entities teleported at once", "entity", 1000, teleports},
    {"transfers a tick", "transfer", 10, transfers},
    {"clients joining at once", "client", 10, joins},
    {"clients in one spot", "pair and tick", 10, one_spot},
    {"clients of a broadcast", "delivery", 10, broadcast_to_many},
    {"broadcasts a tick", "delivery", 2, many_broadcasts},
    {"bodies rolled back", "body and tick", 5, rollback},
};

}  // namespace

std::vector<std::span<const Case>> cases() { return {kCases, body_cases(), nesting_cases()}; }

}  // namespace sweep
