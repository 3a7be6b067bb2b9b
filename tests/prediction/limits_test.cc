// Limits of docs/limits.md on interpolation and prediction, just under and just over.

#include "prediction/match.h"

namespace tickwire {
namespace {

/// The most ticks that one rollback replays, at 250 a second.
int longest_replay(Duration round_trip) {
  int run = 0;
  int longest = 0;
  const auto step = [&](Mover& self, const Stick& /*stick*/, const Step& tick) {
    self.pose.position.x += 0.01F;
    run = tick.replay ? run + 1 : 0;
    longest = std::max(longest, run);
  };
  const Prediction<Mover, Stick>::Options rules{step, [](const Mover& self) { return self.pose; }};
  const auto game = [&](World& world) {
    world.add<Prediction<Mover, Stick>>(rules);
    world.on_peer_join([&](Peer peer) { world.spawn(Mover{}, {.owner = peer, .player = true}); });
  };
  Match match(mover_schema(), game, 1, 250);
  Client& client = match.join({.delay = round_trip / 2});
  client.add<Prediction<Mover, Stick>>(rules);
  play_at_random(client, 1);
  match.run(7s);
  longest = 0;
  match.run(1s);
  return longest;
}

TEST(PredictionLimits, TicksThatARollbackReplays) {
  EXPECT_NEAR(longest_replay(1s), 250, 4);
  EXPECT_EQ(longest_replay(1060ms), 255);
}

TEST(PredictionLimits, TheViewsDelay) {
  // A view wants to be a tick and a quarter behind.
  const auto delay_at = [](int tick_rate, const TimelineOptions& options) {
    const auto game = [](World& world) {
      world.on(Stage::update, [mover = world.spawn(Mover{})] { ++mover.edit()->pose.position.x; });
    };
    Match match(mover_schema(), game, 1, tick_rate);
    Timeline& timeline = match.join({}).add<Timeline>(options);
    timeline.track(&Mover::pose);
    match.run(40s);
    return to_seconds(timeline.delay());
  };
  EXPECT_LT(delay_at(6, {}), 0.24);
  EXPECT_NEAR(delay_at(4, {}), 0.25, 0.005);
  EXPECT_GT(delay_at(4, {.max_delay = 10s}), 0.3);
}

TEST(PredictionLimits, TheTimelinesOptions) {
  LocalWorld world(mover_schema());
  EXPECT_NO_THROW(world.add<Timeline>({.max_delay = 10s, .max_extrapolation = 10s}));
  EXPECT_THROW(world.add<Timeline>({.max_delay = 10001ms}), UsageError);
  EXPECT_THROW(world.add<Timeline>({.max_extrapolation = 10001ms}), UsageError);
}

TEST(PredictionLimits, ARewind) {
  LocalWorld world(mover_schema());
  Timeline& timeline = world.add<Timeline>();
  const Track<Pose> track = timeline.track(&Mover::pose);
  const Ref<Mover> mover = world.spawn(Mover{});
  world.on(Stage::fixed_update, [mover] { ++mover.edit()->pose.position.x; });
  ASSERT_TRUE(world.step(100).ok());
  EXPECT_NEAR(track.at(mover, {100 - 23.9}).position.x, 76.1, 1e-3);
  EXPECT_EQ(timeline.stats().rewinds_bounded, 0U);
  EXPECT_NEAR(track.at(mover, {100 - 24.1}).position.x, 76, 1e-3);
  EXPECT_EQ(timeline.stats().rewinds_bounded, 1U);
}

}  // namespace
}  // namespace tickwire
