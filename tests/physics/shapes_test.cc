// Each shape, in 3D and 2D, and each of a body's options.

#include <cmath>

#include "physics/yard.h"

namespace tickwire {
namespace {

glm::quat on_its_side() { return glm::angleAxis(kQuarterTurn, glm::vec3(1, 0, 0)); }

/// Ground of each kind, with its top at z = 0.
std::vector<std::pair<Shape, Pose>> grounds() {
  const Terrain terrain(30, 0.7F, level);
  return {{Plane{}, {}},
          {Box{20, 20, 2}, {{0, 0, -1}}},
          {Cylinder{10, 2}, {{0, 0, -1}}},
          {terrain.mesh(), {}},
          {terrain.field(), {}}};
}

TEST(Shapes, EachSolidComesToRestAtItsHeightOnEachGround) {
  struct Case {
    Shape shape;
    glm::quat rotation;
    float height;
  };
  const glm::quat tipped = glm::angleAxis(0.2F, glm::normalize(glm::vec3(1, 2, 0)));
  const Compound table{{{Box{2, 1, 0.1F}},
                        {Sphere{0.2F}, {0.8F, 0, -0.5F}},
                        {Cylinder{0.1F, 0.7F}, {-0.8F, 0.4F, -0.35F}},
                        {Capsule{0.1F, 0.5F}, {-0.8F, -0.4F, -0.35F}}}};
  const Case cases[] = {{Box{1, 2, 0.6F}, tipped, 0.3F},
                        {Sphere{0.4F}, tipped, 0.4F},
                        {Capsule{0.3F, 1}, tipped * on_its_side(), 0.3F},
                        {Cylinder{0.6F, 0.5F}, tipped, 0.25F},
                        {Cylinder{0.3F, 2}, tipped * on_its_side(), 0.3F},
                        {table, tipped, 0.7F}};
  for (int number = 0; const auto& [ground, pose] : grounds()) {
    for (const Case& each : cases) {
      Yard yard(kNoFloor);
      yard.physics.add_scenery({.shape = ground}, pose);
      const Body body = yard.body({{0.1F, 0.2F, 1.5F}, each.rotation},
                                  {.shape = each.shape, .angular_damping = 2});
      EXPECT_TRUE(yard.settle()) << number;
      EXPECT_NEAR(place_of(body).z, each.height, 0.006) << number;
      EXPECT_LT(glm::length(glm::vec2(place_of(body))), 1) << number;
      ++number;
    }
  }
}

TEST(Shapes, NothingCatchesOnTheEdgesBetweenFlatTriangles) {
  const Terrain terrain(40, 1, level);
  for (const Shape& ground : {terrain.mesh(), terrain.field()}) {
    for (const Shape& shape :
         {Shape(Box{}), Shape(Sphere{}), Shape(Cylinder{}), Shape(Capsule{})}) {
      Yard yard(kNoFloor);
      yard.physics.add_scenery({.shape = ground});
      const Body body =
          yard.body({{-18, -9, 0.5F}, on_its_side()}, {.shape = shape, .friction = 0});
      ASSERT_TRUE(yard.settle());
      body.set_velocity({17, 7, 0});
      for (int tick = 0; tick < 120; ++tick) {
        yard.step();
        ASSERT_LT(glm::distance(body.velocity(), {17, 7, 0}), 0.1) << shape.index() << " " << tick;
      }
    }
  }
}

TEST(Shapes, ABallRollsDownASlopeAtFiveSeventhsOfGravity) {
  const Terrain terrain(20, 1, [](float x, float /*y*/) { return -0.25F * x; });
  const glm::vec3 up = glm::normalize(glm::vec3(0.25F, 0, 1));
  for (const Shape& ground : {terrain.mesh(), terrain.field(), Shape(Plane{up})}) {
    Yard yard(kNoFloor);
    yard.physics.add_scenery({.shape = ground});
    const Body ball = yard.body({0.498F * up}, {.shape = Sphere{}, .angular_damping = 0});
    yard.step(120);
    EXPECT_NEAR(glm::length(ball.velocity()), 2 * 9.81 * up.x * 5 / 7, 0.03);
  }
}

TEST(Shapes, ARidgeCarriesAPlankAndAHeightFieldLiftsWhatIsBeneathIt) {
  const Terrain terrain(4, 2, [](float x, float /*y*/) { return std::abs(x) == 2 ? 1.0F : 0.0F; });
  for (const Shape& ground : {terrain.mesh(), terrain.field()}) {
    Yard yard(kNoFloor);
    yard.physics.add_scenery({.shape = ground});
    const Body plank = yard.body({{0, 0.3F, 1.5F}}, {.shape = Box{5, 1, 0.2F}});
    EXPECT_TRUE(yard.settle());
    EXPECT_LT(glm::distance(place_of(plank), {0, 0.3F, 1.1F}), 0.01);
  }
  Yard yard(kNoFloor);
  yard.physics.add_scenery({.shape = Terrain(4, 2, level).field()});
  const Body buried = yard.body({{0.3F, 0.1F, -3}});
  EXPECT_TRUE(yard.settle());
  EXPECT_NEAR(place_of(buried).z, 0.5, 0.01);
}

TEST(Shapes, CylindersStack) {
  Yard yard;
  Body top;
  for (int i = 0; i < 4; ++i) top = yard.body({glm::vec3(0.03 * i, 0, 0.5 + i)}, {Cylinder{}});
  EXPECT_TRUE(yard.settle());
  EXPECT_LT(glm::distance(place_of(top), {0.09F, 0, 3.5F}), 0.04);
}

TEST(Mass, EachShapeHasItsTextbookInertia) {
  const Compound dumbbell{{{Sphere{0.5F}, {1, 0, 0}}, {Sphere{0.5F}, {3, 0, 0}}}};
  // About y, for a kilogram. The capsule is 3/5 shaft and 2/5 caps.
  const std::pair<Shape, double> cases[] = {{Box{1, 2, 3}, 10.0 / 12},
                                            {Cylinder{1, 3}, 0.25 + 0.75},
                                            {Capsule{1, 2}, (0.6 * 7 / 12) + (0.4 * 2.15)},
                                            {dumbbell, 1.1}};
  for (const auto& [shape, inertia] : cases) {
    Yard yard(kSpace);
    const Body body = yard.body({}, {.shape = shape, .mass = 2});
    body.add_impulse_at({1, 0, 0}, body.centre_of_mass() + glm::vec3(0, 0, 1));
    EXPECT_NEAR(body.angular_velocity().y, 1 / (2 * inertia), 1e-4) << shape.index();
    EXPECT_EQ(body.velocity(), glm::vec3(0.5F, 0, 0));
  }
}

TEST(Mass, ABodyTurnsAboutItsCentreOfMassAndALowOneRightsIt) {
  Yard space(kSpace);
  const Body spun = space.body({}, {.angular_damping = 0, .centre_of_mass = glm::vec3(2, 0, 0)});
  spun.set_angular_velocity({0, 0, 2 * kQuarterTurn});
  space.step(60);
  EXPECT_LT(glm::distance(place_of(spun), {4, 0, 0}), 1e-4);

  Yard yard;
  const Body toy = yard.body(
      {{0, 0, 0.5F}, on_its_side()},
      {.shape = Sphere{}, .angular_damping = 3, .centre_of_mass = glm::vec3(0, 0, -0.3F)});
  ASSERT_TRUE(yard.settle(1200));
  EXPECT_NEAR(toy.centre_of_mass().z, 0.2, 0.01);
}

TEST(Mass, AFixedRotationKeepsATallBodyUpright) {
  Yard yard;
  const Body body = yard.body({{0, 0, 1.5F}}, {.shape = Capsule{0.5F, 2}, .fixed_rotation = true});
  body.add_impulse_at({5, 0, 0}, {0, 0, 3});
  ASSERT_TRUE(yard.settle());
  EXPECT_EQ(body.state().rotation, glm::dquat(1, 0, 0, 0));
  EXPECT_NEAR(place_of(body).x, 25 / 9.81, 0.1);
}

TEST(Layers, BodiesMeetOnlyIfEachAcceptsTheOther) {
  for (int refusing = 0; refusing < 3; ++refusing) {
    Yard yard;
    yard.body({{0, 0, 0.5F}},
              {.layers = kLayer<1>, .collides_with = refusing == 1 ? ~kLayer<31> : Layers::all});
    const Body top =
        yard.body({{0, 0, 2}},
                  {.layers = kLayer<31>, .collides_with = refusing == 2 ? kLayer<0> : Layers::all});
    ASSERT_TRUE(yard.settle());
    EXPECT_NEAR(place_of(top).z, refusing == 0 ? 1.5 : 0.5, 0.01);
  }
}

TEST(Substeps, TheyMatchAFasterTickAndAForceLastsThroughThem) {
  Yard split({.floor = true, .substeps = 4}, 30);
  Yard fast({.floor = true}, 120);
  const Body a = split.body({{0, 0, 2}});
  const Body b = fast.body({{0, 0, 2}});
  a.add_force({30, 0, 0});
  split.step(30);
  for (int tick = 0; tick < 120; ++tick) {
    if (tick < 4) b.add_force({30, 0, 0});
    fast.step();
  }
  EXPECT_GT(place_of(a).x, 0.4);
  EXPECT_LT(glm::distance(place_of(a), place_of(b)), 1e-3);
}

TEST(Kinematic, APlatformCarriesASleeperByVelocityOrByWritesAndThenRests) {
  for (const bool by_writes : {false, true}) {
    Yard yard;
    const Ref<Crate> platform =
        yard.add({0, 0, 1}, {.shape = Box{4, 4, 0.2F}, .kind = BodyKind::kinematic});
    const Body rider = yard.body({{0, 0, 1.6F}}, {.mass = 500});
    ASSERT_TRUE(yard.settle());
    const glm::vec3 velocity(1, 0, 0.5F);
    if (!by_writes) yard.physics.body(platform).set_velocity(velocity);
    for (int tick = 0; tick < 120; ++tick) {
      if (by_writes) platform.edit()->pose.position += velocity / 60.0F;
      yard.step();
    }
    EXPECT_LT(glm::distance(platform->pose.position, {2, 0, 2}), 1e-3);
    EXPECT_EQ(platform->pose.teleports, 0);
    EXPECT_LT(glm::distance(rider.velocity(), velocity), 0.01);
    if (!by_writes) yard.physics.body(platform).set_velocity({});
    ASSERT_TRUE(yard.settle());
    EXPECT_LT(glm::distance(place_of(rider), {2, 0, 2.6F}), 0.1);
    expect_refusal("kinematic", [&] { yard.physics.body(platform).add_force({1, 0, 0}); });
  }
}

TEST(Fast, NoShapeAtAnySpeedPassesAThinWallMarkedOrNot) {
  const glm::quat upright = glm::angleAxis(kQuarterTurn, glm::vec3(0, 1, 0));
  const Shape walls[] = {Box{200, 200, 0.01F}, Terrain(4, 50, level).mesh()};
  const Shape shots[] = {Sphere{0.02F}, Box{0.2F, 0.2F, 0.2F}, Capsule{0.02F, 0.3F}};
  for (const bool fast : {true, false}) {
    for (int i = 0; i < 48; ++i) {
      Yard yard(kSpace);
      yard.physics.add_scenery({.shape = walls[i % 2]}, {{0.8F, 0, 0}, upright});
      const Body shot = yard.body({}, {.shape = shots[i % 3], .fast = fast});
      shot.set_velocity(glm::vec3(2 + (0.21 * i * i), i % 5, 0));
      shot.set_angular_velocity(glm::vec3(0, i % 7, i % 4));
      yard.step(30);
      ASSERT_LT(place_of(shot).x, 0.8) << i << " " << fast;
      ASSERT_LT(shot.velocity().x, 1.9) << i << " " << fast;
    }
  }
}

TEST(Fast, ABulletBouncesOffAWallAndPushesASleeper) {
  Yard yard(kSpace);
  yard.physics.add_scenery({.shape = Box{0.01F, 9, 9}}, {{20, 0, 0}});
  const Body target = yard.body({{-20, 0, 0}}, {.shape = Box{0.05F, 1, 1}, .mass = 0.99F});
  ASSERT_TRUE(yard.settle());
  const Body bullet =
      yard.body({}, {.shape = Sphere{0.01F}, .mass = 0.01F, .bounce = 0.5F, .fast = true});
  bullet.set_velocity({400, 0, 0});
  yard.step(20);
  EXPECT_NEAR(target.velocity().x, -200 * 0.01 * 1.5, 0.01);
}

TEST(Flat, EachShapeRestsOnAnEdgeOrABoxAndStaysExactlyInItsPlane) {
  const std::pair<Shape2D, float> cases[] = {
      {Box2D{0.6F, 1}, 0.3F}, {Circle{0.4F}, 0.4F}, {Capsule2D{0.2F, 1}, 0.2F}};
  for (const bool on_edge : {false, true}) {
    for (const auto& [shape, height] : cases) {
      Yard yard;
      yard.physics.add_scenery_2d(
          {.shape = on_edge ? Shape2D(Edge{{-9, 1}, {9, 1}}) : Box2D{18, 2}});
      yard.body({{0, 1.5F, 0}}, {.kind = BodyKind::stationary});
      const Ref<Puck> puck = yard.add_2d({{0, 3}, 1.3F}, {.shape = shape, .angular_damping = 1});
      const Body2D body = yard.physics.body_2d(puck);
      body.Body::add_impulse_at({0, 0, 5}, {1, 1, 1});
      ASSERT_TRUE(yard.settle());
      EXPECT_NEAR(puck->pose.position.y, 1 + height, 0.005) << shape.index();
      EXPECT_TRUE(shape.index() == 1 || std::abs(puck->pose.angle - kQuarterTurn) < 0.01);
      EXPECT_EQ(body.state().position.z, 0);
      EXPECT_EQ(body.state().rotation.x, 0);
    }
  }
}

TEST(Flat, ADiscRollsAsADiscAndBoxesStack) {
  Yard yard;
  yard.physics.add_scenery_2d({.shape = Edge{{-50, 0}, {50, 0}}});
  const Body2D disc =
      yard.physics.body_2d(yard.add_2d({{3, 0.5F}}, {.shape = Circle{}, .angular_damping = 0}));
  Ref<Puck> top;
  for (int i = 0; i < 6; ++i) top = yard.add_2d({glm::vec2(0.02 * i, 0.5 + i)});
  disc.set_velocity({3, 0});
  yard.step(180);
  EXPECT_NEAR(disc.velocity().x, 2, 0.02);
  EXPECT_NEAR(disc.angular_velocity(), -4, 0.05);
  EXPECT_LT(glm::distance(top->pose.position, {0.1F, 5.5F}), 0.08);
  EXPECT_EQ(yard.physics.stats().awake, 1U);
}

TEST(Flat, TeleportsWritesAndFastBodiesWorkAsIn3D) {
  Yard yard(kSpace);
  yard.physics.add_scenery_2d({.shape = Edge{{5, -9}, {5, 9}}});
  const Ref<Puck> puck = yard.add_2d({}, {.shape = Circle{0.05F}, .fast = true});
  const Body2D body = yard.physics.body_2d(puck);
  body.teleport({1, 2}, 3);
  EXPECT_NEAR(puck->pose.angle, 3, 1e-6);
  puck.edit()->pose.position.y = -2;
  yard.step();
  EXPECT_EQ(puck->pose.teleports, 2);
  body.add_impulse({300, 0});
  yard.step(5);
  EXPECT_LT(glm::distance(puck->pose.position, {4.95F, -2}), 0.03);
  EXPECT_FALSE(yard.physics.body_2d(yard.add({})));
}

}  // namespace
}  // namespace tickwire
