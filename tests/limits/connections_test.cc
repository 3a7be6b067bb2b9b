// The limits on messages and connections that take too long, or too much memory, for every run.

#include <gtest/gtest.h>

#include "transport/rig.h"

namespace tickwire::testing {
namespace {

TEST(HeavyTransportLimits, TheLongestMessageEachWay) {
  Rig rig({.max_client_message_bytes = 16 << 20, .max_datagrams_per_second = 0});
  Record& client = rig.join({});
  for (Record* end : {&client, &rig.peer()}) {
    EXPECT_FALSE(end->connection->send(kOrdered, Data((16 << 20) + 1)).ok());
    EXPECT_TRUE(end->connection->send(kOrdered, numbered(7, 16 << 20)).ok());
  }
  rig.run(30s);
  EXPECT_EQ(client.serials(kOrdered), std::vector{7U});
  EXPECT_EQ(rig.peer().serials(kOrdered), std::vector{7U});
}

TEST(HeavyTransportLimits, WhatIsQueuedForOneClientAndForAll) {
  Rig rig;
  for (int i = 0; i < 10; ++i) rig.join();
  rig.run(1s);
  const auto mebibytes_taken = [&](std::size_t peer) {
    int taken = 0;
    while (rig.peer(peer).connection->send_or_close(kOrdered, Data((1 << 20) - 64)).ok()) ++taken;
    return taken;
  };
  for (std::size_t peer = 0; peer < 8; ++peer) EXPECT_EQ(mebibytes_taken(peer), 32);
  // The total is reached, and a tenth of it is this one's share.
  EXPECT_EQ(mebibytes_taken(8), 25);
  rig.run(1s);
  EXPECT_EQ(rig.clients[8]->closed.value().code, CloseCode::overflow);
  EXPECT_FALSE(rig.clients[9]->closed);
}

TEST(HeavyTransportLimits, WhatIsUnreadFromOneClientAndInAll) {
  Rig rig({.lanes = {Lane{}}});
  rig.step = 5ms;
  for (int i = 0; i < 257; ++i) rig.join({});
  for (const auto& peer : rig.server.peers) peer->reads = false;
  const auto flood = [&](std::size_t first, std::size_t count) {
    const Data message((32 << 10) - 64);
    rig.run(5s, [&] {
      for (const auto& client : std::span(rig.clients).subspan(first, count)) {
        if (client->connection != nullptr)
          client->connection->send(kOrdered, message).IgnoreError();
      }
    });
    return rig.server.listener->stats();
  };
  const ListenerStats under = flood(0, 255);
  EXPECT_EQ(under.unread_bytes, 255U << 20U);
  EXPECT_EQ(under.overflows, 0U);
  EXPECT_GT(flood(255, 2).overflows, 0U);
}

TEST(HeavyTransportLimits, WhatAClientHasNotRead) {
  Rig rig;
  ClientEnd& client = rig.join({});
  client.reads = false;
  const Data message((32 << 10) - 64);
  rig.run(10s, [&] { rig.peer().connection->send(kOrdered, message).IgnoreError(); });
  EXPECT_EQ(client.connection->stats().unread_bytes, 4U << 20U);
}

TEST(HeavyTransportLimits, TheRateOfSending) {
  for (const std::size_t most : {std::size_t{1'000'000}, ConnectionOptions{}.max_send_rate}) {
    Rig rig({.connection = {.max_send_rate = most}, .max_datagrams_per_second = 0});
    rig.step = 100us;
    ClientEnd& client = rig.join({});
    const Data message(64 << 10);
    const auto bytes_in = [&](Duration span) {
      const std::uint64_t before = client.connection->stats().bytes_received;
      rig.run(span, [&] {
        rig.peer().connection->send(kOrdered, message).IgnoreError();
        client.messages.clear();
      });
      return static_cast<double>(client.connection->stats().bytes_received - before);
    };
    bytes_in(3s);
    EXPECT_NEAR(bytes_in(1s) / static_cast<double>(most), 0.96, 0.05) << most;
  }
}

TEST(HeavyTransportLimits, PendingClientsAndKeyExchanges) {
  Rig rig({.login_timeout = 60s});
  rig.server.accepts = false;
  rig.step = 10ms;
  const auto dial_from = [&](const std::string& ip) {
    EXPECT_TRUE(rig.dial({}, {.login_timeout = 60s}).socket->rebind(address(ip + ":0")).ok());
  };
  const auto stats = [&] { return rig.server.listener->stats(); };
  for (int i = 0; i < 1025; ++i) dial_from("203.0.113.1");
  rig.run(100ms);
  const std::uint64_t before = stats().key_exchanges;
  rig.run(500ms);
  EXPECT_NEAR(static_cast<double>(stats().key_exchanges - before), 600, 32);
  rig.run(1s);
  EXPECT_EQ(stats().pending, 1024U);
  for (int i = 0; i < 513; ++i) dial_from("203.0.113.2");
  rig.run(1s);
  EXPECT_EQ(stats().pending, 1536U);
  // Some addresses share a counter, so it takes more than 512.
  for (int i = 0; i < 600; ++i)
    dial_from("10.0." + std::to_string(i / 200) + "." + std::to_string(i % 200));
  rig.run(1s);
  EXPECT_EQ(stats().pending, 2048U);
}

}  // namespace
}  // namespace tickwire::testing
