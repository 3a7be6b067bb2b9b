// Shards, the pool and shutdown, on real threads and sockets.

#include <sched.h>

#include <atomic>
#include <future>
#include <thread>

#include "io/threads.h"
#include "shard/venue.h"
#include "tickwire/base/random.h"

namespace tickwire::venue {
namespace {

constexpr Duration kPatience = 30s;

/// Polls the clients until `done()`, or until patience runs out.
template <typename Condition>
bool poll_until(std::span<const std::unique_ptr<Client>> clients, Condition done) {
  for (const Instant end = std::chrono::steady_clock::now() + kPatience; !done();) {
    if (std::chrono::steady_clock::now() > end) return false;
    for (const std::unique_ptr<Client>& client : clients) client->poll();
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

class Threads : public ::testing::Test {
 protected:
  void serve(Game game = [](World& world) { put_up_sign(world, 0); }) {
    server = Server::start(schema(), options, std::move(game)).value();
  }

  Client& join(ClientOptions own = {}) {
    own.server = server->address().to_string();
    Client& client = *clients.emplace_back(Client::connect(schema(), own).value());
    EXPECT_TRUE(poll_until(clients, [&] { return sign_of(client) >= 0; })) << client.status();
    return client;
  }

  ServerOptions options{.listen = "127.0.0.1:0", .reporter = [](const absl::Status&) {}};
  std::unique_ptr<Server> server;
  std::vector<std::unique_ptr<Client>> clients;
};

int cpus_in_mask() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  return CPU_COUNT(&mask);
}

TEST_F(Threads, ShardsArePinnedUnlessThereAreMoreThanCpus) {
  options.shards = 0;
  serve();
  EXPECT_EQ(std::ssize(server->shards()), usable_cpu_count());
  for (const ShardStats& shard : server->shards()) EXPECT_NE(shard.cpu, std::nullopt);

  options.shards = 2;
  options.pin.cpus = {allowed_cpus().front()};
  serve();
  for (const ShardStats& shard : server->shards()) EXPECT_EQ(shard.cpu, std::nullopt);
  options.shards = 256;
  EXPECT_TRUE(says(Server::start(schema(), options).status(), "shards is 256"));
}

TEST_F(Threads, ABlockingJobRunsUnpinnedBesideTheTicksAndResumesOnItsShard) {
  serve();
  std::atomic<int> ticks = 0;
  auto asked = server->rooms().call(kMainRoom, [&](Room& room) -> Task<absl::StatusOr<int>> {
    room.on(Stage::update, [&] { ++ticks; });
    const std::thread::id shard = std::this_thread::get_id();
    Answer<int> job = blocking([&] {
      while (ticks < 3) std::this_thread::yield();
      return cpus_in_mask();
    });
    absl::StatusOr<int> cpus = co_await job;
    EXPECT_EQ(std::this_thread::get_id(), shard);
    Answer<> failing = blocking([] { throw std::runtime_error("no database"); });
    const absl::Status failure = co_await failing;
    EXPECT_TRUE(says(failure, "no database"));
    co_return cpus;
  });
  EXPECT_EQ(asked.wait(kPatience).value(), std::ssize(allowed_cpus()));
  server.reset();
}

TEST_F(Threads, AJobOutlivesItsCancelledCallerAndAFullPoolSaysSo) {
  options.blocking_threads = options.max_waiting_jobs = 1;
  serve();
  std::promise<void> running;
  std::promise<void> release;
  std::atomic<int> finished = 0;
  std::atomic<bool> resumed = false;
  server->rooms().create("brief", [&](Room&) -> Task<> {
    Answer<std::string> job = blocking([&] {
      running.set_value();
      release.get_future().wait();
      ++finished;
      return std::string(100, 'x');
    });
    const absl::StatusOr<std::string> text = co_await job;
    resumed = true;
  });
  running.get_future().wait();
  EXPECT_EQ(server->rooms().close("brief").wait(kPatience), absl::OkStatus());
  auto overflow = server->rooms().call(kMainRoom, [&](Room&) {
    blocking([&] { ++finished; });
    return blocking([&] { ++finished; }).wait();
  });
  EXPECT_TRUE(absl::IsResourceExhausted(overflow.wait(kPatience)));
  server->stop();
  release.set_value();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  EXPECT_EQ(finished, 2);
  EXPECT_FALSE(resumed);
  EXPECT_EQ(server->stats().jobs_refused, 1U);
}

TEST_F(Threads, AForeignThreadsTaskCanAwaitACall) {
  serve();
  Client& client = join();
  absl::StatusOr<std::size_t> peers;
  const auto ask = [&]() -> Task<> {
    auto asked = server->rooms().call(kMainRoom, [](Room& room) { return room.peers().size(); });
    peers = co_await asked;
  };
  EXPECT_EQ(client.run(ask()), absl::OkStatus());
  EXPECT_EQ(peers.value(), 1U);
}

TEST_F(Threads, ShutdownWaitsForALeaveHookThatNeedsFramesJobsAndAnotherShard) {
  options.shards = 2;
  std::atomic<int> saved = 0;
  serve([&](Room& room) {
    put_up_sign(room, 0);
    room.on_peer_leave([&](Peer) -> Task<> {
      Answer<int> job = blocking([] {
        std::this_thread::sleep_for(400ms);
        return 7;
      });
      const int score = *co_await job;
      co_await room.next(Stage::update);
      Answer<> noted = room.rooms().call("ledger", [&, score](Room&) { saved = score; });
      const absl::Status status = co_await noted;
      EXPECT_EQ(status, absl::OkStatus());
    });
  });
  ASSERT_EQ(server->rooms().create("ledger", [](World&) {}).wait(), absl::OkStatus());
  join();
  server->stop();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  EXPECT_EQ(saved, 7);
  EXPECT_FALSE(server->rooms().call("ledger", [](Room&) {}).wait().ok());
}

TEST_F(Threads, ShutdownGivesUpAtItsDeadlineAndSaysOnWhat) {
  options.shutdown_timeout = 100ms;
  serve([](Room& room) {
    put_up_sign(room, 0);
    room.on_peer_leave([&](Peer) -> Task<> { co_await room.sleep_for(1h); });
  });
  join();
  server->stop();
  EXPECT_TRUE(says(server->wait(), R"(room "main")"));

  std::promise<void> release;
  std::optional<Answer<>> job;
  serve([&](Room&) { job.emplace(blocking([held = release.get_future()] { held.wait(); })); });
  server->stop();
  EXPECT_TRUE(says(server->wait(), "1 blocking jobs"));
  server.reset();
  release.set_value();
  EXPECT_EQ(job->wait(kPatience), absl::OkStatus());
}

/// Clients join, send and are thrown from room to room, while rooms close and open under them.
class Stress : public ::testing::TestWithParam<Backend> {
 protected:
  static constexpr int kRooms = 12;

  static std::string any_room(Random& random) { return std::to_string(random.next() % kRooms); }

  RoomPlan plan(int number) {
    const auto game = [this, number](Room& room) {
      put_up_sign(room, number);
      room.on_peer_join([this](Peer) { ++joins; });
      room.on_peer_leave([this](Peer) -> Task<> {
        Answer<> saving = blocking([this] { ++leaves; });
        const absl::Status status = co_await saving;
        EXPECT_EQ(status, absl::OkStatus());
      });
      room.on_peer_message<int>(kOrdered, [&room, random = Random(++seeds)](Peer peer,
                                                                            int got) mutable {
        // The count travels with the client, so a lost or doubled message shows in any room.
        EXPECT_EQ(got, (**peer.data<std::shared_ptr<std::atomic<int>>>())++);
        if (random.chance(0.2)) room.move(peer, any_room(random)).IgnoreError();
        if (random.chance(0.1))
          room.rooms().call(any_room(random), [](Room& other) { EXPECT_GE(sign_of(other), 0); });
        if (random.chance(0.1)) peer.start(ask_around(room.rooms(), any_room(random)));
        if (random.chance(0.002)) peer.kick("out");
      });
    };
    return {game,
            {.wait_for_load = number % 4 == 0,
             .empty_timeout = number % 2 == 0 ? kForever : 0s,
             .senders = number % 3}};
  }

  /// It is always waiting for another thread when its peer's leave cancels it.
  static Task<> ask_around(Rooms& rooms, std::string name) {
    while (true) {
      Answer<std::string> asked = rooms.call(name, [](Room& other) -> Task<std::string> {
        co_await other.next(Stage::update);
        co_return other.name();
      });
      const absl::StatusOr<std::string> reply = co_await asked;
      EXPECT_EQ(reply.value_or(name), name);
      if (!reply.ok()) co_return;
      Answer<std::string> job = blocking([name] { return name + name; });
      const absl::StatusOr<std::string> twice = co_await job;
      EXPECT_EQ(twice.value_or(""), name + name);
    }
  }

  void play(Server& server, std::uint64_t seed) {
    Random random(seed);
    std::vector<std::unique_ptr<Client>> clients(8);
    std::vector<int> sent(clients.size());
    while (server.running()) {
      for (std::size_t i = 0; i < clients.size(); ++i) {
        if (!clients[i] || !clients[i]->status().ok() || random.chance(0.002)) {
          clients[i] =
              connect(server, std::to_string(random.next() % 200) + "@" + any_room(random), i == 0);
          sent[i] = 0;
        }
        if (clients[i] == nullptr) continue;
        if (random.chance(0.3) && clients[i]->channel().try_send(kOrdered, sent[i]).ok()) ++sent[i];
        clients[i]->poll();
      }
      std::this_thread::sleep_for(3ms);
    }
  }

  static std::unique_ptr<Client> connect(Server& server, std::string credential, bool as_host) {
    absl::StatusOr<HostLink> link = server.host_link();
    if (!link.ok()) return nullptr;
    link->options.credential = std::move(credential);
    if (!as_host) link->options.server = server.address().to_string();
    std::unique_ptr<Client> client =
        (as_host ? Client::connect(schema(), link->options, std::move(link->socket))
                 : Client::connect(schema(), link->options))
            .value();
    client->on_update<Sign>([&own = *client](Ref<Sign> sign) {
      EXPECT_EQ(std::to_string(sign->room), own.room().name);
    });
    client->on_room([&own = *client](const RoomEntry&) { own.loaded(); });
    client->on_message<int>(kUnordered, [](int) {});
    return client;
  }

  std::atomic<int> joins = 0;
  std::atomic<int> leaves = 0;
  std::atomic<std::uint64_t> seeds = 0;
};

INSTANTIATE_TEST_SUITE_P(Backends, Stress, ::testing::Values(Backend::automatic, Backend::epoll));

TEST_P(Stress, JoinsMovesRoomClosesAndShutdownOnEightShards) {
  const ServerOptions options{
      .listen = "127.0.0.1:0",
      .admit =
          [](const Login& login) {
            Admission admission = *by_credential(login);
            admission.data = std::make_shared<std::atomic<int>>(0);
            return admission;
          },
      .plan_room = [this](const Admission& admission) { return plan(std::stoi(admission.room)); },
      .shards = 8,
      .backend = GetParam(),
      .reporter =
          [](const absl::Status& fault) {
            EXPECT_TRUE(says(fault, "overran") || says(fault, "stopping") || says(fault, "ended"))
                << fault;
          }};
  const std::unique_ptr<Server> server = Server::start(schema(), options).value();
  std::vector<std::jthread> players;
  for (std::uint64_t seed = 1; seed <= 3; ++seed)
    players.emplace_back([&, seed] { play(*server, seed); });

  Random random(7);
  int closes = 0;
  EXPECT_TRUE(poll_until({}, [&] {
    if (random.chance(0.03) && server->rooms().close(any_room(random)).wait(kPatience).ok())
      ++closes;
    EXPECT_TRUE(server->rooms().broadcast(kUnordered, 1).ok());
    server->rooms().send_to_user(std::to_string(random.next() % 200), kUnordered, 2).IgnoreError();
    EXPECT_LE(std::ssize(server->rooms().list()), kRooms);
    return closes >= 15 && server->stats().moves >= 300;
  }));
  server->stop();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  EXPECT_EQ(leaves, joins);
  EXPECT_EQ(server->stats().clients, 0U);
}

}  // namespace
}  // namespace tickwire::venue
