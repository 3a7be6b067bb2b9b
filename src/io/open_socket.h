#pragma once

#include <memory>
#include <vector>

#include "tickwire/io/socket.h"

namespace tickwire {

/// Binds `count` sockets, at most 255, to one port. The byte at `steering_offset` of a datagram is
/// the index of the socket that gets it; if there is none such, its sender's address picks one.
/// Each may go to a thread of its own. Closing one renumbers the rest. More than one needs Linux.
absl::StatusOr<std::vector<std::unique_ptr<Socket>>> open_socket_group(const SocketOptions& options,
                                                                       std::size_t count,
                                                                       std::size_t steering_offset);

}  // namespace tickwire
