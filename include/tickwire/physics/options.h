#pragma once

#include <cstdint>
#include <optional>

#include "tickwire/base/time.h"
#include "tickwire/physics/shapes.h"

// Units are metres, kilograms, seconds and radians. A value outside the range given for it is
// refused with `UsageError`.

namespace tickwire {

/// No coordinate of a body's position is farther than this from zero.
inline constexpr float kPhysicsReach = 1e6F;

/// A set of the 32 layers.
enum class Layers : std::uint32_t { none = 0, all = UINT32_MAX };

template <unsigned Number>
  requires(Number < 32)
inline constexpr Layers kLayer{1U << Number};

constexpr Layers operator|(Layers a, Layers b) {
  return Layers{static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b)};
}
constexpr Layers operator&(Layers a, Layers b) {
  return Layers{static_cast<std::uint32_t>(a) & static_cast<std::uint32_t>(b)};
}
constexpr Layers operator~(Layers a) { return Layers{~static_cast<std::uint32_t>(a)}; }

enum class BodyKind : std::uint8_t {
  /// Moved by gravity, forces, joints and contacts.
  dynamic,
  /// Moved by its velocities or by writes to its pose. It pushes, and is never pushed.
  kinematic,
  /// Moved only by a teleport.
  stationary,
};

template <typename Shapes, typename Vector>
struct BasicBodyOptions {
  Shapes shape;
  BodyKind kind = BodyKind::dynamic;
  /// From 0.0001 to 100,000,000.
  float mass = 1;
  /// From 0 to 10. A contact takes the geometric mean of its two sides.
  float friction = 0.5F;
  /// The share of its speed that an impact gives back, from 0 to 1. A contact takes the larger.
  float bounce = 0;
  /// Speed decays at this rate a second, from 0 to 1,000.
  float linear_damping = 0;
  float angular_damping = 0.05F;
  /// In the body's axes, in place of the shape's own.
  std::optional<Vector> centre_of_mass;
  /// Two bodies meet if each is in a layer that the other collides with.
  Layers layers = kLayer<0>;
  Layers collides_with = Layers::all;
  /// It reports what overlaps it, and stops nothing.
  bool trigger = false;
  /// Its path is swept, so that it cannot pass through a thin wall, in each step and even if it has
  /// joints. Any other is swept only in a step longer than half its width.
  bool fast = false;
  /// Nothing but a teleport turns a dynamic body.
  bool fixed_rotation = false;
  /// The side that writes its pose tells the others that see it when its collisions begin and end.
  /// The schema must declare `Collision` for the entity's type.
  bool relay = false;
};

using BodyOptions = BasicBodyOptions<Shape, glm::vec3>;
using Body2DOptions = BasicBodyOptions<Shape2D, glm::vec2>;

/// Bodies that touch fall asleep together, once all have been slower than both speeds for `after`.
/// One that only trembles in place counts as slow.
struct SleepOptions {
  /// From 0 to 100,000. With either at zero, nothing sleeps.
  float speed = 0.05F;
  float angular_speed = 0.1F;
  /// Up to an hour.
  Duration after = std::chrono::milliseconds(500);
};

struct PhysicsOptions {
  /// Each component within 100,000 of zero.
  glm::vec3 gravity{0, 0, -9.81F};
  glm::vec2 gravity_2d{0, -9.81F};
  /// Makes all below z = 0 solid for 3D bodies. It has the friction of whatever touches it.
  bool floor = false;
  /// The solver's passes in a step, from 1 to 200. More make tall stacks stiffer. A car on
  /// hinge-2 joints, with what it touches, gets at least 60.
  int iterations = 20;
  /// Steps in a tick, from 1 to 32. More make joints and contacts stiffer, at that much more cost.
  int substeps = 1;
  SleepOptions sleep;
  /// A faster body is slowed to these. From 0.001 to 100,000.
  float max_speed = 500;
  float max_angular_speed = 500;
  /// Decides the order in which the solver visits contacts.
  std::uint64_t seed = 1;
};

}  // namespace tickwire
