#include <future>

#include "hosting/sidecar.h"
#include "hosting/watch_stream.h"
#include "shard/venue.h"

namespace tickwire::stand_in {
namespace {

using venue::says;

class AgonesTest : public ::testing::Test {
 protected:
  void link() { agones = Agones::start(*server, options).value(); }

  bool reaches(const std::string& state) {
    return eventually([&] { return sidecar.status()["state"] == Json(state); });
  }

  bool counts(const std::string& counter, const std::string& count) {
    return eventually([&] {
      if (client != nullptr) client->poll();
      return sidecar.status()["counters"][counter]["count"] == Json(count);
    });
  }

  void await_beats(int beats) {
    const int before = sidecar.requests("/health");
    ASSERT_TRUE(eventually([&] { return sidecar.requests("/health") >= before + beats; }));
  }

  std::ptrdiff_t reports_of(std::string_view words) {
    const std::scoped_lock lock(mutex);
    return std::ranges::count_if(reports, [&](const auto& each) { return says(each, words); });
  }

  Sidecar sidecar;
  std::mutex mutex;
  std::vector<absl::Status> reports;
  AgonesOptions options{
      .port = sidecar.port, .period = 5ms, .reporter = [this](absl::Status fault) {
        const std::scoped_lock lock(mutex);
        reports.push_back(std::move(fault));
      }};
  std::unique_ptr<Server> server =
      Server::start(venue::schema(),
                    {.listen = "127.0.0.1:0", .reporter = [](const absl::Status&) {}},
                    [](World&) {})
          .value();
  std::unique_ptr<Client> client;
  std::unique_ptr<Agones> agones;
};

TEST_F(AgonesTest, TheStandInRefusesWhatThePublishedDescriptionDoes) {
  if (!sidecar.swagger.found()) GTEST_SKIP() << "TICKWIRE_DATA lacks it, so no request is checked";
  const auto fault = [&](const char* method, const char* path, const char* body) {
    httplib::Request request;
    request.method = method;
    request.path = path;
    request.body = body;
    request.set_header("Content-Type", "application/json");
    return sidecar.swagger.fault_in(request);
  };
  EXPECT_EQ(fault("PATCH", "/v1beta1/counters/rooms", R"({"count":"1"})"), "");
  EXPECT_NE(fault("PATCH", "/v1beta1/counters/rooms", R"({"count":1})"), "");
  EXPECT_NE(fault("PATCH", "/v1beta1/counters/rooms", R"({"number":"1"})"), "");
  EXPECT_NE(fault("POST", "/v1beta1/counters/rooms", R"({"count":"1"})"), "");
  EXPECT_NE(fault("POST", "/ready", ""), "");
}

TEST_F(AgonesTest, AServersWholeLifeReachesTheSidecar) {
  std::atomic<bool> told = false;
  options.on_change = [&](Server&, const GameServer& record) {
    if (record.annotations.contains("map")) told = record.annotations.at("map") == "dunes\n2";
  };
  sidecar.start();
  link();
  ASSERT_TRUE(reaches("Ready"));
  agones->allocate();
  ASSERT_TRUE(reaches("Allocated"));
  sidecar.change([&] { sidecar.record["object_meta"]["annotations"]["map"] = "dunes\n2"; });
  ASSERT_TRUE(eventually([&] { return told.load(); }));
  const GameServer record = agones->game_server().value();
  EXPECT_EQ(record.name + " " + record.state + " " + record.address, "arena-1 Allocated 192.0.2.1");
  EXPECT_EQ(record.ports.at("game"), 7042);
  EXPECT_EQ(record.labels.at("agones.dev/fleet"), "arena");

  client = Client::connect(venue::schema(), {.server = server->address().to_string()}).value();
  EXPECT_TRUE(counts("players", "1") && counts("rooms", "1"));
  client.reset();
  EXPECT_TRUE(counts("players", "0"));
  await_beats(3);
  EXPECT_EQ(sidecar.requests("/v1beta1/counters/rooms"), 1);

  agones->ready();
  ASSERT_TRUE(reaches("Ready"));
  server->stop();
  ASSERT_TRUE(reaches("Shutdown"));
  agones->ready();
  agones.reset();
  EXPECT_EQ(sidecar.requests("/ready"), 2);
  EXPECT_EQ(sidecar.requests("/shutdown"), 1);
  EXPECT_EQ(reports, std::vector<absl::Status>{});
}

TEST_F(AgonesTest, RequestsAreRepeatedUntilTheSidecarIsUpAndTheWatchOutlivesARestart) {
  link();
  ASSERT_TRUE(eventually([&] { return reports_of("no answer") > 0; }));
  sidecar.failures_to_come = 3;
  sidecar.start();
  ASSERT_TRUE(reaches("Ready"));
  EXPECT_EQ(sidecar.requests("/ready"), 4);
  EXPECT_EQ(reports_of("will be repeated"), 1);

  sidecar.stop();
  sidecar.record["status"]["state"] = "Allocated";
  sidecar.start();
  EXPECT_TRUE(eventually(
      [&] { return agones->game_server().value_or(GameServer{}).state == "Allocated"; }));
  agones.reset();
  EXPECT_EQ(sidecar.status()["state"], "Shutdown");
}

TEST_F(AgonesTest, AFailedRequestThatWasReplacedDoesNotHideTheNextFailure) {
  sidecar.refused_path = "/ready";
  sidecar.start();
  link();
  ASSERT_TRUE(eventually([&] { return reports_of("did not take /ready") == 1; }));
  agones->allocate();
  ASSERT_TRUE(reaches("Allocated"));
  sidecar.change([&] { sidecar.refused_path = "/health"; });
  EXPECT_TRUE(eventually([&] { return reports_of("did not take /health") == 1; }));
}

TEST_F(AgonesTest, HealthReportsStopWhileAShardIsStuck) {
  options.stuck_after = 50ms;
  sidecar.start();
  link();
  std::promise<void> release;
  ASSERT_TRUE(server->post([freed = release.get_future()](World&) { freed.wait(); }));
  EXPECT_TRUE(eventually([&] { return reports_of("shard 0 has not finished a turn") > 0; }));
  std::this_thread::sleep_for(100ms);
  const int beats = sidecar.requests("/health");
  std::this_thread::sleep_for(50ms);
  EXPECT_EQ(sidecar.requests("/health"), beats);
  release.set_value();
  await_beats(2);
}

TEST_F(AgonesTest, ACountStopsAtItsCapacityAndAnUnknownCounterIsReportedOnce) {
  options.players_counter = "people";
  options.ready_at_start = false;
  sidecar.start();
  link();
  ASSERT_TRUE(counts("rooms", "1"));
  ASSERT_TRUE(eventually([&] { return agones->game_server().has_value(); }));
  for (const char* name : {"a", "b", "c"}) server->rooms().create(name, [](World&) {});
  EXPECT_TRUE(counts("rooms", "2"));
  await_beats(3);
  EXPECT_EQ(reports_of("refused the counter"), 1);
  EXPECT_EQ(reports_of("\"people\": declare it"), 1);
  EXPECT_EQ(sidecar.requests("/ready"), 0);
}

TEST_F(AgonesTest, FaultyOptionsAreRefused) {
  options.rooms_counter = "../shutdown";
  EXPECT_TRUE(says(Agones::start(*server, options).status(), "a counter is called"));
  options.period = {};
  EXPECT_TRUE(says(Agones::start(*server, options).status(), "give 1 ms to 1 hour"));
  options.port.reset();
  ::setenv("AGONES_SDK_HTTP_PORT", "70000", 1);
  EXPECT_TRUE(says(Agones::start(*server, options).status(), "\"70000\", which is no port"));
  ::unsetenv("AGONES_SDK_HTTP_PORT");
  EXPECT_TRUE(says(Agones::start(*server, options).status(), "is not set"));
}

TEST(WatchStream, TakesNullsAndBlankLinesAndRefusesErrorsAndEndlessLines) {
  std::vector<std::string> states;
  const auto note = [&](const GameServer& record) { states.push_back(record.state); };
  hosting::WatchStream stream;
  const std::string_view text =
      "{\"result\":{\"object_meta\":null}}\r\n\r\n{\"result\":{\"status\":{\"state\":\"Ready\"}}}"
      "\n";
  for (const char byte : text) ASSERT_EQ(stream.take({&byte, 1}, note), absl::OkStatus());
  EXPECT_EQ(states, (std::vector<std::string>{"", "Ready"}));
  EXPECT_TRUE(says(stream.take("{\"error\":{\"message\":\"gone\"}}\n", note), "gone"));
  EXPECT_TRUE(says(stream.take(std::string(stream.kMaxLineBytes + 1, '['), note), "4 MiB"));
}

}  // namespace
}  // namespace tickwire::stand_in
