// Each limit of docs/limits.md on servers and rooms, just under and just over.

#include <filesystem>
#include <fstream>
#include <future>
#include <latch>

#include "shard/venue.h"
#include "tickwire/endpoint/key_file.h"
#include "tickwire/shard/polled_server.h"

namespace tickwire::venue {
namespace {

using ServerLimits = Venue;

TEST_F(ServerLimits, ARoomsNameAndDetails) {
  const std::string name(128, 'n');
  const std::string details(4096, 'd');
  open(name, 1, {.listed = true, .details = details});
  EXPECT_EQ(join({.room = name}).room().details, details);
  const auto create = [&](const std::string& called, const RoomOptions& settings) {
    return server->rooms().create(called, [](World&) {}, settings).wait({});
  };
  EXPECT_TRUE(says(create(name + "n", {}), "its name is 129"));
  EXPECT_TRUE(says(create("a", {.details = details + "d"}), "its details is 4097"));
  EXPECT_TRUE(says(Client::connect(schema(), {.room = name + "n"}).status(), "the limit is 128"));
}

TEST_F(ServerLimits, LanesAndTheMessagesOnThem) {
  options.transport.lanes.assign(13, Lane{});
  EXPECT_TRUE(says(Server::start(schema(), options).status(), "a game may have 12"));
  options.transport.lanes.pop_back();
  std::vector<std::size_t> sizes;
  open("a", 1).on_peer_message(LaneId{11}, [&](Peer, Bytes got) { sizes.push_back(got.size()); });
  const Channel channel = join({.room = "a"}).channel();
  EXPECT_FALSE(channel.try_send(LaneId{11}, std::vector<std::byte>((64 << 10) + 1)).ok());
  EXPECT_TRUE(channel.try_send(LaneId{11}, std::vector<std::byte>(64 << 10)).ok());
  run(2s);
  EXPECT_EQ(sizes, std::vector<std::size_t>{64 << 10});
}

Task<> take_seconds(World& world, int seconds) {
  co_await world.sleep_for(std::chrono::seconds(seconds));
}

TEST_F(ServerLimits, JoinHooks) {
  Room& room = open("a", 1, {.tick_rate = 10, .listed = true});
  room.on_peer_join(
      [&](Peer peer) { return take_seconds(room, std::stoi(std::string(peer.user()))); });
  const Client& prompt = join({.credential = "29", .room = "a"});
  const Client& slow = join({.credential = "31", .room = "a"});
  run(32s);
  EXPECT_EQ(sign_of(prompt), 1);
  EXPECT_EQ(slow.channel().close_reason().value().code, CloseCode::kicked);
}

TEST_F(ServerLimits, EnteringARoom) {
  open("a", 1, {.tick_rate = 10, .listed = true, .wait_for_load = true});
  Client& prompt = dial({.room = "a"});
  const Client& slow = dial({.room = "a"});
  run(59s);
  prompt.loaded();
  EXPECT_TRUE(slow.is_connected());
  run(2s);
  EXPECT_EQ(sign_of(prompt), 1);
  EXPECT_TRUE(says(slow.status(), "did not enter its room in time"));
}

TEST_F(ServerLimits, LeaveHooksOfARoomThatCloses) {
  // It allows 2 s more, for its clients' last messages.
  for (const int seconds : {11, 13}) {
    Room& room = open("a", 1, {.tick_rate = 10, .listed = true});
    room.on_peer_leave([&room, seconds](Peer) { return take_seconds(room, seconds); });
    join({.room = "a"});
    room.close();
    run(14s);
    EXPECT_EQ(reports.size(), seconds == 11 ? 0U : 1U);
  }
  options.shutdown_timeout = 24h;
  EXPECT_TRUE(shard::Hub::open(types, options).ok());
  options.shutdown_timeout += 1s;
  EXPECT_TRUE(says(shard::Hub::open(types, options).status(), "0 to 24 hours"));
}

struct Scroll {
  std::string text;

