#include "tickwire/io/link.h"

#include <algorithm>
#include <cmath>

#include "io/helpers.h"
#include "tickwire/io/virtual_network.h"

namespace tickwire {
namespace {

using namespace std::chrono_literals;

/// Where the conditions apply on the way from `from` to `to`.
enum class Place : std::uint8_t { virtual_out, virtual_in, wrapped_out, wrapped_in };

struct Pair {
  explicit Pair(Place where, std::uint64_t seed = 1) : place(where), network(seed) {
    from = network.open(at("192.0.2.1:1")).value();
    to = network.open(at("192.0.2.2:2")).value();
    if (place == Place::wrapped_out) from = simulate_link(std::move(from), {}, seed).value();
    if (place == Place::wrapped_in) to = simulate_link(std::move(to), {}, seed).value();
  }

  void set(const LinkConditions& conditions) const {
    const bool outbound = place == Place::virtual_out || place == Place::wrapped_out;
    ASSERT_TRUE((outbound ? from->set_link({.outbound = conditions})
                          : to->set_link({.inbound = conditions}))
                    .ok());
  }

  /// Returns what arrives while `span` passes in steps of a millisecond.
  Texts run(Duration span) {
    Texts all = take(*to);
    for (; span > 0ms; span -= 1ms) {
      network.advance(1ms);
      from->flush();
      for (const std::string& text : take(*to)) all.push_back(text);
    }
    return all;
  }

  /// Sends the numbers below `count`, one a millisecond, and returns them as they arrive.
  std::vector<int> stream(int count) {
    std::vector<int> numbers;
    for (int i = 0; i <= count; ++i) {
      if (i < count) send(*from, *to, std::to_string(i));
      for (const std::string& text : run(i < count ? 1ms : 300ms)) {
        numbers.push_back(std::stoi(text));
      }
    }
    return numbers;
  }

  [[nodiscard]] std::uint64_t total(std::uint64_t SocketCounters::* counter) const {
    return from->counters().*counter + to->counters().*counter;
  }

