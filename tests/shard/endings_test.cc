// Rooms that close and servers that stop while something is on its way, and exceptions.

#include "shard/venue.h"

namespace tickwire::venue {
namespace {

using Endings = Venue;

TEST_F(Endings, AStopEndsAtItsDeadlineThoughRoomsNeverCeaseToCallEachOther) {
  options.shutdown_timeout = 1s;
  for (const int shard : {0, 1}) {
    Room& room = open(std::to_string(shard), shard, {.shard = shard});
    room.start([&room]() -> Task<> {
      while (true) {
        Answer<> asked = room.rooms().call(room.name(), [](Room&) {});
        const absl::Status status = co_await asked;
        if (!status.ok()) co_return;
      }
    });
  }
  run(20ms);
  server->hub().stop(absl::OkStatus());
  run(3s);
  EXPECT_TRUE(server->hub().ended());
  EXPECT_TRUE(says(server->hub().cause(), "calling each other")) << server->hub().cause();
}

TEST_F(Endings, AFaultOfAShardItselfStopsTheServerInOrder) {
  open("hall", 1, {.listed = true, .shard = 0});
  const Client& client = join({.room = "hall"});
  server->hub().mailbox(0).post([](shard::Shard&) { throw std::runtime_error("no memory"); });
  Answer<int> behind = server->rooms().call("hall", [](Room& room) { return sign_of(room); });
  run(1s);
  EXPECT_EQ(behind.wait({}).value_or(0), 1);
  EXPECT_EQ(events, (Log{"join hall", "leave hall"}));
  EXPECT_FALSE(client.status().ok());
  EXPECT_TRUE(server->hub().ended());
  EXPECT_TRUE(says(server->hub().cause(), "no memory"));
}

TEST_F(Endings, AnExceptionIsReportedThoughNobodyTakesItsAnswer) {
  serve();
  server->rooms().create("broken", [](Room&) { throw std::runtime_error("no level"); });
  run(20ms);
  server->rooms().create("saving",
                         [](Room&) { blocking([] { throw std::runtime_error("no disk"); }); });
  run(20ms);
  ASSERT_EQ(reports.size(), 2U);
  EXPECT_TRUE(reports[0].starts_with(R"(room "broken" failed)")) << reports[0];
  EXPECT_NE(reports[1].find("no disk"), std::string::npos) << reports[1];
}

TEST_F(Endings, ACloseIsAnsweredOnlyOnceAllThatTheGameHeldHasGone) {
  serve();
  std::optional<Answer<>> closed;
  std::optional<bool> answered_first;
  std::shared_ptr<void> held(nullptr, [&](void*) { answered_first = closed->ready(); });
  server->rooms().create("brief", [own = std::move(held)](Room&) {});
  closed.emplace(server->rooms().close("brief"));
  run(100ms);
  EXPECT_EQ(closed->wait({}), absl::OkStatus());
  EXPECT_EQ(answered_first, false);
}

TEST_F(Endings, ARoomThatClosesWhenEmptyWaitsForALoginThatIsOnItsWay) {
  int built = 0;
  options.plan_room = [&](const Admission&) {
    return RoomPlan{[&](World& world) { put_up_sign(world, ++built); },
                    {.empty_timeout = 0s, .shard = 0}};
  };
  serve();
  // A shard that takes its turn seldom is late with its logins, and with those handed to it.
  const auto limp = [&] {
    for (int step = 0; step < 10; ++step) {
      stalled = 6;
      run(60ms);
      stalled = 0;
      run(4ms);
    }
  };
  for (int login = 1; login <= 3; ++login) {
    Client& client = dial({.credential = "ada@brief"});
    limp();
    EXPECT_EQ(sign_of(client), login) << client.status();
    client.close();
    run(1500ms);
    EXPECT_TRUE(server->rooms().list().empty());
  }

  open("old", 9, {.empty_timeout = 3s});
  run(2900ms);
  ASSERT_NE(server->hub().directory.expect("old", network.now()), nullptr);
  run(500ms);
  EXPECT_EQ(server->rooms().list().size(), 1U);
  run(1s);
  EXPECT_TRUE(server->rooms().list().empty());
}

TEST(Guestbook, FindsAUserWhicheverOfTwoLoginsWasWrittenInLast) {
  shard::Guestbook book(1, 1000, [](shard::ShardIndex) {});
  const shard::Guestbook::Entry winner(book, PeerId{1}, "ada");
  {
    const shard::Guestbook::Entry replaced(book, PeerId{2}, "ada");
  }
  EXPECT_TRUE(book.send("ada", std::make_shared<const Message>()));
}

/// The parameter is each room's number of senders.
class Leaves : public Venue, public ::testing::WithParamInterface<int> {
 protected:
  Room& open_hall(const std::string& name) {
    return open(name, 1, {.listed = true, .senders = GetParam()});
  }
};

INSTANTIATE_TEST_SUITE_P(Senders, Leaves, ::testing::Values(0, 2));

TEST_P(Leaves, AMessageToAUserJustBeforeItsRoomClosesArrives) {
  Room& room = open_hall("hall");
  int heard = 0;
  join({.credential = "ada@hall"}).on_message<int>(kOrdered, [&](int got) { heard = got; });
  room.start([&]() -> Task<> {
    co_await room.next(Stage::update);
    EXPECT_EQ(room.rooms().send_to_user("ada", kOrdered, 7), absl::OkStatus());
    room.close();
  });
  run(500ms);
  EXPECT_EQ(heard, 7);
}

TEST_P(Leaves, WhatIsSentJustBeforeAStopArrivesOverALossyLink) {
  Room& room = open_hall("hall");
  std::vector<Log> heard(4);
  for (Log& log : heard) {
    Client& client = dial({.room = "hall"}, {.delay = 30ms, .loss = 0.1});
    client.on_message(kOrdered, [&log](Bytes got) { log.push_back(std::to_string(got.size())); });
    client.handle<Chime>([&log](Peer, const Chime&) { log.emplace_back("chime"); });
  }
  run(2s);
  ASSERT_EQ(room.peers().size(), heard.size());
  EXPECT_EQ(room.broadcast(kOrdered, std::vector<std::byte>(20'000)), absl::OkStatus());
  EXPECT_EQ(room.rooms().broadcast(kOrdered, std::vector<std::byte>(7)), absl::OkStatus());
  EXPECT_EQ(room.tell(Chime{12}), absl::OkStatus());
  server->hub().stop(absl::OkStatus());
  run(2400ms);
  EXPECT_TRUE(server->hub().ended());
  EXPECT_EQ(server->hub().cause(), absl::OkStatus());
  for (Log& log : heard) {
    std::ranges::sort(log);
    EXPECT_EQ(log, (Log{"20000", "7", "chime"}));
  }
  EXPECT_EQ(clients[0]->channel().close_reason().value().code, CloseCode::shutting_down);
}

TEST_P(Leaves, AClientThatTakesNoMessagesHoldsAStopUpForAQuarterOfItsTime) {
  options.shutdown_timeout = 2s;
  Room& room = open_hall("hall");
  const Client& deaf = join({.room = "hall"});
  EXPECT_EQ(room.broadcast(kOrdered, 7), absl::OkStatus());
  server->hub().stop(absl::OkStatus());
  run(450ms, &deaf);
  EXPECT_EQ(events, Log{"join hall"});
  run(450ms, &deaf);
  EXPECT_EQ(events, (Log{"join hall", "leave hall"}));
  EXPECT_TRUE(server->hub().ended());
  EXPECT_EQ(server->hub().cause(), absl::OkStatus());
}

TEST_F(Endings, AStopDeliversToAClientBetweenTwoRooms) {
  Room& hall = open("hall", 1);
  open("vault", 2);
  Client& client = join({.credential = "ada@hall"});
  std::vector<int> heard;
  client.on_message<int>(kOrdered, [&](int got) { heard.push_back(got); });
  EXPECT_EQ(hall.broadcast(kOrdered, 1), absl::OkStatus());
  EXPECT_EQ(hall.move(hall.peers()[0], "vault"), absl::OkStatus());
  run(100ms, &client);
  EXPECT_EQ(server->rooms().send_to_user("ada", kOrdered, 2), absl::OkStatus());
  server->hub().stop(absl::OkStatus());
  run(500ms);
  EXPECT_EQ(heard, (std::vector{1, 2}));
}

TEST_F(Endings, AClientsMessageJustBeforeItsCloseArrives) {
  open("hall", 1).on_peer_message(
      kOrdered, [&](Peer, Bytes got) { events.push_back(std::to_string(got.size())); });
  Client& client = join({.room = "hall"});
  EXPECT_EQ(client.channel().try_send(kOrdered, std::vector<std::byte>(50'000)), absl::OkStatus());
  client.close();
  EXPECT_FALSE(client.is_connected());
  run(1s);
  EXPECT_EQ(events, (Log{"join hall", "50000", "leave hall"}));
}

TEST_P(Leaves, TheLastWordsOfAClientThatLeavesDuringItsJoinHookAreHeard) {
  Room& room = open_hall("hall");
  room.on_peer_join([&](Peer) -> Task<> { co_await room.sleep_for(1s); });
  room.on_peer_message<std::string>(kOrdered,
                                    [&](Peer, const std::string& got) { events.push_back(got); });
  const Client& client = join({.room = "hall"});
  EXPECT_EQ(client.channel().try_send(kOrdered, std::string("bye")), absl::OkStatus());
  client.channel().begin_close();
  run(2s);
  EXPECT_EQ(events, (Log{"join hall", "bye", "leave hall"}));
}

TEST_P(Leaves, OnlyAMoveThatTakesPlaceCountsAsOne) {
  Room& room = open_hall("hall");
  open_hall("vault");
  for (int i = 0; i < 3; ++i) join({.room = "hall"});
  room.peers()[0].kick("out");
  EXPECT_TRUE(absl::IsFailedPrecondition(room.move(room.peers()[0], "vault")));
  const Peer second = room.peers()[1];
  room.start([&]() -> Task<> {
    co_await room.next(Stage::update);
    EXPECT_EQ(room.move(second, "vault"), absl::OkStatus());
    second.kick("out");
  });
  clients[2]->channel().begin_close({CloseCode::moved, "vault"});
  events.clear();
  run(500ms);
  EXPECT_EQ(events, Log(3, "leave hall"));
}

TEST_P(Leaves, ASecondLoginThatOvertakesTheFirstOnesLeaveStillJoins) {
  const Room& room = open_hall("hall");
  for (int login = 1; login <= 4; ++login) {
    const Client& client = dial({.credential = "ada@hall"});
    run(300ms);
    EXPECT_EQ(sign_of(client), 1);
    ASSERT_EQ(room.peers().size(), 1U);
    EXPECT_EQ(room.peers()[0].id(), client.peer_id());
  }
}

/// Data that can be copied so many times.
struct Brittle {
  explicit Brittle(int& budget) : copies(&budget) {}
  Brittle(const Brittle& other) : copies(other.copies) {
    if (--*copies < 0) throw std::runtime_error("no more copies");
  }
  Brittle& operator=(const Brittle&) = delete;
  ~Brittle() = default;

  int* copies;
  /// Too large to lie inside a `std::any`, which then moves without a copy.
  std::array<int, 8> bulk{};
};

TEST_P(Leaves, DataThatCannotBeCopiedForAMoveCostsOnlyItsClient) {
  int copies = 1;
  options.admit = [&](const Login&) {
    return Admission{.data = std::make_any<Brittle>(copies), .room = "hall"};
  };
  Room& hall = open_hall("hall");
  open_hall("vault");
  for (int i = 0; i < 3; ++i) join({});
  ASSERT_EQ(hall.peers().size(), 3U);
  for (const Peer peer : hall.peers().first(2)) ASSERT_TRUE(hall.move(peer, "vault").ok());
  run(500ms);
  EXPECT_EQ(clients[0]->room().name, "vault");
  EXPECT_TRUE(says(clients[1]->status(), "could not move")) << clients[1]->status();
  EXPECT_LE(hall.tick() - clients[2]->server_tick(), 1);
  EXPECT_EQ(reports.size(), 1U);
}

}  // namespace
}  // namespace tickwire::venue
