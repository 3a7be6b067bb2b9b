#pragma once

#include <ode/common.h>

#include "physics/bounds_tree.h"
#include "physics/narrow_phase.h"
#include "tickwire/physics/joint.h"

namespace tickwire::physics {

using detail::JointSlot;

/// Orders bodies alike on every side: an entity's id, or a count down from the top for scenery.
enum class BodyKey : std::uint64_t {};

enum class Role : std::uint8_t {
  dynamic,
  kinematic,
  /// It is put in place from outside. Its velocities push what it touches but do not move it, and
  /// `slow_steps` counts down until they lapse.
  following,
  stationary,
};

/// What a body's options say, apart from its shape and kind.
struct Traits {
  double mass = 1;
  /// In the body's axes.
  Vec centre{0};
  Matrix inertia{1};
  double friction = 0;
  double bounce = 0;
  double linear_damping = 0;
  double angular_damping = 0;
  Layers layers = Layers::all;
  Layers collides_with = Layers::all;
  bool trigger = false;
  bool fast = false;
  /// Half the width of its thinnest part. A longer step could take that past a thin wall.
  double safe_step = 0;
  bool fixed_rotation = false;
  /// Its inertia is the same about every axis.
  bool isotropic = true;
  /// The floor: a contact has the friction of the other side.
  bool borrows_friction = false;
};

/// Where a write to its pose has sent a kinematic body.
struct Goal {
  enum class Phase : std::uint8_t { none, ahead, reached };

  Vec position{0};
  Quat rotation{1, 0, 0, 0};
  Phase phase = Phase::none;
};

/// Where a follower has been for a while. Two sides' bodies that touch pass their tremors back and
/// forth, and would keep each other awake for ever.
struct Haunt {
  Vec position{0};
  Quat rotation{1, 0, 0, 0};
  std::uint64_t since = 0;
  /// It has stayed there so long that other bodies take it to be at rest.
  bool settled = false;
};

struct Rigid {
  BodyState state;
  /// These two follow from the state.
  Frame frame;
  Bounds bounds;

  BodyKey key{};
  Role role = Role::stationary;
  /// Another side writes its pose.
  bool copy = false;
  /// In the replay under way.
  bool chosen = false;
  /// The last tick that stepped it, and the last search that marked it.
  std::uint64_t stepped_at = 0;
  std::uint64_t marked_at = 0;
  /// Its place among the awake, and its leaf in the tree of the resting or of the moving.
  std::size_t rank = 0;
  BoundsTree::NodeId leaf = BoundsTree::NodeId::none;

  /// During a step: a link toward its island's root, and in a root the least `slow_steps` there.
  BodySlot island{};
  std::uint32_t island_slow_steps = 0;
  /// During a step: its body in ODE, the axis of its hinge, and the way that a wall denies it.
  dBodyID solved = nullptr;
  Vec axle{0};
  Vec held_back{0};
  /// During a step: its path is swept, and its contacts are firm.
  bool swept = false;

  Traits traits;
  Collider collider;
  std::vector<JointSlot> joints;
  Goal goal;
  Haunt haunt;
  EntityRef entity;

  [[nodiscard]] bool only_trembles() const { return role == Role::following && haunt.settled; }
  [[nodiscard]] Placed placed() const { return {collider, frame}; }
  [[nodiscard]] Vec centre() const { return frame.to_world(traits.centre); }
  [[nodiscard]] Vec velocity_at(const Vec& point) const {
    return state.velocity + glm::cross(state.angular_velocity, point - centre());
  }
  /// The change in angular velocity that an angular impulse makes.
  [[nodiscard]] Vec spin_from(const Vec& impulse) const {
    if (traits.isotropic) return impulse / traits.inertia[0][0];
    return frame.axes * (glm::inverse(traits.inertia) * (impulse * frame.axes));
  }
  /// Holding back one of several jointed bodies would tear them apart, so those must ask for it.
  [[nodiscard]] bool needs_sweep(double seconds) const {
    const double safe_speed = traits.safe_step / seconds;
    return traits.fast || (squared(state.velocity) > safe_speed * safe_speed && joints.empty());
  }
  /// Whether their options let the two meet.
  [[nodiscard]] bool meets(const Rigid& other) const {
    return (traits.layers & other.traits.collides_with) != Layers::none &&
           (other.traits.layers & traits.collides_with) != Layers::none &&
           collider.planar == other.collider.planar;
  }
};

template <typename Shapes, typename Vector>
Traits traits_of(const BasicBodyOptions<Shapes, Vector>& options, const Collider& collider) {
  const Spread spread = spread_of(collider);
  Vec centre = spread.centre;
  for (int i = 0; options.centre_of_mass && i < Vector::length(); ++i) {
    centre[i] = (*options.centre_of_mass)[i];
  }
  // So much inertia that no contact turns it. What little spin is left is dropped in each step.
  const Matrix inertia = options.fixed_rotation ? Matrix(1e18) : spread.inertia;
  double safe_step = kPhysicsReach;
  for (const Convex& part : collider.parts) safe_step = std::min(safe_step, part.thickness());
  return {.mass = options.mass,
          .centre = centre,
          .inertia = inertia * double{options.mass},
          .friction = options.friction,
          .bounce = options.bounce,
          .linear_damping = options.linear_damping,
          .angular_damping = options.angular_damping,
          .layers = options.layers,
          .collides_with = options.collides_with,
          .trigger = options.trigger,
          .fast = options.fast,
          .safe_step = safe_step,
          .fixed_rotation = options.fixed_rotation,
          .isotropic = inertia == Matrix(inertia[0][0])};
}

}  // namespace tickwire::physics
