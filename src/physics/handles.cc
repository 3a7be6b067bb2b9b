// The public faces of one body and of one joint.

#include "physics/attachments.h"
#include "physics/checks.h"

namespace tickwire {
namespace {

using Change = detail::BodyChange::What;

physics::Link::Freedom measure(const physics::Simulation& simulation, detail::JointSlot slot,
                               decltype(&physics::Link::travel) freedom) {
  const physics::Link& link = *simulation.links()[slot];
  if (link.kind == physics::Link::Kind::ball) return {};
  return (link.*freedom)(simulation[link.base], simulation[link.part]);
}

void drive(physics::Simulation& simulation, detail::JointSlot slot, const Motor& motor,
           const Motor& steering) {
  const physics::Link& link = *simulation.links()[slot];
  if (link.motor == motor && link.steering == steering) return;
  simulation.set_motors(slot, motor, steering);
  simulation.disturb(link.base);
  simulation.disturb(link.part);
}

}  // namespace

Body::operator bool() const { return owner_ != nullptr && owner_->has(slot_, serial_); }

detail::Attachments& Body::owner() const {
  if (!*this) {
    throw UsageError(
        "this body has gone, or is not attached yet: test the handle before use. On the server, "
        "on_enter runs in the frame after the spawn");
  }
  return *owner_;
}

EntityRef Body::entity() const { return owner().simulation[slot_].entity; }

BodyKind Body::kind() const {
  const physics::Role role = owner().simulation[slot_].role;
  if (role == physics::Role::stationary) return BodyKind::stationary;
  return role == physics::Role::dynamic ? BodyKind::dynamic : BodyKind::kinematic;
}

float Body::mass() const { return static_cast<float>(owner().simulation[slot_].traits.mass); }
glm::vec3 Body::centre_of_mass() const { return owner().simulation[slot_].centre(); }
glm::vec3 Body::velocity() const { return owner().simulation[slot_].state.velocity; }
glm::vec3 Body::angular_velocity() const {
  return owner().simulation[slot_].state.angular_velocity;
}
bool Body::awake() const { return owner().simulation[slot_].state.awake; }
void Body::wake() const { owner().simulation.disturb(slot_); }

void Body::set_velocity(const glm::vec3& velocity) const {
  owner().change(slot_, {Change::velocity, velocity});
}
void Body::set_angular_velocity(const glm::vec3& velocity) const {
  owner().change(slot_, {Change::spin, velocity});
}
void Body::share_velocity(const Var<Velocity>& field) const {
  owner().share_velocity(slot_, field);
}
void Body::add_force(const glm::vec3& force) const {
  owner().change(slot_, {Change::force, force});
}
void Body::add_force_at(const glm::vec3& force, const glm::vec3& point) const {
  owner().change(slot_, {Change::force, force, point});
}
void Body::add_torque(const glm::vec3& torque) const {
  owner().change(slot_, {Change::torque, torque});
}
void Body::add_impulse(const glm::vec3& impulse) const {
  owner().change(slot_, {Change::impulse, impulse});
}
void Body::add_impulse_at(const glm::vec3& impulse, const glm::vec3& point) const {
  owner().change(slot_, {Change::impulse, impulse, point});
}
void Body::teleport(const glm::vec3& position, const glm::quat& rotation) const {
  owner().change(slot_, {.what = Change::teleport, .vector = position, .rotation = rotation});
}
void Body::teleport(const glm::vec3& position) const {
  owner().change(slot_, {Change::teleport, position});
}
void Body2D::teleport(const glm::vec2& position, float angle) const {
  const Pose pose = to_3d({position, angle});
  Body::teleport(pose.position, pose.rotation);
}

bool Body::has_public_pose() const { return owner().has_public_pose(slot_); }
BodyState Body::state() const { return owner().simulation[slot_].state; }
absl::Status Body::set_state(const BodyState& state) const {
  return owner().set_state(slot_, state);
}
CopyMode Body::copy_mode() const { return owner().copy_mode(slot_); }
void Body::set_copy_mode(CopyMode mode) const { owner().set_copy_mode(slot_, mode); }

void Body::touching(std::vector<Body>& found, float margin) const {
  physics::require(physics::check_range("the margin", margin, 0, kPhysicsReach));
  detail::Attachments& attachments = owner();
  attachments.list(attachments.simulation.touching(slot_, margin), found);
}

void Body::assembly(std::vector<Body>& found) const {
  detail::Attachments& attachments = owner();
  attachments.list(attachments.simulation.assembly(slot_), found);
}

Joint::operator bool() const {
  if (owner_ == nullptr) return false;
  const std::optional<physics::Link>& link = owner_->simulation.links()[slot_];
  return link && link->serial == serial_;
}

detail::Attachments& Joint::owner() const {
  if (!*this) throw UsageError("this joint has gone, or never was: test the handle before use");
  return *owner_;
}

float Joint::position() const {
  return static_cast<float>(measure(owner().simulation, slot_, &physics::Link::travel).position);
}
float Joint::speed() const {
  return static_cast<float>(measure(owner().simulation, slot_, &physics::Link::travel).speed);
}
float Joint::steering() const {
  return static_cast<float>(measure(owner().simulation, slot_, &physics::Link::steer).position);
}

void Joint::set_motor(const Motor& motor) const {
  const physics::Link& link = *owner().simulation.links()[slot_];
  physics::require(physics::check(motor));
  if (link.kind == physics::Link::Kind::ball || link.kind == physics::Link::Kind::fixed) {
    throw UsageError("a ball or fixed joint has no motor: use a hinge, a hinge-2 or a slider");
  }
  drive(owner_->simulation, slot_, motor, link.steering);
}

void Joint::set_steering(const Motor& motor) const {
  const physics::Link& link = *owner().simulation.links()[slot_];
  physics::require(physics::check(motor));
  if (link.kind != physics::Link::Kind::hinge2) {
    throw UsageError("only a hinge-2 joint steers: use set_motor for the others");
  }
  drive(owner_->simulation, slot_, link.motor, motor);
}

void Joint::remove() const { owner().remove(slot_); }

}  // namespace tickwire
