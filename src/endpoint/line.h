#pragma once

#include <optional>
#include <vector>

#include "tickwire/endpoint/channel.h"
#include "tickwire/task/signal.h"
#include "tickwire/task/when.h"
#include "transport/connection.h"

namespace tickwire::endpoint {

/// What the handles to one connection share. It outlives the connection.
class Line {
  // First, so that they share a cache line with the signals.
  Connection* connection_ = nullptr;
  bool discarding_ = false;

 public:
  /// Null before the connection opens and after it closes.
  [[nodiscard]] Connection* connection() const { return connection_; }

  void open(Connection& connection);
  /// Keeps what can still be asked for, and lets go of the connection. The first reason stands.
  void end(const CloseReason& why);

  /// From any lane if none is given.
  bool take(std::optional<LaneId> lane, Message& message);
  void discard_unread();

  Signal readable;
  /// Also notified when the connection opens.
  Signal writable;
  std::optional<CloseReason> reason;
  Admission admission;
  /// These two hold while there is no connection.
  Address address;
  ConnectionStats stats;
  bool was_opened = false;
  /// On a `MessageServer`: `accept` has not given it out yet.
  bool awaits_accept = false;
  /// On a client: the server holds a connection that it must still be told to end. `writable` is
  /// notified when that is over.
  bool owes_farewell = false;
  /// How many of the last lanes are the library's own. It reads those as messages arrive.
  std::size_t hidden_lanes = 0;

 private:
  /// What was unread at the end: for each lane that had any, highest first, its messages last
  /// first.
  std::vector<std::vector<Message>> remains_;
};

template <typename Condition>
Task<> until(Signal& signal, Condition& condition) {
  do {
    const Signal::Wait change = signal.wait();
    co_await change;
  } while (!condition());
}

/// Awaitable: OK once `condition()` holds, which is asked now and at each notification.
template <typename Condition>
Task<absl::Status> await_condition(Signal& signal, Condition& condition, Duration timeout) {
  while (!condition()) {
    if (timeout != kForever) {
      Task<absl::Status> limited = with_timeout(until(signal, condition), timeout);
      co_return co_await limited;
    }
    const Signal::Wait change = signal.wait();
    co_await change;
  }
  co_return absl::OkStatus();
}

/// Awaitable: OK once the line has opened, or else why it never will.
Task<absl::Status> opened(std::shared_ptr<Line> line, Duration timeout);

}  // namespace tickwire::endpoint
