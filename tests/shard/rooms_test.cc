// Opening, entering and closing rooms, and what a shard does when it is short of time.

#include <set>

#include <map>

#include "shard/venue.h"

namespace tickwire::venue {
namespace {

using RoomsTest = Venue;

TEST_F(RoomsTest, EachHasItsOwnWorldTickRateAndIds) {
  const Room& slow = open("slow", 1, {.tick_rate = 10, .listed = true, .details = "cave"});
  const Room& fast = open("fast", 2);
  const Client& ada = dial({.room = "slow"});
  const Client& bob = dial({.room = "fast"});
  run(2s);
  EXPECT_EQ(sign_of(ada), 1);
  EXPECT_EQ(sign_of(bob), 2);
  EXPECT_EQ(ada.room().details, "cave");
  EXPECT_EQ(ada.tick_period(), 100ms);
  EXPECT_NEAR(static_cast<double>(count(slow.tick())), 20, 1);
  EXPECT_NEAR(static_cast<double>(count(fast.tick())), 120, 4);
  ada.each<Sign>([&](Ref<Sign> sign) { EXPECT_FALSE(bob.find<Sign>(sign.id())); });

  const std::vector<RoomInfo> listed = server->rooms().list();
  ASSERT_EQ(listed.size(), 2U);
  EXPECT_EQ(listed[1].name, "slow");
  EXPECT_EQ(listed[1].clients, 1U);
  EXPECT_EQ(listed[1].ticks, count(slow.tick()));
  EXPECT_NE(listed[0].shard, listed[1].shard);
}

TEST_F(RoomsTest, AClientAloneCanNeitherCreateOneNorEnterAnUnlistedOne) {
  options.plan_room = [](const Admission& admission) -> absl::StatusOr<RoomPlan> {
    if (admission.room == "vault") return absl::PermissionDeniedError("not the vault");
    return RoomPlan{[](World& world) { put_up_sign(world, 9); }};
  };
  open("hidden", 1, {});
  EXPECT_TRUE(says(join({.room = "hidden"}).status(), "no room called"));
  EXPECT_TRUE(says(join({.room = "new"}).status(), "no room called"));
  EXPECT_TRUE(says(join({}).status(), "main"));
  EXPECT_EQ(server->rooms().list().size(), 1U);

  EXPECT_EQ(sign_of(join({.credential = "ada@hidden", .room = "new"})), 1);
  EXPECT_TRUE(says(join({.credential = "bob@vault"}).status(), "not the vault"));
  const Client& first = dial({.credential = "cy@new"});
  EXPECT_EQ(sign_of(join({.credential = "di@new"})), 9);
  EXPECT_EQ(sign_of(first), 9);
  EXPECT_EQ(server->rooms().list().size(), 2U);
}

TEST_F(RoomsTest, AClientCanEnterOneThatItsShardHasYetToOpen) {
  options.shards = 1;
  options.admit = [](const Login&) {
    Rooms::here().create("fresh", [](World& world) { put_up_sign(world, 4); });
    return Admission{.room = "fresh"};
  };
  serve();
  EXPECT_EQ(sign_of(join({})), 4);
  EXPECT_EQ(reports, Log{});
}

TEST_F(RoomsTest, AFullOneRefusesAllButAUserWhoComesBack) {
  open("duel", 1, {.listed = true, .max_clients = 1});
  const Client& first = join({.credential = "ada@duel"});
  EXPECT_TRUE(absl::IsResourceExhausted(join({.credential = "bob@duel"}).status()));
  EXPECT_EQ(sign_of(join({.credential = "ada@duel"})), 1);
  EXPECT_EQ(first.channel().close_reason()->code, CloseCode::replaced);
  EXPECT_EQ(server->stats().joins_refused, 1U);
}

TEST_F(RoomsTest, FaultyOnesAreRefusedWithTheCause) {
  options.max_rooms = 2;
  open("taken", 1);
  const auto create = [&](const std::string& name, const RoomOptions& settings) {
    Answer<> made = server->rooms().create(
        name, [](World&) { throw std::runtime_error("no level"); }, settings);
    run(100ms);
    return made.wait({});
  };
  EXPECT_TRUE(absl::IsAlreadyExists(create("taken", {})));
  EXPECT_TRUE(says(create("", {}), "its name is 0"));
  EXPECT_TRUE(says(create("a", {.tick_rate = -1}), "tick rate is -1"));
  EXPECT_TRUE(says(create("a", {.senders = 3}), "from 0 to 2"));
  EXPECT_TRUE(says(create("a", {.shard = 3}), "its shard is 3"));
  EXPECT_TRUE(says(create("a", {.senders = 2}), "no level"));
  open("a", 2);
  EXPECT_TRUE(says(create("b", {}), "max_rooms"));
  EXPECT_TRUE(absl::IsNotFound(server->rooms().close("b").wait({})));
}

TEST_F(RoomsTest, AnEmptyOneRunsNoFramesAndMayCloseItself) {
  Room& room = open("quiet", 1, {.listed = true, .empty_timeout = 8s});
  run(3s);
  EXPECT_EQ(room.tick(), Tick{});
  Client& client = join({.room = "quiet"});
  run(10s);
  client.close();
  run(100ms);
  const Tick paused = room.tick();
  run(7s);
  EXPECT_EQ(room.tick(), paused);
  EXPECT_EQ(server->stats().missed_ticks, 0);

  Answer<Tick> woken = server->rooms().call("quiet", [](Room& own) -> Task<Tick> {
    const Signal::Wait frame = own.next(Stage::update);
    co_await frame;
    co_return own.tick();
  });
  run(100ms);
  EXPECT_EQ(woken.wait({}).value(), paused + 1);
  run(1s);
  EXPECT_TRUE(server->rooms().list().empty());
}

TEST_F(RoomsTest, AnEmptyOneKeepsNoCallsForItsNextClient) {
  Room& room = open("quiet", 1);
  room.start([&]() -> Task<> {
    for (int hour = 0; hour < 12; ++hour) {
      co_await room.sleep_for(1s);
      EXPECT_EQ(room.tell(Chime{hour}), absl::OkStatus());
    }
  });
  run(10500ms);
  std::vector<int> heard;
  dial({.room = "quiet"}).handle<Chime>([&](Peer, Chime chime) { heard.push_back(chime.hour); });
  run(2s);
  EXPECT_EQ(heard, (std::vector{10, 11}));
}

TEST_F(RoomsTest, AShardWithNoTickToWakeItHearsAtOnceThatAClientHasLoaded) {
  options.shards = 1;
  const Room& room = open("level", 1, {.listed = true, .wait_for_load = true});
  Client& client = dial({.room = "level"}, {.delay = 10ms});
  run(3300ms);
  client.loaded();
  client.poll();
  const Instant told = network.now();
  while (room.peers().empty() && network.now() < told + 5s) {
    server->shard(0).run_once();
    server->poll();
  }
  EXPECT_LT(to_seconds(network.now() - told), 0.05);
}

TEST_F(RoomsTest, ANewOneGoesToAnIdleShardOfManyRoomsRatherThanABusyShardOfOne) {
  options.shards = 2;
  serve();
  const auto create = [&](const std::string& name, const RoomOptions& settings) {
    server->rooms().create(name, [](World&) {}, settings);
    return server->hub().directory.find(name)->shard;
  };
  std::array<int, 2> placed{};
  for (int i = 0; i < 200; ++i) ++placed[create("even " + std::to_string(i), {})];
  EXPECT_EQ(placed[0], 100);
  for (int i = 0; i < 500; ++i) create("small " + std::to_string(i), {.shard = 1});
  server->hub().stations[0].load = 0.8F;
  server->hub().stations[1].load = 0.1F;
  EXPECT_EQ(create("next", {}), 1);
}

TEST_F(RoomsTest, TheirTicksSpreadOverThePeriod) {
  options.shards = 1;
  serve();
  std::map<Instant, int> frames;
  for (int i = 0; i < 100; ++i) {
    const auto game = [&](World& world) {
      world.on(Stage::update, [&] { ++frames[network.now()]; });
    };
    server->rooms().create(std::to_string(i), game, {.tick_rate = 10, .tick_when_empty = true});
  }
  run(1s);
  EXPECT_GT(frames.size(), 200U);
  for (const auto& [when, rooms] : frames) EXPECT_LE(rooms, 6);
}

struct Failing : Module {
  struct Options {};
  Failing(World& /*world*/, Options /*options*/) {}
  void run(Stage /*stage*/) override { throw std::runtime_error("no fuel"); }
};

TEST_F(RoomsTest, AFailureClosesItsOwnRoomAlone) {
  options.shards = 1;
  serve([](World& world) { put_up_sign(world, 0); });
  const Room& other = open("other", 1);
  const Client& victim = join({});
  const Client& bystander = join({.room = "other"});
  server->room()->add<Failing>();
  run(1s);
  EXPECT_EQ(victim.channel().close_reason()->code, CloseCode::room_closed);
  EXPECT_FALSE(says(victim.status(), "fuel"));
  EXPECT_EQ(bystander.server_tick(), other.tick());
  EXPECT_TRUE(bystander.is_connected());
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_TRUE(reports[0].starts_with(R"(room "main" failed)")) << reports[0];
}

TEST_F(RoomsTest, SlowWorkInATimerIsAnOverrunOfItsOwnRoom) {
  const auto toil = [](World& world, VirtualNetwork& clock, Duration work) -> Task<> {
    co_await world.sleep_for(50ms);
    clock.advance(work);
  };
  Room& calm = open("calm", 1, {.listed = true, .shard = 0});
  Room& slow = open("slow", 2, {.listed = true, .shard = 0});
  join({.room = "calm"});
  join({.room = "slow"});
  calm.start(toil(calm, network, 10ms));
  slow.peers()[0].start(toil(slow, network, 10ms));
  slow.start(toil(slow, network, 15ms));
  run(200ms);
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_TRUE(
      reports[0].starts_with(R"(room "slow" overran its tick: tasks between frames took 25.0 ms)"))
      << reports[0];
  EXPECT_EQ(server->rooms().list()[0].overruns, 0);
  EXPECT_EQ(server->rooms().list()[1].overruns, 1);
}

TEST_F(RoomsTest, BuildingALevelIsNoOverrun) {
  serve();
  server->rooms().create("plain", [&](Room&) { network.advance(1s); });
  server->rooms().create("coroutine", [&](Room&) -> Task<> { co_return network.advance(1s); });
  run(3s);
  EXPECT_EQ(reports, Log{});
}

TEST_F(RoomsTest, SendersHoldBackMessagesThatTheGameHasNoTimeFor) {
  constexpr std::size_t kSize = 32 << 10;
  options.transport.max_datagrams_per_second = 0;
  Room& room = open("slow", 1, {.tick_rate = 1, .listed = true, .senders = 1});
  std::map<Tick, std::size_t> bytes_by_frame;
  room.on_peer_message(kOrdered,
                       [&](Peer, Bytes got) { bytes_by_frame[room.tick()] += got.size(); });
  const Channel channel = join({.room = "slow"}).channel();
  run(1900ms);
  std::size_t sent = 0;
  while (bytes_by_frame.empty() && network.now() < Instant(5s)) {
    if (sent < 96 * kSize && channel.try_send(kOrdered, std::vector<std::byte>(kSize)).ok()) {
      sent += kSize;
    }
    run(4ms);
  }
  ASSERT_GT(sent - channel.stats().queued_bytes, 64 * kSize);
  ASSERT_EQ(bytes_by_frame.size(), 1U);
  EXPECT_LT(bytes_by_frame.begin()->second, 40 * kSize);
  run(3s);
  std::size_t heard = 0;
  for (const auto& [tick, bytes] : bytes_by_frame) heard += bytes;
  EXPECT_EQ(heard, sent);
}

TEST_F(RoomsTest, AnOverloadedShardSendsLessThenRefusesJoinsAndRecovers) {
  Duration work{};
  Room& heavy = open("heavy", 1, {.listed = true, .shard = 0});
  heavy.on(Stage::update, [&] { network.advance(work); });
  open("beside", 2, {.listed = true, .shard = 0});
  const Client& player = join({.room = "heavy"});

  work = 200ms;
  run(200ms);
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_TRUE(reports[0].starts_with(R"(room "heavy" overran)")) << reports[0];
  // Time that passes between polls is not the shard's work, so there is hardly any here.
  const auto toil = [&](Duration each, Duration span) {
    work = each;
    for (const Instant end = network.now() + span; network.now() < end; network.advance(100us)) {
      server->poll();
      for (const std::unique_ptr<Client>& client : clients) client->poll();
    }
  };
  toil(25ms, 2s);
  const ServerStats before = server->stats();
  const Client& in_time = dial({.room = "heavy"});
  toil(25ms, 1s);
  EXPECT_TRUE(in_time.is_connected());
  EXPECT_GT(server->stats().merged_ticks, before.merged_ticks + 10);
  EXPECT_EQ(server->stats().missed_ticks, before.missed_ticks);

  toil(55ms, 2s);
  const Client& too_late = dial({.room = "beside"});
  toil(55ms, 1s);
  EXPECT_TRUE(says(too_late.status(), "overloaded")) << too_late.status();
  EXPECT_TRUE(player.is_connected());
  open("elsewhere", 3);
  EXPECT_NE(server->room("elsewhere")->listing().shard, 0);

  work = {};
  run(1500ms);
  EXPECT_EQ(sign_of(join({.room = "beside"})), 2);
}

TEST_F(RoomsTest, ACallGivesItsValueOrSaysWhyNot) {
  Room& caller = open("caller", 1, {.shard = 0});
  open("callee", 2, {.shard = 1});
  std::vector<absl::StatusOr<int>> results;
  caller.start([&]() -> Task<> {
    Rooms& rooms = Rooms::here();
    Answer<int> plain = rooms.call("callee", [](Room& room) { return sign_of(room); });
    results.emplace_back(plain.wait());
    results.push_back(co_await plain);
    Answer<int> thrown = rooms.call("callee", [](Room&) -> int { throw std::runtime_error("no"); });
    results.push_back(co_await thrown);
    Answer<int> cut_off = rooms.call("callee", [](Room& room) -> Task<int> {
      room.close();
      co_await room.sleep_for(1h);
      co_return 0;
    });
    results.push_back(co_await cut_off);
    Answer<int> nowhere = rooms.call("callee", [](Room&) { return 0; });
    results.push_back(co_await nowhere);
  });
  run(1s);
  ASSERT_EQ(results.size(), 5U);
  EXPECT_TRUE(says(results[0].status(), "use co_await"));
  EXPECT_EQ(results[1].value(), 2);
  EXPECT_TRUE(says(results[2].status(), R"(threw "no")"));
  EXPECT_TRUE(absl::IsUnavailable(results[3].status()));
  EXPECT_TRUE(absl::IsNotFound(results[4].status()));
  EXPECT_THROW(Rooms::here(), UsageError);
}

TEST_F(RoomsTest, CallsBeyondTheLimitAreRefusedAndTheRestRunInOrder) {
  open("busy", 1);
  std::size_t ran = 0;
  for (std::size_t i = 0; i < shard::Mailbox::kLimit; ++i) {
    server->rooms().call("busy", [&ran, i](Room&) { ran += ran == i ? 1 : 0; });
  }
  EXPECT_TRUE(absl::IsResourceExhausted(server->rooms().call("busy", [](Room&) {}).wait({})));
  run(20ms);
  EXPECT_EQ(ran, shard::Mailbox::kLimit);
  EXPECT_EQ(server->stats().letters_refused, 1U);
}

}  // namespace
}  // namespace tickwire::venue
