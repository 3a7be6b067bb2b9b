#pragma once

#include <string_view>
#include <vector>

#include "tickwire/io/socket.h"

namespace tickwire {

/// Like `resolve`, but gives every address: in the system's order, with IPv4 and IPv6 taking turns.
absl::StatusOr<std::vector<Address>> resolve_all(std::string_view host_and_port);

/// Whether the text is a host name and a valid port, so that `resolve` would look it up.
bool names_a_host(std::string_view host_and_port);

}  // namespace tickwire
