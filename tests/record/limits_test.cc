// Limits of docs/limits.md on recorders and playbacks, just under and just over.

#include <fcntl.h>
#include <sys/stat.h>

#include "io/descriptor.h"
#include "record/studio.h"

namespace tickwire::testing {
namespace {

using RecorderLimits = Recording;

TEST_F(RecorderLimits, WhatWaitsForTheDiskBesideTheLargestTick) {
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  const Descriptor pipe(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  {
    LocalWorld world(sampler_schema(), 60, reporter());
    auto& recorder =
        world.add<Recorder>({.path = path, .replace = true, .max_queued_bytes = 100'000});
    const auto goes_on_after = [&](std::size_t bytes) {
      world.spawn(Sampler{.name = std::string(bytes, 'n')});
      return world.step(2).ok() && recorder.status().ok();
    };
    EXPECT_TRUE(goes_on_after(2 << 20));
    EXPECT_TRUE(goes_on_after(90'000));
    EXPECT_FALSE(goes_on_after(10'000));
  }
  EXPECT_EQ(play(sampler_schema(), contents_of(path)).value()->info().last_tick, Tick{5});
}

TEST_F(RecorderLimits, TheSpeedOfAPlayback) {
  const auto playback = play(sampler_schema(), record_dot(2)).value();
  EXPECT_NO_THROW(playback->set_speed(1000));
  EXPECT_THROW(playback->set_speed(1000.1), UsageError);
}

}  // namespace
}  // namespace tickwire::testing
