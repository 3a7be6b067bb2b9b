#pragma once

// The two messages of the login lane.

#include <optional>
#include <vector>

#include "transport/lane.h"
#include "transport/listener.h"

namespace tickwire::transport {

struct Welcome {
  LaneLimits upstream;
  std::vector<Lane> lanes;
  Bytes application;
};

Buffer write_hello(const Hello& hello);
Buffer write_welcome(const Welcome& welcome);

/// Both are empty for a malformed message, and otherwise refer to its bytes.
std::optional<Hello> read_hello(Bytes message);
std::optional<Welcome> read_welcome(Bytes message);

}  // namespace tickwire::transport
