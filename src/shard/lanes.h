#pragma once

// The transport's rules for a message, for a sender that is not on its connection's thread.

#include <algorithm>

#include "tickwire/transport/messages.h"
#include "transport/listener.h"
#include "transport/message_rules.h"
#include "world/greeting.h"

namespace tickwire::shard {

inline LaneId mail_lane(const Connection& connection, replication::MailLane lane) {
  return detail::lane_of(lane, connection.lanes().size());
}

inline std::size_t cost_of(Bytes message) { return message.size() + transport::kMessageCost; }

inline CloseReason too_far_behind() {
  return {.code = CloseCode::overflow, .text = "too many messages waited for the receiver"};
}

inline absl::Status check_message(const ListenerOptions& options, LaneId lane,
                                  const Payload& message) {
  if (!message.status().ok()) return message.status();
  const auto index = static_cast<std::size_t>(lane);
  if (index >= options.lanes.size()) return transport::unknown_lane(lane, options.lanes.size());
  const bool reliable = transport::is_reliable(options.lanes[index].delivery);
  const std::size_t limit = std::min(reliable ? kMaxMessageBytes : kMaxUnreliableBytes,
                                     options.connection.max_queued_bytes - transport::kMessageCost);
  if (message.bytes().size() <= limit) return absl::OkStatus();
  return transport::over_limit(lane, message.bytes().size(), limit);
}

}  // namespace tickwire::shard
