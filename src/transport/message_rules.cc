#include "transport/message_rules.h"

#include <absl/strings/str_cat.h>

namespace tickwire::transport {

absl::Status not_open_yet() {
  return absl::FailedPreconditionError("the connection is not open yet");
}

absl::Status closed_for(const CloseReason& reason) {
  return absl::FailedPreconditionError(absl::StrCat("cannot send: ", reason.to_status().message()));
}

absl::Status unknown_lane(LaneId lane, std::size_t lanes) {
  return absl::InvalidArgumentError(absl::StrCat("there is no lane ", static_cast<int>(lane),
                                                 ": the server has ", lanes, ", counted from 0"));
}

absl::Status over_limit(LaneId lane, std::size_t size, std::size_t limit, const char* or_else) {
  return absl::InvalidArgumentError(absl::StrCat("a message of ", size, " bytes is over lane ",
                                                 static_cast<int>(lane), "'s limit of ", limit,
                                                 "; split it", or_else));
}

}  // namespace tickwire::transport
