// The clients' side of the game.
#pragma once

#include "game.h"

namespace football {

enum class Role : std::uint8_t { spectator, human, bot };

/// A client with its pitch. Poll `client` once a frame.
struct Guest {
  Guest(std::unique_ptr<tw::Client> connecting, Role role);

  /// Where the ball is drawn.
  [[nodiscard]] glm::vec2 ball() const { return pitch.shown(client->find_any<Ball>()); }

  std::unique_ptr<tw::Client> client;
  const Pitch& pitch;
};

}  // namespace football
