// Shapes of work for physics, interpolation and rewinds. Each case checks its own result.

#include <tickwire/body_prediction.h>

#include <cmath>
#include <deque>
#include <glm/geometric.hpp>

#include "stand.h"

namespace sweep::bodies {
namespace {

constexpr tw::PhysicsOptions kSpace{.gravity = {0, 0, 0}};
constexpr int kQueries = 2000;

struct Item {
  tw::Pose pose;

  void serialize(auto& ar) { tw::field(ar, "pose", pose, tw::precision(0.002), tw::unreliable); }
};

void expect(bool sound, const char* otherwise) {
  if (!sound) throw std::runtime_error(otherwise);
}

/// The server's cost of calling `work` so many times, each of which does `job`.
Cost timed(int times, int job, auto work) {
  const tw::Duration start = tw::thread_cpu_time();
  for (int time = 0; time < times; ++time) work();
  return {.job = 1.0 * times * job, .server = tw::thread_cpu_time() - start};
}

/// Places on a square grid, two metres apart.
glm::vec3 in_rows(int index, int count, float z) {
  const int columns = static_cast<int>(std::sqrt(count)) + 1;
  const int row = index / columns;
  return {2 * (index % columns), 2 * row, z};
}

struct Yard {
  explicit Yard(const tw::PhysicsOptions& options) : physics(world.add<tw::Physics>(options)) {}

  tw::Body add(const glm::vec3& place, const tw::BodyOptions& options = {}) {
    return physics.attach(world.spawn(Item{{place}}), &Item::pose, options);
  }
  void step(int ticks = 1) { expect(world.step(ticks).ok(), "a module failed"); }

  glm::vec3 any_way() {
    return {random.uniform(-1, 1), random.uniform(-1, 1), random.uniform(-1, 1)};
  }
  /// In a cube that has 64 cubic metres for each of so many bodies.
  glm::vec3 among(int count) { return 2 * std::cbrt(static_cast<float>(count)) * any_way(); }
  void add_drifters(int count, int room_for) {
    for (int i = 0; i < count; ++i) add(among(room_for), {tw::Sphere{}}).set_velocity(any_way());
  }

  tw::LocalWorld world{tw::Schema().entity<Item>("Item")};
  tw::Physics& physics;
  tw::Random random{5};
};

// Bodies that come, go and move

/// Each lives for five ticks.
Cost turnover(int each_tick) {
  Yard yard(kSpace);
  std::deque<tw::Body> alive;
  const Cost cost = timed(30, each_tick, [&] {
    for (int i = 0; i < each_tick; ++i) alive.push_back(yard.add(yard.among(5 * each_tick)));
    for (; std::ssize(alive) / 5 > each_tick; alive.pop_front())
      yard.world.despawn(alive.front().entity());
    yard.step();
  });
  expect(yard.physics.stats().bodies == alive.size(), "a body outlived its entity");
  return cost;
}

Cost placed_where_free(int count) {
  Yard yard(kSpace);
  std::vector<tw::Body> found;
  const Cost cost = timed(count, 1, [&] {
    const glm::vec3 place = yard.among(count);
    yard.physics.overlap(tw::Box{}, {place}, found);
    if (found.empty()) yard.add(place);
  });
  yard.step();
  expect(yard.physics.stats().contacts == 0, "a query missed a body");
  return cost;
}

Cost cloud(int count) {
  Yard yard(kSpace);
  yard.add_drifters(count, count);
  yard.step();
  const Cost cost = timed(10, count, [&] { yard.step(); });
  expect(std::cmp_equal(yard.physics.stats().awake, count), "a drifting body slept");
  return cost;
}

Cost replay_beside(int awake) {
  Yard yard(kSpace);
  yard.add_drifters(awake, awake);
  const std::array chosen{yard.add({0, 0, 0})};
  chosen[0].set_velocity({1, 0, 0});
  yard.physics.replay(chosen);
  const Cost cost = timed(500, 1, [&] { yard.physics.replay(chosen); });
  expect(glm::length(chosen[0].centre_of_mass()) > 0.01F, "a replay moved nothing");
  return cost;
}

// Queries

/// Among bodies of which half drift and half are stationary. `finds` makes one query.
Cost queries(int count, auto finds) {
  Yard yard(kSpace);
  yard.add_drifters(count / 2, count);
  for (int i = 0; i < count / 2; ++i) yard.physics.add_scenery({}, {yard.among(count)});
  int found = finds(yard, glm::vec3(0)) ? 1 : 0;
  const Cost cost = timed(kQueries, 1, [&] { found += finds(yard, yard.among(count)) ? 1 : 0; });
  expect(found > kQueries / 20, "the queries found too little");
  return cost;
}

Cost rays(int count) {
  return queries(count, [](Yard& yard, const glm::vec3& from) {
    return yard.physics.raycast(from, yard.any_way(), 1000).has_value();
  });
}

Cost sweeps(int count) {
  return queries(count, [](Yard& yard, const glm::vec3& from) {
    return yard.physics.sweep(tw::Capsule{1, 2}, {from}, yard.any_way(), 1000).has_value();
  });
}

Cost overlaps(int count) {
  std::vector<tw::Body> found;
  return queries(count, [&found](Yard& yard, const glm::vec3& at) {
    yard.physics.overlap(tw::Sphere{2}, {at}, found);
    return !found.empty();
  });
}

// Meshes and height fields

/// A square of hills, with a valley at its middle, cut into about so many triangles.
struct Hills {
  Hills(int count, float side, float height)
      : cells(static_cast<std::uint32_t>(std::sqrt(count / 2))),
        spacing(side / static_cast<float>(cells)) {
    for (std::uint32_t row = 0, next = 0; row <= cells; ++row) {
      for (std::uint32_t column = 0; column <= cells; ++column, ++next) {
        const glm::vec2 at = (spacing * glm::vec2(column, row)) - (side / 2);
        heights.push_back(height * (1 - (std::cos(20 * at.x / side) * std::cos(20 * at.y / side))));
        vertices.emplace_back(at, heights.back());
        if (row == cells || column == cells) continue;
        triangles.push_back({next, next + 1, next + cells + 2});
        triangles.push_back({next, next + cells + 2, next + cells + 1});
      }
    }
  }

