#include "shard/host_links.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/mpsc_queue.h"
#include "io/forwarding_socket.h"
#include "shard/bell.h"
#include "transport/listener.h"

namespace tickwire::shard {
namespace {

constexpr std::size_t kMaxHosts = 16;
constexpr std::size_t kHeldDatagrams = 1024;

/// Where a host's address holds its place among the hosts, and a count that sets it apart from
/// those that had the place before.
constexpr std::size_t kPlaceOctet = 15;
constexpr std::size_t kSerialOctet = 14;

/// One direction's datagrams. It takes no memory until it is opened.
class HostQueue {
 public:
  /// For one thread at a time.
  void open() {
    if (!owned_) owned_ = std::make_unique<MpscQueue<Held>>(kHeldDatagrams);
    queue_.store(owned_.get(), std::memory_order_release);
  }

  void push(const Address& from, Bytes bytes) {
    MpscQueue<Held>* const queue = queue_.load(std::memory_order_acquire);
    Held held{.from = from, .size = bytes.size()};
    std::ranges::copy(bytes, held.bytes.begin());
    if (queue == nullptr || !queue->try_push(std::move(held))) ++dropped_;
  }

  std::size_t deliver(DatagramHandler handler) {
    MpscQueue<Held>* const queue = queue_.load(std::memory_order_acquire);
    std::size_t taken = 0;
    for (; queue != nullptr && taken < kHeldDatagrams; ++taken) {
      std::optional<Held> held = queue->try_pop();
      if (!held) break;
      handler({.remote = held->from}, MutableBytes(held->bytes).first(held->size));
    }
    return taken;
  }

  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  struct Held {
    Address from;
    std::size_t size = 0;
    std::array<std::byte, kMaxDatagramBytes> bytes{};
  };

  std::unique_ptr<MpscQueue<Held>> owned_;
  std::atomic<MpscQueue<Held>*> queue_ = nullptr;
  std::atomic<std::uint64_t> dropped_ = 0;
};

struct ShardEnd {
  HostQueue arrivals;
  Bell bell;
};

struct HostEnd {
  void raise(bool HostEnd::* flag) {
    {
      const std::scoped_lock lock(mutex);
      this->*flag = true;
    }
    changed.notify_one();
  }

  HostQueue arrivals;
  std::atomic<bool> taken = false;
  std::mutex mutex;
  std::condition_variable changed;
  bool arrived = false;
  bool interrupted = false;
};

}  // namespace

struct HostLinks::Wiring {
  explicit Wiring(std::size_t count) : shards(count) {}

  const Address server = *Address::parse(kServerAddress);
  std::vector<ShardEnd> shards;
  std::array<HostEnd, kMaxHosts> hosts;
  std::mutex opening;
  std::uint8_t serial = 0;
};

namespace {

using Wiring = HostLinks::Wiring;

class ExtendedSocket final : public ForwardingSocket<> {
 public:
  ExtendedSocket(std::unique_ptr<Socket> socket, std::shared_ptr<Wiring> wiring, std::size_t shard)
      : ForwardingSocket(std::move(socket)),
        wiring_(std::move(wiring)),
        own_(wiring_->shards[shard]) {
    own_.bell.attach(inner());
  }

  ~ExtendedSocket() override {
    wake_hosts();
    own_.bell.detach();
  }

  MutableBytes reserve() override { return reserved_ = inner().reserve(); }

  void commit(const Path& path, std::size_t size) override {
    if (path.remote.port != 0) [[likely]] {
      return inner().commit(path, size);
    }
    if (!path.remote.ip.is_loopback()) return;
    const std::size_t place = path.remote.ip.octets[kPlaceOctet] % kMaxHosts;
    wiring_->hosts[place].arrivals.push(wiring_->server, reserved_.first(size));
    to_wake_ |= 1U << place;
  }

  std::size_t receive(DatagramHandler handler) override {
    const std::size_t from_hosts = own_.arrivals.deliver(handler);
    return from_hosts + inner().receive(handler);
  }

  void flush() override {
    wake_hosts();
    inner().flush();
  }

  void wait(Instant deadline, Wake wake) override {
    wake_hosts();
    inner().wait(deadline, wake);
  }

  Instant prepare_wait(Instant deadline, Wake wake) override {
    wake_hosts();
    return inner().prepare_wait(deadline, wake);
  }

