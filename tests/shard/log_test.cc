#include <future>

#include "shard/venue.h"
#include "tickwire/shard/polled_server.h"

namespace tickwire::venue {
namespace {

absl::Status report_from(Server& server, int count) {
  const auto report = [count](Room& room) {
    for (int i = 0; i < count; ++i) room.scheduler().report(absl::InternalError(std::to_string(i)));
  };
  return server.rooms().call(kMainRoom, report).wait(30s);
}

TEST(ServerLog, AReporterThatBlocksHoldsUpNoTickAndLosesNothingAtTheEnd) {
  std::promise<void> release;
  Log lines;
  const auto blocked = [&, released = release.get_future().share()](const absl::Status& fault) {
    released.wait();
    if (!says(fault, "overran")) lines.emplace_back(fault.message());
  };
  const auto server =
      Server::start(schema(), {.listen = "127.0.0.1:0", .reporter = blocked}, [](World&) {
      }).value();
  EXPECT_EQ(report_from(*server, 3), absl::OkStatus());
  const auto tick_on = [](Room& room) -> Task<> {
    for (int i = 0; i < 3; ++i) co_await room.next(Stage::update);
  };
  EXPECT_EQ(server->rooms().call(kMainRoom, tick_on).wait(30s), absl::OkStatus());
  server->stop();
  release.set_value();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  EXPECT_EQ(lines, (Log{"0", "1", "2"}));
}

TEST(ServerLog, AFloodIsCutToItsBurstAndTheRestAreCounted) {
  Log lines;
  const ServerOptions options{
      .listen = "127.0.0.1:0",
      .tick_rate = 1,
      .reporter = [&](const absl::Status& fault) { lines.emplace_back(fault.message()); },
      .reports_per_second = 2};
  const auto server = Server::start(schema(), options, [](World&) {}).value();
  EXPECT_EQ(report_from(*server, 1000), absl::OkStatus());
  server->stop();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  std::uint64_t told = 0;
  std::erase_if(lines, [&](const std::string& line) {
    const bool notice = line.find("reports were dropped") != std::string::npos;
    told += notice ? std::stoull(line) : 0;
    return notice;
  });
  EXPECT_GE(lines.size(), 10U);
  EXPECT_LT(lines.size(), 30U);
  EXPECT_EQ(told, 1000 - lines.size());
  EXPECT_EQ(server->stats().reports_dropped, told);
}

class PolledLog : public ::testing::Test {
 protected:
  void serve(std::size_t reports_per_second) {
    const auto reporter = [this](const absl::Status& fault) {
      EXPECT_FALSE(std::exchange(inside, true));
      lines.emplace_back(fault.message());
      if (echoes && server->room() != nullptr) report("echo");
      inside = false;
    };
    const ServerOptions options{.reporter = reporter, .reports_per_second = reports_per_second};
    auto socket = network.open(*Address::parse("127.0.0.1:7777")).value();
    server = PolledServer::start(schema(), options, [](World&) {}, std::move(socket)).value();
  }

  void TearDown() override {
    echoes = false;
    server.reset();
  }

  void report(const char* text) { server->room()->scheduler().report(absl::InternalError(text)); }

  Log lines;
  bool echoes = false;
  bool inside = false;
  VirtualNetwork network;
  std::unique_ptr<PolledServer> server;
};

TEST_F(PolledLog, AFloodIsCutOnTheHostsClock) {
  serve(2);
  for (int i = 0; i < 100; ++i) report("flood");
  EXPECT_EQ(lines, Log(10, "flood"));
  network.advance(1s);
  server->poll();
  ASSERT_EQ(lines.size(), 11U);
  EXPECT_TRUE(lines.back().starts_with("90 reports were dropped")) << lines.back();
  for (int i = 0; i < 3; ++i) report("more");
  server->stop();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  ASSERT_EQ(lines.size(), 14U);
  EXPECT_TRUE(lines.back().starts_with("1 reports were dropped")) << lines.back();
}

TEST_F(PolledLog, AReporterThatItselfReportsIsNeverCalledInsideItself) {
  echoes = true;
  serve(1);
  report("first");
  EXPECT_EQ(lines, (Log{"first", "echo", "echo", "echo", "echo"}));
}

TEST_F(PolledLog, SuchAReporterHoldsUpNoCallForGoodEvenWithNoLimit) {
  echoes = true;
  serve(0);
  report("first");
  EXPECT_EQ(lines.size(), shard::Log::kMaxWaiting);
}

}  // namespace
}  // namespace tickwire::venue
