// The limit of docs/limits.md on Agones, just under and just over.

#include <gtest/gtest.h>

#include "hosting/watch_stream.h"

namespace tickwire {
namespace {

TEST(AgonesLimits, ALineFromTheSidecar) {
  std::string line = R"({"result":{"status":{"state":"Ready"}}})";
  line.resize(4 << 20, ' ');
  std::string states;
  const auto note = [&](const GameServer& record) { states += record.state; };
  hosting::WatchStream stream;
  EXPECT_EQ(stream.take(line + "\n", note), absl::OkStatus());
  EXPECT_EQ(stream.take(line + " \n", note).message(), "it sent a line of over 4 MiB");
  EXPECT_EQ(states, "Ready");
}

}  // namespace
}  // namespace tickwire
