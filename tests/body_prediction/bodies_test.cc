#include <gtest/gtest-spi.h>

#include <map>

#include "body_prediction/body_report.h"
#include "body_prediction/field.h"

namespace tickwire {
namespace {

void push(Body body, const Stick& stick, const Step& /*step*/) {
  if (stick.move != glm::vec2(0))
    body.add_force(4.0F * glm::vec3((6.0F * stick.move) - glm::vec2(body.velocity()), 0));
  if (stick.jump) body.add_impulse({0, 0, 4});
}

/// A player's cube on a floor, and any others that a test adds.
struct Court {
  explicit Court(bool at_random = false, std::uint64_t seed = 1, Modules::Drive its_drive = push,
                 BodyOptions its_options = {})
      : drive(std::move(its_drive)),
        options(std::move(its_options)),
        match(
            mover_schema(), [this](World& world) { build(world); }, seed),
        client(match.join()) {
    if (at_random) play_at_random(client, seed);
    own = Modules(client, {.floor = true}, drive);
    client.on_enter<Mover>(
        [this](Ref<Mover> cube) { own.physics->attach(cube, &Mover::pose, options); });
    client.send_input(Stick{}).IgnoreError();
    match.run(3s);
  }

  void build(World& world) {
    served = Modules(world, {.floor = true}, drive);
    world.on_peer_join([this](Peer peer) { player = add(0, {.owner = peer, .player = true}); });
  }

  Ref<Mover> add(float x, const SpawnOptions& spawn = {}) {
    const Ref<Mover> cube = match.server().spawn(Mover{{.position = {x, 0, 0.5F}}}, spawn);
    served.physics->attach(cube, &Mover::pose, options);
    return cube;
  }

  void hold(const glm::vec2& move, Duration span) {
    client.send_input(Stick{move}).IgnoreError();
    match.run(span);
  }
  [[nodiscard]] Body copy(EntityRef of) const { return own.physics->body(client.find(of.id())); }
  [[nodiscard]] glm::vec3 shown(EntityRef of) const {
    return own.prediction->shown(client.find(of.id())).value_or(Pose{}).position;
  }

