#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tickwire/task/await_argument.h"
#include "tickwire/task/task.h"
#include "tickwire/transport/login.h"
#include "tickwire/transport/messages.h"
#include "tickwire/transport/stats.h"

namespace tickwire {

namespace endpoint {
class Line;
}  // namespace endpoint

/// A handle to one connection, for the thread that runs its endpoint. Copies are cheap and name the
/// same connection. A handle stays safe after the connection or the endpoint has ended, and letting
/// go of it closes nothing. A wait that times out gives `DeadlineExceeded` and loses nothing.
class Channel {
 public:
  static constexpr Duration kDefaultDrain = std::chrono::seconds(2);

  /// A handle to a connection that is closed.
  Channel();
  /// For the library.
  explicit Channel(std::shared_ptr<endpoint::Line> line) : line_(std::move(line)) {}

  // Sending. A message is raw bytes, or any value that cereal can save. It leaves by the end of the
  // endpoint's turn, as far as pacing allows.

  /// Awaitable: waits while the connection is opening or the lane is full, then queues the message.
  template <typename T>
  Task<absl::Status> send(LaneId lane, T&& message, Duration timeout = kForever) const {
    check_await_arguments<T>();
    return send_payload(lane, Payload(message), timeout);
  }

  /// Never waits. `ResourceExhausted` is back-pressure: nothing was queued.
  absl::Status try_send(LaneId lane, const Payload& message) const;
  /// Never waits, and ignores back-pressure. A peer that is too far behind is closed as `overflow`.
  absl::Status send_or_close(LaneId lane, const Payload& message) const;
  [[nodiscard]] bool can_send(LaneId lane, std::size_t size) const;

  // Receiving. Messages left unread hold back the sender of their lane. Those that came before a
  // close can still be read, and after them a wait gives the reason.

  /// Awaitable: the next message of any lane, the highest first.
  Task<absl::StatusOr<Message>> receive(Duration timeout = kForever) const;
  /// Awaitable: the next message of one lane.
  Task<absl::StatusOr<Message>> receive(LaneId lane, Duration timeout = kForever) const;
  /// Awaitable: the same, decoded. One that is no `T` closes the connection as `protocol_error`.
  template <typename T>
  Task<absl::StatusOr<T>> receive(LaneId lane, Duration timeout = kForever) const {
    return decoded<T>(*this, receive(lane, timeout));
  }

  /// Never wait, and reuse the buffer that `message` holds.
  bool try_receive(Message& message) const;
  bool try_receive(LaneId lane, Message& message) const;

  // Closing. The other end gets the reason, and the first reason stands.

  /// Awaitable: gives queued messages up to `drain` to arrive, then closes. `DataLoss` tells that
  /// some were not acknowledged. A client then waits up to 3 s for the server to confirm.
  Task<absl::Status> close(std::string text = std::string(), Duration drain = kDefaultDrain) const;
  /// The same without waiting, and with any reason.
  void begin_close(CloseReason reason = {}, Duration drain = kDefaultDrain) const;
  /// Closes without a drain, and discards what is unread.
  void abort(CloseReason reason) const;
  void kick(std::string text) const { abort({.code = CloseCode::kicked, .text = std::move(text)}); }

  /// Awaitable: the reason, once either end has closed.
  Task<absl::StatusOr<CloseReason>> closed(Duration timeout = kForever) const;
  /// Empty until the connection has closed.
  [[nodiscard]] const std::optional<CloseReason>& close_reason() const;

  // Facts, which keep their last values after a close.

  [[nodiscard]] ConnectionPhase phase() const;
  /// Open, or suspended and able to resume.
  [[nodiscard]] bool is_open() const;
  /// The other end's.
  [[nodiscard]] Address address() const;
  [[nodiscard]] ConnectionStats stats() const;
  /// On a server, the id that its admission hook gave.
  [[nodiscard]] const std::string& user() const { return admission().user; }
  /// The hook's game data, or null if that is no `T`.
  template <typename T>
  [[nodiscard]] T* data() const {
    return std::any_cast<T>(&admission().data);
  }

  friend bool operator==(const Channel&, const Channel&) = default;

  /// For the library.
  [[nodiscard]] Admission& admission() const;
  [[nodiscard]] endpoint::Line& line() const { return *line_; }
  Task<absl::Status> send_payload(LaneId lane, Payload&& message, Duration timeout) const;

 private:
  template <typename T>
  static Task<absl::StatusOr<T>> decoded(Channel channel, Task<absl::StatusOr<Message>> receiving) {
    const absl::StatusOr<Message> message = co_await receiving;
    if (!message.ok()) co_return message.status();
    T value{};
    const absl::Status status = decode(message->bytes, value);
    if (status.ok()) co_return value;
    const CloseReason reason = detail::undecodable(message->lane, status);
    channel.abort(reason);
    co_return reason.to_status();
  }

  std::shared_ptr<endpoint::Line> line_;
};

}  // namespace tickwire
