// Roll a big cube through a field of small ones, with bots, on a link as bad as you like. Your cube
// and those near it are predicted; the rest are interpolated.

#include <algorithm>
#include <array>
#include <glm/gtc/quaternion.hpp>

#include "play/session.h"
#include "tickwire/base/random.h"
#include "tickwire/body_prediction.h"

namespace {

// Both sides

struct Cube {
  tw::Pose pose;
  bool big = false;

  void serialize(auto& ar) {
    tw::field(ar, "pose", pose, tw::precision(0.002), tw::unreliable);
    ar(CEREAL_NVP(big));
  }
  [[nodiscard]] float side() const { return big ? 1.5F : 0.5F; }
};

struct Controls {
  glm::vec2 steer{0};
  tw::Press jump;

  void serialize(auto& ar) {
    tw::field(ar, "steer", steer, tw::precision(0.01), tw::range(-1, 1));
    ar(CEREAL_NVP(jump));
  }
};

void drive(tw::Body body, const Controls& controls, const tw::Step& /*step*/) {
  if (controls.jump && body.centre_of_mass().z < 1.4F) body.add_impulse({0, 0, 9 * body.mass()});
  if (controls.steer == glm::vec2(0)) return;
  const glm::vec2 lack = controls.steer - (glm::vec2(body.velocity()) / 7.0F);
  const glm::vec2 push = 35 * body.mass() * lack / std::max(1.0F, glm::length(lack));
  body.add_force({push, 0});
  body.add_torque(0.3F * glm::vec3(-push.y, push.x, 0));
}

using Prediction = tw::BodyPrediction<Cube, Controls>;

struct Modules {
  explicit Modules(tw::World& world)
      : physics(world.add<tw::Physics>({.gravity = {0, 0, -20},
                                        .floor = true,
                                        .sleep = {.speed = 0.2F, .angular_speed = 0.2F}})),
        timeline(world.add<tw::Timeline>()),
        prediction(world.add<Prediction>({&physics, &timeline, drive})) {
    timeline.track(&Cube::pose);
    world.on_enter<Cube>([&bodies = physics, &rules = prediction](tw::Ref<Cube> cube) {
      // Nobody shoots here, and a shove feels better against a player who is predicted too.
      if (cube->big) rules.set_rule(cube, tw::Predict::when_near);
      const float side = cube->side();
      bodies.attach(cube, &Cube::pose,
                    {.shape = tw::Box{side, side, side}, .mass = side * side * side});
    });
  }

  tw::Physics& physics;
  tw::Timeline& timeline;
  Prediction& prediction;
};

// The server and its bots

constexpr int kHalfField = 12;

void serve(tw::World& world) {
  const Modules modules(world);
  for (int x = -kHalfField; x <= kHalfField; ++x) {
    for (int y = -kHalfField; y <= kHalfField; ++y)
      world.spawn(Cube{.pose = {.position = glm::vec3(1.2 * x, 1.2 * y, 0.25)}});
  }
  world.on_peer_join([&world](tw::Peer peer) {
    const auto angle = static_cast<float>(peer.id());
    const glm::vec3 start(6 * std::cos(angle), 6 * std::sin(angle), 3);
    world.spawn(Cube{.pose = {.position = start}, .big = true}, {.owner = peer, .player = true});
  });
}

void wander(tw::Client& bot) {
  bot.on(tw::Stage::fixed_update, [&bot] {
    const tw::Ref<Cube> own = bot.own_player<Cube>();
    if (!own) return;
    const auto leg = static_cast<std::uint64_t>(bot.tick()) / 150;
    tw::Random random((static_cast<std::uint64_t>(bot.peer_id()) << 32U) + leg);
    const glm::vec2 goal(random.uniform(-kHalfField, kHalfField),
                         random.uniform(-kHalfField, kHalfField));
    const glm::vec2 way = goal - glm::vec2(own->pose.position);
    bot.send_input(Controls{0.6F * way / std::max(1.0F, glm::length(way))}).IgnoreError();
  });
}

// The picture

/// Looks north and down at a point on the floor.
struct Camera {
  static constexpr glm::vec3 kForward{0, 0.8F, -0.6F};
  static constexpr glm::vec3 kUp{0, 0.6F, 0.8F};

