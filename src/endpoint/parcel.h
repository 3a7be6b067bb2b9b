#pragma once

#include <any>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "endpoint/roster.h"
#include "tickwire/transport/login.h"
#include "transport/listener.h"

namespace tickwire::endpoint {

/// A datagram that reached the wrong shard.
struct ForeignDatagram {
  Path path;
  std::vector<std::byte> bytes;
  int hops = 0;
};

/// A client on its way to another shard.
struct Traveller {
  std::unique_ptr<MovingConnection> connection;
  Admission admission;
  /// Null if it has not been welcomed yet.
  std::unique_ptr<Roster::Place> place;
  std::any luggage;
};

/// The user has logged in again, on another shard.
struct Eviction {
  std::string user;
};

/// All that passes from one shard's `Serving` to another's.
using Parcel = std::variant<ForeignDatagram, Traveller, Eviction>;

}  // namespace tickwire::endpoint
