#pragma once

// The constants and the small functions of `Interest`.

#include <glm/ext/vector_float3.hpp>

#include "replication/keyed_lists.h"
#include "replication/sight.h"
#include "wire/simd.h"

namespace tickwire::replication {

/// Entities enter this share of the radius early, and leave this share of it late.
inline constexpr float kMargin = 0.035F;
inline constexpr float kHysteresis = 0.045F;

inline constexpr float kRadiusInCells = 2;

inline float square(float value) { return value * value; }
inline float enter_reach(const Sight& sight) { return sight.radius * (1 + kMargin); }
inline float leave_reach(const Sight& sight) { return sight.radius * (1 + kHysteresis); }

/// Nothing that is held for its nearness can have drifted farther than this.
inline float held_reach(const Sight& sight) {
  return sight.radius * (1 + kHysteresis + (2 * kMargin));
}

inline simd::Floats point_of(const glm::vec3& v) { return simd::Floats{v.x, v.y, v.z}; }

inline float distance2(simd::Floats a, simd::Floats b) {
  return simd::sum_in_all((a - b) * (a - b))[0];
}
inline float distance2(const glm::vec3& a, const glm::vec3& b) {
  return distance2(point_of(a), point_of(b));
}

/// Group zero is the whole room. Cells have higher keys than any of these.
inline KeyedLists::Key group_key(GroupId group) {
  return KeyedLists::Key{static_cast<std::uint64_t>(group) + 1};
}

inline KeyedLists::Key parent_key(EntityIndex parent) {
  return KeyedLists::Key{(std::uint64_t{1} << 40U) + static_cast<std::uint64_t>(parent)};
}

inline KeyedLists::Key owner_key(PeerId owner) { return static_cast<KeyedLists::Key>(owner); }

}  // namespace tickwire::replication
