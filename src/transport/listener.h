#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "transport/connection.h"
#include "transport/keys.h"

namespace tickwire {

/// In every datagram from a client, the byte at this offset names the shard that should get it.
/// It is `kAnyShard` until the client has a connection id.
inline constexpr std::size_t kShardByteOffset = 4;
inline constexpr std::uint8_t kAnyShard = 0xff;

/// What a client sends once the handshake has proven the server.
struct Hello {
  /// Such as a schema hash.
  Bytes application;
  /// Keep it out of logs.
  Bytes credential;
};

class ListenerEvents : public ConnectionEvents {
 public:
  /// The first event of a connection, which stays valid until its `on_closed`. Answer now or later,
  /// with `Listener::accept` or with `connection.close({CloseCode::refused, "why"})`.
  virtual void on_hello(Connection& connection, const Hello& hello) = 0;
  /// A datagram belongs to the listener of `shard`, which may not exist. Returns whether it was
  /// handed on to that one's `receive`.
  virtual bool on_foreign(std::uint8_t /*shard*/, const Path& /*path*/, Bytes /*datagram*/) {
    return false;
  }
};

/// A connection on its way between two listeners, with its keys, lanes, acks and rate. It may
/// change threads and outlive both. If it is destroyed instead, its client is left to time out.
class MovingConnection {
 public:
  MovingConnection(const MovingConnection&) = delete;
  MovingConnection& operator=(const MovingConnection&) = delete;
  virtual ~MovingConnection() = default;

 protected:
  MovingConnection() = default;
};

/// The server's side of the protocol, for one thread. It has no socket and no clock.
class Listener {
 public:
  /// Fails on options that cannot work. `events` must outlive the listener.
  static absl::StatusOr<std::unique_ptr<Listener>> create(const PrivateKey& key,
                                                          ListenerOptions options,
                                                          const SecretSeed& seed,
                                                          ListenerEvents& events);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Raises no event and tells no client: use `shut_down` and `poll` first.
  virtual ~Listener() = default;

  /// Handles any bytes from the network.
  virtual void receive(const Path& path, Bytes datagram, Instant now, DatagramSink& sink) = 0;
  /// Starts loading what `receive` needs for this datagram. Call it two datagrams ahead.
  virtual void prefetch(Bytes datagram) const = 0;
  /// Until the next `poll`, an unreliable message that fills most of a datagram may go to `sink`
  /// from inside `send`, with no stay in a queue. Not for a server whose messages ride on state.
  virtual void send_early(Instant now, DatagramSink& sink) = 0;
  /// Does key exchanges, sends what is queued and runs timers. Only due connections are touched.
  /// Call it after a tick's `send_state` calls, so that messages can ride on those.
  virtual void poll(Instant now, DatagramSink& sink) = 0;
  /// When `poll` next has work, which may be in the past. Any other call can bring it forward.
  [[nodiscard]] virtual Instant next_deadline() const = 0;

  /// Opens a connection that said hello; it can send at once. An earlier connection of the same
  /// non-empty `user` is closed as `replaced`, and its `on_closed` follows from `poll`. On failure,
  /// as when the server is full, the connection closes with the reason.
  virtual absl::Status accept(Connection& connection, Bytes welcome,
                              std::string_view user = {}) = 0;
  /// Gives up a connection that has said hello and is not closing, with no `on_closed`. Its
  /// datagrams go to `on_foreign` for `shard` from now on. Never call this from inside an event.
  virtual std::unique_ptr<MovingConnection> release(Connection& connection, std::uint8_t shard,
                                                    Instant now) = 0;
  /// Takes in what a listener with the same lanes and clock released, even beyond `max_clients`,
  /// and gives its client a new id. It raises no event, not even for unread messages. An open
  /// connection replaces another of `user`, as in `accept`; one that is not open still needs that.
  virtual Connection& adopt(std::unique_ptr<MovingConnection> moving, Instant now,
                            std::string_view user = {}) = 0;
  /// Closes every connection and answers no more handshakes. All clients have been told once
  /// `stats().connections` is zero.
  virtual void shut_down(const CloseReason& reason, Duration drain = {}) = 0;

  [[nodiscard]] virtual ListenerStats stats() const = 0;

 protected:
  Listener() = default;
};

}  // namespace tickwire
