// What the game does to bodies: pushes, teleports, and going back in time.

#include <absl/strings/str_cat.h>

#include <cstring>

#include "physics/attachments.h"
#include "physics/checks.h"

namespace tickwire::detail {
namespace {

using physics::Vec;
using What = BodyChange::What;

constexpr std::size_t kMaxWaiting = 65'536;

const char* name_of(What what) {
  constexpr std::array kNames{"the velocity", "the angular velocity", "the force",
                              "the torque",   "the impulse",          "the position"};
  return kNames.at(static_cast<std::size_t>(what));
}

// Member by member, so that no padding is saved and equal states are equal bytes.
void each_part(BodyState& state, auto& visit) {
  visit(state.position, state.rotation, state.velocity, state.angular_velocity, state.force,
        state.torque, state.beat, state.drift, state.turn, state.slow_steps, state.restless,
        state.awake);
}
void each_part(Pose& pose, auto& visit) { visit(pose.position, pose.rotation, pose.teleports); }
void each_part(Pose2D& pose, auto& visit) { visit(pose.position, pose.angle, pose.teleports); }
void each_part(Motor& motor, auto& visit) {
  bool aims = motor.target.has_value();
  float target = motor.target.value_or(0);
  visit(motor.speed, motor.max_force, aims, target);
  motor.target = aims ? std::optional(target) : std::nullopt;
}

template <typename Part>
void take_part(Bytes& rest, Part& part) {
  if constexpr (std::is_same_v<Part, bool>) {
    part = rest.front() != std::byte{};
  } else {
    std::memcpy(&part, rest.data(), sizeof(Part));
  }
  rest = rest.subspan(sizeof(Part));
}

absl::Status check_saved(const BodyState& state, const physics::Goal& goal) {
  absl::Status fault = physics::check(state);
  fault.Update(physics::check_place("a goal", goal.position));
  for (const physics::Quat& rotation : {state.rotation, goal.rotation}) {
    fault.Update(physics::check_range("a rotation's length", glm::length(rotation), 0.999, 1.001));
  }
  return fault;
}

}  // namespace

const char* Attachments::objection(BodySlot slot, What what) const {
  if (what == What::teleport && world_.is_authority()) return nullptr;
  switch (simulation[slot].role) {
    case physics::Role::following:
      return "a body whose pose another side writes: change it there, or predict it";
    case physics::Role::stationary:
      if (simulation[slot].copy) return "a stationary body that another side writes: move it there";
      return what == What::teleport ? nullptr
                                    : "a stationary body: teleport it, or give it another kind";
    case physics::Role::kinematic:
      return what == What::teleport || what == What::velocity || what == What::spin
                 ? nullptr
                 : "a kinematic body: set its velocities, or attach it as dynamic";
    default:
      return nullptr;
  }
}

void Attachments::change(BodySlot slot, const BodyChange& change) {
  if (change.what == What::teleport) {
    physics::require(
        physics::check(Pose{change.vector, change.rotation.value_or(Pose{}.rotation)}));
  } else {
    physics::require(physics::check(name_of(change.what), change.vector));
  }
  if (change.point) physics::require(physics::check_place("the point", *change.point));
  if (const char* fault = objection(slot, change.what)) {
    throw UsageError(absl::StrCat(name_of(change.what), " is for ", fault));
  }
  const std::uint64_t serial = attached_[slot]->serial;
  if (world_.frames().stage() == Stage::early_update && !replaying_ && serial <= last_old_serial_) {
    // The oldest go first, or they would undo the newer ones.
    if (waiting_.size() == kMaxWaiting) {
      hurried_ += kMaxWaiting;
      apply_waiting();
    }
    return waiting_.push_back({slot, serial, change});
  }
  apply(slot, change);
}

void Attachments::apply_waiting() {
  for (const auto& [slot, serial, change] : waiting_) {
    if (has(slot, serial) && objection(slot, change.what) == nullptr) apply(slot, change);
  }
  waiting_.clear();
}

void Attachments::apply(BodySlot slot, const BodyChange& change) {
  const physics::Rigid& body = simulation[slot];
  const BodyState& state = body.state;
  const Vec vector = change.vector;
  const Vec moment = change.point ? glm::cross(Vec(*change.point) - body.centre(), vector) : Vec(0);
  const bool zero = vector == Vec(0);
  switch (change.what) {
    case What::velocity:
      if (zero && state.velocity == Vec(0)) return;
      return simulation.set_velocities(slot, vector, state.angular_velocity);
    case What::spin:
      if (zero && state.angular_velocity == Vec(0)) return;
      return simulation.set_velocities(slot, state.velocity, vector);
    case What::force:
      return zero ? void() : simulation.push(slot, vector, moment);
    case What::torque:
      return zero ? void() : simulation.push(slot, Vec(0), vector);
    case What::impulse:
      if (zero) return;
      return simulation.set_velocities(slot, state.velocity + (vector / body.traits.mass),
                                       state.angular_velocity + body.spin_from(moment));
    case What::teleport:
      const std::optional<physics::PoseField>& field = attached_[slot]->pose;
      return teleport(slot, {change.vector, change.rotation.value_or(glm::quat(state.rotation)),
                             field ? field->agreed_teleports() : std::uint16_t{}});
  }
}

void Attachments::teleport(BodySlot slot, Pose pose) {
  simulation.teleport(slot, pose.position, physics::rotation_of(pose));
  const std::optional<physics::PoseField>& field = attached_[slot]->pose;
  if (!field || (simulation[slot].copy && !world_.is_authority())) return;
  if (pose.teleports == field->agreed_teleports()) ++pose.teleports;
  write_pose(slot, pose.teleports);
}

absl::Status Attachments::set_state(BodySlot slot, BodyState state) {
  if (absl::Status fault = physics::check(state); !fault.ok()) return fault;
  // Normalising changes the last bits of a rotation that needs none.
  if (std::abs(glm::dot(state.rotation, state.rotation) - 1) > 1e-12) {
    state.rotation = glm::normalize(state.rotation);
  }
  simulation.restore(slot, state);
  const std::optional<physics::PoseField>& field = attached_[slot]->pose;
  if (field && !simulation[slot].copy) write_pose(slot, field->agreed_teleports());
  return absl::OkStatus();
}

absl::Status Attachments::each_saved(Use use, auto visit) {
  const bool store = use == Use::store;
  absl::Status fault;
  for (std::uint32_t index = 0; index < attached_.size(); ++index) {
    const BodySlot slot{index};
    if (!attached_[slot]) continue;
    BodyState state = simulation[slot].state;
    physics::Goal goal = simulation[slot].goal;
    each_part(state, visit);
    visit(goal.position, goal.rotation, goal.phase);
    if (use == Use::check) fault.Update(check_saved(state, goal));
    if (store) simulation.restore(slot, state, goal);
    if (!attached_[slot]->pose) continue;
    // The two differ while a write by the game waits to be adopted, which is when it is checked.
    attached_[slot]->pose->expose([&](const auto& var, auto& agreed) {
      auto pose = var.get();
      auto settled = agreed;
      each_part(settled, visit);
      each_part(pose, visit);
      if (!store) return;
      agreed = settled;
      if (!simulation[slot].copy && (var.get() != pose || pose != agreed)) var = pose;
    });
  }
  for (std::uint32_t index = 0; index < simulation.links().size(); ++index) {
    const std::optional<physics::Link>& link = simulation.links()[JointSlot{index}];
    if (!link) continue;
    Motor motor = link->motor;
    Motor steering = link->steering;
    each_part(motor, visit);
    each_part(steering, visit);
    if (use == Use::check) {
      fault.Update(physics::check(motor));
      fault.Update(physics::check(steering));
    }
    if (store) simulation.set_motors(JointSlot{index}, motor, steering);
  }
  return fault;
}

// Serials only rise. So if a set of bodies and joints changes, its count or its sum does.
std::array<std::uint64_t, 2> Attachments::census() const {
  std::uint64_t sum = 0;
  for (const auto& attached : attached_) sum += attached ? attached->serial : 0;
  for (const auto& link : simulation.links()) sum += link ? link->serial : 0;
  return {slots_.size() + scenery_ + simulation.joints(), sum};
}

std::size_t Attachments::saved_size() {
  std::size_t size = sizeof(census());
  each_saved(Use::none, [&](const auto&... parts) { size += (sizeof(parts) + ...); }).IgnoreError();
  return size;
}

void Attachments::save(std::vector<std::byte>& out) {
  std::size_t at = out.size();
  out.resize(at + saved_size());
  const auto put = [&](const auto&... parts) {
    ((std::memcpy(&out[at], &parts, sizeof(parts)), at += sizeof(parts)), ...);
  };
  put(census());
  each_saved(Use::none, put).IgnoreError();
}

absl::Status Attachments::restore(Bytes saved) {
  // Each copy of this reads on from its own place.
  auto take = [saved](auto&... parts) mutable { (take_part(saved, parts), ...); };
  decltype(census()) theirs{};
  const bool fits = saved.size() == saved_size();
  if (fits) take(theirs);
  if (!fits || theirs != census()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the saved state is not of the ", stats().bodies,
                     " bodies that are here: save again after adding or removing a body or joint"));
  }
  if (const absl::Status fault = each_saved(Use::check, take); !fault.ok())
    return absl::DataLossError(absl::StrCat("the saved state is damaged: ", fault.message()));
  return each_saved(Use::store, take);
}

}  // namespace tickwire::detail
