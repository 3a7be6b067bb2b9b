#include "check.h"

#include <deque>
#include <iostream>

#include "guest.h"
#include "referee.h"

namespace football {
namespace {

constexpr int kMatchSeconds = 30;

void expect(bool holds, const std::string& rule) {
  if (!holds) throw std::runtime_error("FAILED: " + rule);
  std::cout << "ok: " << rule << '\n';
}

/// A server, and guests whose links take 80 to 140 ms there and back and lose 2% each way.
class Ground {
 public:
  Ground() {
    const auto game = [](tw::World& world) {
      world.add<Referee>({.match_seconds = kMatchSeconds});
    };
    server_ =
        tw::PolledServer::start(make_schema(), {.admit = admit_by_name, .reporter = note_fault_},
                                game, network_.open("127.0.0.1:7777").value())
            .value();
  }

  const Guest& join(const std::string& name, Role role) {
    auto client = tw::Client::connect(make_schema(), {.credential = name, .reporter = note_fault_},
                                      network_.open("127.0.0.1:0", tw::Link::mobile()).value());
    const tw::Client& joining = *guests_.emplace_back(std::move(client).value(), role).client;
    await(name + " joins", [&] {
      return joining.find_any<Ball>() && (role == Role::spectator || joining.own_player<Player>());
    });
    return guests_.back();
  }

  void leave(const Guest& guest) {
    const tw::Ref<Player> player = world().find_player<Player>(guest.client->peer_id());
    guest.client->close();
    await(player->name + " leaves", [&] { return !player; });
  }

  /// Plays on until a rule holds, for no longer than a match.
  void await(const std::string& rule, const std::function<bool()>& holds) {
    for (int frame = 0; frame < 60 * kMatchSeconds && !holds(); ++frame) {
      network_.advance(world().tick_period());
      server_->poll();
      for (const Guest& guest : guests_) guest.client->poll();
    }
    if (!fault_.ok()) throw std::runtime_error(fault_.ToString());
    expect(holds(), rule);
  }

  [[nodiscard]] tw::World& world() const { return *server_->room(); }
  [[nodiscard]] bool teams_are(int red, int blue) const {
    return size_of(world(), Team::red) == red && size_of(world(), Team::blue) == blue;
  }

 private:
  absl::Status fault_;
  tw::Reporter note_fault_ = [this](const absl::Status& fault) { fault_.Update(fault); };
  tw::VirtualNetwork network_;
  std::unique_ptr<tw::PolledServer> server_;
  std::deque<Guest> guests_;
};

}  // namespace

void check_match() {
  Ground ground;
  const Guest& fan = ground.join("fan", Role::spectator);
  const tw::Ref<Match> match = ground.world().find_any<Match>();
  const tw::Ref<Ball> ball = ground.world().find_any<Ball>();
  expect(ground.teams_are(0, 0) && match->spectators == 1, "a spectator has no body");

  // The first player has an open goal. Only a kick takes the ball well away from a runner.
  const Guest& striker = ground.join("striker", Role::bot);
  const tw::Ref<Player> served = ground.world().find_any<Player>();
  ground.await("the striker sees the ball move",
               [&] { return glm::length(striker.ball()) > 0.05F; });
  expect(ball->pose.position == glm::vec2(0) && fan.ball() == glm::vec2(0),
         "that is a prediction: it has not yet moved for the server or the fan");
  ground.await("a kick sends it ahead", [&] {
    return ball->pose.position.x > served->pose.position.x + 4 || match->red > 0;
  });
  expect(match->red == 0, "that comes before the goal");
  ground.await("the striker scores for red", [&] { return served->goals == 1 && match->red == 1; });
  expect(ball->pose.position == glm::vec2(0), "a kick-off follows");

  // Another player takes the place in red, so that a newcomer would be blue.
  ground.leave(striker);
  const Guest& substitute = ground.join("substitute", Role::bot);
  const Guest& back = ground.join("striker", Role::bot);
  const tw::Ref<Player> again = back.client->own_player<Player>();
  expect(again->team == Team::red && again->goals == 1,
         "the striker has the team and the goal back");
  expect(ground.teams_are(1, 1), "the substitute has changed sides to keep the teams even");

  const Guest& third = ground.join("third", Role::bot);
  const Guest& fourth = ground.join("fourth", Role::bot);
  expect(ground.teams_are(2, 2), "newcomers join the smaller team");

  ground.await("the clock runs out", [&] { return match->seconds_left == 0; });
  ground.await("all agree on the result", [&] {
    const auto agrees = [&](const Guest* guest) {
      return *guest->client->find_any<Match>() == *match;
    };
    return std::ranges::all_of(std::array{&fan, &back, &substitute, &third, &fourth}, agrees);
  });
  std::cout << "red " << match->red << ", blue " << match->blue << '\n';

  ground.leave(back);
  ground.leave(third);
  expect(ground.teams_are(1, 1), "a blue changes sides once both reds have left");
}

}  // namespace football