  explicit Camera(const glm::vec2& focus) : eye(glm::vec3(focus, 0) - (19.0F * kForward)) {}

  [[nodiscard]] float depth(const glm::vec3& point) const {
    return glm::dot(point - eye, kForward);
  }
  [[nodiscard]] glm::vec2 project(const glm::vec3& point) const {
    const glm::vec2 across(point.x - eye.x, -glm::dot(point - eye, kUp));
    return (play::Window::kSize / 2.0F) + (720 / depth(point) * across);
  }

  glm::vec3 eye;
};

struct Drawn {
  tw::Pose pose;
  float side = 0;
  glm::vec3 color{0};
};

void draw_cube(play::Window& window, const Camera& camera, const Drawn& cube) {
  const glm::mat3 axes = glm::mat3_cast(cube.pose.rotation) * (cube.side / 2);
  for (int face = 0; face < 6; ++face) {
    const glm::vec3 out = axes[face % 3] * (face < 3 ? 1.0F : -1.0F);
    const glm::vec3 centre = cube.pose.position + out;
    if (glm::dot(out, camera.eye - centre) <= 0) continue;
    const glm::vec3 u = axes[(face + 1) % 3];
    const glm::vec3 v = axes[(face + 2) % 3];
    const float light = 0.65F + (0.35F * glm::dot(glm::normalize(out), {-0.36F, -0.3F, 0.88F}));
    const tw::Color lit(light * cube.color, 255);
    window.fill(std::array{camera.project(centre + u + v), camera.project(centre + u - v),
                           camera.project(centre - u - v), camera.project(centre - u + v)},
                {lit.r, lit.g, lit.b, lit.a});
  }
}

void draw(play::Window& window, const tw::Client& client, const Modules& modules) {
  const tw::Ref<Cube> own = client.own_player<Cube>();
  const Camera camera(modules.prediction.shown(own).value_or(tw::Pose{}).position);
  std::vector<Drawn> cubes;
  client.each<Cube>([&](tw::Ref<Cube> cube) {
    Drawn drawn{modules.prediction.shown(cube).value_or(cube->pose), cube->side(), {205, 210, 220}};
    if (modules.physics.body(cube).copy_mode() == tw::CopyMode::predicted)
      drawn.color = {255, 205, 110};
    if (cube->big) drawn.color = cube == own ? glm::vec3(255, 110, 60) : glm::vec3(80, 150, 255);
    if (camera.depth(drawn.pose.position) > 3) cubes.push_back(drawn);
  });
  std::ranges::sort(cubes, std::greater(),
                    [&](const Drawn& cube) { return camera.depth(cube.pose.position); });
  for (const Drawn& cube : cubes) draw_cube(window, camera, cube);
}

void play_cubes() {
  play::Window window("Tickwire cubes");
  const tw::Schema schema = tw::Schema().entity<Cube>("Cube").input<Controls>("Controls");
  play::Session session(schema, serve, 4, wander);
  tw::Client& client = session.player();
  const Modules modules(client);
  while (window.begin_frame({38, 43, 56, 255})) {
    client.send_input(Controls{window.direction(), {window.pressed(SDL_SCANCODE_SPACE)}})
        .IgnoreError();
    modules.prediction.set_enabled(session.predicting());
    session.poll(window);
    draw(window, client, modules);
    session.draw_overlay(window, modules.timeline, modules.prediction.stats(),
                         "WASD: roll   space: jump   yellow cubes are predicted");
    window.end_frame();
  }
}

}  // namespace

int main(int /*count*/, char** /*arguments*/) { return play::run(play_cubes); }
