#pragma once

// What a client and a server tell each other as the client is admitted. The server greets it
// again for each room that it moves to.

#include <cstdint>
#include <optional>
#include <vector>

#include "replication/mail.h"
#include "tickwire/base/ids.h"
#include "tickwire/world/room_entry.h"
#include "tickwire/world/world.h"

namespace tickwire::detail {

inline constexpr std::size_t kMaxRoomNameBytes = 128;
inline constexpr std::size_t kMaxRoomDetailsBytes = 4096;
inline constexpr std::size_t kMaxServerGreetingBytes =
    kMaxRoomNameBytes + kMaxRoomDetailsBytes + 32;

/// What a client says of its schema, and the room that it asks for.
std::vector<std::byte> client_greeting(const Schema& schema, const std::string& room);
std::string room_in_greeting(Bytes greeting);
/// Why a client that said this is turned away. `fingerprint` is the schema's.
std::optional<CloseReason> objection_to_greeting(Bytes greeting, const Schema& schema,
                                                 std::uint64_t fingerprint);
/// The reason as a client tells it: to a refusal of its schema, it adds its own side.
absl::Status explain_close(const CloseReason& reason, const Schema& schema);

/// The mail lanes come after the game's own.
void add_mail_lanes(std::vector<Lane>& lanes);
constexpr LaneId lane_of(replication::MailLane lane, std::size_t all_lanes) {
  return static_cast<LaneId>(all_lanes - replication::kOwnLanes + static_cast<std::size_t>(lane));
}

struct ServerGreeting {
  std::uint64_t peer = 0;
  int tick_rate = 1;
  RoomEntry room;

  void serialize(auto& ar) {
    ar(peer);
    field(ar, "tick_rate", tick_rate, range(1, kMaxTickRate));
    ar(room.name, room.details, room.wait_for_load);
  }
};

}  // namespace tickwire::detail
