#include <glm/gtc/quaternion.hpp>

#include "body_prediction/field.h"

namespace tickwire {
namespace {

constexpr float kWheelRadius = 0.35F;
constexpr std::size_t kCarParts = 5;

/// Two kilometres of gentle hills, 160 m wide.
Shape rolling_road() {
  constexpr std::uint32_t kAcross = 21;
  std::vector<glm::vec3> vertices;
  std::vector<TriangleMesh::Corners> triangles;
  for (std::uint32_t i = 0; i < 250 * kAcross; ++i) {
    const glm::vec2 at = (8.0F * glm::vec2(i / kAcross, i % kAcross)) - glm::vec2(16, 80);
    vertices.emplace_back(at, 0.5F * std::sin(at.x / 25));
    if (i < kAcross || i % kAcross == 0) continue;
    triangles.push_back({i - kAcross - 1, i - 1, i});
    triangles.push_back({i - kAcross - 1, i, i - kAcross});
  }
  return TriangleMesh(vertices, triangles);
}

glm::vec3 hub_of(std::size_t wheel) {
  return {wheel < 2 ? 1.4F : -1.4F, wheel % 2 == 0 ? 0.9F : -0.9F, -0.35F};
}

/// One side's car.
struct Garage {
  void open(World& world) {
    const auto drive = [this](Body, const Stick& stick, const Step&) {
      for (std::size_t i = 0; i < axles.size(); ++i) {
        axles[i].set_motor({40 * stick.move.x / kWheelRadius, 500});
        if (i < 2) axles[i].set_steering({2, 5000, 0.02F * stick.move.y});
      }
    };
    modules = Modules(world, {}, drive);
    modules.physics->add_scenery({.shape = rolling_road()});
  }

  void assemble(std::span<const Ref<Mover>> parts) {
    Physics& physics = *modules.physics;
    chassis = physics.attach(
        parts[0], &Mover::pose,
        {.shape = Box{4, 1.8F, 0.5F}, .mass = 1000, .centre_of_mass = glm::vec3(0, 0, -0.2F)});
    for (std::size_t i = 0; i < 4; ++i) {
      const Body wheel = physics.attach(
          parts[i + 1], &Mover::pose,
          {.shape = Sphere{kWheelRadius}, .mass = 30, .friction = 2, .angular_damping = 0});
      const float lock = i < 2 ? 0.6F : 0;
      const Hinge2Joint axle{.steering = JointLimits{-lock, lock}, .suspension = Suspension{}};
      axles.push_back(physics.join(chassis, wheel, {axle, hub_of(i)}));
    }
  }

  Modules modules;
  Body chassis;
  std::vector<Joint> axles;
};

/// Adds the errors of 30 s at full speed.
void drive_a_car(std::uint64_t seed, std::vector<double>& errors) {
  Garage served;
  Garage own;
  ErrorLog log;
  Match match(mover_schema(), [&](World& world) { served.open(world); }, seed);
  Client& client = match.join();
  // A driver who weaves, with a new angle in nearly every tick, and steers back to the middle.
  client.on(Stage::fixed_update, [&] {
    if (!own.chassis) return;
    const BodyState car = own.chassis.state();
    const double wanted = 4 * std::sin(static_cast<double>(client.tick()) / 60);
    const double steer = (0.05 * (wanted - car.position.y)) - (0.1 * car.velocity.y);
    client.send_input(Stick{glm::vec2(1, std::clamp(steer, -1.0, 1.0))}).IgnoreError();
  });
  own.open(client);
  match.run(2s);

  const glm::vec3 start(0, 0, 1);
  std::vector parts{
      match.server().spawn(Mover{{start}}, {.owner = match.peer(client), .player = true})};
  while (parts.size() < kCarParts)
    parts.push_back(match.server().spawn(Mover{{start + hub_of(parts.size() - 1)}}));
  served.assemble(parts);
  match.run(1s);
  for (Ref<Mover>& part : parts) part = client.find<Mover>(part.id());
  own.assemble(parts);
  match.run(12s);

  log_player(log, client, own.modules, match.server(), served.chassis);
  for (int second = 0; second < 30; ++second) {
    match.run(1s);
    ASSERT_NEAR(glm::length(served.chassis.velocity()), 40, 1) << second;
  }
  EXPECT_GT(own.modules.prediction->stats().rollbacks, 500U);
  std::ranges::copy(log.errors({}), std::back_inserter(errors));
  figure("bytes a second to the car's client", static_cast<double>(match.heard_in(1s)));
}

TEST(PredictedCar, ItsErrorIsUnderFiveCentimetresAtFortyMetresASecondOnAMesh) {
  std::vector<double> errors;
  for (std::uint64_t seed = 1; seed <= 2; ++seed) drive_a_car(seed, errors);
  EXPECT_LT(figure("car prediction error p99, cm", percentile(errors, 0.99)), 5);
  figure("car prediction error, largest, cm", percentile(errors, 1));
}

}  // namespace
}  // namespace tickwire
