#include "tickwire/endpoint/channel.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "endpoint/line.h"
#include "transport/message_rules.h"

namespace tickwire {
namespace endpoint {

void Line::open(Connection& connection) {
  connection_ = &connection;
  was_opened = true;
  writable.notify_all();
}

void Line::end(const CloseReason& why) {
  if (reason) return;
  reason = why;
  if (connection_ != nullptr) {
    address = connection_->path().remote;
    stats = connection_->stats();
    for (Message message; !discarding_ && connection_->receive(message);) {
      const LaneId lane = message.lane;
      std::vector<Message>& left = remains_.emplace_back();
      do {
        left.push_back(std::exchange(message, {}));
      } while (connection_->receive(lane, message));
      std::ranges::reverse(left);
    }
    connection_ = nullptr;
  }
  readable.notify_all();
  writable.notify_all();
}

bool Line::take(std::optional<LaneId> lane, Message& message) {
  if (discarding_) return false;
  if (connection_ != nullptr) {
    return lane ? connection_->receive(*lane, message) : connection_->receive(message);
  }
  const auto found = std::ranges::find_if(
      remains_, [&](const std::vector<Message>& left) { return !lane || left[0].lane == *lane; });
  if (found == remains_.end()) return false;
  message = std::move(found->back());
  found->pop_back();
  if (found->empty()) remains_.erase(found);
  return true;
}

void Line::discard_unread() {
  discarding_ = true;
  remains_.clear();
}

Task<absl::Status> opened(std::shared_ptr<Line> line, Duration timeout) {
  auto decided = [&] { return line->was_opened || line->reason.has_value(); };
  const absl::Status waited = co_await await_condition(line->writable, decided, timeout);
  co_return line->was_opened || !line->reason ? waited : line->reason->to_status();
}

namespace {

// The coroutines hold the line itself, so that they may outlive the handle that made them.
using SharedLine = std::shared_ptr<Line>;

absl::Status why_unconnected(const Line& line) {
  return line.reason ? transport::closed_for(*line.reason) : transport::not_open_yet();
}

/// The line must have a connection.
std::size_t lanes_of(const Line& line) {
  return line.connection()->lanes().size() - line.hidden_lanes;
}

absl::Status no_such_lane(const Line& line, LaneId lane) {
  if (line.connection() == nullptr || static_cast<std::size_t>(lane) < lanes_of(line)) {
    return absl::OkStatus();
  }
  return transport::unknown_lane(lane, lanes_of(line));
}

bool has_room(const Line& line, LaneId lane, std::size_t size) {
  return line.connection() != nullptr && static_cast<std::size_t>(lane) < lanes_of(line) &&
         line.connection()->can_send(lane, size);
}

Task<absl::Status> send_when_able(SharedLine line, LaneId lane, Payload message, Duration timeout) {
  absl::Status result = message.status();
  if (!result.ok()) co_return result;
  auto settled = [&] {
    if (line->connection() == nullptr) {
      result = why_unconnected(*line);
      return line->reason.has_value();
    }
    result = no_such_lane(*line, lane);
    if (result.ok()) result = line->connection()->send(lane, message.bytes());
    return !absl::IsResourceExhausted(result);
  };
  // Most sends need not wait, and are spared a second coroutine.
  if (has_room(*line, lane, message.bytes().size())) {
    co_return line->connection()->send(lane, message.bytes());
  }
  const absl::Status waited = co_await await_condition(line->writable, settled, timeout);
  co_return waited.ok() ? result : waited;
}

Task<absl::StatusOr<Message>> next_message(SharedLine line, std::optional<LaneId> lane,
                                           Duration timeout) {
  Message message;
  absl::Status fault;
  auto settled = [&] {
    if (line->take(lane, message)) return true;
    if (lane) fault = no_such_lane(*line, *lane);
    if (line->reason) fault = line->reason->to_status();
    return !fault.ok();
  };
  const absl::Status waited = co_await await_condition(line->readable, settled, timeout);
  fault.Update(waited);
  if (!fault.ok()) co_return fault;
  co_return message;
}

Task<absl::StatusOr<CloseReason>> reason_of(SharedLine line, Duration timeout) {
  auto ended = [&] { return line->reason.has_value(); };
  const absl::Status waited = co_await await_condition(line->writable, ended, timeout);
  if (!line->reason) co_return waited;
  co_return *line->reason;
}

Task<absl::Status> close_and_wait(Channel channel, CloseReason reason, Duration drain) {
  channel.begin_close(reason, drain);
  Line& line = channel.line();
  // A client's program often ends next, and then nothing would repeat a reason that was lost.
  auto told = [&] { return line.reason && !line.owes_farewell; };
  const absl::Status waited = co_await await_condition(line.writable, told, kForever);
  if (!line.reason || line.stats.queued_bytes == 0) co_return waited;
  co_return absl::DataLossError(absl::StrCat(line.reason->to_status().message(), "; about ",
                                             line.stats.queued_bytes,
                                             " bytes of messages may not have arrived"));
}

}  // namespace
}  // namespace endpoint

Channel::Channel() : line_(std::make_shared<endpoint::Line>()) {
  line_->end({.text = "this handle names no connection"});
}

Task<absl::Status> Channel::send_payload(LaneId lane, Payload&& message, Duration timeout) const {
  return endpoint::send_when_able(line_, lane, std::move(message), timeout);
}

absl::Status Channel::try_send(LaneId lane, const Payload& message) const {
  if (!message.status().ok()) return message.status();
  if (absl::Status status = endpoint::no_such_lane(*line_, lane); !status.ok()) return status;
  Connection* const connection = line_->connection();
  return connection != nullptr ? connection->send(lane, message.bytes())
                               : endpoint::why_unconnected(*line_);
}

absl::Status Channel::send_or_close(LaneId lane, const Payload& message) const {
  if (!message.status().ok()) return message.status();
  if (absl::Status status = endpoint::no_such_lane(*line_, lane); !status.ok()) return status;
  Connection* const connection = line_->connection();
  return connection != nullptr ? connection->send_or_close(lane, message.bytes())
                               : endpoint::why_unconnected(*line_);
}

bool Channel::can_send(LaneId lane, std::size_t size) const {
  return endpoint::has_room(*line_, lane, size);
}

Task<absl::StatusOr<Message>> Channel::receive(Duration timeout) const {
  return endpoint::next_message(line_, std::nullopt, timeout);
}

Task<absl::StatusOr<Message>> Channel::receive(LaneId lane, Duration timeout) const {
  return endpoint::next_message(line_, lane, timeout);
}

bool Channel::try_receive(Message& message) const { return line_->take(std::nullopt, message); }

bool Channel::try_receive(LaneId lane, Message& message) const {
  return line_->take(lane, message);
}

Task<absl::Status> Channel::close(std::string text, Duration drain) const {
  return endpoint::close_and_wait(*this, {.text = std::move(text)}, drain);
}

void Channel::begin_close(CloseReason reason, Duration drain) const {
  if (Connection* const connection = line_->connection()) {
    connection->close(std::move(reason), drain);
  } else {
    line_->end(reason);
  }
}

void Channel::abort(CloseReason reason) const {
  line_->discard_unread();
  begin_close(std::move(reason), {});
}

Task<absl::StatusOr<CloseReason>> Channel::closed(Duration timeout) const {
  return endpoint::reason_of(line_, timeout);
}

const std::optional<CloseReason>& Channel::close_reason() const { return line_->reason; }

ConnectionPhase Channel::phase() const {
  if (line_->connection() != nullptr) return line_->connection()->phase();
  return line_->reason ? ConnectionPhase::closed : ConnectionPhase::connecting;
}

bool Channel::is_open() const {
  const ConnectionPhase now = phase();
  return now == ConnectionPhase::open || now == ConnectionPhase::suspended;
}

Address Channel::address() const {
  return line_->connection() != nullptr ? line_->connection()->path().remote : line_->address;
}

ConnectionStats Channel::stats() const {
  return line_->connection() != nullptr ? line_->connection()->stats() : line_->stats;
}

Admission& Channel::admission() const { return line_->admission; }

}  // namespace tickwire
