// Limits of docs/limits.md on messages and connections, just under and just over.

#include <gtest/gtest.h>

#include "transport/rig.h"
#include "transport/session.h"

namespace tickwire::transport {

/// Sealing 2^32 datagrams would take far too long, so this starts two idle ends' counters near
/// that.
struct PacketSkip {
  static void to(std::uint64_t packet, Connection& sender, Connection& receiver) {
    const AckWindow all{PacketNumber{packet}, ~std::uint64_t{0}};
    Congestion& counter = static_cast<Session&>(sender).congestion_;
    counter.last_sent_ = counter.skip_through_ = packet;
    counter.acked_.merge(all);
    static_cast<Session&>(receiver).seen_.merge(all);
    static_cast<Session&>(receiver).taken_.merge(all);
  }
};

}  // namespace tickwire::transport

namespace tickwire::testing {
namespace {

TEST(TransportLimits, DatagramsSealedOnOneConnection) {
  for (const bool upstream : {false, true}) {
    Rig rig;
    Record& client = rig.join();
    rig.run(500ms);
    Record& sender = upstream ? client : rig.peer();
    const Record& receiver = upstream ? rig.peer() : client;
    transport::PacketSkip::to((std::uint64_t{1} << 32U) - 100, *sender.connection,
                              *receiver.connection);
    std::uint32_t sent = 0;
    for (; sent < 200 && sender.connection->send(kOrdered, numbered(sent)).ok(); rig.run(10ms))
      ++sent;
    rig.run(1s);
    EXPECT_NEAR(sent, 100, 1);
    EXPECT_EQ(receiver.messages.size(), sent);
    EXPECT_EQ(sender.closed.value().text, "the connection has used its keys up; connect again");
    EXPECT_EQ(receiver.closed.value().text, sender.closed.value().text);
  }
}

TEST(TransportLimits, TheEndsOfTheOptionsRanges) {
  const auto takes = [](const ListenerOptions& options) {
    ServerEnd events;
    return Listener::create(PrivateKey::development(), options, seed(1), events).ok();
  };
  for (const std::size_t over : {0U, 1U}) {
    EXPECT_EQ(takes({.lanes = std::vector<Lane>(16 + over)}), over == 0);
    EXPECT_EQ(takes({.max_clients = 4'194'304 + over}), over == 0);
    EXPECT_EQ(takes({.max_client_message_bytes = (16 << 20) + over}), over == 0);
    EXPECT_EQ(takes({.login_timeout = (365 * 24h) + Duration(over)}), over == 0);
  }
}

TEST(TransportLimits, TheLongestOfEachKindArrives) {
  Rig rig;
  rig.server.welcome = Data(1 << 20);
  const ClientEnd& client = rig.join({}, {.credential = Data(16 << 10)});
  EXPECT_EQ(rig.peer().credential.size(), 16U << 10U);
  EXPECT_EQ(client.greeting.size(), 1U << 20U);
  for (const LaneId lane : {kUnreliable, kLatest}) {
    EXPECT_FALSE(rig.peer().connection->send(lane, Data((64 << 10) + 1)).ok());
    EXPECT_TRUE(rig.peer().connection->send(lane, numbered(7, 64 << 10)).ok());
    rig.run(500ms);
    EXPECT_EQ(client.serials(lane), std::vector{7U});
  }
  rig.peer().connection->close({CloseCode::kicked, std::string(1001, 'x')});
  rig.server.welcome.emplace_back();
  const ClientEnd& unwelcome = rig.dial();
  rig.run(500ms);
  EXPECT_EQ(client.closed.value().text, std::string(1000, 'x'));
  EXPECT_NE(unwelcome.closed.value().text.find("the limit is 1048576"), std::string::npos);
}

TEST(TransportLimits, WhatWaitsToLeaveOnALane) {
  Rig rig;
  Connection& connection = *rig.join().connection;
  for (int i = 0; i < 256; ++i) ASSERT_TRUE(connection.send(kOrdered, Data(1024 - 64)).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(connection.send(kOrdered, {})));
}

TEST(TransportLimits, DatagramsFromOneClient) {
  Rig rig;
  ClientEnd& client = rig.join({});
  const auto dropped_of = [&](int each_millisecond, Duration span) {
    rig.run(span, [&] {
      for (int i = 0; i < each_millisecond; ++i)
        client.connection->send_state({}, rig.now(), client);
    });
    return rig.peer().connection->stats().datagrams_rate_limited;
  };
  EXPECT_EQ(dropped_of(5, 1500ms), 0U);
  // The burst is a second's worth.
  EXPECT_EQ(dropped_of(10, 980ms), 0U);
  EXPECT_GT(dropped_of(10, 40ms), 0U);
}

TEST(TransportLimits, TheTimeToLogIn) {
  for (const bool clients_own : {false, true}) {
    Rig rig(clients_own ? ListenerOptions{.login_timeout = 60s} : ListenerOptions{});
    rig.server.accepts = false;
    const ClientEnd& client = rig.dial({});
    rig.run(clients_own ? 14'900ms : 9900ms);
    EXPECT_FALSE(client.closed);
    rig.run(200ms);
    EXPECT_EQ(client.closed.value().code, CloseCode::timed_out);
  }
}

TEST(TransportLimits, TheWaitForTheFirstSealedDatagram) {
  Rig rig;
  ClientEnd& client = rig.dial();
  rig.run(10ms);
  client.frozen = true;
  rig.run(4900ms);
  EXPECT_EQ(rig.server.listener->stats().pending, 1U);
  rig.run(300ms);
  EXPECT_EQ(rig.server.listener->stats().pending, 0U);
}

TEST(TransportLimits, ASimulatedLink) {
  EXPECT_TRUE((LinkConditions{.delay = 1h, .queue_bytes = 64 << 20}.validate().ok()));
  EXPECT_FALSE(LinkConditions{.delay = 1h + 1ms}.validate().ok());
  EXPECT_FALSE(LinkConditions{.queue_bytes = (64 << 20) + 1}.validate().ok());
}

}  // namespace
}  // namespace tickwire::testing
