#pragma once

// A game whose every name holds markup, quotes and worse.

#include <atomic>
#include <cereal/types/map.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tickwire/base/random.h"
#include "tickwire/observe/admin.h"
#include "tickwire/tickwire.h"

namespace tickwire::fair {

using namespace std::chrono_literals;

inline const std::string kMarkup = R"(<img src=x onerror="window.injected=1">)";
inline const std::string kStallType = "Stall" + kMarkup;
inline const std::string kNoiseField = "noise</td>\\" + kMarkup;
inline const std::string kHaggleCall = "Haggle" + kMarkup;
inline const std::string kOddRoom = "odd & +%41\n\xff" + kMarkup;
inline const std::string kCredential = "ticket-that-nobody-may-see";

struct Stall {
  Pose pose;
  int still = -7;
  std::uint32_t noise = 0;
  std::string sign = "</script>" + kMarkup;
  std::vector<float> prices = {1.5F, 2.25F};
  std::map<std::string, int> stock = {{"figs", -3}};
  std::optional<int> licence = 41;
  int takings = 0;
  std::optional<std::string> motto = "";

  void serialize(auto& ar) {
    field(ar, "pose", pose, precision(0.01), unreliable);
    field(ar, "still", still);
    field(ar, kNoiseField.c_str(), noise);
    field(ar, "sign", sign);
    field(ar, "prices", prices, precision(0.25));
    field(ar, "stock", stock);
    field(ar, "licence", licence);
    field(ar, "takings", takings, owner_reads);
    field(ar, "motto", motto);
  }
};

/// It has no position, and a row of two blocks.
struct Board {
  std::array<std::uint32_t, 8> quiet{};
  std::uint32_t loud = 0;

  void serialize(auto& ar) { ar(CEREAL_NVP(quiet), CEREAL_NVP(loud)); }
};

struct Haggle {
  using Reply = std::string;
  int offer = 0;

  void serialize(auto& ar) { ar(offer); }
};

struct Shout {
  using Target = Stall;
  std::string words;

  void serialize(auto& ar) { ar(words); }
};

inline Schema schema() {
  Schema all;
  all.entity<Stall>(kStallType).entity<Board>("Board");
  all.call<Haggle>(kHaggleCall, {.to = To::server, .callers = Callers::anyone});
  all.call<Shout>("Shout", {.to = To::others, .callers = Callers::server});
  return all;
}

inline ServerOptions options() {
  return {
      .listen = "127.0.0.1:0",
      .admit = [next = std::make_shared<std::atomic<int>>()](
                   const Login&) { return Admission{.user = kMarkup + std::to_string(++*next)}; },
      .reporter = [](const absl::Status&) {}};
}

/// A hundred stalls in a line, a metre apart, of which each client sees the first 21. Their noise
/// is new in every tick, and so is the board's `loud`.
inline std::vector<Ref<Stall>> open_fair(World& world) {
  std::vector<Ref<Stall>> stalls(100);
  float x = 0;
  for (Ref<Stall>& stall : stalls) stall = world.spawn(Stall{.pose = {.position = {x++, 3, 0}}});
  world.on(Stage::fixed_update,
           [stalls, board = world.spawn(Board{}), random = Random(1)]() mutable {
             for (const Ref<Stall> stall : stalls)
               stall.edit()->noise = static_cast<std::uint32_t>(random.next());
             board.edit()->loud = static_cast<std::uint32_t>(random.next());
           });
  world.on_peer_join([](Peer peer) { peer.look_from(glm::vec3(0, 3, 0), 20.1F); });
  world.handle<Haggle>([](Peer, Haggle) { return std::string(200, 'n'); });
  return stalls;
}

}  // namespace tickwire::fair
