#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tickwire/prediction.h"
#include "tickwire/tickwire.h"
#include "window.h"

namespace tw = tickwire;

namespace play {

/// A server on loopback, its bots, and a player behind a simulated link.
class Session {
 public:
  /// `bot` sets up each bot's client. Throws if something cannot start.
  Session(const tw::Schema& schema, tw::Game game, int bots,
          const std::function<void(tw::Client&)>& bot);

  [[nodiscard]] tw::Client& player() const { return *player_; }
  [[nodiscard]] bool predicting() const { return predicting_; }

  /// Takes the keys 1 to 4 and P, and runs a frame of each client. Throws once the player's
  /// connection has failed.
  void poll(const Window& window);
  void draw_overlay(Window& window, const tw::Timeline& timeline,
                    const tw::PredictionStats& prediction, std::string_view help);

 private:
  std::unique_ptr<tw::Server> server_;
  std::unique_ptr<tw::Client> player_;
  std::vector<std::unique_ptr<tw::Client>> bots_;
  std::size_t preset_ = 2;
  bool predicting_ = true;

  /// The totals when the present second began, and the kilobytes of the second before.
  tw::Instant counted_at_{};
  tw::ConnectionStats counted_;
  double down_ = 0;
  double up_ = 0;
};

/// For `main`: runs `game`, and prints why if it fails.
int run(void (*game)());

}  // namespace play
