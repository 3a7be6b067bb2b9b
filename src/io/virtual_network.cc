#include "tickwire/io/virtual_network.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <queue>
#include <utility>

#include "io/delay_line.h"

namespace tickwire {
namespace detail {

/// The clock of a virtual network, and the way from each socket's link to the others'.
class Switchboard {
 public:
  /// A socket's place on the network. It outlives the socket until all that it sent has left.
  struct Port {
    explicit Port(Random& seeds) : outbound(seeds.next()), inbound(seeds.next()) {}

    Address address;
    DelayLine outbound;
    DelayLine inbound;
    SocketCounters counters;
    /// The time of this port's one departure that counts.
    Instant scheduled = kNever;
  };

  explicit Switchboard(std::uint64_t seed) : seeds_(seed) {}

  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] Instant next_departure() const {
    return departures_.empty() ? kNever : departures_.top().due;
  }

  std::shared_ptr<Port> make_port() { return std::make_shared<Port>(seeds_); }

  absl::Status bind(Port& port, Address address) {
    const bool any_port = address.port == 0;
    for (int tries = any_port ? kFreePorts : 1; tries > 0; --tries) {
      if (any_port) {
        address.port = static_cast<std::uint16_t>(kFirstFreePort + next_free_port_);
        next_free_port_ = (next_free_port_ + 1) % kFreePorts;
      }
      if (!ports_.emplace(key(address), &port).second) continue;
      unbind(port);
      port.address = address;
      return absl::OkStatus();
    }
    return absl::AlreadyExistsError("cannot listen on " + address.to_string() +
                                    ": the port is in use on this virtual network; choose another");
  }

  void unbind(const Port& port) { ports_.erase(key(port.address)); }

  void schedule(const std::shared_ptr<Port>& port) {
    if (port->outbound.next_due() >= port->scheduled) return;
    port->scheduled = port->outbound.next_due();
    departures_.push({port->scheduled, next_order_++, port});
  }

  /// Moves datagrams in order of time, so that a rate limit sees them as it would on a real link.
  void advance_to(Instant time) {
    while (!departures_.empty() && departures_.top().due <= time) {
      const Departure departure = departures_.top();
      departures_.pop();
      Port& from = *departure.port;
      if (departure.due != from.scheduled) continue;
      now_ = std::max(now_, departure.due);
      from.scheduled = kNever;
      from.outbound.release(now_, SimulatedSocket::kMaxHeld,
                            [&](const Path& path, Bytes bytes) { route(from, path, bytes); });
      schedule(departure.port);
    }
    now_ = std::max(now_, time);
  }

 private:
  static constexpr int kFirstFreePort = 32768;
  static constexpr int kFreePorts = 32768;

  struct Departure {
    Instant due;
    std::uint64_t order = 0;
    std::shared_ptr<Port> port;

    friend bool operator>(const Departure& a, const Departure& b) {
      return a.due != b.due ? a.due > b.due : a.order > b.order;
    }
  };

  using Key = std::pair<std::uint16_t, decltype(Ip::octets)>;

  static Key key(const Address& address) {
    return {address.port, (address.ip.is_any() ? Ip{} : address.ip).octets};
  }

  void route(Port& from, const Path& path, Bytes bytes) {
    auto found = ports_.find(key(path.remote));
    if (found == ports_.end()) found = ports_.find(key({.port = path.remote.port}));
    if (found == ports_.end()) {
      ++from.counters.dropped_unreachable;
      return;
    }
    Port& to = *found->second;
    Path arrival{.remote = from.address};
    // A wildcard that names no source speaks from the receiver's own machine.
    if (from.address.ip.is_any()) {
      arrival.remote.ip = path.local.is_any() ? path.remote.ip : path.local;
    }
    if (to.address.ip.is_any()) arrival.local = path.remote.ip;
    to.inbound.push(now_, arrival, bytes);
  }

