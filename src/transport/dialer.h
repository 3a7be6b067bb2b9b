#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "transport/connection.h"
#include "transport/keys.h"

namespace tickwire {

class DialerEvents : public ConnectionEvents {
 public:
  /// The server accepted. A connect that fails raises `on_closed` instead.
  virtual void on_connected(Connection& connection, Bytes welcome) = 0;
};

/// The client's side of the protocol: one connection, for one thread. It has no socket and no
/// clock.
class Dialer {
 public:
  /// Fails on options that cannot work. The first `poll` starts the handshake. `events` must
  /// outlive the dialer.
  static absl::StatusOr<std::unique_ptr<Dialer>> create(const Address& server, const PublicKey& key,
                                                        DialerOptions options,
                                                        const SecretSeed& seed,
                                                        DialerEvents& events);
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;
  /// Raises no event and does not tell the server: use `connection().close` and `poll` first.
  virtual ~Dialer() = default;

  /// Handles any bytes from the network. Only keys decide what is genuine, not the source address.
  virtual void receive(Bytes datagram, Instant now, DatagramSink& sink) = 0;
  /// Starts loading what a turn needs into the cache. Call it before asking the socket.
  virtual void prefetch() const = 0;
  /// Sends what is queued and runs timers.
  virtual void poll(Instant now, DatagramSink& sink) = 0;
  /// When `poll` next has work, which may be in the past. Any other call can bring it forward.
  /// `kNever` once the connection is closed and the server has been told.
  [[nodiscard]] virtual Instant next_deadline() const = 0;

  /// Valid for as long as the dialer.
  [[nodiscard]] virtual Connection& connection() = 0;

 protected:
  Dialer() = default;
};

}  // namespace tickwire
