#include "world/greeting.h"

#include <algorithm>

#include "schema/description.h"
#include "transport/connection.h"

namespace tickwire::detail {
namespace {

/// Half of a hello, which leaves the rest for the credential.
constexpr std::size_t kMaxGreetingLines = (kMaxHelloBytes / 4) - 8;

struct ClientGreeting {
  std::uint64_t fingerprint = 0;
  /// These only serve to say where a schema differs.
  std::vector<std::uint16_t> lines;
  std::string room;

  void serialize(auto& ar) { ar(fingerprint, lines, room); }
};

}  // namespace

std::vector<std::byte> client_greeting(const Schema& schema, const std::string& room) {
  const Payload greeting(
      ClientGreeting{schema.fingerprint(), line_digests(schema, kMaxGreetingLines), room});
  return {greeting.bytes().begin(), greeting.bytes().end()};
}

std::string room_in_greeting(Bytes greeting) {
  ClientGreeting said;
  return decode(greeting, said).ok() ? said.room : std::string();
}

std::optional<CloseReason> objection_to_greeting(Bytes greeting, const Schema& schema,
                                                 std::uint64_t fingerprint) {
  ClientGreeting said;
  if (!decode(greeting, said).ok()) {
    return CloseReason{CloseCode::protocol_error,
                       "this server has a world, and the client gave no schema"};
  }
  if (said.fingerprint == fingerprint) return std::nullopt;
  return CloseReason{CloseCode::protocol_error, first_difference(schema, said.lines)};
}

absl::Status explain_close(const CloseReason& reason, const Schema& schema) {
  absl::Status status = reason.to_status();
  if (reason.code != CloseCode::protocol_error) return status;
  return {status.code(), std::string(status.message()) + own_side_of(reason.text, schema)};
}

void add_mail_lanes(std::vector<Lane>& lanes) {
  const auto by_priority = [](const Lane& a, const Lane& b) { return a.priority < b.priority; };
  const std::uint8_t highest = lanes.empty() ? 0 : std::ranges::max(lanes, by_priority).priority;
  lanes.push_back({Delivery::ordered, highest});
  lanes.push_back({Delivery::unreliable, highest});
  lanes.push_back({Delivery::ordered, 0});
  lanes.push_back({Delivery::latest, highest});
}

}  // namespace tickwire::detail