  Modules::Drive drive;
  /// Of the bodies that are attached from now on.
  BodyOptions options;
  Modules served;
  Modules own;
  Ref<Mover> player;
  Match match;
  Client& client;
};

TEST(PredictedBody, AKeyMovesItInTheNextTickUnlessPredictionIsOff) {
  for (const bool enabled : {true, false}) {
    Court court;
    court.own.prediction->set_enabled(enabled);
    court.match.run(100ms);
    const double rest = court.copy(court.player).state().position.x;
    const Tick pressed = court.client.tick();
    while (court.copy(court.player).state().position.x < rest + 0.001 &&
           court.client.tick() < pressed + 60)
      court.hold({1, 0}, 4ms);
    const double ticks =
        figure(enabled ? "key to motion, ticks" : "key to motion unpredicted, ticks",
               static_cast<double>(court.client.tick() - pressed));
    EXPECT_TRUE(enabled ? ticks == 1 : ticks > 9) << ticks;
  }
}

TEST(PredictedBody, ItsErrorIsUnderACentimetreWhileNothingElseTouchesIt) {
  std::vector<double> errors;
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    ErrorLog log;
    Court court(true, seed);
    log_player(log, court.client, court.own, court.match.server(),
               court.served.physics->body(court.player));
    court.match.run(60s);
    std::ranges::copy(log.errors({}), std::back_inserter(errors));
    EXPECT_GT(court.own.prediction->stats().rollbacks, 1000U);
  }
  EXPECT_LT(figure("body prediction error p99, cm", percentile(errors, 0.99)), 1);
  figure("body prediction error, largest, cm", percentile(errors, 1));
}

TEST(PredictedBody, WhatItPushesIsPredictedTooAndAtRestAllAgreeInSilence) {
  ErrorLog log;
  Court court;
  const std::array cubes{court.player, court.add(3), court.add(4.5F), court.add(-40)};
  court.match.run(2s);
  log_player(log, court.client, court.own, court.match.server(),
             court.served.physics->body(court.player));
  court.hold({1, 0}, 1500ms);
  EXPECT_EQ(court.copy(cubes[1]).copy_mode(), CopyMode::predicted);
  EXPECT_EQ(court.copy(cubes[3]).copy_mode(), CopyMode::following);
  EXPECT_GT(court.shown(cubes[1]).x, cubes[1]->pose.position.x);
  EXPECT_LT(figure("error while pushing p99, cm", percentile(log.errors({}), 0.99)), 5);
  Client& onlooker = court.match.join();
  court.hold({0, 0}, 6s);
  EXPECT_GT(cubes[1]->pose.position.x, 3.5);
  for (const Ref<Mover>& cube : cubes) {
    EXPECT_LT(glm::distance(court.shown(cube), cube->pose.position), 0.001);
    EXPECT_LT(glm::distance(onlooker.find<Mover>(cube.id())->pose.position, cube->pose.position),
              0.001);
  }
  const std::uint64_t updates = court.client.stats().updates;
  int reports = 0;
  detail::on_body_report(court.client, [&](Bytes /*bytes*/) { ++reports; });
  // An ack of inputs is a header of 20 bytes and little more, about four times a second.
  EXPECT_LT(figure("bytes a second to a client at rest",
                   static_cast<double>(court.match.heard_in(5s)) / 5),
            200);
  EXPECT_EQ(court.client.stats().updates, updates);
  EXPECT_EQ(reports, 0);
}

TEST(PredictedBody, AKinematicPlayerIsPredictedToo) {
  const auto glide = [](Body body, const Stick& stick, const Step& /*step*/) {
    body.set_velocity({6.0F * stick.move, 0});
  };
  ErrorLog log;
  Court court(true, 1, glide, {.kind = BodyKind::kinematic});
  log_player(log, court.client, court.own, court.match.server(),
             court.served.physics->body(court.player));
  court.match.run(5s);
  EXPECT_GT(glm::length(court.player->pose.position), 1);
  EXPECT_LT(percentile(log.errors({}), 0.9), 1);
}

TEST(PredictedBody, ItRidesAPlatformWithoutCorrectionsAndIsDrawnOnIt) {
  Court court;
  court.options = {.shape = Box{4, 4, 1}, .kind = BodyKind::kinematic};
  const Ref<Mover> lift = court.add(10);
  court.served.physics->body(court.player).teleport({10, 0, 1.5F});
  court.served.physics->body(lift).set_velocity({1, 0, 1});
  court.match.run(3s);
  const std::uint64_t corrections = court.own.prediction->stats().corrections;
  court.match.run(2s);
  EXPECT_EQ(court.own.prediction->stats().corrections, corrections);
  EXPECT_LT(glm::distance(court.shown(court.player) - court.shown(lift),
                          court.player->pose.position - lift->pose.position),
            0.01);
  EXPECT_GT(court.player->pose.position.z, 6);
}

TEST(PredictedBody, ARulePredictsAFarBodyOrLeavesANearOneAlone) {
  Court court;
  const std::array cubes{court.add(50), court.add(1.1F)};
  const auto modes_with = [&](Predict far, Predict near) {
    court.served.prediction->set_rule(cubes[0], far);
    court.served.prediction->set_rule(cubes[1], near);
    court.match.run(2s);
    return std::pair(court.copy(cubes[0]).copy_mode(), court.copy(cubes[1]).copy_mode());
  };
  EXPECT_EQ(modes_with(Predict::always, Predict::never),
            std::pair(CopyMode::predicted, CopyMode::following));
  EXPECT_EQ(modes_with(Predict::when_near, Predict::when_near),
            std::pair(CopyMode::following, CopyMode::predicted));
}

TEST(PredictedBody, ABodyThatIsAttachedAfterTheLastReportIsPredictedAllTheSame) {
  Court court;
  const Ref<Mover> cube = court.add(1.1F);
  court.match.run(3s);
  const Ref<Mover> copy = court.client.find<Mover>(cube.id());
  court.own.physics->detach(copy);
  court.own.physics->attach(copy, &Mover::pose);
  court.match.run(50ms);
  EXPECT_EQ(court.copy(cube).copy_mode(), CopyMode::predicted);
}

TEST(PredictedBody, ATeleportByItsOwnInputShowsNoPositionInBetween) {
  Court court(false, 1, [](Body body, const Stick& stick, const Step& /*step*/) {
    if (stick.jump) body.teleport({3, 0, 0.5F});
  });
  court.client.on(Stage::update, [&] {
    const float x = court.shown(court.player).x;
    ASSERT_LT(std::min(std::abs(x), std::abs(x - 3)), 0.01);
  });
  ASSERT_TRUE(court.client.send_input(Stick{.jump = {true}}).ok());
  court.match.run(1s);
  EXPECT_NEAR(court.shown(court.player).x, 3, 0.01);
}

struct Disc {
  Pose2D pose;