  Place place;
  VirtualNetwork network;
  std::unique_ptr<SimulatedSocket> from;
  std::unique_ptr<SimulatedSocket> to;
};

class SimulatedLink : public testing::TestWithParam<Place> {
 protected:
  Pair pair{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Everywhere, SimulatedLink,
                         testing::Values(Place::virtual_out, Place::virtual_in, Place::wrapped_out,
                                         Place::wrapped_in));

TEST_P(SimulatedLink, DelaysByExactlyTheDelay) {
  pair.set({.delay = 30ms});
  send(*pair.from, *pair.to, "late");
  EXPECT_EQ(pair.run(29ms), Texts{});
  EXPECT_EQ(std::min(pair.from->next_deadline(), pair.to->next_deadline()), Instant{30ms});
  EXPECT_EQ(pair.run(1ms), Texts{"late"});
}

TEST_P(SimulatedLink, LeavesTheOtherDirectionAlone) {
  pair.set({.outage = true});
  send(*pair.to, *pair.from, "back");
  EXPECT_EQ(take(*pair.from), Texts{"back"});
}

TEST_P(SimulatedLink, JitterSpreadsArrivalsAndKeepsTheirOrder) {
  pair.set({.delay = 10ms, .jitter = 20ms});
  std::size_t early = 0;
  for (int i = 0; i < 200; ++i) {
    send(*pair.from, *pair.to, "x");
    ASSERT_EQ(pair.run(9ms).size(), 0U);
    const std::size_t in_first_half = pair.run(11ms).size();
    ASSERT_EQ(in_first_half + pair.run(10ms).size(), 1U);
    early += in_first_half;
  }
  EXPECT_NEAR(static_cast<double>(early), 100, 30);
  const std::vector<int> numbers = pair.stream(500);
  EXPECT_EQ(numbers.size(), 500U);
  EXPECT_TRUE(std::ranges::is_sorted(numbers));
}

TEST_P(SimulatedLink, LosesItsShareAndCountsIt) {
  pair.set({.loss = 0.2});
  const std::size_t arrived = pair.stream(5000).size();
  EXPECT_NEAR(static_cast<double>(arrived), 4000, 120);
  EXPECT_EQ(pair.total(&SocketCounters::dropped_link_loss), 5000 - arrived);
}

TEST_P(SimulatedLink, DuplicatesItsShare) {
  pair.set({.duplication = 0.1});
  EXPECT_NEAR(static_cast<double>(pair.stream(5000).size()), 5500, 90);
}

TEST_P(SimulatedLink, ReordersItsShareAndLosesNone) {
  pair.set({.reordering = 0.1});
  const std::vector<int> numbers = pair.stream(5000);
  int overtaken = 0;
  int newest = -1;
  for (const int number : numbers) {
    overtaken += number < newest ? 1 : 0;
    newest = std::max(newest, number);
  }
  EXPECT_EQ(numbers.size(), 5000U);
  EXPECT_NEAR(overtaken, 490, 90);
}

TEST_P(SimulatedLink, AnOutageTakesOnlyWhatEntersDuringIt) {
  for (const auto& [text, outage] : {std::pair{"before", false}, {"in", true}, {"after", false}}) {
    pair.set({.delay = 10ms, .outage = outage});
    send(*pair.from, *pair.to, text);
    pair.run(1ms);
  }
  EXPECT_EQ(pair.run(20ms), (Texts{"before", "after"}));
}

TEST_P(SimulatedLink, ARateLimitPacesAndDropsTheTail) {
  pair.set({.bits_per_second = 800'000, .queue_bytes = 5000});
  // With headers each is 1,000 bytes, and takes 10 ms.
  for (char c = 'a'; c < 'i'; ++c) send(*pair.from, *pair.to, std::string(972, c));
  for (char c = 'a'; c < 'f'; ++c) EXPECT_EQ(pair.run(10ms), Texts{std::string(972, c)});
  EXPECT_EQ(pair.run(100ms), Texts{});
  EXPECT_EQ(pair.total(&SocketCounters::dropped_link_queue), 3U);
}

TEST_P(SimulatedLink, LosesWhatExceedsItsSize) {
  pair.set({.max_datagram_bytes = 4});
  send(*pair.from, *pair.to, "12345");
  send(*pair.from, *pair.to, "1234");
  EXPECT_EQ(pair.run(0ms), Texts{"1234"});
}

TEST_P(SimulatedLink, TheSeedDecidesTheRun) {
  const auto run = [](std::uint64_t seed) {
    Pair seeded(GetParam(), seed);
    seeded.set(Link::mobile().inbound);
    return seeded.stream(500);
  };
  EXPECT_EQ(run(7), run(7));
  EXPECT_NE(run(7), run(8));
}

TEST_P(SimulatedLink, WhatAClosedSocketSentStillArrives) {
  pair.set({.delay = 10ms});
  put(*pair.from, {pair.to->local_address()}, "goodbye");
  pair.from.reset();
  EXPECT_EQ(await(*pair.to, 1), Texts{"goodbye"});
}

TEST(LinkConditions, RefusesValuesOutOfRange) {
  EXPECT_TRUE(mentions(LinkConditions{.loss = 20}.validate(), "loss is 20"));
  EXPECT_TRUE(mentions(LinkConditions{.reordering = std::nan("")}.validate(), "reordering"));
  EXPECT_TRUE(mentions(LinkConditions{.jitter = -1s}.validate(), "jitter is -1 s"));
  EXPECT_TRUE(mentions(LinkConditions{.queue_bytes = SIZE_MAX}.validate(), "queue_bytes"));
  EXPECT_TRUE(mentions(LinkConditions{.max_datagram_bytes = 0}.validate(), "max_datagram_bytes"));
  EXPECT_TRUE(
      mentions(VirtualNetwork().open(Address{}, {.inbound = {.loss = -1}}).status(), "loss"));
  EXPECT_TRUE(mentions(Link::preset("dialup").status(), "wifi or mobile"));
  for (const char* name : {"perfect", "wifi", "mobile"}) {
    EXPECT_TRUE(Link::preset(name).value().validate().ok());
  }
}

TEST(VirtualNetwork, HoldsABoundedNumberAndHandsOverABoundedNumber) {
  Pair pair(Place::virtual_in);
  for (std::size_t i = 0; i < SimulatedSocket::kMaxHeld + 5; ++i) send(*pair.from, *pair.to, "x");
  EXPECT_EQ(pair.to->counters().dropped_link_queue, 5U);
  EXPECT_EQ(take(*pair.to).size(), Socket::kReceiveLimit);
}

TEST(VirtualNetwork, WaitingAdvancesTime) {
  Pair pair(Place::virtual_out);
  pair.set({.delay = 10ms});
  send(*pair.from, *pair.to, "x");
  pair.to->wait(kNever, Wake::on_arrival);
  EXPECT_EQ(pair.network.now(), Instant{10ms});
  pair.to->wait(Instant{25ms}, Wake::at_deadline);
  EXPECT_EQ(pair.from->now(), Instant{25ms});
  pair.to->interrupt();
  pair.to->wait(Instant{1s}, Wake::at_deadline);
  pair.from->wait(kNever, Wake::on_arrival);
  EXPECT_EQ(pair.network.now(), Instant{25ms});
}

TEST(VirtualNetwork, ASocketCanChangeItsPortInMidStream) {
  VirtualNetwork network;
  const auto server = network.open(at("192.0.2.1:7777")).value();
  const auto client = network.open(at("192.0.2.2:0")).value();
  const Address old_address = client->local_address();
  EXPECT_TRUE(mentions(client->rebind(server->local_address()), "in use"));
  ASSERT_TRUE(client->rebind(at("192.0.2.2:0")).ok());

  Path path;
  send(*client, *server, "moved");
  await(*server, 1, &path);
  EXPECT_NE(path.remote, old_address);
  put(*server, {old_address}, "old");
  put(*server, path, "new");
  server->flush();
  EXPECT_EQ(take(*client), Texts{"new"});
  EXPECT_EQ(server->counters().dropped_unreachable, 1U);
}

TEST(VirtualNetwork, AWildcardRepliesFromTheAddressThatWasCalled) {
  VirtualNetwork network;
  const auto server = network.open(at("0.0.0.0:7777")).value();
  const auto client = network.open(at("192.0.2.2:0")).value();
  Path path;
  put(*client, {at("192.0.2.9:7777")}, "hello");
  client->flush();
  await(*server, 1, &path);
  put(*server, path, "reply");
  server->flush();
  await(*client, 1, &path);
  EXPECT_EQ(path.remote, at("192.0.2.9:7777"));
}

}  // namespace
}  // namespace tickwire
