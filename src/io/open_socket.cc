#include "io/open_socket.h"
#include "io/system_socket.h"

namespace tickwire {
namespace {

absl::StatusOr<std::unique_ptr<Socket>> on_backend(Udp udp, Backend backend) {
#ifdef TICKWIRE_LINUX_IO
  if (backend == Backend::epoll) return make_epoll_socket(std::move(udp));
  if (backend != Backend::portable) {
    auto socket = make_uring_socket(udp);
    if (socket.ok()) return socket;
    const std::string reason(socket.status().message());
    if (backend == Backend::uring) {
      return absl::Status(socket.status().code(), reason + "; choose the auto or epoll back end");
    }
    socket = make_epoll_socket(std::move(udp));
    if (socket.ok()) (*socket)->set_fallback_reason(reason);
    return socket;
  }
#else
  if (backend == Backend::uring || backend == Backend::epoll) {
    return absl::UnavailableError(
        "uring and epoll need a build with the server; choose the auto back end");
  }
#endif
  udp.can_segment = false;
  return std::make_unique<SystemSocket>(std::move(udp), 8);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Socket>> open_socket(const SocketOptions& options) {
  absl::StatusOr<Udp> udp = Udp::bind(options);
  if (!udp.ok()) return udp.status();
  return on_backend(*std::move(udp), options.backend);
}

absl::StatusOr<std::vector<std::unique_ptr<Socket>>> open_socket_group(
    const SocketOptions& options, std::size_t count, std::size_t steering_offset) {
  if (count < 1 || count > UINT8_MAX) {
    return absl::InvalidArgumentError("a port takes from 1 to 255 sockets, not " +
                                      std::to_string(count));
  }
  std::vector<std::unique_ptr<Socket>> sockets;
  SocketOptions next = options;
  for (std::size_t i = 0; i < count; ++i) {
    // The first shares its port only once it has it, or it could join another server's sockets.
    absl::StatusOr<Udp> udp = Udp::bind(next, i == 0 ? Udp::Port::own : Udp::Port::shared);
    if (!udp.ok()) return udp.status();
    next.listen.port = udp->local.port;
    if (count > 1 && i == 0) udp->share_port();
    if (count > 1 && i == count - 1) {
      if (absl::Status status = udp->steer(steering_offset); !status.ok()) return status;
    }
    auto socket = on_backend(*std::move(udp), options.backend);
    if (!socket.ok()) return socket.status();
    sockets.push_back(*std::move(socket));
  }
  return sockets;
}

}  // namespace tickwire
