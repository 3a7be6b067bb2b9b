#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "tickwire/base/address.h"
#include "tickwire/base/bytes.h"
#include "tickwire/base/datagram.h"
#include "tickwire/base/time.h"

namespace tickwire {

/// What the system's calls that wait take: a file descriptor, or a `SOCKET` on Windows.
#ifdef _WIN32
using NativeHandle = std::uintptr_t;
#else
using NativeHandle = int;
#endif

/// What ends a wait, besides its deadline and an interrupt.
enum class Wake : std::uint8_t {
  /// The first datagram: the lowest latency, at the price of a wake-up for each.
  on_arrival,
  /// No datagram. The wait ends early only as often as the system's receive buffer must be
  /// emptied, so the caller receives after every wait. This is the mode for a ticking server.
  at_deadline,
};

/// Totals since the socket was opened. Bytes are UDP payload.
struct SocketCounters {
  std::uint64_t datagrams_received = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t datagrams_sent = 0;
  std::uint64_t bytes_sent = 0;
  /// System operations that carried several datagrams through segmentation offload.
  std::uint64_t segmented_sends = 0;

  /// Arrived longer than `kMaxDatagramBytes`.
  std::uint64_t dropped_oversize = 0;
  /// Arrived while the system's receive buffer was full. Known on Linux only.
  std::uint64_t dropped_receive_full = 0;
  /// Not sent, because the system's send buffer was full.
  std::uint64_t dropped_send_full = 0;
  /// Not sent, because there was no route or the system refused it.
  std::uint64_t dropped_unreachable = 0;
  /// Taken by a simulated link's loss, outage or size limit, in either direction.
  std::uint64_t dropped_link_loss = 0;
  /// Met a simulated link's full queue, in either direction.
  std::uint64_t dropped_link_queue = 0;
};

/// Takes one datagram. It may change the bytes, which are valid until it returns, and it may send.
/// It must not receive from, wait on or destroy the socket.
using DatagramHandler = absl::FunctionRef<void(const Path&, MutableBytes)>;

/// A UDP socket and its clock, real or simulated. Only `wait` blocks, nothing allocates in steady
/// state, and a datagram that cannot be sent is dropped and counted. One thread uses it at a time.
/// Destroying it sends what is queued.
class Socket : public DatagramSink {
 public:
  /// One `receive` stops once it has taken this many datagrams, so a flood cannot starve the tick.
  static constexpr std::size_t kReceiveLimit = 4096;

  /// Hands over the datagrams that have arrived, oldest first, and returns how many.
  virtual std::size_t receive(DatagramHandler handler) = 0;

  /// Sends the committed datagrams. A full batch leaves without this call.
  virtual void flush() = 0;

  /// Flushes, then sleeps until `deadline` at the latest. It may return early: check `now()`.
  virtual void wait(Instant deadline, Wake wake) = 0;

  /// In place of `wait`, for a caller that sleeps elsewhere, on `descriptor`: flushes, and returns
  /// when that sleep must end.
  virtual Instant prepare_wait(Instant deadline, Wake wake);

  /// Readable while a datagram waits, after `prepare_wait`. Empty if there is none such.
  [[nodiscard]] virtual std::optional<NativeHandle> descriptor() const { return std::nullopt; }

  /// Ends the current wait, or else the next one. Any thread may call this. On a client socket
  /// whose answers have been coming within a millisecond, the first call may take 25 ms to act.
  virtual void interrupt() = 0;

  [[nodiscard]] virtual Instant now() const = 0;

  /// When a datagram that a simulated link holds is due. `wait` heeds it; a caller that sleeps
  /// elsewhere should receive and flush then.
  [[nodiscard]] virtual Instant next_deadline() const { return kNever; }

  /// The bound address, with the port that the system chose if it was given as 0.
  [[nodiscard]] virtual Address local_address() const = 0;

  /// "uring", "epoll", "portable", "carrier", "memory" for a host link, or "simulated" on a virtual
  /// network.
  [[nodiscard]] virtual std::string_view backend() const = 0;

  /// Why io_uring is not in use although the options allowed it. Empty otherwise.
  [[nodiscard]] virtual std::string_view fallback_reason() const { return {}; }

  [[nodiscard]] virtual SocketCounters counters() const = 0;
};

enum class Backend : std::uint8_t {
  /// io_uring where the system allows it, else epoll; `portable` outside Linux.
  automatic,
  /// Needs Linux 6.1. A ring serves one thread, so it is rebuilt when another takes the socket
  /// over, which can take milliseconds and lose a few datagrams. After four such changes the socket
  /// turns `portable`: choose `epoll` if threads take turns.
  uring,
  epoll,
  /// Plain POSIX calls and a few kilobytes of memory. Made for clients.
  portable,
};

/// Reads "auto", "uring", "epoll" or "portable".
absl::StatusOr<Backend> parse_backend(std::string_view name);

struct SocketOptions {
  /// Port 0 takes any free port. `[::]`, the default, is every IPv4 and IPv6 address.
  Address listen;
  Backend backend = Backend::automatic;
  /// What to ask the system for. It may grant less; 0 keeps its default.
  std::size_t receive_buffer_bytes = std::size_t{4} << 20U;
  std::size_t send_buffer_bytes = std::size_t{4} << 20U;
  /// Send runs of datagrams to one path in one operation, where the system can.
  bool segmentation = true;
};

/// Binds a socket. The error names the address, the cause and what to do.
absl::StatusOr<std::unique_ptr<Socket>> open_socket(const SocketOptions& options);

/// Opens a portable socket on a free port that talks to `server` alone. It holds one descriptor,
/// and two more once it has waited. A program that opens no other kind does not link liburing.
absl::StatusOr<std::unique_ptr<Socket>> open_client_socket(const Address& server);

/// Like `Address::parse`, but also looks up names such as `localhost:7777`, preferring IPv4.
/// A look-up blocks, so keep it out of the tick.
absl::StatusOr<Address> resolve(std::string_view host_and_port);

}  // namespace tickwire
