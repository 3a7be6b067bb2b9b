#include "body_prediction/field.h"

namespace tickwire {
namespace {

struct Trigger {
  Press fire;
  /// A shot goes along y from this x.
  float x = 0;
  Sight seen;

  void serialize(auto& ar) { ar(fire, x, seen); }
};

constexpr float kTargetRadius = 0.3F;

/// Gives an input in each frame, as a game does, and fires in every sixth tick or so. `aim` gives
/// the middle of the target.
int shoot_at_random(Match& match, Client& client, int shots, std::uint64_t seed,
                    const std::function<Trigger()>& aim) {
  client.send_input(Trigger{}).IgnoreError();
  match.run(2s);
  int fired = 0;
  Random random(~this_rounds(seed));
  client.on(Stage::update, [&, last = client.tick()]() mutable {
    Trigger trigger = aim();
    trigger.x += static_cast<float>(random.uniform(-kTargetRadius, kTargetRadius));
    if (fired < shots && client.tick() >= last + 4 && random.chance(0.3)) {
      trigger.fire = {true};
      last = client.tick();
      ++fired;
    }
    client.send_input(trigger).IgnoreError();
  });
  while (fired < shots) match.run(100ms);
  match.run(1s);
  return fired;
}

/// The share of shots that count, in percent. Each is anywhere on the target as the shooter's
/// screen shows it, while that dodges at 8 m/s.
double shots_that_count(bool rewinds, std::uint64_t seed) {
  int hits = 0;
  Ref<Mover> target;
  std::vector<Placement> placements;
  Random random(this_rounds(seed));
  const auto range = [&](World& world) {
    Physics& physics = world.add<Physics>({.gravity = {0, 0, 0}});
    Timeline& timeline = world.add<Timeline>();
    timeline.track(&Mover::pose);
    target = world.spawn(Mover{{.position = {0, 20, 0}}});
    const Body body = physics.attach(target, &Mover::pose, {.shape = Sphere{kTargetRadius}});
    body.set_velocity({8, 0, 0});
    world.on(Stage::fixed_update, [&, body] {
      if (random.chance(1.0 / 30)) body.set_velocity(-body.velocity());
      const Trigger* trigger = world.peers().empty() ? nullptr : world.peers()[0].input<Trigger>();
      if (trigger == nullptr || !trigger->fire) return;
      if (rewinds) rewind(physics, timeline, trigger->seen.interpolated, placements);
      hits += physics.raycast({trigger->x, 0, 0}, {0, 1, 0}, 50, {.rewound = placements}) ? 1 : 0;
    });
  };
  Match match(Schema().entity<Mover>("Mover").input<Trigger>("Trigger"), range, seed);
  Client& client = match.join();
  Timeline& timeline = client.add<Timeline>();
  const Track<Pose> track = timeline.track(&Mover::pose);
  const int shots = shoot_at_random(match, client, 500, seed, [&] {
    return Trigger{.x = track.shown(client.find(target.id())).position.x,
                   .seen = {timeline.view_time()}};
  });
  return 100.0 * hits / shots;
}

TEST(LagCompensation, NinetyNinePercentOfShotsThatHitOnScreenCount) {
  double sum = 0;
  for (std::uint64_t seed = 1; seed <= 4; ++seed) sum += shots_that_count(true, seed);
  EXPECT_GE(figure("shots that count, of 2,000, %", sum / 4), 99);
  EXPECT_LT(figure("shots that count with no rewind, %", shots_that_count(false, 1)), 25);
}

TEST(LagCompensation, ShotsCountAtABodyThatTheShooterPredictsAndAtOneThatItDoesNot) {
  using Shooting = BodyPrediction<Mover, Trigger>;
  const BodyOptions ball{.shape = Sphere{kTargetRadius}};
  for (const Predict rule : {Predict::always, Predict::never}) {
    const auto set_up = [&](World& world) {
      Physics& physics = world.add<Physics>({.gravity = {0, 0, 0}});
      Timeline& timeline = world.add<Timeline>();
      timeline.track(&Mover::pose);
      world.on_enter<Mover>([&](Ref<Mover> one) { physics.attach(one, &Mover::pose, ball); });
      return std::pair(&physics, &world.add<Shooting>({&physics, &timeline, [](auto&&...) {}}));
    };
    int hits = 0;
    Ref<Mover> target;
    std::vector<Placement> then;
    Match match(Schema().entity<Mover>("Mover").input<Trigger>("Trigger"), [&](World& world) {
      target = world.spawn(Mover{{.position = {0, 20, 0}}});
      world.on_peer_join([&](Peer peer) { world.spawn(Mover{}, {.owner = peer, .player = true}); });
      const std::pair modules = set_up(world);
      modules.second->set_rule(target, rule);
      world.on(Stage::fixed_update, [&, physics = modules.first, shooting = modules.second] {
        physics->body(target).set_velocity({8, 0, 0});
        const Peer peer = world.peers().empty() ? Peer() : world.peers()[0];
        const Trigger* shot = peer.input<Trigger>();
        if (shot == nullptr || !shot->fire) return;
        const QueryOptions seen{.rewound = shooting->rewind(peer, shot->seen, then)};
        hits += physics->raycast({shot->x, 1, 0}, {0, 1, 0}, 50, seen) ? 1 : 0;
      });
    });
    Client& client = match.join();
    const Shooting& shooting = *set_up(client).second;
    const int shots = shoot_at_random(match, client, 200, 1, [&] {
      return Trigger{.x = shooting.shown(client.find(target.id())).value_or(Pose{}).position.x,
                     .seen = shooting.sight()};
    });
    EXPECT_GE(figure("shots that count with prediction, %", 100.0 * hits / shots), 99);
  }
}

/// The same share at another player, who dodges 30 cm from the shooter's own long body.
double shots_at_a_near_player(std::optional<Predict> rule) {
  using Shooting = BodyPrediction<Mover, Trigger>;
  const auto dodges = [](const Body& body) { return body.centre_of_mass().y > 1; };
  const auto set_up = [&](World& world) {
    Physics& physics = world.add<Physics>({.gravity = {0, 0, 0}});
    Timeline& timeline = world.add<Timeline>();
    timeline.track(&Mover::pose);
    world.on_enter<Mover>([&](Ref<Mover> one) {
      physics.attach(one, &Mover::pose,
                     {one->pose.position.y > 1 ? Shape(Sphere{kTargetRadius}) : Box{999, 1, 1}});
    });
    const auto drive = [dodges](Body body, const Trigger& input, const Step& /*step*/) {
      if (dodges(body)) body.set_velocity({input.x, 0, 0});
    };
    return std::pair(&physics, &world.add<Shooting>({&physics, &timeline, drive}));
  };
  int hits = 0;
  std::vector<Placement> then;
  std::pair<Physics*, Shooting*> served;
  Match match(Schema().entity<Mover>("Mover").input<Trigger>("Trigger"),
              [&](World& world) { served = set_up(world); });
  Client& shooter = match.join();
  Client& dodger = match.join();
  const Shooting& shooting = *set_up(shooter).second;
  match.run(3s);
  World& world = match.server();
  const Peer peer = match.peer(shooter);
  world.spawn(Mover{}, {.owner = peer, .player = true});
  const Ref<Mover> target =
      world.spawn(Mover{{{0, 1.1F, 0}}}, {.owner = match.peer(dodger), .player = true});
  if (rule) served.second->set_rule(target, *rule);
  world.on(Stage::fixed_update, [&] {
    const auto* shot = peer.input<Trigger>();
    if (shot == nullptr || !shot->fire) return;
    const QueryOptions seen{.rewound = served.second->rewind(peer, shot->seen, then)};
    hits += served.first->raycast({shot->x, 0.6F, 0}, {0, 1, 0}, 50, seen) ? 1 : 0;
  });
  dodger.on(Stage::fixed_update, [&, random = Random(this_rounds(1)), speed = 8.0F]() mutable {
    if (random.chance(1.0 / 30)) speed = -speed;
    dodger.send_input(Trigger{.x = speed}).IgnoreError();
  });
  const int shots = shoot_at_random(match, shooter, rule ? 50 : 300, 1, [&] {
    return Trigger{.x = shooting.shown(shooter.find(target.id())).value_or(Pose{}).position.x,
                   .seen = shooting.sight()};
  });
  return 100.0 * hits / shots;
}

TEST(LagCompensation, ShotsCountAtANearPlayerWhoSwervesUnlessTheGameHasThatOnePredicted) {
  EXPECT_GE(figure("shots that count at a near player, of 300, %", shots_at_a_near_player({})), 99);
  EXPECT_LT(figure("the same with Predict::when_near, of 50, %",
                   shots_at_a_near_player(Predict::when_near)),
            90);
}

TEST(LagCompensation, ABodyThatSwervesAtTheEdgeOfTheWorldFailsNoQuery) {
  LocalWorld world(mover_schema());
  Physics& physics = world.add<Physics>();
  Timeline& timeline = world.add<Timeline>();
  timeline.track(&Mover::pose);
  const Ref<Mover> mover = world.spawn(Mover{{.position = {kPhysicsReach - 20, 0, 0}}});
  physics.attach(mover, &Mover::pose, {.kind = BodyKind::kinematic});
  for (const float y : {0.0F, 20.0F}) {
    ASSERT_TRUE(world.step().ok());
    mover.edit()->pose.position = {kPhysicsReach, y, 0};
  }
  ASSERT_TRUE(world.step().ok());
  ASSERT_GT(timeline.at(mover, {2.3}).value_or(Pose{}).position.x, kPhysicsReach);
  std::vector<Placement> then;
  EXPECT_FALSE(physics.raycast({0, 0, 0}, {0, 0, 1}, 1,
                               {.rewound = rewind(physics, timeline, {2.3}, then)}));
}

}  // namespace
}  // namespace tickwire