  void serialize(auto& ar) { field(ar, "pose", pose, precision(0.001), unreliable); }
};

TEST(PredictedBody, TwoDimensionsArePredictedAndDrawnAlike) {
  using Discs = BodyPrediction<Disc, Stick>;
  const auto set_up = [](World& world) -> Discs& {
    Physics& physics = world.add<Physics>({.gravity_2d = {0, 0}});
    Timeline& timeline = world.add<Timeline>();
    timeline.track(&Disc::pose);
    world.on_enter<Disc>([&](Ref<Disc> disc) { physics.attach(disc, &Disc::pose, {Circle{}}); });
    return world.add<Discs>({&physics, &timeline, push});
  };
  Match match(Schema().entity<Disc>("Disc").input<Stick>("Stick"), [&](World& world) {
    set_up(world);
    world.on_peer_join([&](Peer peer) { world.spawn(Disc{}, {.owner = peer, .player = true}); });
  });
  Client& client = match.join({.delay = 75ms});
  const Discs& discs = set_up(client);
  ASSERT_TRUE(client.send_input(Stick{.move = {0, 1}}).ok());
  match.run(3s);
  const std::uint64_t corrections = discs.stats().corrections;
  match.run(1s);
  EXPECT_EQ(discs.stats().corrections, corrections);
  const Ref<Disc> disc = client.own_player<Disc>();
  // At 6 m/s, a round trip and a few ticks ahead of what has arrived.
  EXPECT_NEAR(discs.shown(disc).value_or(Pose{}).position.y - disc->pose.position.y, 1.1, 0.25);
}

TEST(PredictedBody, ItsContactsFireOnceHoweverOftenTheyAreReplayed) {
  Court court;
  std::array<int, 2> landings{};
  for (const std::size_t side : {0U, 1U}) {
    (side == 0 ? court.served : court.own).physics->on_contact([&, side](const Contact& contact) {
      landings[side] += contact.phase == ContactPhase::exit ? 1 : 0;
    });
  }
  court.hold({0.5F, 0}, 200ms);
  ASSERT_TRUE(court.client.send_input(Stick{.jump = {true}}).ok());
  court.match.run(3s);
  EXPECT_GE(landings[0], 1);
  EXPECT_EQ(landings[1], landings[0]);
}

TEST(PredictedBody, ALostTeleportShowsNoPositionInBetween) {
  for (const float distance : {2.0F, 90.0F}) {
    Court court;
    court.client.on(Stage::update, [&] {
      const float x = court.shown(court.player).x;
      ASSERT_LT(std::min(std::abs(x), std::abs(x - distance)), 0.01);
    });
    ASSERT_TRUE(court.client.set_link({kFarLink, {.outage = true}}).ok());
    court.served.physics->body(court.player).teleport({distance, 0, 0.5F});
    court.match.run(100ms);
    ASSERT_TRUE(court.client.set_link(Link::both_ways(kFarLink)).ok());
    court.match.run(2s);
    EXPECT_NEAR(court.shown(court.player).x, distance, 0.01);
  }
}

TEST(PredictedBody, InputsThatNeverArriveAreUndone) {
  Court court;
  ASSERT_TRUE(court.client.set_link({{.outage = true}, kFarLink}).ok());
  court.hold({1, 0}, 300ms);
  EXPECT_GT(court.shown(court.player).x, 0.2);
  court.hold({0, 0}, 200ms);
  ASSERT_TRUE(court.client.set_link(Link::both_ways(kFarLink)).ok());
  court.match.run(3s);
  EXPECT_LT(glm::distance(court.shown(court.player), court.player->pose.position), 0.001);
}

TEST(BodyPrediction, LeavesTheLatestLaneToTheGame) {
  Court court;
  std::vector<std::string> heard;
  court.client.on_message<std::string>(LaneId{3}, [&](const auto& text) { heard.push_back(text); });
  ASSERT_TRUE(court.match.server().broadcast(LaneId{3}, std::string("2:1")).ok());
  const std::uint64_t before = court.own.prediction->stats().rollbacks;
  court.hold({1, 0}, 1s);
  EXPECT_EQ(heard, std::vector<std::string>{"2:1"});
  EXPECT_TRUE(court.client.is_connected());
  EXPECT_GT(court.own.prediction->stats().rollbacks, before);
}

/// Takes a client's reports in place of its prediction.
struct Overheard {
  explicit Overheard(Client& client) {
    detail::on_body_report(client, [this](Bytes bytes) {
      ASSERT_TRUE(last.read(bytes));
      for (const detail::ReportedBody& body : last.bodies) places[body.id] = body.state.position;
    });
  }

