#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "record/chunk.h"
#include "schema/plain_values.h"
#include "tickwire/world/room_entry.h"

namespace tickwire::recording {

/// How the numbers within a value are coded. See `BitOutputArchive::outline`.
using Outline = std::vector<std::string>;

/// Such as "pose, precision 0.01".
std::string describe(const DescribedField& field);

struct RecordedType {
  std::string name;
  std::vector<DescribedField> fields;
};

struct RecordedCall {
  std::string name;
  /// One more than its target's place among the types, or zero.
  std::size_t target = 0;
  std::size_t default_size = 0;
  Outline outline;

  friend bool operator==(const RecordedCall&, const RecordedCall&) = default;
};

/// What a recording says of itself.
struct Header {
  Marker marker{};
  int tick_rate = 1;
  std::chrono::sys_seconds started{};
  RoomEntry room;
  std::vector<RecordedType> types;
  std::vector<RecordedCall> calls;

  /// With the types and the calls filled in.
  static Header of(const Schema& schema);

  void append_to(Buffer& out) const;
  /// Nothing unless it is sound.
  static std::optional<Header> read(Bytes body);

  /// Names the first thing in which a game's schema differs.
  [[nodiscard]] absl::Status check(const Schema& schema) const;
};

}  // namespace tickwire::recording
