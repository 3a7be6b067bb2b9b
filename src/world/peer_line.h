#pragma once

#include <optional>

#include "tickwire/task/task.h"
#include "tickwire/transport/login.h"
#include "tickwire/transport/messages.h"
#include "tickwire/transport/stats.h"

namespace tickwire::detail {

/// The game's way to one client's lanes. It comes up the uplink with the join, and stays safe after
/// the connection has closed. Messages pass the sender by, since back-pressure needs an answer at
/// the call, and an answer on arrival cannot wait for a batch.
class PeerLine {
 public:
  PeerLine() = default;
  PeerLine(const PeerLine&) = delete;
  PeerLine& operator=(const PeerLine&) = delete;
  virtual ~PeerLine() = default;

  virtual Task<absl::Status> send(LaneId lane, Payload&& message, Duration timeout) = 0;
  virtual absl::Status try_send(LaneId lane, const Payload& message) = 0;
  virtual absl::Status send_or_close(LaneId lane, const Payload& message) = 0;
  /// See `MailLane::bulletins`. False if it was not queued.
  virtual bool post_bulletin(Bytes bulletin) = 0;
  virtual bool try_receive(LaneId lane, Message& message) = 0;
  virtual void abort(CloseReason reason) = 0;

  [[nodiscard]] virtual Admission& admission() = 0;
  [[nodiscard]] virtual Address address() const = 0;
  [[nodiscard]] virtual ConnectionStats stats() const = 0;
  [[nodiscard]] virtual const std::optional<CloseReason>& close_reason() const = 0;
};

}  // namespace tickwire::detail
