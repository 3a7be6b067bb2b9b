// What the server and its clients share: the types that replicate, and the pitch.
#pragma once

#include <tickwire/body_prediction.h>
#include <tickwire/tickwire.h>

#include <functional>
#include <glm/geometric.hpp>
#include <string>

namespace football {

namespace tw = tickwire;

// In metres from the centre spot. Red attacks toward +x.
constexpr glm::vec2 kCorner{16, 9};
constexpr float kPost = 3;
constexpr float kNetDepth = 2;
constexpr float kPlayerRadius = 0.6F;
constexpr float kBallRadius = 0.4F;
/// From a player's centre to that of a ball that it can kick.
constexpr float kReach = 1.45F;

enum class Team : std::uint8_t { red, blue };

/// The sign of x at the goal that a team attacks.
constexpr float forward(Team team) { return team == Team::red ? 1 : -1; }

/// Of length one, or zero.
inline glm::vec2 direction(glm::vec2 way) { return way / std::max(glm::length(way), 1e-6F); }
inline glm::vec2 at_most_one(glm::vec2 way) { return way / std::max(glm::length(way), 1.0F); }

struct Player {
  tw::Pose2D pose;
  std::string name;
  Team team = Team::red;
  int goals = 0;

  void serialize(auto& ar) {
    tw::field(ar, "pose", pose, tw::precision(0.002), tw::unreliable);
    ar(CEREAL_NVP(name), CEREAL_NVP(team), CEREAL_NVP(goals));
  }
};

struct Ball {
  tw::Pose2D pose;

  void serialize(auto& ar) { tw::field(ar, "pose", pose, tw::precision(0.002), tw::unreliable); }
};

struct Match {
  int red = 0;
  int blue = 0;
  /// Zero between matches.
  int seconds_left = 0;
  int spectators = 0;

  void serialize(auto& ar) {
    ar(CEREAL_NVP(red), CEREAL_NVP(blue), CEREAL_NVP(seconds_left), CEREAL_NVP(spectators));
  }
  bool operator==(const Match&) const = default;
};

struct Controls {
  glm::vec2 run{0};
  tw::Press kick;

  void serialize(auto& ar) {
    tw::field(ar, "run", run, tw::precision(0.01), tw::range(-1, 1));
    ar(CEREAL_NVP(kick));
  }
};

/// Asks for a place in a team. A client that never asks is a spectator.
struct Play {};

tw::Schema make_schema();

int size_of(const tw::World& world, Team team);

/// The boards around the pitch and its goals.
void each_wall(const std::function<void(glm::vec2 from, glm::vec2 to)>& visit);

/// The bodies, and how controls move them. Each side adds one to its world.
class Pitch final : public tw::Module {
 public:
  struct Options {
    /// A player has kicked the ball or run into it.
    std::function<void(tw::Ref<Player>)> on_touch = [](tw::Ref<Player>) {};
  };

  Pitch(tw::World& world, Options options);

  /// Where to draw a player or the ball.
  [[nodiscard]] glm::vec2 shown(tw::EntityRef entity) const;
  /// Moves a player or the ball, and stops it.
  void place(tw::EntityRef entity, glm::vec2 position) const;

 private:
  using Prediction = tw::BodyPrediction<Player, Controls, tw::Body2D>;

  void drive(const tw::Body2D& body, const Controls& controls, const tw::Step& step) const;

  tw::World& world_;
  Options options_;
  tw::Physics& physics_;
  tw::Timeline& timeline_;
  Prediction& prediction_;
};

}  // namespace football
