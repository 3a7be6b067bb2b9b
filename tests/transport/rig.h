#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tickwire/io/virtual_network.h"
#include "transport/dialer.h"
#include "transport/listener.h"

namespace tickwire::testing {

using namespace std::chrono_literals;
using Data = std::vector<std::byte>;

inline constexpr LaneId kOrdered{0};
inline constexpr LaneId kUnordered{1};
inline constexpr LaneId kUnreliable{2};
inline constexpr LaneId kLatest{3};

Data bytes_of(std::string_view text);
std::string text(Bytes bytes);
/// At least 4 bytes: `serial`, then a pattern that depends on it.
Data numbered(std::uint32_t serial, std::size_t size = 4);
/// The serial of bytes from `numbered`, or `UINT32_MAX` if they are damaged.
std::uint32_t serial_of(Bytes bytes);
Address address(std::string_view text);
SecretSeed seed(std::uint64_t number);
/// A round trip of 100 ms.
Link link(double loss = 0);

/// What one end of a connection has been told.
struct Record {
  Connection* connection = nullptr;
  /// The hello's application bytes, or the welcome.
  std::string greeting;
  std::string credential;
  bool reads = true;
  bool takes_state = true;
  std::vector<Message> messages;
  std::vector<std::pair<PacketNumber, Data>> states;
  std::vector<AckWindow> acks;
  int writable = 0;
  int suspended = 0;
  int resumed = 0;
  std::optional<CloseReason> closed;

  void read();
  [[nodiscard]] std::vector<std::uint32_t> serials(LaneId lane) const;
  [[nodiscard]] bool acked(PacketNumber packet) const;
};

/// A socket whose outgoing datagrams a test can watch and drop.
class Tap : public DatagramSink {
 public:
  MutableBytes reserve() override { return reserved_ = socket->reserve(); }
  void commit(const Path& path, std::size_t size) override;

  std::unique_ptr<VirtualSocket> socket;
  /// Returns whether the datagram goes on.
  std::function<bool(const Path&, Bytes)> filter;
  /// An end with a period receives and polls only that often, as a game does once a tick.
  Duration period{};
  Instant next_turn{};

 private:
  MutableBytes reserved_;
};

template <typename Events>
class Recorder : public Events {
 public:
  virtual Record& record(Connection& connection) = 0;

  bool on_state(Connection& connection, PacketNumber packet, Bytes payload) override {
    record(connection).states.emplace_back(packet, Data(payload.begin(), payload.end()));
    return record(connection).takes_state;
  }
  void on_ack(Connection& connection, AckWindow window) override {
    record(connection).acks.push_back(window);
  }
  void on_readable(Connection& connection) override {
    if (record(connection).reads) record(connection).read();
  }
  void on_writable(Connection& connection, LaneId /*lane*/) override {
    ++record(connection).writable;
  }
  void on_suspended(Connection& connection) override { ++record(connection).suspended; }
  void on_resumed(Connection& connection) override { ++record(connection).resumed; }
  void on_closed(Connection& connection, const CloseReason& reason) override {
    record(connection).closed = reason;
    record(connection).connection = nullptr;
  }
};

class ServerEnd final : public Tap, public Recorder<ListenerEvents> {
 public:
  Record& record(Connection& connection) override { return *peers[connection.user_index]; }
  /// Accepts, with the credential as the user, unless `accepts` is off.
  void on_hello(Connection& connection, const Hello& hello) override;

  std::unique_ptr<Listener> listener;
  std::vector<std::unique_ptr<Record>> peers;
  bool accepts = true;
  Data welcome = bytes_of("welcome");
};

class ClientEnd final : public Tap, public Recorder<DialerEvents>, public Record {
 public:
  Record& record(Connection& /*connection*/) override { return *this; }
  void on_connected(Connection& opened, Bytes welcome) override;

  std::unique_ptr<Dialer> dialer;
  /// A frozen client does nothing at all, like one that crashed.
  bool frozen = false;
};

/// A server and its clients in virtual time. An end is polled only when its deadline has come, so
/// every test also checks the deadlines.
class Rig {
 public:
  explicit Rig(ListenerOptions options = {}, std::uint64_t run_seed = 1);

  ClientEnd& dial(const Link& conditions = link(), DialerOptions options = {},
                  const PublicKey& key = PublicKey::development());
  /// Dials, and runs until the client is connected. Throws if it never is.
  ClientEnd& join(const Link& conditions = link(), DialerOptions options = {});
  /// The server's record of its nth hello.
  Record& peer(std::size_t index = 0) { return *server.peers.at(index); }

  /// `each_step` runs after the ends have received and before they are polled.
  void run(Duration span, const std::function<void()>& each_step = {});
  bool run_until(const std::function<bool()>& done, Duration limit,
                 const std::function<void()>& each_step = {});
  [[nodiscard]] Instant now() const { return network.now(); }
  /// Whether this step is a turn of an end that has a period.
  [[nodiscard]] bool is_turn(const Tap& end) const { return end.next_turn <= now(); }

  VirtualNetwork network;
  Duration step = 1ms;
  ServerEnd server;
  std::vector<std::unique_ptr<ClientEnd>> clients;

 private:
  void advance(const std::function<void()>& each_step);

  std::uint64_t next_seed_;
};

void set_link(Tap& end, const Link& conditions);
void set_outage(Tap& end);

}  // namespace tickwire::testing
