// What happens to bodies between steps.

#include "physics/simulation.h"

#include <algorithm>

namespace tickwire::physics {
namespace {

/// The most ticks that a follower's velocities last without a new pose.
constexpr std::int64_t kLongestHold = 16;
/// A follower that stays this near one pose for this long only trembles.
constexpr double kTremorMetres = 0.015;
constexpr double kTremorRadians = 0.04;
constexpr double kTremorSeconds = 1;

void flatten(BodyState& state) {
  state.position.z = state.velocity.z = state.force.z = 0;
  state.angular_velocity = {0, 0, state.angular_velocity.z};
  state.torque = {0, 0, state.torque.z};
  if (state.rotation.x != 0 || state.rotation.y != 0) {
    state.rotation = glm::normalize(Quat(state.rotation.w, 0, 0, state.rotation.z));
  }
}

}  // namespace

Simulation::Simulation(const PhysicsOptions& options) : options_(options), solver_(options) {
  bodies_.push_back({.state = {.awake = false}, .key = BodyKey{UINT64_MAX}});
}

void Simulation::set_tick_period(Duration period) {
  tick_seconds_ = to_seconds(period);
  seconds_ = tick_seconds_ / options_.substeps;
  steps_to_sleep_ = static_cast<std::uint32_t>(
      std::max(1.0, std::round(to_seconds(options_.sleep.after) / seconds_)));
}

BodySlot Simulation::add(Rigid body) {
  if (free_.empty()) free_.push_back(bodies_.next_index());
  const BodySlot slot = free_.back();
  Rigid& added = bodies_.reach(slot);
  // Any number may wake or fall asleep in one step, which must not allocate.
  for (auto* list :
       {&free_, &awake_, &misfiled_, &chosen_, &stepped_, &moved_, &found_, &answer_}) {
    reserve_for(*list, bodies_.size());
  }
  reserve_for(sweep_, 3 * bodies_.size());
  reserve_for(pairs_, 4 * bodies_.size());
  resting_.reserve(bodies_.size());

  free_.pop_back();
  added = std::move(body);
  added.state.awake = added.role != Role::stationary;
  settle(added);
  rouse_near(added);
  enlist(slot);
  return slot;
}

void Simulation::remove(BodySlot slot) {
  while (!bodies_[slot].joints.empty()) remove(bodies_[slot].joints.back());
  delist(slot);
  rouse_near(bodies_[slot]);
  touches_.examine(slot, true);
  bodies_[slot] = {};
  free_.push_back(slot);
}

void Simulation::set_role(BodySlot slot, Role role) {
  Rigid& body = bodies_[slot];
  if (std::exchange(body.role, role) == role) return;
  body.goal = {};
  body.state.force = body.state.torque = Vec(0);
  touches_.examine(slot, true);
  set_velocities(slot, body.state.velocity, body.state.angular_velocity);
  if (role == Role::following) body.state.slow_steps = kLongestHold;
}

void Simulation::relocate(BodySlot slot, const Vec& position, const Quat& rotation) {
  Rigid& body = bodies_[slot];
  delist(slot);
  if (!body.only_trembles()) rouse_near(body);
  body.state.position = position;
  body.state.rotation = rotation;
  body.state.awake = body.role != Role::stationary;
  settle(body);
  if (!body.only_trembles()) rouse_near(body);
  enlist(slot);
  disturb(slot);
}

void Simulation::teleport(BodySlot slot, const Vec& position, const Quat& rotation) {
  Rigid& body = bodies_[slot];
  if (body.goal.phase == Goal::Phase::ahead) body.goal.phase = Goal::Phase::reached;
  body.haunt = {position, rotation, ticks_};
  relocate(slot, position, rotation);
  for (const JointSlot joint : body.joints) disturb(links_[joint]->other(slot));
}

void Simulation::aim(BodySlot slot, const Vec& position, const Quat& rotation) {
  bodies_[slot].goal = {position, rotation, Goal::Phase::ahead};
  disturb(slot);
}

void Simulation::follow(BodySlot slot, const Vec& position, const Quat& rotation,
                        std::int64_t ticks, double memory) {
  Rigid& body = bodies_[slot];
  const Vec from = body.centre();
  const Vec turn = turn_between(body.state.rotation, rotation);
  Haunt& haunt = body.haunt;
  if (glm::distance(haunt.position, position) > kTremorMetres ||
      glm::length(turn_between(haunt.rotation, rotation)) > kTremorRadians) {
    haunt = {position, rotation, ticks_};
  }
  haunt.settled = static_cast<double>(ticks_ - haunt.since) * tick_seconds_ >= kTremorSeconds;
  relocate(slot, position, rotation);
  // One that was at rest has no past worth keeping.
  BodyState& state = body.state;
  const BodyState before = state;
  const double past = state.velocity == Vec(0) ? 0 : memory * tick_seconds_;
  const double seconds = past + (static_cast<double>(ticks) * tick_seconds_);
  set_velocities(slot, ((past * state.velocity) + body.centre() - from) / seconds,
                 ((past * state.angular_velocity) + turn) / seconds);
  // The last pose before a transfer is sent until it is acked, so after a loss it seems slow.
  if (ticks > 1 && memory == 0) {
    if (squared(before.velocity) > squared(state.drift)) state.drift = before.velocity;
    if (squared(before.angular_velocity) > squared(state.turn))
      state.turn = before.angular_velocity;
  }
  state.slow_steps = static_cast<std::uint32_t>(std::min(kLongestHold, (2 * ticks) + 2));
}

void Simulation::set_velocities(BodySlot slot, const Vec& velocity, const Vec& spin) {
  Rigid& body = bodies_[slot];
  BodyState& state = body.state;
  state.velocity = velocity;
  state.angular_velocity = body.role == Role::dynamic && body.traits.fixed_rotation ? Vec(0) : spin;
  if (body.collider.planar) flatten(state);
  limit(state.velocity, options_.max_speed);
  limit(state.angular_velocity, options_.max_angular_speed);
  state.drift = state.velocity;
  state.turn = state.angular_velocity;
  body.goal = {};
  disturb(slot);
}

void Simulation::push(BodySlot slot, const Vec& force, const Vec& torque) {
  Rigid& body = bodies_[slot];
  body.state.force += force;
  body.state.torque += torque;
  if (body.collider.planar) flatten(body.state);
  disturb(slot);
}

void Simulation::disturb(BodySlot slot) {
  if (bodies_[slot].role == Role::stationary) return;
  rouse(slot);
  bodies_[slot].state.restless = true;
}

void Simulation::restore(BodySlot slot, const BodyState& state, const Goal& goal) {
  Rigid& body = bodies_[slot];
  if (state.position != body.state.position) touches_.examine(slot, body.role == Role::dynamic);
  delist(slot);
  body.state = state;
  if (body.role == Role::stationary) {
    body.state = {.position = state.position, .rotation = state.rotation, .awake = false};
  }
  if (!body.state.awake) body.state.velocity = body.state.angular_velocity = Vec(0);
  body.goal = goal;
  settle(body);
  enlist(slot);
}

JointSlot Simulation::add(const Link& link) {
  if (free_links_.empty()) free_links_.push_back(links_.next_index());
  const JointSlot slot = free_links_.back();
  links_.reach(slot) = link;
  free_links_.pop_back();
  for (const BodySlot end : {link.base, link.part}) {
    links_[slot]->rank_at(end) = bodies_[end].joints.size();
    bodies_[end].joints.push_back(slot);
    disturb(end);
  }
  return slot;
}

void Simulation::remove(JointSlot slot) {
  for (const BodySlot end : {links_[slot]->base, links_[slot]->part}) {
    std::vector<JointSlot>& joints = bodies_[end].joints;
    const std::size_t rank = links_[slot]->rank_at(end);
    links_[joints.back()]->rank_at(end) = rank;
    joints[rank] = joints.back();
    joints.pop_back();
    disturb(end);
  }
  links_[slot].reset();
  free_links_.push_back(slot);
}

void Simulation::settle(Rigid& body) {
  if (body.collider.planar) flatten(body.state);
  body.frame = frame_at(body.state.position, body.state.rotation);
  body.bounds = body.collider.bounds(body.frame);
}

void Simulation::enlist(BodySlot slot) {
  Rigid& body = bodies_[slot];
  if (body.state.awake) {
    body.rank = awake_.size();
    awake_.push_back(slot);
    note_moved(slot);
  } else if (body.collider.plane) {
    planes_.push_back(slot);
  } else {
    body.leaf = resting_.insert(slot, body.bounds);
  }
}

void Simulation::delist(BodySlot slot) {
  Rigid& body = bodies_[slot];
  if (body.state.awake) {
    bodies_[awake_.back()].rank = body.rank;
    awake_[body.rank] = awake_.back();
    awake_.pop_back();
  } else if (body.collider.plane) {
    std::erase(planes_, slot);
  }
  if (body.leaf == BoundsTree::NodeId::none) return;
  (body.state.awake ? moving_ : resting_).erase(std::exchange(body.leaf, BoundsTree::NodeId::none));
}

void Simulation::set_awake(BodySlot slot, bool awake) {
  if (bodies_[slot].state.awake == awake) return;
  delist(slot);
  bodies_[slot].state.awake = awake;
  enlist(slot);
}

void Simulation::rouse(BodySlot slot) {
  set_awake(slot, true);
  if (bodies_[slot].role != Role::following) bodies_[slot].state.slow_steps = 0;
}

// A trigger holds nothing up, but a stationary one learns what is in it only from bodies that step.
void Simulation::rouse_near(const Rigid& body) {
  const bool senses = body.traits.trigger && body.role == Role::stationary;
  if (body.traits.trigger && !senses) return;
  // A follower may have trembled away from what rests on it.
  const double margin = kWakeMargin + (body.role == Role::following ? 2 * kTremorMetres : 0);
  found_.clear();
  resting_.find(body.bounds.grown(margin), found_);
  for (const BodySlot slot : found_) {
    const Rigid& other = bodies_[slot];
    const bool cares = other.role == Role::dynamic ||
                       (other.role != Role::stationary &&
                        (senses || (other.traits.trigger && body.role == Role::stationary)));
    if (cares && advances(other) && body.meets(other)) rouse(slot);
  }
}

bool Simulation::limit(Vec& velocity, double most) {
  const double square = squared(velocity);
  if (square <= most * most) return false;
  velocity = std::isfinite(square) ? velocity * (most / std::sqrt(square)) : Vec(0);
  ++limited_;
  return true;
}

}  // namespace tickwire::physics
