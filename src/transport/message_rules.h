#pragma once

// What may be sent, for a connection and for those who queue messages on its behalf.

#include <absl/status/status.h>

#include <cstddef>

#include "tickwire/transport/close_reason.h"
#include "tickwire/transport/lane.h"

namespace tickwire::transport {

/// What a message counts for beyond its size, so that empty ones cannot fill memory.
inline constexpr std::size_t kMessageCost = 64;

constexpr bool is_reliable(Delivery delivery) {
  return delivery == Delivery::ordered || delivery == Delivery::unordered;
}

// Why a message is refused.

absl::Status not_open_yet();
absl::Status closed_for(const CloseReason& reason);
absl::Status unknown_lane(LaneId lane, std::size_t lanes);
absl::Status over_limit(LaneId lane, std::size_t size, std::size_t limit, const char* or_else = "");

}  // namespace tickwire::transport
