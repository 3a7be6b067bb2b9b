#include "transport/validate.h"

#include <absl/strings/str_format.h>

#include "transport/congestion.h"
#include "transport/listener.h"

namespace tickwire::transport {
namespace {

using std::chrono::milliseconds;

absl::Status check_option(const char* name, std::size_t value, std::size_t least,
                          std::size_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s is %d; it must be from %d to %d", name, value, least, most));
}

absl::Status check_option(const char* name, Duration value, Duration least) {
  if (value >= least && value <= kLongestOption) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat("%s is %g s; it must be from %g s to a year",
                                                    name, to_seconds(value), to_seconds(least)));
}

absl::Status validate_connection(const ConnectionOptions& options) {
  absl::Status status = check_option("silence_timeout", options.silence_timeout, milliseconds(100));
  status.Update(check_option("resume_grace", options.resume_grace, {}));
  status.Update(check_option("lane_backlog_bytes", options.lane_backlog_bytes, 1, SIZE_MAX));
  status.Update(check_option("max_queued_bytes", options.max_queued_bytes, 4096, SIZE_MAX));
  status.Update(check_option("max_send_rate", options.max_send_rate,
                             static_cast<std::size_t>(Congestion::kMinRate), 2'000'000'000));
  return status;
}

}  // namespace

absl::Status validate(const ListenerOptions& options) {
  absl::Status status = validate_connection(options.connection);
  const auto check = [&](const char* name, std::size_t value, std::size_t least, std::size_t most) {
    status.Update(check_option(name, value, least, most));
  };
  check("the number of lanes", options.lanes.size(), 1, kMaxLanes);
  for (const Lane& lane : options.lanes) {
    check("a lane's delivery", static_cast<std::size_t>(lane.delivery), 0,
          static_cast<std::size_t>(Delivery::latest));
  }
  check("max_clients", options.max_clients, 1, kMaxClients);
  check("max_pending", options.max_pending, 1, kMaxClients);
  check("max_pending_per_address", options.max_pending_per_address, 1, kMaxClients);
  check("handshakes_per_poll", options.handshakes_per_poll, 1, 100'000);
  check("handshakes_per_second", options.handshakes_per_second, 1, 1'000'000);
  check("max_client_message_bytes", options.max_client_message_bytes, 1, kMaxMessageBytes);
  check("max_unread_bytes", options.max_unread_bytes, 1024, std::size_t{1} << 30U);
  check("max_total_queued_bytes", options.max_total_queued_bytes, 1024, SIZE_MAX);
  check("max_total_unread_bytes", options.max_total_unread_bytes, 1024, SIZE_MAX);
  check("max_datagrams_per_second", options.max_datagrams_per_second, 0, 1'000'000'000);
  check("shard", options.shard, 0, kAnyShard - 1);
  status.Update(check_option("login_timeout", options.login_timeout, milliseconds(1)));
  return status;
}

absl::Status validate(const DialerOptions& options) {
  absl::Status status = validate_connection(options.connection);
  status.Update(check_option("connect_timeout", options.connect_timeout, milliseconds(1)));
  status.Update(check_option("login_timeout", options.login_timeout, milliseconds(1)));
  status.Update(check_option("the size of the hello and the credential",
                             options.application.size() + options.credential.size(), 0,
                             kMaxHelloBytes));
  return status;
}

}  // namespace tickwire::transport
