#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <future>
#include <thread>

#include "io/descriptor.h"
#include "record/studio.h"
#include "task/allocations.h"
#include "tickwire/shard/server.h"

namespace tickwire::testing {
namespace {

/// Has each tick take about a kilobyte of the file.
void make_noise(World& world) {
  world.on(Stage::update, [sampler = world.spawn(Sampler{}), random = Random(1)]() mutable {
    sampler.edit()->list.resize(256);
    for (int& item : sampler.edit()->list) item = static_cast<int>(random.next());
  });
}

TEST_F(Recording, AFileThatIsThereIsReplacedOnlyWhenAsked) {
  const std::string old(100'000, 'x');
  std::ofstream(path) << old;
  std::filesystem::create_symlink(folder + "/elsewhere", folder + "/link");
  LocalWorld world(sampler_schema(), 60, reporter());
  EXPECT_TRUE(absl::IsAlreadyExists(world.add<Recorder>({.path = path}).status()));
  EXPECT_TRUE(absl::IsAlreadyExists(world.add<Recorder>({.path = folder + "/link"}).status()));
  EXPECT_SAYS(world.add<Recorder>({.path = folder + "/no/x"}).status().message(), "No such file");
  ASSERT_TRUE(world.step(3).ok());
  EXPECT_EQ(contents_of(path), old);
  ASSERT_EQ(reports.size(), 3U);
  EXPECT_SAYS(reports[0], "match.twr\": it exists");

  auto& recorder = world.add<Recorder>({.path = path, .replace = true});
  EXPECT_SAYS(world.add<Recorder>({.path = path, .replace = true}).status().message(),
              "another recorder");
  ASSERT_EQ(recorder.finish(), absl::OkStatus());
  EXPECT_EQ(recorder.stats().bytes, std::filesystem::file_size(path));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(Recording, ANewFileIsForItsOwnerAlone) {
  record_dot(1);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(Recording, AFullDiskStopsTheRecordingAndNotTheGame) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{20'000, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &tight), 0);
  LocalWorld world(sampler_schema(), 60, reporter());
  auto& recorder = world.add<Recorder>({.path = path});
  count_ticks(world);
  make_noise(world);
  absl::Status game = world.step(50);
  while (!recorder.stats().finished) std::this_thread::yield();
  game.Update(world.step(50));
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &usual), 0);

  EXPECT_EQ(game, absl::OkStatus());
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_SAYS(reports[0], "match.twr\": it cannot be written: File too large");
  const auto playback = Playback::open(sampler_schema(), path).value();
  EXPECT_GT(recorder.stats().tick, Tick{10});
  EXPECT_EQ(dot_at(*playback, Tick{100}), count(recorder.stats().tick));
  EXPECT_FALSE(playback->info().closed);
}

// A pipe that nobody empties stands in for a disk that hangs.
TEST_F(Recording, AStuckDiskStopsTheRecordingAndHoldsUpNeitherTicksNorTheEnd) {
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  const Descriptor pipe(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  {
    LocalWorld world(sampler_schema(), 60, reporter());
    auto& recorder =
        world.add<Recorder>({.path = path, .replace = true, .max_queued_bytes = 300'000});
    count_ticks(world);
    make_noise(world);
    ASSERT_TRUE(world.step(600).ok());
    EXPECT_TRUE(absl::IsResourceExhausted(recorder.status()));
    EXPECT_FALSE(recorder.stats().finished);
  }
  ASSERT_EQ(reports.size(), 1U);
  EXPECT_SAYS(reports[0], "the disk is too slow");

  // Once it moves again, all that was queued arrives.
  const auto playback = play(sampler_schema(), contents_of(path)).value();
  EXPECT_GT(playback->info().last_tick, Tick{100});
  EXPECT_EQ(dot_at(*playback, Tick{600}), count(playback->info().last_tick));
  EXPECT_TRUE(playback->info().closed);
}

TEST_F(Recording, IsWholeAsSoonAsItsServerHasStopped) {
  const auto game = [&](World& world) {
    for (int i = 0; i < 4; ++i) world.spawn(Sampler{.name = std::string(1'000'000, 'x')});
    world.add<Recorder>({.path = path, .replace = true});
  };
  const auto server =
      Server::start(sampler_schema(), {.listen = "127.0.0.1:0", .reporter = reporter()}, game)
          .value();
  server->stop();
  ASSERT_EQ(server->wait(), absl::OkStatus());
  // On a very busy machine the disk may take longer than it is given, which is then reported.
  EXPECT_TRUE(!reports.empty() || play(sampler_schema(), contents_of(path)).value()->info().closed);
}

struct Farewell : Module {
  struct Options {
    std::promise<void>* ended;
  };

  Farewell(World& /*world*/, const Options& options) : ended(options.ended) {}
  ~Farewell() override { ended->set_value(); }

  std::promise<void>* ended;
};

TEST_F(Recording, ARoomThatClosesOnAStuckDiskLeavesTheWaitToThePool) {
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  const Descriptor pipe(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  const auto server =
      Server::start(sampler_schema(),
                    {.listen = "127.0.0.1:0", .blocking_threads = 1, .reporter = reporter()})
          .value();
  // The pool's one thread is kept busy, so only a wait on the shard could answer the close.
  std::promise<void> release;
  std::promise<void> ended;
  const auto game = [&](World& world) {
    blocking([freed = release.get_future()] { freed.wait(); });
    world.add<Farewell>({&ended});
    world.spawn(Sampler{.name = std::string(1'000'000, 'x')});
    world.add<Recorder>({.path = path, .replace = true});
  };
  ASSERT_EQ(server->rooms().create("match", game, {.tick_when_empty = true}).wait(),
            absl::OkStatus());
  Answer<> closed = server->rooms().close("match");
  ended.get_future().wait();
  EXPECT_EQ(server->rooms().create("next", [](World&) {}).wait(), absl::OkStatus());
  EXPECT_FALSE(closed.ready());
  release.set_value();
  EXPECT_EQ(closed.wait(), absl::OkStatus());
  server->stop();
  EXPECT_EQ(server->wait(), absl::OkStatus());
  const auto tells = [](const std::string& report) {
    return report.find("still waits for the disk") != std::string::npos;
  };
  EXPECT_EQ(std::ranges::count_if(reports, tells), 1);
  EXPECT_TRUE(play(sampler_schema(), contents_of(path)).value()->info().closed);
}

TEST_F(Recording, ASteadyTickAllocatesNothing) {
  LocalWorld world(sampler_schema());
  auto& recorder = world.add<Recorder>({.path = path});
  count_ticks(world);
  make_noise(world);
  std::size_t before = 0;
  for (int i = 0; i < 40; ++i) {
    if (i == 10) before = allocations();
    while (recorder.stats().tick < world.tick() || recorder.stats().bytes == 0)
      std::this_thread::yield();
    ASSERT_TRUE(world.step().ok());
  }
  EXPECT_EQ(allocations(), before);
}

TEST_F(Recording, AFileCutAnywhereOpensUpToItsLastWholeTick) {
  // Tick 4,096 is followed by the second snapshot.
  const std::string whole = record_dot(4100);
  const std::size_t second = whole.rfind(whole.substr(17, 16));
  Tick last{-1};
  std::set<Tick> reached;
  for (std::size_t size = 0; size <= whole.size(); ++size) {
    if (size == 1500) size = second - 30;
    const auto playback = play(sampler_schema(), whole.substr(0, size));
    if (!playback.ok()) {
      ASSERT_EQ(last, Tick{-1}) << size;
      ASSERT_TRUE(absl::IsDataLoss(playback.status())) << playback.status();
      size += 6;
      continue;
    }
    const RecordingInfo& info = (*playback)->info();
    ASSERT_GE(info.last_tick, std::exchange(last, info.last_tick));
    ASSERT_EQ(info.closed, size == whole.size());
    if (!reached.insert(last).second && size % 8 != 0) continue;
    ASSERT_EQ(dot_at(**playback, Tick{9999}), count(last)) << size;
    ASSERT_EQ((*playback)->status(), absl::OkStatus());
  }
  for (const std::int64_t tick : {0, 1, 2, 3, 4095, 4096, 4097, 4098, 4099, 4100})
    EXPECT_TRUE(reached.contains(Tick{tick})) << tick;
}

TEST_F(Recording, ZerosAfterAPowerCutCountAsACut) {
  const std::string whole = record_dot(20);
  const auto playback =
      play(sampler_schema(), whole.substr(0, whole.size() - 20) + std::string(4096, '\0')).value();
  EXPECT_EQ(dot_at(*playback, Tick{99}), 19);
  EXPECT_EQ(playback->status(), absl::OkStatus());
}

TEST_F(Recording, ZerosInAFileThatHasItsEndAreDamage) {
  std::string bytes = record_dot(200);
  bytes.replace(bytes.size() - 500, 100, 100, '\0');
  const auto playback = play(sampler_schema(), bytes).value();
  playback->step(300);
  EXPECT_SAYS(playback->status().message(), "damaged in the chunk");
}

TEST_F(Recording, DamageEndsThePlaybackThereAndASeekGetsPastIt) {
  std::string bytes = record_dot(4200);
  bytes[3000] ^= 4;
  const auto playback = play(sampler_schema(), bytes).value();
  playback->step(200);
  EXPECT_FALSE(playback->is_connected());
  EXPECT_SAYS(playback->status().message(), "damaged in the chunk at byte 29");
  EXPECT_EQ(dot_at(*playback, Tick{4150}), 4150);
  EXPECT_EQ(playback->status(), absl::OkStatus());
}

TEST_F(Recording, WhatIsNoRecordingIsRefusedByName) {
  const auto refusal = [&](const std::string& file) {
    return std::string(Playback::open(sampler_schema(), file).status().message());
  };
  EXPECT_SAYS(refusal(path), "match.twr\": No such file");
  EXPECT_SAYS(refusal(folder), "not a regular file");
  std::ofstream(path) << "{\"ticks\": []}";
  EXPECT_SAYS(refusal(path), "not a Tickwire recording");
  std::string later = record_dot(1);
  later[8] = 2;
  EXPECT_SAYS(play(sampler_schema(), later).status().message(), "version 2, and this release");
}

struct CoarseMover {
  Pose pose;
  void serialize(auto& ar) { field(ar, "pose", pose, precision(0.1)); }
};

struct LongMover : Mover {
  int mana = 0;
  void serialize(auto& ar) {
    Mover::serialize(ar);
    ar(CEREAL_NVP(mana));
  }
};

TEST_F(Recording, AnotherSchemaIsRefusedWithItsFirstDifference) {
  LocalWorld(Schema().entity<Mover>("Mover")).add<Recorder>({.path = path, .wait_for_disk = true});
  const auto refusal = [&](const Schema& schema) {
    return std::string(Playback::open(schema, path).status().message());
  };
  EXPECT_SAYS(refusal(Schema().entity<CoarseMover>("Mover")),
              "the recording has field \"pose\" of entity type \"Mover\" (pose, precision 0.01, "
              "rotation precision 0.001), where this game has field \"pose\" of entity type "
              "\"Mover\" (pose, precision 0.1)");
  EXPECT_SAYS(refusal(Schema().entity<LongMover>("Mover")), "this game has field \"mana\"");
  EXPECT_SAYS(refusal(Schema().entity<Mover>("Walker")), "has entity type \"Walker\"");
  EXPECT_SAYS(
      refusal(Schema().entity<Mover>("Mover").call<Gong>("Gong", {.callers = Callers::server})),
      "no further call, where this game has call \"Gong\"");
  EXPECT_EQ(refusal(Schema().entity<Mover>("Mover", {.rate = 5}).input<Score>("Input")), "");
}

TEST_F(Recording, AStateJustOverTheReadersLimitIsRefused) {
  // A seat, one field, and a row of eight words.
  constexpr std::size_t kDotBytes = 96 + 32 + 64;
  const std::string bytes = record_dot(2);
  EXPECT_EQ(dot_at(*play(sampler_schema(), bytes, {.max_state_bytes = kDotBytes}).value(), Tick{2}),
            2);
  const auto playback = play(sampler_schema(), bytes, {.max_state_bytes = kDotBytes - 1}).value();
  playback->step(2);
  EXPECT_SAYS(playback->status().message(), "more than the limit of 191 bytes");
}

}  // namespace
}  // namespace tickwire::testing
