#pragma once

#include <cstdint>
#include <glm/ext/quaternion_double.hpp>
#include <glm/ext/vector_double3.hpp>
#include <vector>

#include "tickwire/physics/options.h"
#include "tickwire/world/entity.h"

namespace tickwire {

struct Velocity;

namespace detail {
class Attachments;
enum class BodySlot : std::uint32_t {};
}  // namespace detail

/// All of a body that changes, to the last bit. Equal states and equal calls give equal steps. A 2D
/// body lies in z = 0 and turns about z.
struct BodyState {
  glm::dvec3 position{0};
  glm::dquat rotation{1, 0, 0, 0};
  /// Of the centre of mass.
  glm::dvec3 velocity{0};
  glm::dvec3 angular_velocity{0};
  /// For the next step.
  glm::dvec3 force{0};
  glm::dvec3 torque{0};
  /// Counts its steps, and wraps. It varies the order in which its contacts are solved.
  std::uint8_t beat = 0;

  // The rest decides only when it sleeps.

  /// Its velocities, averaged over the last few steps. The solver's noise cancels out in these.
  glm::dvec3 drift{0};
  glm::dvec3 turn{0};
  /// For how many steps it and all that it touches have been slow enough to sleep.
  std::uint32_t slow_steps = 0;
  /// It was fast in the last step, or has been pushed since. It wakes the sleepers near it, which
  /// may be resting on it across a hair's gap.
  bool restless = false;
  bool awake = true;

  template <typename Archive>
  void serialize(Archive& ar) {
    ar(CEREAL_NVP(position), CEREAL_NVP(rotation), CEREAL_NVP(velocity),
       CEREAL_NVP(angular_velocity), CEREAL_NVP(force), CEREAL_NVP(torque), CEREAL_NVP(beat),
       CEREAL_NVP(drift), CEREAL_NVP(turn), CEREAL_NVP(slow_steps), CEREAL_NVP(restless),
       CEREAL_NVP(awake));
  }

  friend bool operator==(const BodyState&, const BodyState&) = default;
};

/// What moves a body whose pose another side writes. That pose is never written here.
enum class CopyMode : std::uint8_t {
  /// It is kinematic, and goes to each pose that arrives.
  following,
  /// It is of the kind that its options say, and ignores the poses that arrive.
  predicted,
  /// It is kinematic and ignores them: move it with `set_state`.
  placed,
};

/// A handle to a rigid body. It is cheap to copy, and must not outlive its world. Once the body has
/// gone the handle is false, and any other use throws `UsageError`.
///
/// Vectors are in world axes. One with a component that is NaN or beyond 1e15 throws `UsageError`
/// and changes nothing, as does a change that a body of its `kind` cannot take. Any change of
/// motion wakes the body; a zero force, torque or impulse does not.
///
/// A change of motion or a teleport that is made in `early_update`, where handlers run, waits for
/// that frame's `update`, unless the body is new in that frame.
class Body {
 public:
  Body() = default;

  explicit operator bool() const;
  friend bool operator==(const Body&, const Body&) = default;

  /// False for scenery.
  [[nodiscard]] EntityRef entity() const;
  /// What it is here and now: a copy that follows is kinematic.
  [[nodiscard]] BodyKind kind() const;
  [[nodiscard]] float mass() const;
  /// In the world.
  [[nodiscard]] glm::vec3 centre_of_mass() const;

  /// A copy that follows estimates these from its poses, unless they are shared.
  [[nodiscard]] glm::vec3 velocity() const;
  [[nodiscard]] glm::vec3 angular_velocity() const;
  void set_velocity(const glm::vec3& velocity) const;
  void set_angular_velocity(const glm::vec3& velocity) const;

  /// Keeps a member of its entity equal to the velocities, so that copies and a new owner have
  /// them at that field's precision. Call it on every side. A value that is there already is taken.
  void share_velocity(const Var<Velocity>& field) const;

  /// These act during the next tick only. With no point, a force acts at the centre of mass.
  void add_force(const glm::vec3& force) const;
  void add_force_at(const glm::vec3& force, const glm::vec3& point) const;
  void add_torque(const glm::vec3& torque) const;
  /// These change the velocities at once.
  void add_impulse(const glm::vec3& impulse) const;
  void add_impulse_at(const glm::vec3& impulse, const glm::vec3& point) const;

  /// Moves the body and its pose, keeps its velocities, and raises the pose's `teleports`. The
  /// server may do so to a body that an owner simulates, which overrules that owner.
  void teleport(const glm::vec3& position, const glm::quat& rotation) const;
  void teleport(const glm::vec3& position) const;

  /// A stationary body is never awake.
  [[nodiscard]] bool awake() const;
  void wake() const;

  // For prediction and rollback. These act at once in any stage.

  /// False for scenery, and for a pose that is `owner_reads` or is no field. Ask before a message
  /// tells its state to any client but its owner.
  [[nodiscard]] bool has_public_pose() const;
  [[nodiscard]] BodyState state() const;
  /// Wakes nothing else and is no teleport. A faulty state is refused, so it may be a peer's.
  [[nodiscard]] absl::Status set_state(const BodyState& state) const;

  /// It matters only while the pose is passive here. A change keeps the velocities.
  [[nodiscard]] CopyMode copy_mode() const;
  void set_copy_mode(CopyMode mode) const;

  /// Replaces `found` with the solid bodies that it can collide with and is within `margin` of.
  void touching(std::vector<Body>& found, float margin = 0.01F) const;
  /// Replaces `found` with this body and all that joints tie to it, however indirectly. A
  /// stationary body is left out, and ends a chain.
  void assembly(std::vector<Body>& found) const;

 private:
  friend detail::Attachments;

  Body(detail::Attachments& owner, detail::BodySlot slot, std::uint64_t serial)
      : owner_(&owner), serial_(serial), slot_(slot) {}

  /// Throws if the body has gone.
  [[nodiscard]] detail::Attachments& owner() const;

  detail::Attachments* owner_ = nullptr;
  std::uint64_t serial_ = 0;
  detail::BodySlot slot_{};
};

/// A `Body` that has a `Pose2D`, in the terms of its plane. Angles run from x toward y.
class Body2D : public Body {
 public:
  Body2D() = default;
  explicit Body2D(const Body& body) : Body(body) {}

  [[nodiscard]] glm::vec2 velocity() const { return Body::velocity(); }
  [[nodiscard]] float angular_velocity() const { return Body::angular_velocity().z; }
  void set_velocity(const glm::vec2& velocity) const { Body::set_velocity({velocity, 0}); }
  void set_angular_velocity(float velocity) const { Body::set_angular_velocity({0, 0, velocity}); }

  void add_force(const glm::vec2& force) const { Body::add_force({force, 0}); }
  void add_force_at(const glm::vec2& force, const glm::vec2& point) const {
    Body::add_force_at({force, 0}, {point, 0});
  }
  void add_torque(float torque) const { Body::add_torque({0, 0, torque}); }
  void add_impulse(const glm::vec2& impulse) const { Body::add_impulse({impulse, 0}); }
  void add_impulse_at(const glm::vec2& impulse, const glm::vec2& point) const {
    Body::add_impulse_at({impulse, 0}, {point, 0});
  }

  void teleport(const glm::vec2& position, float angle) const;
  void teleport(const glm::vec2& position) const { Body::teleport({position, 0}); }
};

}  // namespace tickwire
