#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "tickwire/io/link.h"

namespace tickwire {

namespace detail {
class Switchboard;
}  // namespace detail

/// A socket on a `VirtualNetwork`. Its `wait` never sleeps: it advances the whole network's time.
class VirtualSocket : public SimulatedSocket {
 public:
  /// Moves to another address in mid-stream, as behind a NAT that forgot its mapping. Port 0 takes
  /// a free one. Datagrams for the old address are lost.
  virtual absl::Status rebind(const Address& address) = 0;
};

/// Sockets in memory and in virtual time, for one thread. The same seed and calls give the same
/// run. A datagram crosses its sender's outbound link and then its receiver's inbound link; with
/// perfect links it can be received as soon as it is flushed. Sockets may outlive the network.
class VirtualNetwork {
 public:
  explicit VirtualNetwork(std::uint64_t seed = 1);

  /// Any address will do. Port 0 takes a free port, and a wildcard takes all that comes to its
  /// port.
  absl::StatusOr<std::unique_ptr<VirtualSocket>> open(const Address& address,
                                                      const Link& link = {});
  /// The same with an address such as "127.0.0.1:7777".
  absl::StatusOr<std::unique_ptr<VirtualSocket>> open(std::string_view address,
                                                      const Link& link = {});

  /// Moves time forward, and datagrams with it.
  void advance(Duration span);

  /// Starts at `Instant{}`.
  [[nodiscard]] Instant now() const;

 private:
  std::shared_ptr<detail::Switchboard> switchboard_;
};

}  // namespace tickwire
