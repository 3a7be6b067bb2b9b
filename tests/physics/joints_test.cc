#include <cmath>

#include "physics/yard.h"

namespace tickwire {
namespace {

glm::vec3 point_of(const Body& body, const glm::vec3& own) {
  return body.state().position + (body.state().rotation * glm::dvec3(own));
}

TEST(Joints, ABallJointSwingsWithAPendulumsPeriodAndKeepsItsAnchor) {
  Yard yard({.sleep = {.speed = 0}});
  const Body bob = yard.body({{0, 0, 3}}, {.shape = Sphere{0.2F}, .angular_damping = 0});
  yard.physics.join({}, bob, {.kind = BallJoint{}, .anchor = {0, 0, 5}, .part_anchor = {0, 0, 2}});
  bob.add_impulse({0.5F, 0, 0});
  int ticks = 0;
  for (; ticks == 0 || place_of(bob).x > 0; ++ticks) yard.step();
  EXPECT_NEAR(ticks / 60.0, 3.1416 * std::sqrt(2 / 9.81), 0.04);
  EXPECT_LT(glm::distance(point_of(bob, {0, 0, 2}), {0, 0, 5}), 0.005);
}

TEST(Joints, ABallJointKeepsToItsCone) {
  Yard yard({.gravity = {5, 5, 0}});
  const Body arm = yard.body({{0, 0, 1}}, {.angular_damping = 2});
  yard.physics.join({}, arm, {.kind = BallJoint{.max_swing = 0.5F}, .part_anchor = {0, 0, -1}});
  yard.step(180);
  EXPECT_NEAR(place_of(arm).z, std::cos(0.5), 0.01);
}

TEST(Joints, AHingeAndASliderFollowTheirMotorsWithinTheirLimits) {
  const JointLimits limits{-0.5F, 1};
  for (const bool slides : {false, true}) {
    Yard yard(kSpace);
    const glm::quat turned = glm::angleAxis(kQuarterTurn, glm::vec3(0, 1, 0));
    const Body base = yard.body({{}, turned}, {.kind = BodyKind::stationary});
    const Body part = yard.body({{0, 1, 0}}, {.centre_of_mass = glm::vec3(0.1F, 0, 0)});
    JointOptions options{.part_anchor = {0, -1, 0}, .rotation = glm::conjugate(turned)};
    options.kind = HingeJoint{.limits = limits};
    if (slides) options.kind = SliderJoint{{0, 0, 1}, limits};
    const Joint joint = yard.physics.join(base, part, options);
    ASSERT_TRUE(yard.settle());

    joint.set_motor({.speed = 1, .max_force = 1000});
    yard.step(30);
    EXPECT_NEAR(joint.position(), 0.5, 0.02);
    EXPECT_NEAR(joint.speed(), 1, 0.02);
    // The base's z is the world's x.
    const glm::vec3 expected = slides ? glm::vec3(0.5, 1, 0) : glm::vec3(0, 0.878, 0.479);
    EXPECT_LT(glm::distance(place_of(part), expected), 0.03);
    joint.set_motor({.speed = 1, .max_force = 50});
    yard.step(60);
    EXPECT_NEAR(joint.position(), 1, 0.02);
    joint.set_motor({.speed = -2, .max_force = 50});
    yard.step(90);
    EXPECT_NEAR(joint.position(), -0.5, 0.02);
    joint.set_motor({.speed = 2, .max_force = 1000, .target = 0.25F});
    ASSERT_TRUE(yard.settle());
    EXPECT_NEAR(joint.position(), 0.25, 0.001);
  }
}

TEST(Joints, AMotorHasNoMoreForceThanItIsGiven) {
  Yard yard(kSpace);
  const Joint joint = yard.physics.join({}, yard.body({}, {.mass = 4}), {.kind = SliderJoint{}});
  joint.set_motor({.speed = 100, .max_force = 8});
  yard.step(60);
  EXPECT_NEAR(joint.speed(), 2, 0.01);
}

TEST(Joints, FixedBodiesMoveSleepAndWakeAsOneUntilTheJointGoes) {
  Yard yard(kSpace);
  const Body a = yard.body({}, {.linear_damping = 1, .angular_damping = 1});
  const Body b = yard.body({{0.5F, 0, 0}}, {.linear_damping = 1, .angular_damping = 1});
  const Body c = yard.body({{3, 0, 0}}, {.linear_damping = 1, .angular_damping = 1});
  const Joint near = yard.physics.join(a, b, {.anchor = {0.5F, 0, 0}});
  const Joint far = yard.physics.join(b, c, {.anchor = {2.5F, 0, 0}});
  std::vector<Body> found;
  c.assembly(found);
  EXPECT_TRUE(found == (std::vector{a, b, c}));
  ASSERT_TRUE(yard.settle());
  a.add_impulse({0, 3, 0});
  yard.step();
  EXPECT_EQ(yard.physics.stats().awake, 3U);
  ASSERT_TRUE(yard.settle());
  EXPECT_LT(glm::distance(point_of(a, {3, 0, 0}), place_of(c)), 0.01);

  near.remove();
  ASSERT_TRUE(yard.settle());
  EXPECT_GT(glm::distance(place_of(a), place_of(b)), 0.95);
  yard.world.despawn(c.entity());
  EXPECT_FALSE(near || far);
  EXPECT_EQ(yard.physics.stats().joints, 0U);
  expect_refusal("has gone", [&] { far.remove(); });
}

TEST(Joints, AKinematicBaseDragsItsPartAndTwoDimensionsTakeAHinge) {
  Yard yard;
  const Body2D crane = yard.physics.body_2d(yard.add_2d({}, {.kind = BodyKind::kinematic}));
  const Ref<Puck> load = yard.add_2d({{2, 0}, kQuarterTurn}, {.linear_damping = 2});
  yard.physics.join(crane, yard.physics.body(load), {HingeJoint{}, {}, {0, 2, 0}});
  ASSERT_TRUE(yard.settle());
  crane.set_velocity({1, 0});
  yard.step(120);
  crane.set_velocity({0, 0});
  ASSERT_TRUE(yard.settle());
  EXPECT_LT(glm::distance(load->pose.position, {2, -2}), 0.05);
}

TEST(Joints, AWheelMayBeTurnedAnyWayAndSurvivesItsAxleBeingForcedUpright) {
  Yard yard(kSpace);
  const glm::quat turned(1, 0, 0, -1);
  const Body wheel = yard.body({{}, turned}, {.angular_damping = 1});
  yard.physics.join({}, wheel, {.kind = Hinge2Joint{}, .rotation = turned});
  yard.step();
  wheel.teleport({}, glm::quat(1, 1, 0, 0) * turned);
  yard.step();
  wheel.add_torque({-10, 0, 0});
  yard.step(60);
  EXPECT_NEAR((wheel.state().rotation * glm::dvec3(1, 0, 0)).z, 0, 0.01);
}

TEST(Joints, FaultyOnesAreRefusedByName) {
  Yard yard;
  const Body a = yard.body({});
  const Body flat = yard.physics.body(yard.add_2d({}));
  const auto refuses = [&](const char* naming, const JointOptions& options) {
    expect_refusal(naming, [&] { yard.physics.join({}, a, options); });
  };
  refuses("axis is zero", {HingeJoint{{0, 0, 0}}});
  refuses("high limit", {SliderJoint{.limits = JointLimits{1, 0}}});
  refuses("in line", {Hinge2Joint{.axle = {0, 0, -2}}});
  refuses("stiffness", {Hinge2Joint{.suspension = Suspension{0, 0}}});
  refuses("anchor", {.anchor = glm::vec3(NAN)});
  refuses("rotation", {.rotation = glm::quat(0, 0, 0, 0)});
  expect_refusal("one body", [&] { yard.physics.join(a, a); });
  expect_refusal("2D", [&] { yard.physics.join(a, flat); });
  expect_refusal("plane", [&] { yard.physics.join({}, flat, {BallJoint{}}); });
  expect_refusal("no motor", [&] { yard.physics.join({}, a).set_motor({}); });
  const Joint hinge = yard.physics.join({}, a, {HingeJoint{}});
  expect_refusal("hinge-2", [&] { hinge.set_steering({}); });
  expect_refusal("max_force", [&] { hinge.set_motor({.max_force = NAN}); });
}

/// It faces along x, and its first two wheels steer.
struct Car {
  Car(Yard& yard, const glm::vec3& at, bool round_wheels) {
    chassis = yard.body(
        {at},
        {.shape = Box{4, 1.8F, 0.5F}, .mass = 1000, .centre_of_mass = glm::vec3(0, 0, -0.2F)});
    const glm::quat sideways = glm::angleAxis(kQuarterTurn, glm::vec3(1, 0, 0));
    for (std::size_t i = 0; i < 4; ++i) {
      const glm::vec3 hub(i < 2 ? 1.4F : -1.4F, i % 2 == 0 ? 0.9F : -0.9F, -0.35F);
      const Body wheel =
          yard.body({at + hub, sideways},
                    {.shape = round_wheels ? Shape(Sphere{0.35F}) : Cylinder{0.35F, 0.25F},
                     .mass = 30,
                     .friction = 2,
                     .angular_damping = 0});
      const float lock = i < 2 ? 0.6F : 0;
      const Hinge2Joint axle{.steering = JointLimits{-lock, lock}, .suspension = Suspension{}};
      wheels[i] = yard.physics.join(chassis, wheel, {axle, hub, {}, sideways});
    }
    steer(0);
  }

