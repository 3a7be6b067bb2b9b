#include <absl/strings/str_format.h>

#include <algorithm>

#include "transport/session.h"

namespace tickwire::transport {

absl::Status Session::check_message(LaneId lane, std::size_t size) const {
  if (stage_ < Stage::open) return not_open_yet();
  if (stage_ > Stage::open) return closed_for(reason_);
  if (static_cast<std::size_t>(lane) >= lanes_.size()) return unknown_lane(lane, lanes_.size());
  const std::size_t limit = limit_of(lane);
  if (size <= limit) return absl::OkStatus();
  return over_limit(
      lane, size, limit,
      side_ == Side::client ? ", or raise the server's max_client_message_bytes" : "");
}

std::size_t Session::limit_of(LaneId lane) const {
  return std::min(multiplexer_.channels()[channel_of(lane)].outbox.max_message(),
                  host_->options.max_queued_bytes - kMessageCost);
}

bool Session::within_totals(std::size_t size) const {
  const std::size_t cost = size + kMessageCost;
  const std::size_t held = multiplexer_.queued().held() + cost;
  return held <= host_->options.max_queued_bytes &&
         (host_->store.queued + cost <= host_->max_total_queued ||
          held <= host_->max_total_queued / host_->sessions);
}

bool Session::can_send(LaneId lane, std::size_t size) const {
  if (stage_ != Stage::open || static_cast<std::size_t>(lane) >= lanes_.size() ||
      size > limit_of(lane) || !within_totals(size)) {
    return false;
  }
  const Multiplexer::Channel& channel = multiplexer_.channels()[channel_of(lane)];
  return channel.lane.delivery == Delivery::latest ||
         channel.outbox.backlog() < host_->options.lane_backlog_bytes;
}

std::optional<LaneId> Session::writable_again() const {
  if (!lanes_busy_ || stage_ != Stage::open) return std::nullopt;
  for (std::size_t i = 0; i < lanes_.size(); ++i) {
    const auto lane = static_cast<LaneId>(i);
    if (!multiplexer_.is_active(channel_of(lane))) continue;
    const std::optional<std::size_t>& refused = multiplexer_.channels()[channel_of(lane)].refused;
    if (refused && can_send(lane, *refused)) return lane;
  }
  return std::nullopt;
}

void Session::queue(LaneId lane, Bytes message) {
  host_->on_sending(slot_);
  last_outbound_lane_ = static_cast<std::uint8_t>(channel_of(lane));
  const auto [sink, now] = host_->early;
  if (sink != nullptr && send_early(channel_of(lane), message, now, *sink)) return;
  multiplexer_.channels()[channel_of(lane)].outbox.push(message);
  wake_for_lane(channel_of(lane));
}

absl::Status Session::send(LaneId lane, Bytes message) {
  if (can_send(lane, message.size())) {
    queue(lane, message);
    return absl::OkStatus();
  }
  if (absl::Status status = check_message(lane, message.size()); !status.ok()) return status;
  multiplexer_.channels()[channel_of(lane)].refused = message.size();
  multiplexer_.activate(channel_of(lane));
  lanes_busy_ = true;
  ++rare_.sends_blocked;
  return absl::ResourceExhaustedError(absl::StrFormat(
      "lane %d is full, with %d bytes queued for the peer; wait until it is writable",
      static_cast<int>(lane), multiplexer_.queued().held()));
}

absl::Status Session::send_or_close(LaneId lane, Bytes message) {
  if (absl::Status status = check_message(lane, message.size()); !status.ok()) return status;
  if (!within_totals(message.size())) {
    close({CloseCode::overflow,
           absl::StrFormat("the receiver fell %d bytes behind", multiplexer_.queued().held())},
          {});
    return reason_.to_status();
  }
  queue(lane, message);
  return absl::OkStatus();
}

bool Session::receive(Message& message) {
  const std::optional<std::size_t> channel = multiplexer_.next_readable();
  return channel && receive(static_cast<LaneId>(*channel - kLoginLane - 1), message);
}

bool Session::receive(LaneId lane, Message& message) {
  if (static_cast<std::size_t>(lane) >= lanes_.size()) return false;
  Inbox& inbox = multiplexer_.channels()[channel_of(lane)].inbox;
  if (!inbox.readable()) return false;
  message.lane = lane;
  inbox.read(message.bytes);
  if (inbox.owes_credit() && stage_ <= Stage::draining) wake_for_lane(channel_of(lane));
  return true;
}

}  // namespace tickwire::transport