  [[nodiscard]] tw::Shape mesh() const { return tw::TriangleMesh(vertices, triangles); }
  [[nodiscard]] tw::Shape field() const { return tw::HeightField(heights, cells + 1, spacing); }

  std::uint32_t cells;
  float spacing;
  std::vector<float> heights;
  std::vector<glm::vec3> vertices;
  std::vector<tw::TriangleMesh::Corners> triangles;
};

Cost mesh_built(int count) {
  Yard yard(kSpace);
  const Hills hills(count, 100, 3);
  const Cost cost = timed(1, count, [&] { yard.physics.add_scenery({hills.mesh()}); });
  expect(yard.physics.raycast({0, 0, 9}, {0, 0, -1}, 20).has_value(), "the mesh has a hole");
  return cost;
}

/// They start among the hilltops, and slope gently down.
Cost low_rays(const tw::Shape& ground) {
  Yard yard(kSpace);
  yard.physics.add_scenery({ground});
  int hits = 0;
  const Cost cost = timed(kQueries, 1, [&] {
    const glm::vec3 from(30.0F * glm::vec2(yard.any_way()), 6.1F);
    hits += yard.physics.raycast(from, {glm::vec2(yard.any_way()), -0.08F}, 1000) ? 1 : 0;
  });
  expect(hits > kQueries / 2, "the rays passed through the ground");
  return cost;
}

Cost rays_on_mesh(int count) { return low_rays(Hills(count, 100, 3).mesh()); }
Cost rays_on_field(int count) { return low_rays(Hills(count, 100, 3).field()); }

Cost ball_on_fine_mesh(int count) {
  Yard yard({.sleep = {.speed = 0}});
  yard.physics.add_scenery({Hills(count, 4, 0.002F).mesh()});
  const tw::Body ball = yard.add({0, 0, 2}, {tw::Sphere{2}});
  const Cost cost = timed(20, count, [&] { yard.step(); });
  expect(std::abs(ball.centre_of_mass().z - 2) < 0.05F, "the ball does not rest on the mesh");
  return cost;
}

// Joints. Each case makes them, steps five ticks, and despawns all in the order made.

Cost jointed(int count, auto join) {
  Yard yard({});
  std::vector<tw::Body> all;
  const Cost cost = timed(1, count, [&] {
    for (int i = 0; i < count; ++i) all.push_back(join(yard, all));
    yard.step(5);
    expect(std::cmp_equal(yard.physics.stats().joints, count), "a joint is missing");
    for (const tw::Body& body : all) yard.world.despawn(body.entity());
    yard.step();
  });
  expect(yard.physics.stats().joints == 0, "a joint outlived its body");
  return cost;
}

Cost chain(int count) {
  return jointed(count, [](Yard& yard, std::span<const tw::Body> before) {
    const tw::Body link = yard.add({before.size() + 1, 0, 0}, {tw::Sphere{0.3F}});
    yard.physics.join(before.empty() ? tw::Body() : before.back(), link,
                      {.kind = tw::BallJoint{}, .anchor = {1, 0, 0}});
    return link;
  });
}

/// All are held to the first, and lie within its shape.
Cost hub(int count) {
  return jointed(count, [count](Yard& yard, std::span<const tw::Body> before) {
    const glm::vec3 place = in_rows(static_cast<int>(before.size()), count, 0);
    const tw::Body part =
        yard.add(place, before.empty() ? tw::BodyOptions{tw::Box{999, 999, 1}} : tw::BodyOptions{});
    yard.physics.join(before.empty() ? tw::Body() : before.front(), part, {.anchor = place});
    return part;
  });
}

// Contact events

Cost events(int sliding, int asleep, int job) {
  constexpr int kSlides = 20;
  Yard yard({.floor = true, .sleep = {.after = std::chrono::milliseconds(30)}});
  int told = 0;
  yard.physics.on_contact([&told](const tw::Contact& /*contact*/) { ++told; });
  for (int i = 0; i < asleep; ++i) yard.add(-in_rows(i, asleep, -0.499F) - glm::vec3(9, 9, 0));
  for (int i = 0; i < sliding; ++i)
    yard.add(in_rows(i, sliding, 0.499F), {.friction = 0}).set_velocity({1, 0, 0});
  yard.step(asleep > 0 ? 20 : 1);
  told = 0;
  const Cost cost = timed(kSlides, job, [&] { yard.step(); });
  expect(told == kSlides * sliding, "the events are not one for each sliding body and tick");
  return cost;
}

Cost many_events(int count) { return events(count, 0, count); }
Cost events_beside(int asleep) { return events(10, asleep, 10); }

// Interpolation and rewinds

Cost interpolated(int count) {
  constexpr int kFrames = 60;
  Stand stand(tw::Schema().entity<Item>("Item"));
  for (int i = 0; i < count; ++i) stand.world().spawn(Item{{in_rows(i, count, 0)}});
  stand.add_clients(1);
  tw::Client& viewer = *stand.clients()[0];
  const tw::Track<tw::Pose> poses = viewer.add<tw::Timeline>().track(&Item::pose);
  stand.prepare(
      [count](tw::Client& client) { return std::cmp_equal(client.count<Item>(), count); });
  float lowest = 0;
  viewer.on(tw::Stage::update, [&] {
    lowest = HUGE_VALF;
    viewer.each<Item>([&](auto item) { lowest = std::min(lowest, poses.shown(item).position.z); });
  });
  for (int frame = 0; frame < kFrames; ++frame) {
    stand.step([&] {
      stand.world().each<Item>([](tw::Ref<Item> item) { item.edit()->pose.position.z += 0.1F; });
    });
  }
  return stand.finish(count * kFrames, [&](tw::Client&) { return lowest > 5.9F; });
}

/// Each shot is at where a body was ten ticks ago.
Cost rewound(int count) {
  Yard yard(kSpace);
  tw::Timeline& timeline = yard.world.add<tw::Timeline>();
  timeline.track(&Item::pose);
  for (int i = 0; i < count; ++i) yard.add(in_rows(i, count, 0)).set_velocity({0, -6, 0});
  yard.step(11);
  std::vector<tw::Placement> then;
  return timed(50, count, [&] {
    const tw::QueryOptions past{.rewound = tw::rewind(yard.physics, timeline, {1}, then)};
    expect(yard.physics.raycast({0, 0, 9}, {0, 0, -1}, 20, past).has_value(), "a shot missed");
  });
}

constexpr Case kAll[] = {
    {"bodies attached and despawned a tick", "body", 10, turnover},
    {"bodies placed where a query finds room", "body", 100, placed_where_free},
    {"bodies adrift in a cloud", "body and tick", 300, cloud},
    {"bodies awake beside one replayed", "replayed tick", 100, replay_beside},
    {"bodies around a ray", "query", 300, rays},
    {"bodies around a sweep", "query", 300, sweeps},
    {"bodies around an overlap", "query", 300, overlaps},
    {"bodies' ground: triangles of a new mesh", "triangle", 5000, mesh_built},
    {"bodies' ground: mesh triangles under a ray", "query", 5000, rays_on_mesh},
    {"bodies' ground: height field triangles under a ray", "query", 5000, rays_on_field},
    {"bodies' ground: triangles under one ball", "triangle and tick", 500, ball_on_fine_mesh},
    {"bodies in a chain of joints", "joint", 100, chain},
    {"bodies jointed to one", "joint", 100, hub},
    {"bodies with a contact event", "event", 100, many_events},
    {"bodies asleep beside 10 with events", "event", 200, events_beside},
    {"bodies interpolated", "entity and frame", 100, interpolated},
    {"bodies rewound for a shot", "body and shot", 100, rewound},
};

}  // namespace
}  // namespace sweep::bodies

std::span<const sweep::Case> sweep::body_cases() { return bodies::kAll; }
