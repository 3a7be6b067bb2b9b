// Rays, sweeps, overlaps and contact events.

#include <cmath>
#include <map>
#include <ranges>

#include "physics/yard.h"
#include "tickwire/base/random.h"

namespace tickwire {
namespace {

TEST(Rays, EachShapeIsHitAtItsSurface) {
  const Terrain terrain(6, 1, [](float x, float /*y*/) { return 1 - (0.75F * x); });
  struct Case {
    Shape shape;
    float z;
    glm::vec3 normal;
  };
  const Case cases[] = {{Box{2, 2, 3}, 1.5F, {0, 0, 1}},
                        {Sphere{1}, 0.8F, {0.6F, 0, 0.8F}},
                        {Capsule{1, 2}, 1.8F, {0.6F, 0, 0.8F}},
                        {Cylinder{1, 4}, 2, {0, 0, 1}},
                        {Compound{{{Box{}}, {Box{}, {1, 0, 2}}}}, 2.5F, {0, 0, 1}},
                        {Plane{{3, 0, 4}}, -0.45F, {0.6F, 0, 0.8F}},
                        {terrain.mesh(), 0.55F, {0.6F, 0, 0.8F}},
                        {terrain.field(), 0.55F, {0.6F, 0, 0.8F}}};
  for (const auto& [shape, z, normal] : cases) {
    Yard yard(kSpace);
    const Ref<Crate> crate = yard.add({5, 0, 0}, {.shape = shape, .kind = BodyKind::stationary});
    const std::optional<Hit> hit = yard.physics.raycast({5.6F, 0, 10}, {0, 0, -7}, 20);
    ASSERT_TRUE(hit) << shape.index();
    EXPECT_TRUE(hit->entity == crate && hit->body == yard.physics.body(crate));
    EXPECT_NEAR(hit->distance, 10 - z, 1e-4) << shape.index();
    EXPECT_LT(glm::distance(hit->point, {5.6F, 0, z}), 1e-4) << shape.index();
    EXPECT_LT(glm::distance(hit->normal, normal), 1e-3) << shape.index();
    EXPECT_FALSE(yard.physics.raycast({5.6F, 0, 10}, {0, 0, -1}, 9.99F - z));
    EXPECT_FALSE(yard.physics.raycast({5.6F, 0, 10}, {0, 0, 1}, 1000));
  }
}

TEST(Rays, TheNearestThatPassesTheFilterIsFoundAwakeOrAsleep) {
  Yard yard(kSpace);
  const Body shooter = yard.body({});
  const Body trigger = yard.body({{2, 0, 0}}, {.trigger = true});
  const Body glass = yard.body({{4, 0, 0}}, {.layers = kLayer<3>});
  const Body target = yard.body({{6, 0, 0}});
  yard.add_2d({{1, 0}});
  const auto first = [&](const QueryOptions& options) {
    return yard.physics.raycast({}, {1, 0, 0}, 50, options).value_or(Hit{}).body;
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(first({}) == shooter);
    EXPECT_TRUE(first({.ignore = shooter.entity(), .triggers = true}) == trigger);
    EXPECT_TRUE(first({.ignore = shooter.entity()}) == glass);
    EXPECT_TRUE(first({.layers = ~kLayer<3>, .ignore = shooter.entity()}) == target);
    ASSERT_TRUE(yard.settle());
  }
  glass.set_velocity({0, 60, 0});
  for (int tick = 1; tick < 9; ++tick) {
    yard.step();
    EXPECT_TRUE(first({.ignore = shooter.entity()}) == target);
    EXPECT_TRUE(yard.physics.raycast(glm::vec3(0, tick, 0), {1, 0, 0}, 9));
  }
}

TEST(Rays, ARewoundBodyIsFoundWhereItWasAndNotWhereItIs) {
  Yard yard(kSpace);
  const Body runner = yard.body({{5, 0, 0}}, {.shape = Box{1, 1, 4}});
  const Body gone = yard.body({});
  yard.physics.remove(gone);
  const BodyState state = runner.state();
  const Placement past[] = {
      {gone, {}}, {runner, {{5, 3, 0}, glm::angleAxis(kQuarterTurn, glm::vec3(0, 1, 0))}}};
  EXPECT_FALSE(yard.physics.raycast({}, {1, 0, 0}, 9, {.rewound = past}));
  EXPECT_NEAR(yard.physics.raycast({0, 3, 0}, {1, 0, 0}, 9, {.rewound = past}).value().distance, 3,
              1e-4);
  std::vector<Body> found;
  yard.physics.overlap(Sphere{}, {{3, 3, 0}}, found, {.rewound = past});
  EXPECT_TRUE(found == std::vector{runner});
  EXPECT_TRUE(runner.state() == state);
}

TEST(Sweeps, AShapeIsFreeUpToItsHitAndOverlapsJustBeyondOrNeverDoes) {
  Random random(1);
  const auto vector = [&](double most) {
    return glm::vec3{random.uniform(-most, most), random.uniform(-most, most),
                     random.uniform(-most, most)};
  };
  const Terrain terrain(4, 1, [](float x, float y) { return std::sin(x + (2 * y)); });
  const Shape shapes[] = {Box{1, 2, 0.5F},
                          Sphere{0.7F},
                          Capsule{0.3F, 2},
                          Cylinder{0.8F, 1},
                          Compound{{{Box{}}, {Sphere{}, {1, 1, 0}}}},
                          terrain.mesh()};
  Yard yard(kSpace);
  std::vector<Body> found;
  int hits = 0;
  for (int i = 0; i < 900; ++i) {
    const Body target =
        yard.physics.add_scenery({.shape = shapes[i % 6]}, {{}, glm::quat(1, vector(2))});
    const Shape& shape = shapes[i / 6 % 5];
    const Pose from{6.0F * glm::normalize(vector(1)), glm::quat(1, vector(2))};
    const glm::vec3 way = glm::normalize(vector(2) - from.position);
    const auto overlaps_at = [&](float distance) {
      yard.physics.overlap(shape, {from.position + (distance * way), from.rotation}, found);
      return !found.empty();
    };
    const std::optional<Hit> hit = yard.physics.sweep(shape, from, way, 12);
    const float free = hit ? hit->distance - 1e-3F : 12;
    for (int step = 1; step <= 12; ++step) {
      ASSERT_FALSE(overlaps_at(free * static_cast<float>(step) / 12)) << i;
    }
    if (hit && glm::dot(hit->normal, way) < -0.1F) {
      ++hits;
      ASSERT_TRUE(overlaps_at(hit->distance + 1e-3F)) << i;
      yard.physics.overlap(Sphere{0.002F}, {hit->point}, found);
      ASSERT_EQ(found.size(), 1U) << i;
    }
    yard.physics.remove(target);
  }
  EXPECT_GT(hits, 300);
}

TEST(Sweeps, TwoDimensionsHaveTheirOwn) {
  Yard yard;
  const Body2D wall = yard.physics.add_scenery_2d({.shape = Edge{{4, -1}, {4, 1}}});
  const Ref<Puck> puck = yard.add_2d({{8, 0}, kQuarterTurn / 2}, {.shape = Box2D{2, 2}});
  const Hit ray = yard.physics.raycast_2d({0, 0.5F}, {1, 0}, 20).value();
  EXPECT_TRUE(ray.body == wall && !ray.entity);
  EXPECT_LT(glm::distance(ray.normal, {-1, 0, 0}), 1e-5);
  EXPECT_NEAR(yard.physics.sweep_2d(Circle{1}, {{20, 0}}, {-1, 0}, 20).value().distance,
              11 - std::sqrt(2), 1e-4);
  std::vector<Body> found;
  yard.physics.overlap_2d(Capsule2D{0.1F, 4}, {{5, 0}, kQuarterTurn}, found);
  EXPECT_TRUE(found == (std::vector<Body>{yard.physics.body(puck), wall}));
}

TEST(Touching, ItListsNeighboursWithinTheMarginAsleepOrNot) {
  Yard yard(kNoFloor);
  const Body ground = yard.physics.add_scenery({.shape = Plane{}});
  const Body under = yard.body({{0, 0, 0.5F}});
  const Body over = yard.body({{0, 0, 1.5F}});
  const Body beside = yard.body({{1.3F, 0, 0.4F}}, {.shape = Box{1, 1, 0.8F}});
  yard.body({}, {.kind = BodyKind::stationary, .trigger = true});
  ASSERT_TRUE(yard.settle());
  std::vector<Body> found;
  under.touching(found);
  EXPECT_TRUE(found == (std::vector{over, ground}));
  under.touching(found, 0.4F);
  EXPECT_TRUE(found == (std::vector{over, beside, ground}));
}

TEST(Events, AnImpactTellsBothEntitiesThePointTheNormalAndTheImpulse) {
  for (const int substeps : {1, 3}) {
    Yard yard({.gravity = {0, 0, 0}, .substeps = substeps});
    Log log(yard.physics);
    const Ref<Crate> wall = yard.add({3, 1, 0}, {.kind = BodyKind::stationary});
    const Ref<Crate> ball = yard.add({0, 1, 0}, {.shape = Sphere{}, .mass = 2, .bounce = 1});
    yard.physics.body(ball).set_velocity({4, 0, 0});
    yard.step(60);
    ASSERT_TRUE(log.text == "io" || log.text == "iso") << log.text;
    const Contact hit = log.all[0].seen_from(ball).value();
    EXPECT_TRUE(hit.a == ball && hit.b == wall && log.all[0].a == wall);
    EXPECT_LT(glm::distance(hit.point, {2.5F, 1, 0}), 0.07);
    EXPECT_LT(glm::distance(hit.normal, {-1, 0, 0}), 1e-5);
    EXPECT_NEAR(hit.impulse, 16, 0.01);
  }
}

TEST(Events, ARestingPairBearsItsWeightIsSilentAsleepAndExitsOnceHoweverItParts) {
  const std::function<void(Yard&, const Body&)> ways[] = {
      [](Yard& /*yard*/, const Body& body) { body.set_velocity({0, 0, 9}); },
      [](Yard& /*yard*/, const Body& body) { body.teleport({0, 0, 9}); },
      [](Yard& yard, const Body& body) { yard.world.despawn(body.entity()); }};
  for (const auto& part : ways) {
    Yard yard;
    Log log(yard.physics);
    const Body body = yard.body({{0, 0, 0.5F}}, {.mass = 6});
    const EntityRef entity = body.entity();
    ASSERT_TRUE(yard.settle());
    EXPECT_NEAR(log.all.back().impulse, 6 * 9.81 / 60, 0.01);
    EXPECT_EQ(log.all.back().b.id(), EntityId{});
    const std::size_t told = log.all.size();
    yard.body({{50, 0, 500}});
    yard.step(30);
    EXPECT_EQ(log.all.size(), told);
    part(yard, body);
    yard.step(10);
    EXPECT_EQ(log.text, "iso");
    EXPECT_TRUE(log.all.back().a == entity);
  }
}

TEST(Events, EachOfManySleepingPairsExitsOnceInWhateverOrderTheyPart) {
  Yard yard;
  std::vector<Body> bodies;
  for (int tower = 0; tower < 8; ++tower) {
    for (const float z : {0.5F, 1.5F}) bodies.push_back(yard.body({{3 * tower, 0, z}}));
  }
  std::map<std::pair<EntityId, EntityId>, int> open;
  yard.physics.on_contact([&](const Contact& contact) {
    int& count = open[{contact.a.id(), contact.b.id()}];
    ASSERT_EQ(count, contact.phase == ContactPhase::enter ? 0 : 1);
    count = contact.phase == ContactPhase::exit ? 0 : 1;
  });
  for (Random random(1); !bodies.empty();) {
    ASSERT_TRUE(yard.settle());
    // Each stands on one thing.
    EXPECT_EQ(std::ranges::count(open | std::views::values, 1), std::ssize(bodies));
    const auto gone = bodies.begin() + random.below(static_cast<std::uint32_t>(bodies.size()));
    yard.physics.remove(*gone);
    bodies.erase(gone);
    yard.step();
  }
  EXPECT_EQ(std::ranges::count(open | std::views::values, 1), 0);
}

TEST(Rays, TheFirstHitAmongManyThatMoveIsTheNearestOfAllOnTheWay) {
  Yard yard(kSpace);
  Random random(1);
  const auto any = [&] {
    return glm::vec3(random.uniform(-1, 1), random.uniform(-1, 1), random.uniform(-1, 1));
  };
  std::vector<Body> balls;
  for (int i = 0; i < 150; ++i) {
    balls.push_back(yard.body({8.0F * any()}, {.shape = Sphere{}, .trigger = true}));
    if (i % 2 == 0) balls.back().set_velocity(5.0F * any());
  }
  for (std::size_t round = 0; round < 150; ++round) {
    if (round % 3 == 0) yard.step();
    balls[round].teleport(8.0F * any());
    for (int tick = 0; tick < 9; ++tick) yard.physics.replay(std::span(balls).first(1));
    const glm::vec3 from = 30.0F * glm::normalize(any());
    const glm::vec3 way = glm::normalize(place_of(balls[round % 2 * round]) - from);
    float nearest = 99;
    for (const Body& ball : balls) {
      const glm::vec3 to = place_of(ball) - from;
      const float off = glm::length(glm::cross(to, way));
      if (off < 0.5F)
        nearest = std::min(nearest, glm::dot(to, way) - std::sqrt(0.25F - (off * off)));
    }
    const std::optional<Hit> hit = yard.physics.raycast(from, way, 99, {.triggers = true});
    ASSERT_NEAR(hit.value_or(Hit{}).distance, nearest, 0.002) << round;
  }
}

TEST(Rays, AHeightFieldIsHitJustWhereTheSameMeshIs) {
  const Terrain hills(37, 1,
                      [](float x, float y) { return 2 * std::sin(x / 3) * std::cos(y / 4); });
  Yard with_field(kNoFloor);
  Yard with_mesh(kNoFloor);
  with_field.physics.add_scenery({hills.field()});
  with_mesh.physics.add_scenery({hills.mesh()});
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    const glm::vec3 from(random.uniform(-18, 18), random.uniform(-18, 18), 2.1);
    const glm::vec3 way(random.uniform(-1, 1), random.uniform(-1, 1), -0.2);
    ASSERT_NEAR(with_field.physics.raycast(from, way, 99).value_or(Hit{}).distance,
                with_mesh.physics.raycast(from, way, 99).value_or(Hit{}).distance, 0.001);
  }
}

TEST(Events, EveryPairThatOverlapsInAWideCloudOfAllSizesIsFoundOnce) {
  Yard yard(kSpace);
  Random random(1);
  std::vector<std::pair<glm::vec3, float>> balls(300);
  std::size_t pairs = 0;
  for (auto& [place, radius] : balls) {
    place = {random.uniform(-40, 40), random.uniform(-1, 1), random.uniform(-30, 30)};
    radius = random.chance(0.02) ? 15 : 1;
    yard.body({place}, {.shape = Sphere{radius}, .trigger = true});
  }
  for (std::size_t i = 0; i < balls.size(); ++i) {
    for (const auto& [place, radius] : std::span(balls).first(i))
      pairs += glm::distance(place, balls[i].first) < radius + balls[i].second ? 1U : 0U;
  }
  Log log(yard.physics);
  yard.step();
  EXPECT_GT(pairs, 200U);
  EXPECT_EQ(log.all.size(), pairs);
}

TEST(Events, ATriggerSeesEveryKindOfBodyPassAndStopsNone) {
  for (const BodyKind kind : {BodyKind::dynamic, BodyKind::kinematic}) {
    for (const bool flat : {false, true}) {
      Yard yard(kSpace);
      Log log(yard.physics);
      yard.physics.add_scenery({.trigger = true}, {{3, 0, 0}});
      yard.physics.add_scenery_2d({.trigger = true}, {{3, 0}});
      const Body body =
          flat ? yard.physics.body(yard.add_2d({}, {.kind = kind})) : yard.body({}, {.kind = kind});
      body.set_velocity({6, 0, 0});
      yard.step(60);
      EXPECT_EQ(log.text, "ISO");
      EXPECT_EQ(body.velocity(), glm::vec3(6, 0, 0));
    }
  }
}

TEST(Events, ATriggerFindsASleeperAndAFastBody) {
  for (const BodyKind kind : {BodyKind::stationary, BodyKind::kinematic}) {
    Yard yard(kSpace);
    Log log(yard.physics);
    yard.body({});
    const Body zone = yard.body({{9, 0, 0}}, {.kind = kind, .trigger = true});
    for (const float x : {0.0F, 9.0F}) {
      ASSERT_TRUE(yard.settle());
      zone.teleport({x, 0, 0});
      yard.step(5);
    }
    EXPECT_EQ(log.text, "ISO");
    yard.body({{9, -12, 0}}, {.shape = Sphere{0.01F}, .fast = true}).set_velocity({0, 480, 0});
    yard.step(5);
    EXPECT_EQ(log.text, "ISOIO");
  }
}

TEST(Events, ACallbackMayDespawnSpawnAndThrow) {
  Yard yard;
  yard.physics.on_contact([&](const Contact& contact) {
    if (contact.phase != ContactPhase::enter) return;
    yard.world.despawn(contact.a);
    for (int i = 0; i < 20; ++i)
      yard.body({glm::vec3(2 * i, 50, 9)}, {.kind = BodyKind::kinematic});
    throw std::runtime_error("boom");
  });
  Log log(yard.physics);
  yard.body({{0, 0, 0.5F}});
  yard.body({{5, 0, 0.5F}});
  yard.step(5);
  EXPECT_EQ(log.text, "iioo");
  EXPECT_EQ(yard.faults.size(), 2U);
}

TEST(Handlers, AChangeInEarlyUpdateWaitsForTheStepUnlessTheBodyIsNew) {
  Yard yard(kSpace);
  const Body old = yard.body({});
  const Body doomed = yard.body({{0, 9, 0}});
  yard.step();
  Body shot;
  yard.world.on(Stage::early_update, [&] {
    if (shot) return;
    old.teleport({1, 0, 0});
    old.add_impulse({60, 0, 0});
    EXPECT_EQ(old.velocity(), glm::vec3(0));
    doomed.add_impulse({0, 0, 60});
    yard.physics.remove(doomed);
    shot = yard.body({{0, 5, 0}});
    shot.set_velocity({60, 0, 0});
  });
  yard.step();
  EXPECT_EQ(place_of(old), glm::vec3(1, 0, 0));
  EXPECT_EQ(old.velocity(), glm::vec3(60, 0, 0));
  EXPECT_LT(glm::distance(place_of(shot), {1, 5, 0}), 1e-5);
  EXPECT_EQ(shot.velocity(), glm::vec3(60, 0, 0));
}

}  // namespace
}  // namespace tickwire