  [[nodiscard]] SocketCounters counters() const override {
    SocketCounters counters = inner().counters();
    counters.dropped_receive_full += own_.arrivals.dropped();
    return counters;
  }

 private:
  void wake_hosts() {
    for (; to_wake_ != 0; to_wake_ &= to_wake_ - 1) {
      wiring_->hosts[static_cast<std::size_t>(std::countr_zero(to_wake_))].raise(&HostEnd::arrived);
    }
  }

  MutableBytes reserved_;
  std::uint32_t to_wake_ = 0;
  std::shared_ptr<Wiring> wiring_;
  ShardEnd& own_;
};

class HostSocket final : public Socket {
 public:
  HostSocket(std::shared_ptr<Wiring> wiring, HostEnd& own, const Address& address)
      : wiring_(std::move(wiring)), own_(own), address_(address) {}

  ~HostSocket() override {
    flush();
    own_.taken = false;
  }

  MutableBytes reserve() override { return scratch_; }

  void commit(const Path& /*path*/, std::size_t size) override {
    const auto named = static_cast<std::size_t>(scratch_[kShardByteOffset]);
    ShardEnd& shard = wiring_->shards[named < wiring_->shards.size() ? named : 0];
    if (&shard != to_wake_) flush();
    to_wake_ = &shard;
    shard.arrivals.push(address_, Bytes(scratch_).first(size));
    ++counters_.datagrams_sent;
    counters_.bytes_sent += size;
  }

  std::size_t receive(DatagramHandler handler) override {
    return own_.arrivals.deliver([&](const Path& path, MutableBytes bytes) {
      ++counters_.datagrams_received;
      counters_.bytes_received += bytes.size();
      handler(path, bytes);
    });
  }

  void flush() override {
    if (to_wake_ != nullptr) std::exchange(to_wake_, nullptr)->bell.ring();
  }

  void wait(Instant deadline, Wake wake) override {
    flush();
    std::unique_lock lock(own_.mutex);
    own_.changed.wait_until(lock, std::min(deadline, now() + std::chrono::hours(1)), [&] {
      return own_.interrupted || (own_.arrived && wake == Wake::on_arrival);
    });
    own_.arrived = own_.interrupted = false;
  }

  void interrupt() override { own_.raise(&HostEnd::interrupted); }
  [[nodiscard]] Instant now() const override { return std::chrono::steady_clock::now(); }
  [[nodiscard]] Address local_address() const override { return address_; }
  [[nodiscard]] std::string_view backend() const override { return "memory"; }
  [[nodiscard]] SocketCounters counters() const override {
    SocketCounters counters = counters_;
    counters.dropped_receive_full = own_.arrivals.dropped() - dropped_before_;
    return counters;
  }

 private:
  std::shared_ptr<Wiring> wiring_;
  HostEnd& own_;
  Address address_;
  ShardEnd* to_wake_ = nullptr;
  SocketCounters counters_;
  std::uint64_t dropped_before_ = own_.arrivals.dropped();
  std::array<std::byte, kMaxDatagramBytes> scratch_{};
};

}  // namespace

HostLinks::HostLinks(std::size_t shards) : wiring_(std::make_shared<Wiring>(shards)) {}

std::unique_ptr<Socket> HostLinks::extend(std::unique_ptr<Socket> socket, std::size_t shard) const {
  return std::make_unique<ExtendedSocket>(std::move(socket), wiring_, shard);
}

absl::StatusOr<std::unique_ptr<Socket>> HostLinks::open() const {
  const std::scoped_lock lock(wiring_->opening);
  for (std::size_t place = 0; place < kMaxHosts; ++place) {
    HostEnd& host = wiring_->hosts[place];
    if (host.taken.exchange(true)) continue;
    for (ShardEnd& shard : wiring_->shards) shard.arrivals.open();
    host.arrivals.open();
    Address address{.ip = wiring_->server.ip};
    address.ip.octets[kPlaceOctet] = static_cast<std::uint8_t>(place);
    address.ip.octets[kSerialOctet] = ++wiring_->serial;
    return std::make_unique<HostSocket>(wiring_, host, address);
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "all ", kMaxHosts, " host links are in use: destroy a host's client, or connect over UDP"));
}

}  // namespace tickwire::shard