  [[nodiscard]] bool tells_of(EntityRef entity) const {
    return std::ranges::count(last.bodies, entity.id(), &detail::ReportedBody::id) != 0;
  }

  detail::BodyReport last;
  std::map<EntityId, glm::dvec3> places;
};

TEST(PredictedBody, NothingIsReportedOfAHiddenNeighbour) {
  Court court;
  const Peer peer = court.match.peer(court.client);
  const std::array hidden{court.add(1.1F), court.add(-1.1F, {.group = GroupId{7}})};
  peer.hide(hidden[0]);
  Overheard heard(court.client);
  const detail::BodyReport& report = heard.last;
  court.served.physics->body(court.player).wake();
  court.match.run(2s);
  EXPECT_EQ(report.bodies.size(), 1U);
  peer.join_group(GroupId{7});
  court.match.run(1s);
  ASSERT_EQ(report.bodies.size(), 2U);
  EXPECT_EQ(report.bodies[1].id, hidden[1].id());
}

TEST(PredictedBody, JustWhatIsWithinTheRadiusOfSightIsReported) {
  Court court;
  const Peer peer = court.match.peer(court.client);
  Overheard heard(court.client);
  peer.look_from(court.player, 1);
  const std::array cubes{court.add(1.2F), court.add(30), court.add(60)};
  court.served.prediction->set_rule(cubes[1], Predict::always);
  court.served.physics->body(court.player).wake();
  court.match.run(1s);
  EXPECT_EQ(heard.places.size(), 1U);
  const auto reported = [&] {
    court.match.run(600ms);
    for (const Ref<Mover>& cube : std::span(cubes).first(2))
      EXPECT_EQ(heard.tells_of(cube), static_cast<bool>(court.client.find(cube.id())));
    return std::pair(heard.tells_of(cubes[0]), heard.tells_of(cubes[1]));
  };
  peer.look_from(court.player, 2);
  EXPECT_EQ(reported(), std::pair(true, false));
  peer.look_from({30, 0, 0}, 5);
  EXPECT_EQ(reported(), std::pair(false, true));
  peer.look_from(cubes[2], 40);
  EXPECT_EQ(reported(), std::pair(false, true));
  court.match.server().despawn(cubes[2]);
  EXPECT_EQ(reported(), std::pair(false, true));
  cubes[0].set_parent(cubes[1]);
  EXPECT_EQ(reported(), std::pair(true, true));
  peer.look_from(court.player, 2);
  EXPECT_EQ(reported(), std::pair(false, false));
  peer.show(cubes[1]);
  EXPECT_EQ(reported(), std::pair(true, true));
}

TEST(PredictedBody, ATeleportOutOfSightIsNotReportedInItsOwnTick) {
  Court court;
  Overheard heard(court.client);
  court.match.peer(court.client).look_from(court.player, 10);
  const Ref<Mover> ball = court.add(5);
  court.served.prediction->set_rule(ball, Predict::always);
  World& server = court.match.server();
  server.on(Stage::update, [&] {
    court.served.physics->body(ball).teleport({count(server.tick()) % 2 == 0 ? 5 : 90, 0, 0.5F});
  });
  court.client.on(Stage::update,
                  [&] { ASSERT_TRUE(!heard.tells_of(ball) || heard.places.at(ball.id()).x < 10); });
  court.match.run(1s);
  EXPECT_TRUE(heard.places.contains(ball.id()));
}

struct Lurker {
  Pose pose;