  Random seeds_;
  Instant now_;
  int next_free_port_ = 0;
  std::uint64_t next_order_ = 0;
  std::map<Key, Port*> ports_;
  std::priority_queue<Departure, std::vector<Departure>, std::greater<>> departures_;
};

}  // namespace detail

namespace {

using detail::Switchboard;

class PortSocket final : public VirtualSocket {
 public:
  explicit PortSocket(std::shared_ptr<Switchboard> board)
      : board_(std::move(board)), port_(board_->make_port()) {}

  ~PortSocket() override {
    flush();
    board_->unbind(*port_);
  }

  absl::Status set_link(const Link& link) override {
    return apply_link(link, port_->outbound, port_->inbound);
  }

  absl::Status rebind(const Address& address) override { return board_->bind(*port_, address); }

  MutableBytes reserve() override { return scratch_; }

  void commit(const Path& path, std::size_t size) override {
    ++port_->counters.datagrams_sent;
    port_->counters.bytes_sent += size;
    port_->outbound.push(now(), path, Bytes(scratch_).first(size));
    if (++unflushed_ == kBatch) flush();
  }

  std::size_t receive(DatagramHandler handler) override {
    return port_->inbound.release(now(), kReceiveLimit, [&](const Path& path, MutableBytes bytes) {
      ++port_->counters.datagrams_received;
      port_->counters.bytes_received += bytes.size();
      handler(path, bytes);
    });
  }

  void flush() override {
    unflushed_ = 0;
    board_->schedule(port_);
    board_->advance_to(now());
  }

  void wait(Instant deadline, Wake wake) override {
    flush();
    if (interrupted_.exchange(false)) return;
    while (true) {
      const Instant end =
          wake == Wake::on_arrival ? std::min(deadline, port_->inbound.next_due()) : deadline;
      const Instant step = std::min(end, board_->next_departure());
      // With nothing on its way, a wait without a deadline could never end.
      if (end <= now() || step == kNever) return;
      board_->advance_to(step);
    }
  }

  void interrupt() override { interrupted_ = true; }
  [[nodiscard]] Instant now() const override { return board_->now(); }
  [[nodiscard]] Instant next_deadline() const override {
    return std::min(port_->outbound.next_due(), port_->inbound.next_due());
  }
  [[nodiscard]] Address local_address() const override { return port_->address; }
  [[nodiscard]] std::string_view backend() const override { return "simulated"; }

  [[nodiscard]] SocketCounters counters() const override {
    SocketCounters counters = port_->counters;
    port_->outbound.add_drops_to(counters);
    port_->inbound.add_drops_to(counters);
    return counters;
  }

 private:
  static constexpr int kBatch = 64;

  std::shared_ptr<Switchboard> board_;
  std::shared_ptr<Switchboard::Port> port_;
  int unflushed_ = 0;
  std::atomic<bool> interrupted_ = false;
  std::array<std::byte, kMaxDatagramBytes> scratch_{};
};

}  // namespace

VirtualNetwork::VirtualNetwork(std::uint64_t seed)
    : switchboard_(std::make_shared<Switchboard>(seed)) {}

absl::StatusOr<std::unique_ptr<VirtualSocket>> VirtualNetwork::open(const Address& address,
                                                                    const Link& link) {
  std::unique_ptr<VirtualSocket> socket = std::make_unique<PortSocket>(switchboard_);
  if (absl::Status status = socket->set_link(link); !status.ok()) return status;
  if (absl::Status status = socket->rebind(address); !status.ok()) return status;
  return socket;
}

absl::StatusOr<std::unique_ptr<VirtualSocket>> VirtualNetwork::open(std::string_view address,
                                                                    const Link& link) {
  const absl::StatusOr<Address> parsed = Address::parse(address);
  if (!parsed.ok()) return parsed.status();
  return open(*parsed, link);
}

void VirtualNetwork::advance(Duration span) { switchboard_->advance_to(now() + span); }

Instant VirtualNetwork::now() const { return switchboard_->now(); }

}  // namespace tickwire
