// One step. Whatever ODE is given goes in order of key, so that the outcome depends on the bodies'
// states alone, and not on the history of a list or of a tree.

#include <algorithm>

#include "physics/simulation.h"

namespace tickwire::physics {
namespace {

/// The weight of the newest step in the averaged velocities.
constexpr double kAveraging = 0.2;
/// A servo that is this near its target lets its bodies sleep.
constexpr double kServoSlack = 0.01;

bool slower(const Vec& velocity, double speed) { return squared(velocity) < speed * speed; }

bool moves(const BodyState& state) {
  return state.velocity != Vec(0) || state.angular_velocity != Vec(0);
}

bool strives(const Motor& motor, const Link::Freedom& freedom) {
  return motor.max_force > 0 && motor.speed != 0 &&
         (!motor.target || std::abs(*motor.target - freedom.position) > kServoSlack);
}

}  // namespace

std::span<const BodySlot> Simulation::step() {
  ++ticks_;
  contacts_ = 0;
  stray_.reset();
  moved_.clear();
  for (int i = 0; i < options_.substeps && !awake_.empty(); ++i) substep();
  for (const BodySlot slot : moved_) finish(slot);
  return moved_;
}

std::span<const BodySlot> Simulation::replay(std::span<const BodySlot> chosen) {
  chosen_.clear();
  for (const BodySlot slot : chosen) {
    if (!std::exchange(bodies_[slot].chosen, true)) chosen_.push_back(slot);
  }
  replaying_ = true;
  step();
  replaying_ = false;
  for (const BodySlot slot : chosen_) {
    bodies_[slot].chosen = false;
    // The rollback moved it, but a sleeper finds no contacts, and would seem to have lost them all.
    if (!bodies_[slot].state.awake) touches_.pass_over(slot);
  }
  return moved_;
}

void Simulation::substep() {
  find_pairs();
  for (const BodySlot slot : stepped_) start(slot);

  solver_.begin(seconds_);
  make_joints();
  contacts_ = 0;
  for (const Pair& pair : pairs_) make_contact(pair);
  for (const BodySlot slot : stepped_) {
    if (bodies_[slot].role == Role::dynamic) solver_.add_body(bodies_[slot]);
  }
  solver_.solve();
  note_impulses();

  bool any_swept = false;
  for (const BodySlot slot : stepped_) {
    Rigid& body = bodies_[slot];
    if (body.role != Role::dynamic) continue;
    solver_.take_velocities(body);
    // Each step starts from bounded values, so that none can grow until ODE aborts on it.
    limit(body.state.velocity, options_.max_speed);
    limit(body.state.angular_velocity, options_.max_angular_speed);
    if (body.traits.fixed_rotation) body.state.angular_velocity = Vec(0);
    body.swept = body.needs_sweep(seconds_);
    any_swept |= body.swept;
  }
  for (const BodySlot slot : stepped_) {
    if (any_swept && bodies_[slot].swept && yields(bodies_[slot])) hold_back(slot);
  }
  for (const BodySlot slot : stepped_) {
    advance(slot);
    note_moved(slot);
  }
  for (const BodySlot slot : stepped_) {
    if (bodies_[slot].role == Role::dynamic) put_to_sleep(slot);
  }
}

void Simulation::start(BodySlot slot) {
  Rigid& body = bodies_[slot];
  body.island = slot;
  body.island_slow_steps = steps_to_sleep_;
  body.axle = body.held_back = Vec(0);
  body.swept = body.role == Role::dynamic && body.needs_sweep(seconds_);
  if (std::exchange(body.stepped_at, ticks_) == ticks_) return;
  moved_.push_back(slot);
  if (tracking_ && !replaying_) touches_.examine(slot, body.role == Role::dynamic);

  BodyState& state = body.state;
  Goal& goal = body.goal;
  if (goal.phase == Goal::Phase::ahead) {
    const Vec centre = goal.position + (goal.rotation * body.traits.centre);
    state.velocity = (centre - body.centre()) / tick_seconds_;
    state.angular_velocity = turn_between(state.rotation, goal.rotation) / tick_seconds_;
  } else if (goal.phase == Goal::Phase::reached) {
    state.velocity = state.angular_velocity = Vec(0);
    goal = {};
  }
}

void Simulation::make_joints() {
  joined_.clear();
  for (const BodySlot slot : stepped_) {
    if (!yields(bodies_[slot])) continue;
    for (const JointSlot joint : bodies_[slot].joints) {
      const Link& link = *links_[joint];
      if (slot == link.part || !yields(bodies_[link.part])) {
        joined_.emplace_back(pair_of(link.base, link.part), joint);
      }
    }
  }
  std::sort(joined_.begin(), joined_.end(), [this](const auto& x, const auto& y) {
    if (x.first == y.first) return links_[x.second]->serial < links_[y.second]->serial;
    return x.first < y.first;
  });
  for (const auto& [pair, joint] : joined_) {
    const Link& link = *links_[joint];
    Rigid& base = bodies_[link.base];
    Rigid& part = bodies_[link.part];
    solver_.add_joint(link, {base, yields(base)}, {part, yields(part)});
    const BodySlot yielding = yields(part) ? link.part : link.base;
    bind(yielding, link.other(yielding));
    if (strives(link.motor, link.travel(base, part)) ||
        strives(link.steering, link.steer(base, part))) {
      bodies_[island_of(yielding)].island_slow_steps = 0;
    }
  }
}

void Simulation::make_contact(const Pair& pair) {
  Rigid& a = bodies_[pair.a];
  Rigid& b = bodies_[pair.b];
  const bool trigger = a.traits.trigger || b.traits.trigger;
  const bool swapped = !trigger && !yields(a);
  Rigid& first = swapped ? b : a;
  Rigid& second = swapped ? a : b;
  const std::span<const Point> points = narrow_.points(first.placed(), second.placed());
  if (points.empty()) return;
  const Pair ordered = swapped ? Pair{pair.key_b, pair.key_a, pair.b, pair.a} : pair;
  if (trigger) return touches_.note(touch_of(pair, points));

  const auto tells = [](const Rigid& body) {
    return (body.role == Role::dynamic && !body.copy) || body.entity.id() == EntityId{};
  };
  const bool measured = tracking_ && !replaying_ && (tells(a) || tells(b));
  if (measured) measured_.push_back({touch_of(ordered, points), points.size()});
  solver_.add_contact(first, {second, yields(second)}, points, measured);
  contacts_ += points.size();
  bind(ordered.a, ordered.b);
}

void Simulation::bind(BodySlot yielding, BodySlot other) {
  Rigid& root = bodies_[island_of(yielding)];
  if (yields(bodies_[other])) {
    Rigid& joining = bodies_[island_of(other)];
    root.island_slow_steps = std::min(root.island_slow_steps, joining.island_slow_steps);
    joining.island = root.island;
  } else if (moves(bodies_[other].state) && !bodies_[other].only_trembles()) {
    root.island_slow_steps = 0;
  }
}

Touches::Touch Simulation::touch_of(const Pair& pair, std::span<const Point> points) const {
  Vec sum{0};
  for (const Point& point : points) sum += point.position;
  const Rigid& a = bodies_[pair.a];
  const Rigid& b = bodies_[pair.b];
  return {pair,
          {.trigger = a.traits.trigger || b.traits.trigger,
           .a = a.entity,
           .b = b.entity,
           .point = sum / static_cast<double>(points.size()),
           .normal = std::ranges::max_element(points, {}, &Point::depth)->normal}};
}

void Simulation::note_impulses() {
  std::size_t next = 0;
  for (auto& [touch, points] : measured_) {
    Vec impulse{0};
    for (std::size_t i = 0; i < points; ++i) impulse += solver_.impulse(next++);
    Contact& contact = touch.contact;
    contact.impulse = std::max(0.0F, glm::dot(glm::vec3(impulse), contact.normal));
    if (touch.pair.key_b < touch.pair.key_a) {
      touch = {pair_of(touch.pair.a, touch.pair.b), *contact.seen_from(contact.b)};
    }
    touches_.note(touch);
  }
  measured_.clear();
}

void Simulation::advance(BodySlot slot) {
  Rigid& body = bodies_[slot];
  BodyState& state = body.state;
  if (body.role == Role::following) return;
  // A wheel turns by radians in a step. Taken as one turn with the rest, that would tilt its axle.
  const Vec turn = seconds_ * state.angular_velocity;
  const Vec spin = body.axle * glm::dot(turn, body.axle);
  const Vec lever = body.frame.axes * body.traits.centre;
  if (spin != Vec(0)) {
    const Quat tilt = rotation_by(turn - spin);
    state.rotation = glm::normalize(tilt * rotation_by(spin) * state.rotation);
    // The spin stays on the axle. Left behind, it would make a fast wheel wobble more each step.
    state.angular_velocity += ((tilt * spin) - spin) / seconds_;
  } else if (turn != Vec(0)) {
    state.rotation = glm::normalize(rotation_by(turn) * state.rotation);
  }
  state.position += (seconds_ * state.velocity) - body.held_back;
  if (turn != Vec(0) && lever != Vec(0)) {
    state.position += lever - (state.rotation * body.traits.centre);
  }

  const double reach = kPhysicsReach;
  if (const Vec inside = glm::clamp(state.position, -reach, reach); inside != state.position) {
    state.position = inside;
    state.velocity = state.angular_velocity = Vec(0);
    stray_ = slot;
    ++limited_;
  }
  settle(body);
  if (body.role != Role::dynamic) return;
  ++state.beat;
  state.velocity *= 1 / (1 + (seconds_ * body.traits.linear_damping));
  state.angular_velocity *= 1 / (1 + (seconds_ * body.traits.angular_damping));
  judge_rest(slot);
}

BodySlot Simulation::island_of(BodySlot slot) {
  while (bodies_[slot].island != slot) {
    slot = bodies_[slot].island = bodies_[bodies_[slot].island].island;
  }
  return slot;
}

void Simulation::judge_rest(BodySlot slot) {
  BodyState& state = bodies_[slot].state;
  state.drift += kAveraging * (state.velocity - state.drift);
  state.turn += kAveraging * (state.angular_velocity - state.turn);
  const auto slow = [this](const Vec& velocity, const Vec& spin) {
    return slower(velocity, options_.sleep.speed) && slower(spin, options_.sleep.angular_speed);
  };
  state.restless = state.force != Vec(0) || state.torque != Vec(0) ||
                   !(slow(state.velocity, state.angular_velocity) || slow(state.drift, state.turn));
  std::uint32_t& least = bodies_[island_of(slot)].island_slow_steps;
  least = std::min(least, state.restless ? 0 : state.slow_steps + 1);
}

void Simulation::put_to_sleep(BodySlot slot) {
  BodyState& state = bodies_[slot].state;
  // A body that is knocked out of a moving island must then wait its full time.
  state.slow_steps = bodies_[island_of(slot)].island_slow_steps;
  if (state.slow_steps < steps_to_sleep_) return;
  state.velocity = state.angular_velocity = state.drift = state.turn = Vec(0);
  set_awake(slot, false);
}

void Simulation::finish(BodySlot slot) {
  Rigid& body = bodies_[slot];
  BodyState& state = body.state;
  state.force = state.torque = Vec(0);
  if (body.role == Role::dynamic) return;
  if (body.goal.phase == Goal::Phase::ahead) {
    state.position = body.goal.position;
    state.rotation = body.goal.rotation;
    body.goal.phase = Goal::Phase::reached;
    settle(body);
    note_moved(slot);
  }
  if (body.role == Role::following && (state.slow_steps == 0 || --state.slow_steps == 0)) {
    state.velocity = state.angular_velocity = Vec(0);
  }
  // One that has just stopped stays for a step, in which triggers see where it came to be.
  if (!std::exchange(state.restless, moves(state)) && !moves(state)) set_awake(slot, false);
}

}  // namespace tickwire::physics
