#pragma once

#include "base/packets.h"
#include "replication/batch.h"
#include "replication/mail.h"

namespace tickwire::replication {

/// The most that a state datagram holds. The transport has room for this much.
inline constexpr std::size_t kMaxPayloadBytes = 1172;

/// Where a sender's datagrams go.
class Outlet {
 public:
  Outlet() = default;
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  virtual ~Outlet() = default;

  /// Returns the number by which an ack will name it. `last` ends the viewer's datagrams of a tick.
  virtual PacketNumber send(ViewerIndex viewer, Bytes payload, bool last) = 0;

  /// Queues a message. A client that is too far behind to take it is closed.
  virtual void mail(ViewerIndex viewer, MailLane lane, Bytes message) = 0;

  /// False has a parcel of about this size wait for a later tick.
  [[nodiscard]] virtual bool has_room(ViewerIndex /*viewer*/, std::size_t /*bytes*/) {
    return true;
  }

  virtual Uplink& uplink() = 0;

  /// This viewer is next.
  virtual void prefetch(ViewerIndex /*viewer*/) {}
};

}  // namespace tickwire::replication
