// Prediction of plain game code. This suite links no physics.

#include "prediction/match.h"

namespace tickwire {
namespace {

struct Runner {
  Pose pose;
  glm::vec3 velocity{0};

  void serialize(auto& ar) {
    field(ar, "pose", pose, precision(0.001));
    field(ar, "velocity", velocity, precision(0.001), owner_reads);
  }
};

struct Race {
  explicit Race(bool at_random = false, std::uint64_t seed = 1, int tick_rate = 60)
      : match(
            Schema().entity<Runner>("Runner").input<Stick>("Stick"),
            [this](World& world) {
              world.add<Prediction<Runner, Stick>>(rules(server_jumps));
              world.on_peer_join([this, &world](Peer peer) {
                runner = world.spawn(Runner{}, {.owner = peer, .player = true});
              });
            },
            seed, tick_rate),
        client(match.join()) {
    if (at_random) play_at_random(client, seed);
    prediction = &client.add<Prediction<Runner, Stick>>(rules(client_jumps));
    client.send_input(Stick{}).IgnoreError();
    match.run(3s);
  }

  Prediction<Runner, Stick>::Options rules(int& jumps) {
    const auto step = [this, &jumps](Runner& self, const Stick& stick, const Step& tick) {
      if (tick.entity == cursed) throw UsageError("cursed");
      if (stunned && &jumps == &server_jumps) return;
      const glm::vec3 lack = glm::vec3(6.0F * stick.move, self.velocity.z) - self.velocity;
      self.velocity += lack / std::max(1.0F, 2 * glm::length(lack));
      self.velocity.z -= 20 * tick.seconds;
      if (stick.jump && self.pose.position.z == 0) {
        // Not one that lands just on a tick, where rounding would decide the next jump.
        self.velocity.z = 5.1F;
        tick.effect([&] { ++jumps; });
      }
      self.pose.position += self.velocity * tick.seconds;
      if (self.pose.position.z < 0) self.pose.position.z = self.velocity.z = 0;
    };
    return {.step = step, .pose = [](const Runner& self) { return self.pose; }};
  }

  [[nodiscard]] glm::vec3 shown() const { return prediction->shown().value_or(Pose{}).position; }

  /// Plays on, and returns the errors of that time.
  std::vector<double> errors_in(Duration span) {
    client.on(Stage::fixed_update, [this] {
      log.predicted(client, client.tick(), prediction->predicted()->pose.position);
    });
    World& server = match.server();
    server.on(Stage::update, [this, &server] { log.actual(server.tick(), runner->pose.position); });
    match.run(span);
    return log.errors({});
  }

  ErrorLog log;
  int server_jumps = 0;
  int client_jumps = 0;
  /// Only the server knows of it.
  bool stunned = false;
  EntityRef cursed;
  Ref<Runner> runner;
  Match match;
  Client& client;
  Prediction<Runner, Stick>* prediction = nullptr;
};

TEST(PlainPrediction, AKeyMovesThePlayerInTheNextTick) {
  Race race;
  ASSERT_TRUE(race.client.send_input(Stick{.move = {1, 0}}).ok());
  const Tick pressed = race.client.tick();
  while (race.client.tick() == pressed) race.match.run(4ms);
  EXPECT_GT(race.prediction->predicted()->pose.position.x, 0);
  EXPECT_EQ(race.runner->pose.position.x, 0);
}

TEST(PlainPrediction, ItsErrorIsUnderACentimetreAndEffectsFireOnce) {
  std::vector<double> errors;
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    Race race(true, seed);
    std::ranges::copy(race.errors_in(60s), std::back_inserter(errors));
    EXPECT_GT(race.prediction->stats().ticks_replayed, 15'000U);
    EXPECT_GT(race.server_jumps, 10);
    EXPECT_NEAR(race.client_jumps, race.server_jumps, 1);
  }
  EXPECT_LT(figure("plain prediction error p99, cm", percentile(errors, 0.99)), 1);
}

TEST(PlainPrediction, ItHoldsAtALowTickRateAndWhileInputsWaitLongerThanTheLinkNeeds) {
  Race slow(true, 1, 5);
  EXPECT_LT(figure("error at 5 Hz p90, cm", percentile(slow.errors_in(60s), 0.9)), 1);
  Race race(true);
  ASSERT_TRUE(race.client.set_link(Link::both_ways({.delay = 220ms})).ok());
  race.match.run(8s);
  ASSERT_TRUE(race.client.set_link(Link::both_ways({.delay = 5ms})).ok());
  EXPECT_LT(figure("error as a link clears, cm", percentile(race.errors_in(5s), 1)), 1);
}

TEST(PlainPrediction, AStepThatThrowsFailsOnlyThatPlayer) {
  Race race;
  const Ref<Runner> first = race.runner;
  Client& second = race.match.join();
  race.match.run(2s);
  int faults = 0;
  race.match.on_fault = [&](const absl::Status& /*fault*/) { ++faults; };
  race.cursed = first;
  ASSERT_TRUE(second.send_input(Stick{.move = {1, 0}}).ok());
  race.match.run(1s, &race.client);
  EXPECT_NEAR(faults, 60, 1);
  EXPECT_GT(race.runner->pose.position.x, 3);
}

TEST(PlainPrediction, AShoveIsSmoothedAndATeleportSnaps) {
  Race race;
  std::vector<float> steps;
  race.client.on(Stage::update, [&, last = 0.0F]() mutable {
    steps.push_back(race.shown().x - last);
    last = race.shown().x;
  });
  race.runner.edit()->pose.position.x = 1;
  race.match.run(1s);
  EXPECT_LT(std::ranges::max(steps), 0.15);
  EXPECT_NEAR(race.shown().x, 1, 0.001);
  EXPECT_EQ(race.prediction->stats().corrections, 1U);
  race.runner.edit()->pose = {.position = {2, 0, 0}, .teleports = 1};
  race.match.run(1s);
  EXPECT_NEAR(std::ranges::max(steps), 1, 0.001);
}

TEST(PlainPrediction, AMoveThatTheServerNeverMadeIsUndoneThoughItSaysNothing) {
  Race race;
  race.stunned = true;
  ASSERT_TRUE(race.client.send_input(Stick{.move = {1, 0}}).ok());
  race.match.run(300ms);
  EXPECT_GT(race.shown().x, 0.5);
  ASSERT_TRUE(race.client.send_input(Stick{}).ok());
  race.match.run(2s);
  EXPECT_EQ(race.shown().x, 0);
}

TEST(Smoother, ShowsALongCorrectionAtOnceAndHidesAShortOne) {
  for (const float distance : {1.9F, 2.1F}) {
    Smoother smoother;
    smoother.correct({.position = {distance, 0, 0}}, {.snap_distance = 2});
    EXPECT_EQ(smoother.shown(1).position.x, distance < 2 ? 0 : distance);
  }
}

}  // namespace
}  // namespace tickwire
