// The server's cost in the transport, without sockets: for each of 1,000 clients and each tick, one
// input with its ack comes in and one state datagram goes out.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "tickwire/base/random.h"
#include "transport/dialer.h"
#include "transport/listener.h"

namespace {

using namespace tickwire;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kClients = 1000;
constexpr Duration kTick = std::chrono::microseconds(16'667);

class Batch final : public DatagramSink {
 public:
  MutableBytes reserve() override { return MutableBytes(bytes_).subspan(used_, kMaxDatagramBytes); }
  void commit(const Path& path, std::size_t size) override {
    datagrams.emplace_back(path.remote.port, Bytes(bytes_).subspan(used_, size));
    used_ += size;
  }
  void clear() {
    datagrams.clear();
    used_ = 0;
  }

  /// Each with the port that it goes to, which here is a client's index.
  std::vector<std::pair<std::uint16_t, Bytes>> datagrams;

 private:
  std::vector<std::byte> bytes_ = std::vector<std::byte>(8 * kClients * kMaxDatagramBytes);
  std::size_t used_ = 0;
};

class Bench final : public ListenerEvents, public DialerEvents {
 public:
  explicit Bench(bool aes) {
    listener_ = Listener::create(PrivateKey::development(), {.connection = {.allow_aes = aes}},
                                 SecretSeed::generate(), *this)
                    .value();
    for (std::uint16_t i = 0; i < kClients; ++i) {
      dialers_.push_back(
          Dialer::create({.port = i}, PublicKey::development(), {}, SecretSeed::generate(), *this)
              .value());
    }
    while (peers_.size() < kClients) tick(0, 0);
  }

  /// The median of many ticks, in nanoseconds for each client.
  double measure(std::size_t state_bytes, std::size_t evicted_bytes) {
    std::vector<double> costs(201);
    for (double& cost : costs) cost = to_seconds(tick(state_bytes, evicted_bytes)) * 1e9 / kClients;
    std::ranges::sort(costs);
    return costs[costs.size() / 2];
  }

  /// Nanoseconds to turn away a datagram of random bytes.
  double measure_strays() {
    constexpr int kCount = 1'000'000;
    Random random(1);
    std::array<std::uint64_t, 8> stray{};
    const auto start = Clock::now();
    for (int i = 0; i < kCount; ++i) {
      stray[0] = random.next();
      listener_->receive({}, std::as_bytes(std::span(stray)), now_, down_);
    }
    return to_seconds(Clock::now() - start) * 1e9 / kCount;
  }

 private:
  void on_hello(Connection& connection, const Hello& /*hello*/) override {
    if (listener_->accept(connection, {}).ok()) peers_.push_back(&connection);
  }
  void on_connected(Connection& /*connection*/, Bytes /*welcome*/) override {}
  void on_closed(Connection& /*connection*/, const CloseReason& /*reason*/) override {
    std::abort();
  }

  Duration tick(std::size_t state_bytes, std::size_t evicted_bytes) {
    now_ += kTick;
    up_.clear();
    for (const auto& [port, bytes] : down_.datagrams) dialers_[port]->receive(bytes, now_, up_);
    down_.clear();
    for (const auto& dialer : dialers_) {
      dialer->connection().send_state(Bytes(payload_).first(16), now_, up_);
      dialer->poll(now_, up_);
    }
    evict(evicted_bytes);

    const auto start = Clock::now();
    const auto& arrived = up_.datagrams;
    for (std::size_t i = 0; i < arrived.size(); ++i) {
      if (i + 1 < arrived.size()) listener_->prefetch(arrived[i + 1].second);
      listener_->receive({{.port = arrived[i].first}}, arrived[i].second, now_, down_);
    }
    const auto received = Clock::now();
    evict(evicted_bytes);

    const auto resumed = Clock::now();
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      if (i + 1 < peers_.size()) peers_[i + 1]->prefetch();
      peers_[i]->send_state(Bytes(payload_).first(state_bytes), now_, down_);
    }
    listener_->poll(now_, down_);
    return (received - start) + (Clock::now() - resumed);
  }

  /// Stands in for the game, which pushes the connections out of the caches.
  void evict(std::size_t bytes) {
    for (std::size_t i = 0; i < bytes; i += 64) ++ballast_[i];
  }

  std::unique_ptr<Listener> listener_;
  std::vector<std::unique_ptr<Dialer>> dialers_;
  std::vector<Connection*> peers_;
  Batch up_;
  Batch down_;
  Instant now_{};
  std::array<std::byte, kMaxStateBytes> payload_{};
  std::vector<std::uint8_t> ballast_ = std::vector<std::uint8_t>(64U << 20U);
};

}  // namespace

int main() {
  std::printf("ns per client and tick, after 4 MB and after 64 MB of other memory was touched\n");
  for (const bool aes : {true, false}) {
    Bench bench(aes);
    for (const std::size_t size : {100U, 300U, 500U, 1000U}) {
      std::printf("%-8s %4zu B down: %6.0f %6.0f\n", aes ? "default" : "ChaCha20", size,
                  bench.measure(size, 4U << 20U), bench.measure(size, 64U << 20U));
    }
    if (aes) std::printf("a stray datagram: %.1f ns\n", bench.measure_strays());
  }
}
