#include "game.h"

namespace football {
namespace {

constexpr float kRunSpeed = 7;
/// The rate a second at which a player's speed nears the one asked for.
constexpr float kGrip = 8;
constexpr float kKickSpeed = 18;

}  // namespace

tw::Schema make_schema() {
  return tw::Schema()
      .entity<Player>("Player")
      .entity<Ball>("Ball")
      .entity<Match>("Match")
      .input<Controls>("Controls")
      .call<Play>("Play", {.callers = tw::Callers::anyone});
}

int size_of(const tw::World& world, Team team) {
  int size = 0;
  world.each<Player>([&](tw::Ref<Player> player) { size += player->team == team ? 1 : 0; });
  return size;
}

void each_wall(const std::function<void(glm::vec2 from, glm::vec2 to)>& visit) {
  // The corners are cut off, so that the ball cannot lodge in one.
  constexpr std::array<glm::vec2, 6> kQuarter{{{0, kCorner.y},
                                               {kCorner.x - 3, kCorner.y},
                                               {kCorner.x, kCorner.y - 3},
                                               {kCorner.x, kPost},
                                               {kCorner.x + kNetDepth, kPost},
                                               {kCorner.x + kNetDepth, 0}}};
  for (const glm::vec2 mirror : {glm::vec2{1, 1}, {1, -1}, {-1, 1}, {-1, -1}}) {
    for (std::size_t i = 1; i < kQuarter.size(); ++i)
      visit(kQuarter[i - 1] * mirror, kQuarter[i] * mirror);
  }
}

Pitch::Pitch(tw::World& world, Options options)
    : world_(world),
      options_(std::move(options)),
      physics_(world.add<tw::Physics>({.gravity_2d = {0, 0}})),
      timeline_(world.add<tw::Timeline>()),
      prediction_(
          world.add<Prediction>({&physics_, &timeline_, std::bind_front(&Pitch::drive, this)})) {
  each_wall([this](glm::vec2 from, glm::vec2 to) {
    physics_.add_scenery_2d({.shape = tw::Edge{from, to}});
  });
  timeline_.track(&Player::pose);
  timeline_.track(&Ball::pose);
  world.on_enter<Player>([this](tw::Ref<Player> player) {
    physics_.attach(player, &Player::pose,
                    {.shape = tw::Circle{kPlayerRadius},
                     .mass = 20,
                     .friction = 0,
                     .linear_damping = kGrip,
                     .fixed_rotation = true});
  });
  world.on_enter<Ball>([this](tw::Ref<Ball> ball) {
    physics_.attach(ball, &Ball::pose,
                    {.shape = tw::Circle{kBallRadius},
                     .friction = 0,
                     .bounce = 0.6F,
                     .linear_damping = 0.8F,
                     .fast = true});
  });
  physics_.on_contact([this](const tw::Contact& contact) {
    const std::optional<tw::Contact> hit = contact.seen_from(world_.find_any<Ball>());
    if (!hit || hit->phase == tw::ContactPhase::exit) return;
    if (const tw::Ref<Player> player = world_.find<Player>(hit->b.id())) options_.on_touch(player);
  });
}

// A client runs this ahead of the server, and again after each rollback. So it reads the bodies,
// and not the entities, which hold the server's older poses there.
void Pitch::drive(const tw::Body2D& body, const Controls& controls, const tw::Step& step) const {
  body.add_force(at_most_one(controls.run) * kRunSpeed * kGrip * body.mass());

  // On a client, the ball is dynamic only while it is near enough to be predicted.
  const tw::Body2D ball = physics_.body_2d(world_.find_any<Ball>());
  if (!controls.kick || !ball || ball.kind() != tw::BodyKind::dynamic) return;
  const glm::vec2 away = ball.centre_of_mass() - body.centre_of_mass();
  if (glm::length(away) > kReach) return;
  ball.set_velocity(direction(away) * kKickSpeed);
  step.effect([&] { options_.on_touch(world_.find<Player>(step.entity.id())); });
}

glm::vec2 Pitch::shown(tw::EntityRef entity) const {
  return prediction_.shown(entity).value_or(tw::Pose{}).position;
}

void Pitch::place(tw::EntityRef entity, glm::vec2 position) const {
  // An entity that was spawned in this frame has no body yet.
  if (const tw::Body2D body = physics_.body_2d(entity)) {
    body.teleport(position);
    body.set_velocity({0, 0});
  }
}

}  // namespace football