  void serialize(auto& ar) { ar(text); }
};

TEST_F(ServerLimits, InputsThatARoomHasNotRead) {
  types = Schema().entity<Sign>("Sign").input<Scroll>("Scroll");
  open("a", 1, {.tick_rate = 250, .listed = true, .senders = 1, .shard = 0});
  for (int i = 0; i < 4; ++i) {
    ASSERT_TRUE(join({.room = "a"}).send_input(Scroll{std::string(510, 's')}).ok());
  }
  run(200ms);
  const auto sent = [&] {
    double bytes = 0;
    for (const auto& each : clients)
      bytes += static_cast<double>(each->stats().connection.bytes_sent);
    return bytes;
  };
  const double before = sent();
  stalled = 1;
  for (int i = 0; i < 2000 && server->stats().inputs_refused == 0; ++i) run(4ms);
  EXPECT_NEAR((sent() - before) / (4 << 20), 1, 0.05);
  stalled = 0;
  run(1s);
  const std::uint64_t refused = server->stats().inputs_refused;
  run(200ms);
  EXPECT_EQ(server->stats().inputs_refused, refused);
  for (const Peer& peer : server->room("a")->peers())
    EXPECT_EQ(peer.input<Scroll>()->text.size(), 510U);
}

TEST_F(ServerLimits, ACrowdTakesTurnsAtAValueThatTheTotalCannotHoldForAll) {
  types = Schema().entity<Sign>("Sign").entity<Scroll>("Scroll");
  options.transport.max_total_queued_bytes = 200'000;
  const std::string text(40'000, 's');
  const Ref<Scroll> scroll = open("a", 1).spawn(Scroll{text});
  for (int i = 0; i < 12; ++i) dial({.room = "a"}, {.delay = 20ms});
  run(3s);
  for (const auto& client : clients) {
    ASSERT_EQ(client->status(), absl::OkStatus());
    EXPECT_TRUE(client->find<Scroll>(scroll.id())->text == text);
  }
}

TEST_F(ServerLimits, EachOfACrowdGetsItsTurnWhileTheValueKeepsChanging) {
  types = Schema().entity<Sign>("Sign").entity<Scroll>("Scroll");
  options.transport.max_total_queued_bytes = 200'000;
  Room& room = open("a", 1);
  const Ref<Scroll> scroll = room.spawn(Scroll{});
  room.on(Stage::update, [&room, scroll] {
    scroll.edit()->text.assign(40'000, static_cast<char>(count(room.tick())));
  });
  for (int i = 0; i < 12; ++i) dial({.room = "a"}, {.delay = 20ms});
  run(3s);
  for (const auto& client : clients) {
    EXPECT_EQ(client->find<Scroll>(scroll.id())->text.size(), 40'000U);
  }
}

TEST_F(ServerLimits, AValueOfOverHalfTheTotalArrivesBesideOtherMessages) {
  types = Schema().entity<Sign>("Sign").entity<Scroll>("Scroll");
  options.transport.max_total_queued_bytes = 200'000;
  Room& room = open("a", 1);
  room.on(Stage::update, [&] { room.broadcast(LaneId{0}, count(room.tick())).IgnoreError(); });
  Client& client = dial({.room = "a"}, {.delay = 20ms});
  client.on_message(LaneId{0}, [](Bytes) {});
  run(1s);
  const Ref<Scroll> scroll = room.spawn(Scroll{std::string(150'000, 's')});
  run(3s);
  EXPECT_EQ(client.find<Scroll>(scroll.id())->text.size(), 150'000U);
}

TEST_F(ServerLimits, JobsThatWaitInPost) {
  options.shards = 1;
  const auto polled = PolledServer::start(types, options, [](World&) {}, std::move(socket)).value();
  int ran = 0;
  for (int i = 0; i < 4096; ++i) ASSERT_TRUE(polled->post([&](World&) { ++ran; }));
  EXPECT_FALSE(polled->post([](World&) {}));
  polled->tick();
  EXPECT_EQ(ran, 4096);
}

TEST_F(ServerLimits, DatagramsThatWaitOnAHostLink) {
  options.shards = 1;
  const auto polled = PolledServer::start(types, options, [](World&) {}, std::move(socket)).value();
  const HostLink link = polled->host_link().value();
  const Path path{.remote = Address::parse(link.options.server).value()};
  for (int sent = 1; sent <= 1025; ++sent) {
    link.socket->reserve()[0] = {};
    link.socket->commit(path, 1);
  }
  link.socket->flush();
  polled->tick();
  polled->tick();
  EXPECT_EQ(polled->stats().transport.strays, 1024U);
}

TEST(QueueLimits, DatagramsForAShard) {
  using Kind = shard::Mailbox::Kind;
  shard::Mailbox mailbox;
  for (int i = 0; i < 16384; ++i) ASSERT_TRUE(mailbox.offer(Kind::datagram, [](shard::Shard&) {}));
  EXPECT_FALSE(mailbox.offer(Kind::datagram, [](shard::Shard&) {}));
  EXPECT_TRUE(mailbox.offer(Kind::call, [](shard::Shard&) {}));
  EXPECT_EQ(mailbox.refused(), 1U);
}

TEST(QueueLimits, BlockingJobs) {
  std::latch running(8);
  std::latch release(1);
  std::atomic<int> ran = 0;
  const auto server = Server::start(schema(), {.listen = "127.0.0.1:0"}, [](World&) {}).value();
  const auto start = [&](int count, auto job) {
    const auto start_all = [count, job](Room&) {
      for (int i = 0; i < count; ++i) blocking(job);
    };
    EXPECT_EQ(server->rooms().call(kMainRoom, start_all).wait(30s), absl::OkStatus());
  };
  start(8, [&] {
    running.count_down();
    release.wait();
  });
  running.wait();
  start(16385, [&] { ++ran; });
  EXPECT_EQ(ran, 0);
  release.count_down();
  server->stop();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  EXPECT_EQ(ran, 16384);
  EXPECT_EQ(server->stats().jobs_refused, 1U);
}

TEST(QueueLimits, ReportsThatWait) {
  std::latch stuck(1);
  std::latch release(1);
  Log lines;
  const auto slow = [&](const absl::Status& fault) {
    if (lines.empty()) stuck.count_down();
    release.wait();
    lines.emplace_back(fault.message());
  };
  {
    shard::Log log(slow, 0);
    log.leave_the_tick();
    log.write(absl::InternalError("first"));
    stuck.wait();
    for (int i = 0; i < 1025; ++i) log.write(absl::InternalError("next"));
    release.count_down();
  }
  EXPECT_EQ(std::ranges::count(lines, "next"), 1024);
  EXPECT_EQ(std::ranges::count_if(lines, [](auto& line) { return line.starts_with("1 rep"); }), 1);
}

TEST(KeyFileLimits, ItsSize) {
  const std::string path = ::testing::TempDir() + "tickwire-" + std::to_string(::getpid()) + ".pub";
  std::string text = PublicKey::development().to_string();
  for (const std::size_t size : {64U << 10U, (64U << 10U) + 1}) {
    text.resize(size, '\n');
    std::ofstream(path) << text;
    EXPECT_EQ(load_key<PublicKey>(path).ok(), size == 64U << 10U);
  }
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace tickwire::venue
