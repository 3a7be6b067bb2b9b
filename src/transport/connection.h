#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/packets.h"
#include "tickwire/base/bytes.h"
#include "tickwire/base/datagram.h"
#include "tickwire/base/time.h"
#include "tickwire/transport/close_reason.h"
#include "tickwire/transport/lane.h"
#include "tickwire/transport/options.h"
#include "tickwire/transport/stats.h"

namespace tickwire {

/// What a datagram adds to a state payload, from the server and from a client.
inline constexpr std::size_t kDownstreamOverheadBytes = 20;
inline constexpr std::size_t kUpstreamOverheadBytes = 28;
inline constexpr std::size_t kMaxStateBytes = kMaxDatagramBytes - kUpstreamOverheadBytes;

/// The most that a client's hello and credential may hold together, and a server's welcome.
inline constexpr std::size_t kMaxHelloBytes = std::size_t{16} << 10U;
inline constexpr std::size_t kMaxWelcomeBytes = std::size_t{1} << 20U;

/// Whether a state datagram may also carry an ack and queued messages.
enum class Piggyback : bool { nothing, allowed };

/// One end of an encrypted connection, owned by a `Listener` or a `Dialer` and used on its thread.
/// No call here raises an event, and all may be made from inside one.
class Connection {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Seals one datagram of at most `kMaxStateBytes` now, and never sends it again. Its number comes
  /// back in `on_ack` if the peer took it. Numbers start at 1. Unless open or suspended, it does
  /// nothing and returns 0.
  virtual PacketNumber send_state(Bytes payload, Instant now, DatagramSink& sink,
                                  Piggyback piggyback = Piggyback::allowed) = 0;
  /// The bytes a second, overhead included, that the caller should keep `send_state` within.
  [[nodiscard]] virtual std::size_t state_budget() const = 0;
  /// Has the ack leave with the next datagram, `flush` or `poll`. Without this, a client's ack
  /// rides on its next datagram or leaves after 20 ms, and a server acks state about four times a
  /// second.
  virtual void ack_soon() = 0;
  /// Starts loading what `send_state` needs into the cache. Call it one connection ahead.
  void prefetch() const;

  /// Copies a message into a lane's queue. It leaves with the next `send_state`, `flush` or `poll`.
  /// `ResourceExhausted` is back-pressure: nothing was queued, and `on_writable` will follow.
  virtual absl::Status send(LaneId lane, Bytes message) = 0;
  /// For a broadcast, which cannot wait: ignores back-pressure, and closes the connection with
  /// `overflow` when the peer's or the server's total would be passed.
  virtual absl::Status send_or_close(LaneId lane, Bytes message) = 0;
  /// Whether `send` would take a message of this size now.
  [[nodiscard]] virtual bool can_send(LaneId lane, std::size_t size) const = 0;
  /// Takes the next message, highest lane first, and recycles the buffer that `message` held.
  /// Messages left unread hold back the sender of their lane.
  virtual bool receive(Message& message) = 0;
  virtual bool receive(LaneId lane, Message& message) = 0;
  /// Sends now what `poll` would: a due ack, and messages as far as pacing allows.
  virtual void flush(Instant now, DatagramSink& sink) = 0;

  /// From now on, a datagram that is older than the newest one received counts as lost.
  virtual void refuse_stragglers() = 0;

  /// Gives queued messages up to `drain` to arrive, then tells the peer the reason. `on_closed`
  /// follows from `poll`. To kick, pass zero. The first reason stands, and the earliest deadline.
  virtual void close(CloseReason reason, Duration drain = std::chrono::seconds(2)) = 0;

  [[nodiscard]] virtual ConnectionPhase phase() const = 0;
  /// Where datagrams go. It changes once a client has answered from a new address.
  [[nodiscard]] virtual const Path& path() const = 0;
  /// The server's lanes. Empty until the connection opens.
  [[nodiscard]] virtual std::span<const Lane> lanes() const = 0;
  [[nodiscard]] virtual ConnectionStats stats() const = 0;

  /// The application's own index for this connection, so that events need no look-up.
  std::size_t user_index = 0;
  /// Memory of the application's, which a listener loads into the cache with the connection's own.
  /// It is never read.
  const void* user_memory = nullptr;

 protected:
  Connection() = default;
  ~Connection() = default;
};

/// Raised from inside `receive` and `poll`. A handler must not throw, call either of those, or
/// destroy their object. Bytes are valid until it returns.
class ConnectionEvents {
 public:
  ConnectionEvents() = default;
  ConnectionEvents(const ConnectionEvents&) = delete;
  ConnectionEvents& operator=(const ConnectionEvents&) = delete;
  virtual ~ConnectionEvents() = default;

  /// A state datagram arrived: at most once, but in any order. Return whether to ack it.
  virtual bool on_state(Connection& /*connection*/, PacketNumber /*packet*/, Bytes /*payload*/) {
    return true;
  }
  /// An ack arrived. Windows overlap, and also cover datagrams that carried no state.
  virtual void on_ack(Connection& /*connection*/, AckWindow /*window*/) {}
  /// New messages wait for `Connection::receive`.
  virtual void on_readable(Connection& /*connection*/) {}
  /// A lane that refused a `send` has room again.
  virtual void on_writable(Connection& /*connection*/, LaneId /*lane*/) {}
  virtual void on_suspended(Connection& /*connection*/) {}
  virtual void on_resumed(Connection& /*connection*/) {}
  /// The last event, whichever end closed. Unread messages can still be taken, and
  /// `stats().queued_bytes` tells what may not have arrived. A listener's connection must not be
  /// used once this returns.
  virtual void on_closed(Connection& connection, const CloseReason& reason) = 0;
};

}  // namespace tickwire
