// Endpoints on real sockets.

#include <atomic>
#include <thread>

#include "endpoint/rig.h"
#include "io/forwarding_socket.h"
#include "io/resolve.h"
#include "tickwire/base/random.h"
#include "tickwire/io/virtual_network.h"

namespace tickwire::testing {
namespace {

/// Answers each message on a thread of its own, until it is destroyed.
class EchoServer {
 public:
  explicit EchoServer(const ListenOptions& options)
      : server_(MessageServer::listen(options).value()), address(server_->address()) {
    server_->on_message(kOrdered, [](const Channel& from, Bytes bytes) {
      from.send_or_close(kOrdered, bytes).IgnoreError();
    });
    thread_ = std::thread([this] {
      while (!stopping_) server_->poll_until(kNever);
    });
  }
  EchoServer(const EchoServer&) = delete;
  EchoServer& operator=(const EchoServer&) = delete;
  ~EchoServer() { stop(); }

  const MessageServer& stop() {
    if (thread_.joinable()) {
      EXPECT_TRUE(server_->post([this] { stopping_ = true; }));
      thread_.join();
    }
    return *server_;
  }

 private:
  std::unique_ptr<MessageServer> server_;
  bool stopping_ = false;
  std::thread thread_;

 public:
  const Address address;
};

Task<> exchange(Channel channel, int number, absl::Status& outcome) {
  outcome = co_await channel.send(kOrdered, number, seconds(20));
  if (!outcome.ok()) co_return;
  const absl::StatusOr<int> reply = co_await channel.receive<int>(kOrdered, seconds(20));
  outcome = reply.ok() && *reply != number ? absl::DataLossError("wrong echo") : reply.status();
}

absl::Status echo(MessageClient& client, int number = 42) {
  absl::Status outcome;
  EXPECT_TRUE(client.run(exchange(client.channel(), number, outcome)).ok());
  return outcome;
}

TEST(Loopback, EveryLatencyModeAnswers) {
  for (const Latency latency : {Latency::at_tick, Latency::on_arrival, Latency::busy_polling}) {
    const EchoServer server({.listen = "127.0.0.1:0", .latency = latency});
    const auto client = MessageClient::connect({.server = server.address.to_string()}).value();
    EXPECT_EQ(echo(*client), absl::OkStatus());
  }
}

TEST(Loopback, ANameReachesAServerOfEitherFamily) {
  const std::vector<Address> addresses = resolve_all("localhost:0").value();
  for (const Address& address : addresses) {
    if (!open_socket({.listen = address, .backend = Backend::portable}).ok()) continue;
    const EchoServer server({.listen = address.to_string()});
    const std::string name = "localhost:" + std::to_string(server.address.port);
    const auto client = MessageClient::connect({.server = name, .link = Link::wifi()}).value();
    EXPECT_EQ(echo(*client), absl::OkStatus());
    EXPECT_EQ(client->channel().address(), server.address);
  }
}

TEST(Loopback, Ipv6Works) {
  if (!MessageServer::listen({.listen = "[::1]:0"}).ok()) GTEST_SKIP() << "there is no IPv6";
  const EchoServer server({.listen = "[::1]:0"});
  EXPECT_EQ(echo(*MessageClient::connect({.server = server.address.to_string()}).value()),
            absl::OkStatus());
}

TEST(Loopback, ANameThatCannotBeFoundEndsTheAttempt) {
  // A label this long fits in no query, so no name server is asked.
  const auto client = MessageClient::connect({.server = std::string(70, 'x') + ":7777"}).value();
  EXPECT_TRUE(mentions(echo(*client), "cannot find the host"));
}

TEST(Loopback, FaultyOptionsFailAtTheCall) {
  EXPECT_TRUE(mentions(MessageServer::listen({.listen = "0.0.0.0:0"}).status(), "tickwire keygen"));
  EXPECT_TRUE(mentions(MessageClient::connect({.server = "192.0.2.1:1"}).status(), "keygen"));
  const ListenOptions no_places{.listen = "127.0.0.1:0", .transport = {.max_clients = 0}};
  EXPECT_TRUE(mentions(MessageServer::listen(no_places).status(), "max_clients is 0"));
  EXPECT_FALSE(MessageClient::connect({.server = "localhost"}).ok());
  EXPECT_FALSE(MessageClient::connect({.link = Link::both_ways({.loss = 2})}).ok());
  EXPECT_FALSE(
      MessageClient::connect({.server = "localhost:1", .credential = std::string(20'000, 'x')})
          .ok());
  const auto server = MessageServer::listen({.listen = "127.0.0.1:0"}).value();
  EXPECT_TRUE(mentions(server->set_link(Link::mobile()), "link option"));
}

TEST(Loopback, ThePublicAddressMayDifferFromTheBoundOne) {
  const auto listen = [](const char* address) {
    return MessageServer::listen({.listen = "127.0.0.1:0", .public_address = address});
  };
  EXPECT_EQ(listen("play.example:30000").value()->public_address(), "play.example:30000");
  const auto same_port = listen("play.example:0").value();
  EXPECT_EQ(same_port->public_address(),
            "play.example:" + std::to_string(same_port->address().port));
  EXPECT_TRUE(mentions(listen("play.example").status(), "public address"));
  EXPECT_TRUE(mentions(listen("192.0.2.1:7777").status(), "tickwire keygen"));
}

/// Passes everything on, and keeps a copy of what is sent.
class Tap final : public Socket {
 public:
  Tap(const Address& server, std::vector<std::vector<std::byte>>& copies)
      : inner_(open_client_socket(server).value()), copies_(copies) {}

  MutableBytes reserve() override { return reserved_ = inner_->reserve(); }
  void commit(const Path& path, std::size_t size) override {
    const Bytes sent = reserved_.first(size);
    copies_.emplace_back(sent.begin(), sent.end());
    inner_->commit(path, size);
  }
  std::size_t receive(DatagramHandler handler) override { return inner_->receive(handler); }
  void flush() override { inner_->flush(); }
  void wait(Instant deadline, Wake wake) override { inner_->wait(deadline, wake); }
  void interrupt() override { inner_->interrupt(); }
  [[nodiscard]] Instant now() const override { return inner_->now(); }
  [[nodiscard]] Address local_address() const override { return inner_->local_address(); }
  [[nodiscard]] std::string_view backend() const override { return inner_->backend(); }
  [[nodiscard]] SocketCounters counters() const override { return inner_->counters(); }

 private:
  std::unique_ptr<Socket> inner_;
  std::vector<std::vector<std::byte>>& copies_;
  MutableBytes reserved_;
};

/// Sends 50,000 datagrams a second for two seconds: noise, and a client's own, cut or whole.
void send_junk(const Address& server, const std::vector<std::vector<std::byte>>& genuine) {
  const auto socket = open_client_socket(server).value();
  Random random(1);
  const Instant start = socket->now();
  for (int millisecond = 0; millisecond < 2000; ++millisecond) {
    std::this_thread::sleep_until(start + milliseconds(millisecond));
    for (int i = 0; i < 50; ++i) {
      const auto& model = genuine[random.below(static_cast<std::uint32_t>(genuine.size()))];
      const MutableBytes out = socket->reserve();
      std::ranges::copy(model, out.begin());
      auto size = static_cast<std::uint32_t>(model.size());
      if (i % 3 == 0) size = 1 + random.below(size - 1);
      if (i % 3 == 1) {
        size = 1 + random.below(200);
        for (std::byte& byte : out.first(size)) byte = static_cast<std::byte>(random.next());
      }
      socket->commit({server}, size);
    }
    socket->flush();
  }
}

TEST(Loopback, StrayCutAndRepeatedDatagramsDisturbNobody) {
  EchoServer server({.listen = "127.0.0.1:0"});
  const ConnectOptions options{.server = server.address.to_string()};
  std::vector<std::vector<std::byte>> copies;
  const auto client =
      MessageClient::connect(options, std::make_unique<Tap>(server.address, copies)).value();
  for (int i = 0; i < 5; ++i) ASSERT_EQ(echo(*client, i), absl::OkStatus());

  std::atomic<bool> over = false;
  const std::jthread junk([&over, address = server.address, genuine = copies] {
    send_junk(address, genuine);
    over = true;
  });
  std::unique_ptr<MessageClient> newcomer;
  for (int number = 100; !over || !newcomer; ++number) {
    ASSERT_EQ(echo(*client, number), absl::OkStatus());
    std::this_thread::sleep_for(milliseconds(5));
    if (number != 120) continue;
    newcomer = MessageClient::connect(options).value();
    ASSERT_EQ(echo(*newcomer), absl::OkStatus());
  }

  const MessageServer& stopped = server.stop();
  ASSERT_EQ(stopped.clients().size(), 2U);
  EXPECT_EQ(stopped.stats().logins.admitted, 2U);
  EXPECT_GT(stopped.stats().transport.strays, 10'000U);
  const Channel& target = stopped.clients()[0];
  EXPECT_EQ(target.address().port, client->socket().local_address().port);
  EXPECT_GT(target.stats().datagrams_rejected, 10'000U);
  EXPECT_EQ(target.stats().datagrams_rate_limited, 0U);
}

TEST(CallersSocket, ADatagramOverTheLimitIsAStray) {
  class Careless final : public ForwardingSocket<> {
   public:
    using ForwardingSocket::ForwardingSocket;
    std::size_t receive(DatagramHandler handler) override {
      std::vector<std::byte> jumbo(9000);
      handler({}, jumbo);
      return 1;
    }
  };
  VirtualNetwork network;
  auto socket = std::make_unique<Careless>(network.open(*Address::parse("127.0.0.1:7777")).value());
  const auto server = MessageServer::listen({}, std::move(socket)).value();
  server->poll();
  EXPECT_EQ(server->stats().transport.strays, 1U);
}

}  // namespace
}  // namespace tickwire::testing
