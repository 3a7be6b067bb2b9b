#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "shard/lockstep.h"
#include "tickwire/client/client.h"
#include "tickwire/io/virtual_network.h"

namespace tickwire::venue {

using namespace std::chrono_literals;
using Log = std::vector<std::string>;

inline constexpr LaneId kOrdered{0};
inline constexpr LaneId kUnordered{1};
inline constexpr LaneId kUnreliable{2};

/// Each room has one, which says whose it is and changes in every tick.
struct Sign {
  int room = 0;
  int ticks = 0;

  void serialize(auto& ar) { ar(CEREAL_NVP(room), CEREAL_NVP(ticks)); }
};

struct Stick {
  int room = 0;

  void serialize(auto& ar) { ar(CEREAL_NVP(room)); }
};

/// A call either way, whose reply is a room's number.
struct Which {
  using Reply = int;
  int nothing = 0;

  void serialize(auto& ar) { ar(nothing); }
};
struct WhichToClient : Which {};

struct Chime {
  int hour = 0;

  void serialize(auto& ar) { ar(hour); }
};

inline Schema schema() {
  Schema all;
  all.entity<Sign>("Sign").input<Stick>("Stick");
  all.call<Which>("Which", {.to = To::server, .callers = Callers::anyone});
  all.call<WhichToClient>("WhichToClient", {.to = To::chosen, .callers = Callers::server});
  all.call<Chime>("Chime", {.to = To::everyone, .callers = Callers::server});
  return all;
}

inline void put_up_sign(World& world, int room) {
  const Ref<Sign> sign = world.spawn(Sign{.room = room});
  world.on(Stage::fixed_update, [sign] { ++sign.edit()->ticks; });
}

/// The room of the only sign that a client holds, and otherwise -1.
inline int sign_of(const World& client) {
  int room = -1;
  if (client.count<Sign>() == 1) client.each<Sign>([&](Ref<Sign> sign) { room = sign->room; });
  return room;
}

inline bool says(const absl::Status& status, std::string_view words) {
  return std::string(status.message()).find(words) != std::string::npos;
}

/// The credential is "user" or "user@room", and in the second form the hook names that room.
inline absl::StatusOr<Admission> by_credential(const Login& login) {
  const std::size_t at = login.credential.find('@');
  return Admission{.user = login.credential.substr(0, at),
                   .room = at == std::string::npos ? "" : login.credential.substr(at + 1)};
}

/// A server of three shards and its clients, in virtual time.
class Venue : public ::testing::Test {
 protected:
  void serve(std::optional<Game> game = std::nullopt) {
    server.emplace(types, options, std::move(game), *socket);
  }

  /// A listed room with a sign, whose joins and leaves go into `events`.
  Room& open(const std::string& name, int sign, RoomOptions settings = {.listed = true}) {
    if (!server) serve();
    const auto game = [this, sign](Room& room) {
      put_up_sign(room, sign);
      room.on_peer_join([this, &room](Peer) { events.push_back("join " + room.name()); });
      room.on_peer_leave([this, &room](Peer, const CloseReason& reason) {
        events.push_back((reason.code == CloseCode::moved ? "move " : "leave ") + room.name());
      });
    };
    Answer<> made = server->rooms().create(name, game, std::move(settings));
    server->poll();
    EXPECT_EQ(made.wait({}), absl::OkStatus());
    return *server->room(name);
  }

  Client& dial(const ClientOptions& own, const LinkConditions& link = {}) {
    auto port = network.open(*Address::parse("127.0.0.1:0"), Link::both_ways(link)).value();
    return *clients.emplace_back(Client::connect(types, own, std::move(port)).value());
  }

  Client& join(const ClientOptions& own) {
    Client& client = dial(own);
    run(200ms);
    return client;
  }

  void run(Duration span, const Client* frozen = nullptr) {
    for (const Instant end = network.now() + span; network.now() < end;) {
      network.advance(4ms);
      server->poll(stalled);
      for (const std::unique_ptr<Client>& client : clients) {
        if (client.get() != frozen) client->poll();
      }
    }
  }

  Schema types = schema();
  Log events;
  Log reports;
  ServerOptions options{
      .admit = by_credential, .shards = 3, .reporter = [this](const absl::Status& fault) {
        reports.emplace_back(fault.message());
      }};
  std::uint64_t stalled = 0;
  VirtualNetwork network;
  std::unique_ptr<VirtualSocket> socket = network.open(*Address::parse("127.0.0.1:7777")).value();
  std::optional<shard::Lockstep> server;
  std::vector<std::unique_ptr<Client>> clients;
};

}  // namespace tickwire::venue
