#pragma once

#include <algorithm>
#include <cmath>
#include <glm/gtc/quaternion.hpp>
#include <utility>

namespace tickwire::physics {

using Vec = glm::dvec3;
using Quat = glm::dquat;
using Matrix = glm::dmat3;

inline double squared(const Vec& vector) { return glm::dot(vector, vector); }

/// The rotation about `turn` by its length.
inline Quat rotation_by(const Vec& turn) {
  const double angle = glm::length(turn);
  if (angle < 1e-12) return {1, turn / 2.0};
  return {std::cos(angle / 2), turn * (std::sin(angle / 2) / angle)};
}

/// The shortest turn from one rotation to another, as `rotation_by` takes it.
inline Vec turn_between(const Quat& from, const Quat& to) {
  const Quat change = to * glm::conjugate(from);
  const Vec axis(change.x, change.y, change.z);
  const double sine = glm::length(axis);
  if (sine < 1e-12) return Vec(0);
  return axis * (std::copysign(2 * std::atan2(sine, std::abs(change.w)), change.w) / sine);
}

/// Where a body's own axes lie in the world.
struct Frame {
  Vec origin{0};
  Matrix axes{1};

  [[nodiscard]] Vec to_world(const Vec& point) const { return origin + (axes * point); }
  [[nodiscard]] Frame inverse() const { return {-origin * axes, glm::transpose(axes)}; }
};

inline Frame frame_at(const Vec& position, const Quat& rotation) {
  return {position, glm::mat3_cast(rotation)};
}

struct Bounds {
  Vec low{0};
  Vec high{0};

  /// Of a turned box.
  static Bounds around(const Vec& centre, const Matrix& axes, const Vec& half) {
    const Vec reach =
        (glm::abs(axes[0]) * half.x) + (glm::abs(axes[1]) * half.y) + (glm::abs(axes[2]) * half.z);
    return {centre - reach, centre + reach};
  }

  [[nodiscard]] bool overlaps(const Bounds& other) const {
    return low.x <= other.high.x && other.low.x <= high.x && low.y <= other.high.y &&
           other.low.y <= high.y && low.z <= other.high.z && other.low.z <= high.z;
  }
  [[nodiscard]] bool holds(const Bounds& other) const {
    return low.x <= other.low.x && other.high.x <= high.x && low.y <= other.low.y &&
           other.high.y <= high.y && low.z <= other.low.z && other.high.z <= high.z;
  }
  [[nodiscard]] Bounds joined(const Bounds& other) const {
    return {glm::min(low, other.low), glm::max(high, other.high)};
  }
  [[nodiscard]] Bounds grown(double margin) const { return {low - margin, high + margin}; }
  [[nodiscard]] Vec centre() const { return (low + high) / 2.0; }
  [[nodiscard]] Vec half() const { return (high - low) / 2.0; }
};

/// A box that travels `length` along a unit direction. A search shortens it as it finds things.
struct Path {
  Bounds start;
  Vec direction{0};
  double length = 0;

  [[nodiscard]] bool overlaps(const Bounds& other) const {
    if (length == 0) return start.overlaps(other);
    double first = 0;
    double last = length;
    for (int axis = 0; axis < 3; ++axis) {
      const double least = other.low[axis] - start.high[axis];
      const double most = other.high[axis] - start.low[axis];
      if (direction[axis] == 0) {
        if (least > 0 || most < 0) return false;
        continue;
      }
      const double in = least / direction[axis];
      const double out = most / direction[axis];
      first = std::max(first, std::min(in, out));
      last = std::min(last, std::max(in, out));
    }
    return first <= last;
  }
};

}  // namespace tickwire::physics
