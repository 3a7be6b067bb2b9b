// Limits of docs/limits.md on predicted bodies, just under and just over.

#include "body_prediction/field.h"

namespace tickwire {
namespace {

enum class Tie : std::uint8_t { jointed, loose, by_rule };

/// How many of a row of bodies a client predicts. The first is its player.
int predicted_of(int bodies, Tie tie, const Reporter& on_fault = {}) {
  const PhysicsOptions space{.gravity = {0, 0, 0}};
  const auto idle = [](Body /*body*/, const Stick& /*stick*/, const Step& /*step*/) {};
  Modules served;
  Match match(mover_schema(), [&](World& world) { served = Modules(world, space, idle); });
  if (on_fault) match.on_fault = on_fault;
  Client& client = match.join({});
  const Modules own(client, space, idle);
  client.on_enter<Mover>([&](Ref<Mover> cube) { own.physics->attach(cube, &Mover::pose); });
  match.run(200ms);
  client.send_input(Stick{}).IgnoreError();
  Body player;
  for (int i = 0; i < bodies; ++i) {
    const glm::vec3 place((tie == Tie::loose ? 1.2F : 3) * static_cast<float>(i), 0, 0);
    const SpawnOptions own_player{.owner = match.peer(client), .player = true};
    const Ref<Mover> cube =
        match.server().spawn(Mover{{place}}, player ? SpawnOptions{} : own_player);
    const Body body = served.physics->attach(cube, &Mover::pose);
    if (player && tie == Tie::jointed) served.physics->join(player, body, {.anchor = place});
    if (player && tie == Tie::by_rule) served.prediction->set_rule(cube, Predict::always);
    if (!player) player = body;
  }
  match.run(400ms);
  int predicted = 0;
  client.each<Mover>([&](Ref<Mover> cube) {
    predicted += own.physics->body(cube).copy_mode() == CopyMode::predicted ? 1 : 0;
  });
  return predicted;
}

TEST(PredictedBodyLimits, APlayerAndWhatIsJointedToIt) {
  EXPECT_EQ(predicted_of(64, Tie::jointed), 64);
  std::string said;
  EXPECT_EQ(predicted_of(65, Tie::jointed,
                         [&](const absl::Status& fault) { said += std::string(fault.message()); }),
            0);
  EXPECT_EQ(said, "a player of 65 jointed bodies is not predicted: the limit is 64");
}

TEST(PredictedBodyLimits, Others) {
  EXPECT_EQ(predicted_of(1 + 12, Tie::loose), 1 + 12);
  EXPECT_EQ(predicted_of(1 + 13, Tie::loose), 1 + 12);
  EXPECT_EQ(predicted_of(64, Tie::by_rule), 64);
  EXPECT_EQ(predicted_of(65, Tie::by_rule), 64);
}

}  // namespace
}  // namespace tickwire
