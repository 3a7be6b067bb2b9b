// The server's side of the game.
#pragma once

#include <map>

#include "game.h"

namespace football {

/// Takes a client's word for its name. With `--ticket-key`, the server asks for a ticket instead.
absl::StatusOr<tw::Admission> admit_by_name(const tw::Login& login);

/// Picks the teams, counts the goals and keeps the time, for one match after another.
class Referee final : public tw::Module {
 public:
  struct Options {
    int match_seconds = 180;
  };

  Referee(tw::World& world, const Options& options);

 private:
  absl::Status bring_on(tw::Peer peer);
  void take_off(tw::Ref<Player> player);
  void even_teams(tw::Ref<Player> spared);
  void watch_goals();
  void kick_off();
  tw::Task<> keep_time(int match_seconds);

  tw::World& world_;
  Pitch& pitch_;
  tw::Ref<Match> match_;
  tw::Ref<Ball> ball_;
  /// Who gets a goal, even if the ball goes in off a defender.
  std::map<Team, tw::Ref<Player>> last_touch_;
  /// Those who have left during this match, by user.
  std::map<std::string, Player> absent_;
};

}  // namespace football
