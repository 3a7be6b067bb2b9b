#include "referee.h"

namespace football {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxPlayers = 22;
constexpr std::size_t kMaxNameBytes = 32;

Team other(Team team) { return team == Team::red ? Team::blue : Team::red; }

/// A team lines up in a wedge in its own half.
glm::vec2 start_of(Team team, int number) {
  const float back = 0.6F * static_cast<float>(number + 1);
  return {-forward(team) * (4 + back), number % 2 == 0 ? back : -back};
}

}  // namespace

absl::StatusOr<tw::Admission> admit_by_name(const tw::Login& login) {
  if (login.credential.empty() || login.credential.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError("a name has 1 to 32 bytes");
  }
  return tw::Admission{.user = login.credential};
}

Referee::Referee(tw::World& world, const Options& options)
    : world_(world),
      pitch_(world.add<Pitch>(
          {.on_touch = [this](tw::Ref<Player> by) { last_touch_[by->team] = by; }})),
      match_(world.spawn(Match{})),
      ball_(world.spawn(Ball{})) {
  world.handle<Play>([this](tw::Peer peer, Play) { return bring_on(peer); });
  world.on_peer_leave([this](tw::Peer peer) { take_off(peer.player<Player>()); });
  world.on(tw::Stage::update, [this] {
    const auto watches = [](tw::Peer peer) { return !peer.player<Player>(); };
    match_.edit()->spectators = static_cast<int>(std::ranges::count_if(world_.peers(), watches));
    watch_goals();
  });
  world.start(keep_time(options.match_seconds));
}

absl::Status Referee::bring_on(tw::Peer peer) {
  if (peer.player<Player>()) return absl::OkStatus();
  if (world_.count<Player>() >= kMaxPlayers)
    return absl::ResourceExhaustedError("the teams are full");

  Player player{.name = std::string(peer.user())};
  if (const auto earlier = absent_.extract(player.name)) {
    player = earlier.mapped();
  } else if (size_of(world_, Team::blue) < size_of(world_, Team::red)) {
    player.team = Team::blue;
  }
  player.pose = {.position = start_of(player.team, size_of(world_, player.team))};
  even_teams(world_.spawn(player, {.owner = peer, .player = true}));
  return absl::OkStatus();
}

void Referee::take_off(tw::Ref<Player> player) {
  if (!player) return;  // A spectator has left.
  absent_[player->name] = *player;
  world_.despawn(player);
  even_teams({});
}

// A player who returns keeps their team, so it is then another who changes sides.
void Referee::even_teams(tw::Ref<Player> spared) {
  world_.each<Player>([&](tw::Ref<Player> player) {
    const int lead = size_of(world_, player->team) - size_of(world_, other(player->team));
    if (lead > 1 && player != spared) player.edit()->team = other(player->team);
  });
}

void Referee::watch_goals() {
  const float x = ball_->pose.position.x;
  if (match_->seconds_left == 0 || std::abs(x) < kCorner.x + kBallRadius) return;
  const Team team = x > 0 ? Team::red : Team::blue;
  match_.var(team == Team::red ? &Match::red : &Match::blue) += 1;
  if (const tw::Ref<Player> scorer = last_touch_[team]) scorer.edit()->goals += 1;
  kick_off();
}

void Referee::kick_off() {
  int reds = 0;
  int blues = 0;
  world_.each<Player>([&](tw::Ref<Player> player) {
    pitch_.place(player, start_of(player->team, player->team == Team::red ? reds++ : blues++));
  });
  pitch_.place(ball_, {0, 0});
  last_touch_.clear();
}

tw::Task<> Referee::keep_time(int match_seconds) {
  while (true) {
    absent_.clear();
    world_.each<Player>([](tw::Ref<Player> player) { player.edit()->goals = 0; });
    *match_.edit() = {.seconds_left = match_seconds};
    kick_off();
    while (match_->seconds_left > 0) {
      co_await world_.sleep_for(1s);
      match_.edit()->seconds_left -= 1;
    }
    co_await world_.sleep_for(10s);
  }
}

}  // namespace football
