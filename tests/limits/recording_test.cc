// The limits on recordings that take too much memory for every run.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "io/descriptor.h"
#include "record/encoder.h"
#include "record/reader.h"
#include "tickwire/record.h"

namespace tickwire {
namespace {

struct Slab {
  std::string bytes;

  void serialize(auto& ar) { ar(bytes); }
};

class HeavyRecordingLimits : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path); }

  static bool goes_on(LocalWorld& world, const Recorder& recorder, std::size_t bytes) {
    world.spawn(Slab{std::string(bytes, 's')});
    return world.step(2).ok() && recorder.status().ok();
  }

  const Schema schema = Schema().entity<Slab>("Slab");
  const std::string path = ::testing::TempDir() + "tickwire-" + std::to_string(::getpid()) + ".twr";
};

TEST_F(HeavyRecordingLimits, CommitsThatWaitForTheDisk) {
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  const Descriptor pipe(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  LocalWorld world(schema, 60, [](const absl::Status&) {});
  const Recorder& recorder = world.add<Recorder>({.path = path, .replace = true});
  ASSERT_TRUE(goes_on(world, recorder, 2 << 20));
  for (int i = 0; i < 63; ++i) ASSERT_TRUE(goes_on(world, recorder, 1 << 20));
  EXPECT_FALSE(goes_on(world, recorder, 1 << 20));
}

TEST_F(HeavyRecordingLimits, TheEntitiesAtOneTick) {
  {
    LocalWorld world(schema, 60, [](const absl::Status&) {});
    Recorder& recorder = world.add<Recorder>({.path = path, .wait_for_disk = true});
    for (int i = 0; i < 256; ++i) ASSERT_TRUE(goes_on(world, recorder, (4 << 20) - 1024));
    goes_on(world, recorder, 256 << 10);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "more than the limit of 1073741824 bytes",
                        recorder.finish().ToString());
  }
  const auto playback = Playback::open(schema, path).value();
  playback->seek(playback->info().last_tick);
  playback->step(0);
  EXPECT_EQ(playback->count<Slab>(), 256U);
}

TEST_F(HeavyRecordingLimits, OneTick) {
  const recording::Header header{.calls = std::vector<recording::RecordedCall>(1)};
  {
    Commit commit{.tick = Tick{1}, .calls = {{.message = {.size = 1 << 30}}}};
    commit.bytes.resize(1 << 30);
    EXPECT_TRUE(absl::IsResourceExhausted(recording::Encoder(header).add(commit).status()));
    // The rest of the tick takes a few bytes.
    commit.calls[0].message.size -= 32;
    recording::Encoder encoder(header);
    const Bytes bytes = encoder.add(commit).value();
    std::ofstream(path, std::ios::binary)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }
  const auto reader =
      recording::Reader::open(std::make_unique<std::ifstream>(path, std::ios::binary));
  EXPECT_EQ(reader.value()->seek(Tick{1}), absl::OkStatus());
}

}  // namespace
}  // namespace tickwire
