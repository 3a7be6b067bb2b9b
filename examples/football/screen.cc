#include "screen.h"

#ifdef FOOTBALL_WINDOW

#include <absl/strings/str_format.h>

#include "../play/window.h"

namespace football {
namespace {

constexpr float kPixelsAMetre = 25;
constexpr SDL_Color kGrass{36, 98, 58, 255};
constexpr SDL_Color kChalk{235, 240, 235, 255};
constexpr SDL_Color kRed{225, 70, 60, 255};
constexpr SDL_Color kBlue{70, 130, 240, 255};

glm::vec2 on_screen(glm::vec2 point) {
  return (play::Window::kSize / 2.0F) + (kPixelsAMetre * glm::vec2(point.x, -point.y));
}

void draw(play::Window& window, const Guest& guest) {
  const auto line = [&](glm::vec2 from, glm::vec2 to) {
    window.line(on_screen(from), on_screen(to), 2, kChalk);
  };
  const auto label = [&](glm::vec2 middle, const std::string& text) {
    window.write(middle - glm::vec2(4 * text.size(), 0), text, kChalk);
  };
  each_wall(line);
  line({0, -kCorner.y}, {0, kCorner.y});
  const tw::Ref<Match> match = guest.client->find_any<Match>();
  if (!match) return label({480, 18}, "connecting");

  guest.client->each<Player>([&](tw::Ref<Player> player) {
    const glm::vec2 centre = on_screen(guest.pitch.shown(player));
    if (player.is_owner()) window.disc(centre, (kPixelsAMetre * kPlayerRadius) + 3, kChalk);
    window.disc(centre, kPixelsAMetre * kPlayerRadius, player->team == Team::red ? kRed : kBlue);
    label(centre + glm::vec2(0, 22), absl::StrFormat("%s: %d", player->name, player->goals));
  });
  window.disc(on_screen(guest.ball()), kPixelsAMetre * kBallRadius, kChalk);
  label({480, 18},
        absl::StrFormat("red %d - %d blue    %d:%02d    %d watching", match->red, match->blue,
                        match->seconds_left / 60, match->seconds_left % 60, match->spectators));
  if (guest.client->own_player<Player>()) label({480, 514}, "WASD: run    space: kick");
}

}  // namespace

absl::Status run_window(const Guest& guest, std::span<const Guest> bots) {
  play::Window window("Tickwire football");
  tw::Client& client = *guest.client;
  while (client.status().ok() && window.begin_frame(kGrass)) {
    // While the key is down, each tick tries a kick.
    const Controls controls{
        window.direction(),
        {window.held(SDL_SCANCODE_SPACE) || window.pressed(SDL_SCANCODE_SPACE)}};
    if (client.own_player<Player>()) client.send_input(controls).IgnoreError();
    client.poll();
    for (const Guest& bot : bots) bot.client->poll();
    draw(window, guest);
    window.end_frame();
  }
  return client.status();
}

}  // namespace football

#else

absl::Status football::run_window(const Guest& /*guest*/, std::span<const Guest> /*bots*/) {
  return absl::UnimplementedError("this was built without SDL2, so it has no window");
}

#endif
