#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tickwire/base/time.h"
#include "tickwire/transport/lane.h"

namespace tickwire {

struct ConnectionStats {
  /// Smoothed, and without the time for which the peer held its ack. Zero until measured.
  Duration round_trip{};
  /// The mean change from one round trip to the next.
  Duration jitter{};
  /// The recent share of sent datagrams that were lost or declined.
  double loss = 0;
  /// What congestion control allows state and messages together, in bytes a second.
  std::size_t send_rate = 0;
  /// Messages that are unsent or unacknowledged, and ones that arrived and were not read yet.
  /// Each counts 64 bytes more than its size, here and in every limit on a queue.
  std::size_t queued_bytes = 0;
  std::size_t unread_bytes = 0;

  std::uint64_t datagrams_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t datagrams_received = 0;
  std::uint64_t bytes_received = 0;
  /// Datagrams that were forged, damaged, repeated or too late.
  std::uint64_t datagrams_rejected = 0;
  std::uint64_t datagrams_rate_limited = 0;
  std::uint64_t fragments_resent = 0;
  /// Calls of `send` that met back-pressure.
  std::uint64_t sends_blocked = 0;
  /// Unreliable messages that found their lane full of unread ones, or never became whole.
  std::uint64_t messages_dropped = 0;
  /// Messages on `latest` lanes that gave way to a newer one at this end.
  std::uint64_t messages_superseded = 0;
  std::uint64_t address_changes = 0;
  std::uint64_t resumes = 0;
};

/// What the bytes of one end's datagrams were for. Together they are all that it sent.
struct SentBytes {
  /// Key exchanges, cookies, and the hello or the welcome.
  std::uint64_t handshakes = 0;
  /// The header and the tag of each sealed datagram.
  std::uint64_t sealing = 0;
  std::uint64_t state = 0;
  /// Messages by lane, as they first left, and what had to leave again.
  std::array<std::uint64_t, kMaxLanes> lanes{};
  std::uint64_t resent = 0;
  /// Acks, keep-alives, credit, closes, and the heads of frames.
  std::uint64_t control = 0;
};

enum class ConnectionPhase : std::uint8_t {
  /// The handshake or the login is under way.
  connecting,
  open,
  /// Silent for too long, but able to resume. Messages can still be queued.
  suspended,
  /// `close` was called, and queued messages are leaving.
  closing,
  closed,
};

struct ListenerStats {
  std::size_t clients = 0;
  std::size_t pending = 0;
  /// Clients, pending ones that have keys, and closed ones that still repeat their reason.
  std::size_t connections = 0;
  std::size_t queued_bytes = 0;
  std::size_t unread_bytes = 0;

  /// Datagrams that were no handshake and named no connection.
  std::uint64_t strays = 0;
  /// Datagrams that were handed on to another shard.
  std::uint64_t forwarded = 0;
  /// Ids of moved connections that were given up early, because too many had moved lately.
  std::uint64_t ids_forgotten = 0;
  std::uint64_t key_exchanges = 0;
  /// Handshakes that were made for another key, or damaged.
  std::uint64_t handshakes_failed = 0;
  /// Handshakes that met a limit on pending clients.
  std::uint64_t handshakes_deferred = 0;
  std::uint64_t cookies_sent = 0;
  std::uint64_t logins_timed_out = 0;
  std::uint64_t refused_as_full = 0;
  std::uint64_t overflows = 0;

  /// Those of `ConnectionStats`, over all connections that it has had.
  std::uint64_t datagrams_rejected = 0;
  std::uint64_t datagrams_rate_limited = 0;
  std::uint64_t messages_dropped = 0;
  SentBytes sent;
};

}  // namespace tickwire
