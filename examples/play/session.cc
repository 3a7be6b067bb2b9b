#include "session.h"

#include <absl/strings/str_format.h>

#include <array>
#include <iostream>

namespace play {
namespace {

using namespace std::chrono_literals;

struct Preset {
  const char* name;
  tw::LinkConditions each_way;
};

constexpr std::array kPresets = {
    Preset{"no lag", {}}, Preset{"50 ms", {.delay = 25ms, .jitter = 5ms, .loss = 0.005}},
    Preset{"150 ms, 2% loss", {.delay = 75ms, .jitter = 20ms, .loss = 0.02}},
    Preset{"300 ms, 10% loss", {.delay = 150ms, .jitter = 40ms, .loss = 0.1}}};

}  // namespace

Session::Session(const tw::Schema& schema, tw::Game game, int bots,
                 const std::function<void(tw::Client&)>& bot)
    : server_(tw::Server::start(schema, {.listen = "127.0.0.1:0"}, std::move(game)).value()) {
  tw::ClientOptions options{.server = server_->address().to_string()};
  for (int i = 0; i < bots; ++i)
    bot(*bots_.emplace_back(tw::Client::connect(schema, options).value()));
  options.link = tw::Link::both_ways(kPresets[preset_].each_way);
  player_ = tw::Client::connect(schema, options).value();
}

void Session::poll(const Window& window) {
  for (std::size_t i = 0; i < kPresets.size(); ++i) {
    if (!window.pressed(static_cast<SDL_Scancode>(SDL_SCANCODE_1 + i))) continue;
    preset_ = i;
    player_->set_link(tw::Link::both_ways(kPresets[i].each_way)).IgnoreError();
  }
  if (window.pressed(SDL_SCANCODE_P)) predicting_ = !predicting_;
  for (const std::unique_ptr<tw::Client>& bot : bots_) bot->poll();
  player_->poll();
  if (!player_->status().ok()) throw std::runtime_error(player_->status().ToString());
}

void Session::draw_overlay(Window& window, const tw::Timeline& timeline,
                           const tw::PredictionStats& prediction, std::string_view help) {
  const tw::ConnectionStats link = player_->stats().connection;
  if (const tw::Instant now = player_->scheduler().now(); now - counted_at_ >= 1s) {
    const double scale = 1000 * tw::to_seconds(now - std::exchange(counted_at_, now));
    down_ = static_cast<double>(link.bytes_received - counted_.bytes_received) / scale;
    up_ = static_cast<double>(link.bytes_sent - counted_.bytes_sent) / scale;
    counted_ = link;
  }
  const std::array lines = {
      absl::StrFormat("1-4  link: %s", kPresets[preset_].name),
      absl::StrFormat("P    prediction: %s", predicting_ ? "on" : "off"),
      absl::StrFormat("round trip  %.0f ms", 1000 * tw::to_seconds(link.round_trip)),
      absl::StrFormat("view delay  %.0f ms", 1000 * tw::to_seconds(timeline.delay())),
      absl::StrFormat("down %.1f kB/s, up %.1f kB/s", down_, up_),
      absl::StrFormat("corrections %d, last %.1f cm", prediction.corrections,
                      100 * prediction.last_correction)};
  constexpr SDL_Color kInk{235, 238, 245, 255};
  constexpr SDL_Color kPanel{10, 12, 18, 215};
  window.box({8, 8}, {280, 106}, kPanel);
  for (std::size_t i = 0; i < lines.size(); ++i)
    window.write(glm::vec2(16, 16 + (16 * i)), lines[i], kInk);
  window.box({8, Window::kSize.y - 34}, glm::vec2((8 * help.size()) + 14, 26), kPanel);
  window.write({16, Window::kSize.y - 26}, help, kInk);
}

int run(void (*game)()) {
  try {
    game();
    return 0;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}

}  // namespace play
