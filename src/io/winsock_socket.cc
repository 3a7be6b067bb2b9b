// A client's socket on Windows.

#ifdef _WIN32

#include <algorithm>
#include <array>
#include <system_error>

#include "io/open_socket.h"
#include "io/system_address.h"
#include "tickwire/io/socket.h"

namespace tickwire {
namespace {

using Handle = std::unique_ptr<void, decltype(&::CloseHandle)>;

Handle make_event() { return {::CreateEventW(nullptr, FALSE, FALSE, nullptr), ::CloseHandle}; }

/// A plain wait is rounded up to 15.6 ms, which is nearly a tick. Windows 10 has a finer timer.
Handle make_timer() {
  constexpr DWORD kHighResolution = 2;
  HANDLE timer = ::CreateWaitableTimerExW(nullptr, nullptr, kHighResolution, TIMER_ALL_ACCESS);
  return {timer != nullptr ? timer : ::CreateWaitableTimerW(nullptr, FALSE, nullptr),
          ::CloseHandle};
}

class WinsockSocket final : public Socket {
 public:
  explicit WinsockSocket(const Address& server)
      : server_(server),
        family_(server.ip.is_v4() ? AF_INET : AF_INET6),
        socket_(::WSASocketW(family_, SOCK_DGRAM, IPPROTO_UDP, nullptr, 0,
                             WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT)) {}

  ~WinsockSocket() override {
    if (socket_ != INVALID_SOCKET) ::closesocket(socket_);
  }

  /// False leaves the cause in `WSAGetLastError`.
  bool open() {
    if (socket_ == INVALID_SOCKET || !readable_ || !interrupted_ || !timer_) return false;
    const int bytes = static_cast<int>(kClientBufferBytes);
    for (const int buffer : {SO_RCVBUF, SO_SNDBUF}) {
      ::setsockopt(socket_, SOL_SOCKET, buffer, reinterpret_cast<const char*>(&bytes),
                   sizeof bytes);
    }
    // This also makes it non-blocking.
    return ::WSAEventSelect(socket_, readable_.get(), FD_READ) == 0 && connect_to(server_);
  }

  MutableBytes reserve() override { return outgoing_; }

  void commit(const Path& path, std::size_t size) override {
    const int error = path.remote == server_ ? send(size) : WSAEHOSTUNREACH;
    if (error == 0) {
      ++counters_.datagrams_sent;
      counters_.bytes_sent += size;
    } else if (error == WSAEWOULDBLOCK || error == WSAENOBUFS) {
      ++counters_.dropped_send_full;
    } else {
      ++counters_.dropped_unreachable;
    }
  }

  std::size_t receive(DatagramHandler handler) override {
    std::array<std::byte, kMaxDatagramBytes> bytes;
    const std::uint64_t before = counters_.datagrams_received;
    for (std::size_t i = 0; i < kReceiveLimit; ++i) {
      const int size = ::recv(socket_, reinterpret_cast<char*>(bytes.data()), kMaxDatagramBytes, 0);
      if (size >= 0) {
        ++counters_.datagrams_received;
        counters_.bytes_received += static_cast<std::size_t>(size);
        handler({server_}, MutableBytes(bytes).first(static_cast<std::size_t>(size)));
      } else if (const int error = ::WSAGetLastError(); error == WSAEMSGSIZE) {
        ++counters_.dropped_oversize;
      } else if (error == WSAECONNRESET || error == WSAENETRESET) {
        // An earlier datagram was refused, and others may wait behind the news.
        ++counters_.dropped_unreachable;
      } else {
        break;
      }
    }
    return counters_.datagrams_received - before;
  }

  void flush() override {}

  void wait(Instant deadline, Wake wake) override {
    using TimerUnits = std::chrono::duration<LONGLONG, std::ratio<1, 10'000'000>>;
    const Instant start = now();
    if (deadline <= start) return;
    const Duration span = std::min(deadline, start + std::chrono::hours(1)) - start;
    LARGE_INTEGER due{};
    due.QuadPart = -std::chrono::ceil<TimerUnits>(span).count();
    if (::SetWaitableTimer(timer_.get(), &due, 0, nullptr, nullptr, FALSE) == 0) return;
    const std::array<HANDLE, 3> watched{timer_.get(), interrupted_.get(), readable_.get()};
    ::WaitForMultipleObjects(wake == Wake::on_arrival ? 3 : 2, watched.data(), FALSE, INFINITE);
    WSANETWORKEVENTS events{};
    ::WSAEnumNetworkEvents(socket_, readable_.get(), &events);
  }

  void interrupt() override { ::SetEvent(interrupted_.get()); }

  [[nodiscard]] std::optional<NativeHandle> descriptor() const override { return socket_; }
  [[nodiscard]] Instant now() const override { return std::chrono::steady_clock::now(); }
  [[nodiscard]] std::string_view backend() const override { return "portable"; }
  [[nodiscard]] SocketCounters counters() const override { return counters_; }

  [[nodiscard]] Address local_address() const override {
    SystemAddress name{};
    socklen_t length = sizeof name;
    ::getsockname(socket_, &name.any, &length);
    return from_system(name);
  }

 private:
  bool connect_to(const Address& address) {
    SystemAddress name;
    const socklen_t length = to_system(address, family_, name);
    return ::connect(socket_, &name.any, length) == 0;
  }

  /// Returns the error, or zero.
  int send(std::size_t size) {
    const auto* bytes = reinterpret_cast<const char*>(outgoing_.data());
    if (::send(socket_, bytes, static_cast<int>(size), 0) >= 0) return 0;
    const int error = ::WSAGetLastError();
    // Connecting again picks a new source address once the old one is gone.
    if (error == WSAENETUNREACH || error == WSAENETDOWN || error == WSAEADDRNOTAVAIL ||
        error == WSAEINVAL || error == WSAENOTCONN) {
      SystemAddress nobody{};
      nobody.any.sa_family = static_cast<ADDRESS_FAMILY>(family_);
      ::connect(socket_, &nobody.any, sizeof nobody);
      connect_to(server_);
    }
    return error;
  }

  Address server_;
  int family_;
  Handle readable_ = make_event();
  Handle interrupted_ = make_event();
  Handle timer_ = make_timer();
  SOCKET socket_;
  SocketCounters counters_;
  std::array<std::byte, kMaxDatagramBytes> outgoing_{};
};

absl::Status cannot_listen() {
  return absl::UnimplementedError("Windows has only the client: run the server on Linux");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Socket>> open_client_socket(const Address& server) {
  if (absl::Status status = check_names_a_server(server); !status.ok()) return status;
  start_networking();
  auto socket = std::make_unique<WinsockSocket>(server);
  if (socket->open()) return socket;
  const std::string cause = std::system_category().message(::WSAGetLastError());
  return absl::UnavailableError(cannot_connect_to(server) + ": " + cause);
}

absl::StatusOr<std::unique_ptr<Socket>> open_socket(const SocketOptions& /*options*/) {
  return cannot_listen();
}

absl::StatusOr<std::vector<std::unique_ptr<Socket>>> open_socket_group(
    const SocketOptions& /*options*/, std::size_t /*count*/, std::size_t /*steering_offset*/) {
  return cannot_listen();
}

}  // namespace tickwire

#endif
