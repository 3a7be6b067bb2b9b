#include "guest.h"

namespace football {
namespace {

/// The nearest of a team gets behind the ball and shoots. The others cover their goal.
Controls think(const tw::World& world, const Pitch& pitch, tw::Ref<Player> me) {
  const glm::vec2 ball = pitch.shown(world.find_any<Ball>());
  const glm::vec2 to_ball = ball - pitch.shown(me);
  const float distance = glm::length(to_ball);
  const glm::vec2 goal{forward(me->team) * (kCorner.x + kNetDepth), 0};

  float nearer_mates = 0;
  world.each<Player>([&](tw::Ref<Player> mate) {
    if (mate->team == me->team && glm::length(ball - pitch.shown(mate)) < distance) ++nearer_mates;
  });
  if (nearer_mates > 0)
    return {at_most_one(to_ball - ((goal + ball) * nearer_mates / (nearer_mates + 2)))};

  // It weaves, or two bots would push at the ball from opposite sides for ever.
  const float weave =
      std::sin((static_cast<float>(count(world.tick()) % 3600) / 20) + forward(me->team));
  const glm::vec2 aim = direction(goal - ball);
  const glm::vec2 side{-aim.y, aim.x};
  const float lined_up = glm::dot(direction(to_ball), aim);
  const bool at_wall = std::abs(ball.x) > kCorner.x - 3 || std::abs(ball.y) > kCorner.y - 2;
  const float detour =
      lined_up > 0 || at_wall ? weave / 2 : std::copysign(1.5F, -glm::dot(to_ball, side));
  return {.run = at_most_one(2.0F * (to_ball - (0.8F * aim) + (detour * side))),
          .kick = {distance < kReach && (lined_up > 0.7F || at_wall)}};
}

/// A client that is turned down says why, and watches.
tw::Task<> ask_to_play(tw::Client& client) {
  const absl::Status answer = co_await client.call(Play{});
  if (!answer.ok() && client.is_connected()) client.scheduler().report(answer);
}

}  // namespace

Guest::Guest(std::unique_ptr<tw::Client> connecting, Role role)
    : client(std::move(connecting)), pitch(client->add<Pitch>()) {
  if (role != Role::spectator) client->start(ask_to_play(*client));
  if (role != Role::bot) return;
  client->on(tw::Stage::update, [&bot = *client, &seen = pitch] {
    if (const tw::Ref<Player> me = bot.own_player<Player>())
      bot.send_input(think(bot, seen, me)).IgnoreError();
  });
}

}  // namespace football
