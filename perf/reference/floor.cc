// The socket floor: what the kernel alone charges for one datagram from and to each client a tick.
// With --io=uring or --io=epoll, the library's sockets and reactor do the same work.

#include <absl/container/flat_hash_set.h>
#include <absl/flags/flag.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cerrno>

#include "io/reactor.h"
#include "io/udp.h"
#include "reference/harness.h"
#include "tickwire/task/scope.h"

// NOLINTBEGIN
ABSL_FLAG(std::string, io, "mmsg", "serve: mmsg is the floor; auto, uring or epoll the library");
ABSL_FLAG(std::uint32_t, receive_buffer, tickwire::perf::kSocketBufferBytes,
          "serve: the bytes of receive buffer to ask for");
ABSL_FLAG(std::uint16_t, up_bytes, 48, "the size of a client's datagram");
ABSL_FLAG(std::uint16_t, down_bytes, 600, "the size of the server's datagram");
ABSL_FLAG(std::uint16_t, tenth_tick_bytes, 0, "mmsg: what every tenth tick adds to that");
// NOLINTEND

namespace tickwire::perf {
namespace {

std::size_t size_from(const absl::Flag<std::uint16_t>& flag) {
  return std::min<std::size_t>(absl::GetFlag(flag), kMaxDatagramBytes);
}

/// Learns the clients from their datagrams. Once all are known it does no more work.
class Roster {
 public:
  explicit Roster(std::size_t wanted) : wanted_(wanted) {}

  [[nodiscard]] bool complete() const { return paths_.size() == wanted_; }
  [[nodiscard]] const std::vector<Path>& paths() const { return paths_; }

  /// Returns true for a new client.
  bool add(const Path& path) {
    if (complete() || !known_.emplace(path.remote.ip.octets, path.remote.port).second) return false;
    paths_.push_back(path);
    return true;
  }

 private:
  std::size_t wanted_;
  absl::flat_hash_set<std::pair<decltype(Ip::octets), std::uint16_t>> known_;
  std::vector<Path> paths_;
};

/// A whole tick's messages, prepared once.
struct Batch {
  /// With a `stride` of zero, all messages share one payload.
  Batch(std::size_t count, std::size_t size, std::size_t stride)
      : bytes(size + (count * stride)), names(count), payloads(count), headers(count) {
    for (std::size_t i = 0; i < count; ++i) {
      payloads[i] = {&bytes[i * stride], size};
      headers[i].msg_hdr = {.msg_name = &names[i],
                            .msg_namelen = sizeof(sockaddr_in),
                            .msg_iov = &payloads[i],
                            .msg_iovlen = 1};
    }
  }

  std::vector<std::byte> bytes;
  std::vector<SystemAddress> names;
  std::vector<iovec> payloads;
  std::vector<mmsghdr> headers;
};

absl::Status serve_with_mmsg(const Run& run) {
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0));
  const std::uint32_t receive_buffer = absl::GetFlag(FLAGS_receive_buffer);
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &receive_buffer, sizeof receive_buffer);
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &kSocketBufferBytes, sizeof kSocketBufferBytes);
  SystemAddress name{};
  const socklen_t length = to_system(run.address, AF_INET, name);
  if (bind(socket.get(), &name.any, length) != 0) {
    const int error = errno;
    return system_failure("cannot listen on " + run.address.to_string(), error);
  }

  constexpr int kMostInOneCall = 1024;
  Batch inputs(kMostInOneCall, size_from(FLAGS_up_bytes), size_from(FLAGS_up_bytes));
  const std::size_t extra_bytes = size_from(FLAGS_tenth_tick_bytes);
  Batch usual(run.clients, size_from(FLAGS_down_bytes), 0);
  Batch longer(run.clients, size_from(FLAGS_down_bytes) + extra_bytes, 0);
  std::uint64_t tick = 0;
  Roster roster(run.clients);
  Meter meter(run);
  Meter::Totals totals;
  tick_until_end(run, [&] {
    meter.begin_tick();
    for (int count = kMostInOneCall; count == kMostInOneCall;) {
      count =
          std::max(0, recvmmsg(socket.get(), inputs.headers.data(), kMostInOneCall, 0, nullptr));
      totals.datagrams_received += static_cast<unsigned>(count);
      for (unsigned i = 0; i < static_cast<unsigned>(count) && !roster.complete(); ++i) {
        if (roster.add({from_system(inputs.names[i])})) {
          usual.names[totals.clients] = longer.names[totals.clients] = inputs.names[i];
          ++totals.clients;
        }
      }
    }
    Batch& states = extra_bytes > 0 && tick++ % 10 == 0 ? longer : usual;
    for (std::size_t done = 0; done < totals.clients;) {
      const int count = sendmmsg(socket.get(), &states.headers[done],
                                 static_cast<unsigned>(totals.clients - done), 0);
      if (count <= 0) break;
      done += static_cast<unsigned>(count);
      totals.bytes_sent += static_cast<unsigned>(count) * states.bytes.size();
    }
    meter.end_tick(totals);
  });
  return meter.print("mmsg");
}