  void serialize(auto& ar) { field(ar, "pose", pose, owner_reads); }
};

TEST(PredictedBody, NothingIsReportedDuringTheJoinHooksOrOfAPoseThatOnlyItsOwnerReads) {
  Modules served;
  Match match(mover_schema().entity<Lurker>("Lurker"), [&](World& world) {
    served = Modules(world, {.floor = true}, push);
    served.physics->attach(world.spawn(Lurker{{{1.1F, 0, 0.5F}}}), &Lurker::pose);
    world.on_peer_join([&](Peer peer) -> Task<> {
      served.physics->attach(world.spawn(Mover{{{0, 0, 0.5F}}}, {.owner = peer, .player = true}),
                             &Mover::pose);
      return [](World& waiting) -> Task<> { co_await waiting.sleep_for(2s); }(world);
    });
  });
  Overheard heard(match.join());
  match.run(2s);
  ASSERT_EQ(match.server().count<Mover>(), 1U);
  EXPECT_TRUE(heard.places.empty());
  match.run(2s);
  EXPECT_EQ(heard.places.size(), 1U);
}

TEST(PredictedBody, ASteadyTickAllocatesNothingOnTheServer) {
  Court court(true);
  // More inputs in one tick than ever before grow a buffer, and a longer wait for an ack grows a
  // queue. So the worst of each comes first.
  ASSERT_TRUE(court.client.set_link(Link::both_ways({.jitter = 100ms})).ok());
  court.match.run(3s);
  ASSERT_TRUE(court.client.set_link({{.outage = true}, kFarLink}).ok());
  court.match.run(1s);
  ASSERT_TRUE(court.client.set_link(Link::both_ways(kFarLink)).ok());
  court.match.run(20s);
  court.match.server_allocations = 0;
  court.match.run(5s);
  EXPECT_EQ(court.match.server_allocations, 0U);
}

TEST(BodyPredictionSetUp, AClientSaysOnceWhichHalfIsMissing) {
  const auto play = [](bool server_predicts) {
    Match match(mover_schema(), [&](World& world) {
      Physics* physics = server_predicts ? Modules(world, {.floor = true}, push).physics
                                         : &world.add<Physics>({.floor = true});
      world.on_peer_join([&world, physics](Peer peer) {
        physics->attach(world.spawn(Mover{}, {.owner = peer, .player = true}), &Mover::pose);
      });
    });
    Client& client = match.join();
    Physics* physics = Modules(client, {.floor = true}, push).physics;
    if (!server_predicts)
      client.on_enter<Mover>([physics](Ref<Mover> cube) { physics->attach(cube, &Mover::pose); });
    client.send_input(Stick{}).IgnoreError();
    match.run(12s);
  };
  // The match turns each of a client's reports into a failure.
  EXPECT_NONFATAL_FAILURE(play(false), "add BodyPrediction there too");
  EXPECT_NONFATAL_FAILURE(play(true), "attach one in on_enter");
}

}  // namespace
}  // namespace tickwire
