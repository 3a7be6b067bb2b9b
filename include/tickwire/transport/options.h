#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tickwire/base/time.h"
#include "tickwire/transport/lane.h"

namespace tickwire {

/// Settings that each end picks for itself.
struct ConnectionOptions {
  /// After this much silence the connection is suspended.
  Duration silence_timeout = std::chrono::seconds(10);
  /// How much longer a suspended connection waits for its peer. Zero closes it at once.
  Duration resume_grace = std::chrono::seconds(30);
  /// `send` refuses while a lane holds this much that has not left yet.
  std::size_t lane_backlog_bytes = std::size_t{256} << 10U;
  /// The most that all lanes together hold, unsent or unacknowledged.
  std::size_t max_queued_bytes = 2 * kMaxMessageBytes;
  /// Congestion control never goes above this many bytes a second.
  std::size_t max_send_rate = 250'000'000;
  /// False uses ChaCha20-Poly1305 even where the processor has AES instructions.
  bool allow_aes = true;
};

/// A server's settings.
struct ListenerOptions {
  ConnectionOptions connection;
  /// Clients learn these when they are accepted.
  std::vector<Lane> lanes = {
      {Delivery::ordered}, {Delivery::unordered}, {Delivery::unreliable}, {Delivery::latest}};
  std::size_t max_clients = 4096;

  /// Clients between their first datagram and their admission, in all and from one IPv4 address or
  /// IPv6 /48. Any more are told to keep trying. The last quarter is for addresses that have none.
  std::size_t max_pending = 2048;
  std::size_t max_pending_per_address = 1024;
  /// The time from the handshake to the admission, after which a client is refused.
  Duration login_timeout = std::chrono::seconds(10);
  /// These bound what a rush of key exchanges takes from the game.
  std::size_t handshakes_per_poll = 16;
  std::size_t handshakes_per_second = 1200;

  std::size_t max_client_message_bytes = std::size_t{64} << 10U;
  /// Unread messages from one client, split evenly among the lanes. A lane may pass its part by one
  /// message, and then holds back its sender.
  std::size_t max_unread_bytes = std::size_t{1} << 20U;
  /// Totals over all clients. Past one, a client that holds more than an even share gets no more:
  /// `send` refuses, and a broadcast or a further message from it closes it with `overflow`.
  std::size_t max_total_queued_bytes = std::size_t{256} << 20U;
  std::size_t max_total_unread_bytes = std::size_t{256} << 20U;
  /// From one client, with bursts of a second's worth. The rest are dropped. Zero lifts the limit.
  std::size_t max_datagrams_per_second = 5000;

  /// For the library: written into every connection id.
  std::uint8_t shard = 0;
};

/// A client's settings.
struct DialerOptions {
  ConnectionOptions connection;
  /// For the library: the hello, which is sent only to a server that proved its key.
  std::vector<std::byte> application;
  std::vector<std::byte> credential;
  /// How long the handshake is retried, from the first `poll`.
  Duration connect_timeout = std::chrono::seconds(5);
  /// How long the server may then take to accept or refuse.
  Duration login_timeout = std::chrono::seconds(15);
};

}  // namespace tickwire