Task<> pump(Reactor& reactor, Roster& roster) {
  while (true) {
    co_await reactor.readable();
    reactor.socket().receive([&](const Path& path, Bytes) { roster.add(path); });
  }
}

Task<> send_states(Reactor& reactor, const Roster& roster, bool& ticked) {
  Socket& socket = reactor.socket();
  const std::size_t state_bytes = size_from(FLAGS_down_bytes);
  for (Instant due = socket.now();; due = next_tick(due, socket.now())) {
    co_await reactor.scheduler().sleep_until(due);
    for (const Path& path : roster.paths()) {
      std::ranges::fill(socket.reserve().first(state_bytes), std::byte{1});
      socket.commit(path, state_bytes);
    }
    ticked = true;
  }
}

// A tick here runs from the end of the last one, so it includes every wait and wake-up.
absl::Status serve_with_library(const Run& run, Backend backend) {
  const auto opened = open_socket({.listen = run.address,
                                   .backend = backend,
                                   .receive_buffer_bytes = absl::GetFlag(FLAGS_receive_buffer)});
  if (!opened.ok()) return opened.status();
  Socket& socket = **opened;
  Scheduler scheduler(socket.now());
  Reactor reactor(socket, scheduler, Wake::at_deadline);
  Roster roster(run.clients);
  Meter meter(run);
  bool ticked = false;
  Scope scope(scheduler);
  scope.spawn(pump(reactor, roster));
  scope.spawn(send_states(reactor, roster, ticked));
  while (run.goes_on()) {
    meter.begin_tick();
    while (!std::exchange(ticked, false)) reactor.run_once();
    const SocketCounters counters = socket.counters();
    meter.end_tick({roster.paths().size(), counters.bytes_sent, counters.datagrams_received});
  }
  absl::FPrintF(stderr, "the receive buffer dropped %d of %d datagrams\n",
                socket.counters().dropped_receive_full,
                socket.counters().dropped_receive_full + socket.counters().datagrams_received);
  return meter.print(std::string(socket.backend()));
}

absl::Status serve(const Run& run) {
  const std::string io = absl::GetFlag(FLAGS_io);
  if (io == "mmsg") return serve_with_mmsg(run);
  const absl::StatusOr<Backend> backend = parse_backend(io);
  return backend.ok() ? serve_with_library(run, *backend) : backend.status();
}

absl::Status bots(const Run& run) {
  std::vector<std::unique_ptr<Socket>> sockets;
  while (sockets.size() < run.clients) {
    auto socket = open_client_socket(run.address);
    if (!socket.ok()) return socket.status();
    sockets.push_back(*std::move(socket));
  }
  const std::size_t input_bytes = size_from(FLAGS_up_bytes);
  tick_until_end(run, [&] {
    for (const auto& socket : sockets) {
      socket->receive([](const Path&, Bytes) {});
      std::ranges::fill(socket->reserve().first(input_bytes), std::byte{1});
      socket->commit({run.address}, input_bytes);
      socket->flush();
    }
  });
  std::size_t connected = 0;
  std::uint64_t received = 0;
  for (const auto& socket : sockets) {
    const std::uint64_t count = socket->counters().datagrams_received;
    if (count > 0) ++connected;
    received += count;
  }
  absl::PrintF("{\"connected\": %d, \"received\": %d}\n", connected, received);
  return check_answered(run, connected > 0);
}

}  // namespace
}  // namespace tickwire::perf

int main(int argc, char** argv) {
  namespace perf = tickwire::perf;
  return perf::run_reference(argc, argv, perf::serve, perf::bots);
}
