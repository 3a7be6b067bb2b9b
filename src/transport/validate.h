#pragma once

#include <absl/status/status.h>

#include "tickwire/transport/options.h"

namespace tickwire::transport {

/// The most that an option of time may be.
inline constexpr Duration kLongestOption = std::chrono::hours(24 * 365);

/// Each fails with a message that names the first option that is out of its range.
absl::Status validate(const ListenerOptions& options);
absl::Status validate(const DialerOptions& options);

}  // namespace tickwire::transport
