#pragma once

// The cases of the interfaces other than C++, and the entities that two of them share.

#include "stand.h"

namespace sweep {

std::span<const Case> c_cases();
/// In their `Cost`, `server` is the command's CPU time and `bytes` its output.
std::span<const Case> command_cases();
/// In their `Cost`, `server` is the shard's CPU time and `clients` the wait for the answer.
std::span<const Case> http_cases();

inline void demand(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

struct Marker {
  tw::Pose pose;
  std::string text;
  std::vector<int> items;

  void serialize(auto& ar) {
    tw::field(ar, "pose", pose, tw::precision(0.01));
    tw::field(ar, "text", text);
    tw::field(ar, "items", items);
  }
};

/// Its type has `fields` fields, as that was when it was declared. `Tag` makes further types.
template <int Tag = 0>
struct Table {
  static inline std::size_t fields = 200;
  std::array<int, 200> values{};

  void serialize(auto& ar) {
    for (std::size_t i = 0; i < fields; ++i) tw::field(ar, std::to_string(i).c_str(), values[i]);
  }
};

inline tw::Schema markers() { return tw::Schema().entity<Marker>("Marker"); }

inline tw::Schema tables(int fields) {
  Table<>::fields = static_cast<std::size_t>(fields);
  return tw::Schema().entity<Table<>>("Table");
}

inline void spawn_markers(tw::World& world, int count) {
  tw::Random random(5);
  for (int i = 0; i < count; ++i)
    world.spawn(Marker{.pose = {.position = {random.uniform(0, 500), random.uniform(0, 500), 0}}});
}

}  // namespace sweep