  void drive(float speed) const {
    for (const Joint& wheel : wheels) wheel.set_motor({speed / 0.35F, 500});
  }
  void steer(float angle) const {
    for (const Joint& wheel : std::span(wheels).first(2)) wheel.set_steering({2, 5000, angle});
  }

  Body chassis;
  std::array<Joint, 4> wheels;
};

TEST(Car, ItSagsOnItsSpringsAndSteersInACircle) {
  Yard yard;
  const Car car(yard, {0, 0, 0.7F}, false);
  ASSERT_TRUE(yard.settle());
  EXPECT_NEAR(place_of(car.chassis).z, 0.7 - (250 * 9.81 / 40'000), 0.01);
  car.drive(5);
  car.steer(0.3F);
  yard.step(240);
  EXPECT_NEAR(car.wheels[0].steering(), 0.3, 0.02);
  EXPECT_NEAR(car.wheels[3].steering(), 0, 0.02);
  EXPECT_NEAR(car.chassis.angular_velocity().z, 5 * std::tan(0.3) / 2.8, 0.12);
}

TEST(Car, ItsExtraPassesChangeNoBitOfAHeapElsewhere) {
  const auto heap = [](bool with_car) {
    Yard yard;
    yard.pour(20);
    std::vector<Body> bodies;
    yard.world.each<Crate>([&](Ref<Crate> crate) { bodies.push_back(yard.physics.body(crate)); });
    if (with_car) Car(yard, {50, 0, 0.7F}, true).drive(5);
    yard.step(60);
    return states_of(bodies);
  };
  EXPECT_TRUE(heap(true) == heap(false));
}

TEST(Car, ItDrivesStraightAtFortyMetresASecondOverARollingMeshAndReplaysExactly) {
  const Shape road =
      Terrain(100, 8, [](float x, float /*y*/) { return 0.5F * std::sin(x / 25); }).mesh();
  for (const bool round_wheels : {true, false}) {
    Yard yard(kNoFloor);
    yard.physics.add_scenery({.shape = road}, {{380, 0, 0}});
    const Car car(yard, {0, 1, 1.2F}, round_wheels);
    yard.step(60);
    car.drive(40);
    yard.step(600);
    for (int tick = 0; tick < 300; ++tick) {
      yard.step();
      ASSERT_NEAR(car.chassis.velocity().x, 40, 1) << round_wheels << " " << tick;
      ASSERT_GT((car.chassis.state().rotation * glm::dvec3(0, 0, 1)).z, 0.995);
    }
    // Nobody steers for 440 m, so what the solver leaves undone adds up.
    EXPECT_NEAR(place_of(car.chassis).y, 1, 1) << round_wheels;

    std::vector<Body> parts;
    car.chassis.assembly(parts);
    ASSERT_EQ(parts.size(), 5U);
    const std::vector<BodyState> before = states_of(parts);
    yard.step(20);
    const BodyState after = car.chassis.state();
    for (std::size_t i = 0; i < 5; ++i) ASSERT_TRUE(parts[i].set_state(before[i]).ok());
    for (int tick = 0; tick < 20; ++tick) yard.physics.replay(parts);
    EXPECT_TRUE(car.chassis.state() == after);
  }
}

}  // namespace
}  // namespace tickwire
