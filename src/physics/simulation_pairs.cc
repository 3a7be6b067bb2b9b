// The broad phase: who takes part in a sub-step, and which pairs may touch.

#include <algorithm>
#include <array>

#include "physics/simulation.h"

namespace tickwire::physics {

void Simulation::find_pairs() {
  pairs_.clear();
  stepped_.clear();
  for (const BodySlot slot : replaying_ ? chosen_ : awake_) {
    if (bodies_[slot].state.awake) stepped_.push_back(slot);
  }
  std::size_t known = awake_.size();
  for (const BodySlot slot : stepped_) {
    const Rigid& body = bodies_[slot];
    if (body.state.restless && !body.only_trembles()) rouse_near(body);
  }
  // A sleeper that is woken joins the end of both lists, so a whole pile wakes within one step.
  for (std::size_t i = 0; i < stepped_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    meet_resting(stepped_[i]);
    while (known < awake_.size()) stepped_.push_back(awake_[known++]);
  }
  if (replaying_) {
    meet_unchosen();
  } else {
    meet_awake();
  }
  std::sort(pairs_.begin(), pairs_.end());
  pairs_.erase(std::unique(pairs_.begin(), pairs_.end()), pairs_.end());
}

// One that is woken here keeps its count of slow steps, or two could wake each other for ever.
void Simulation::meet_resting(BodySlot slot) {
  const Rigid& body = bodies_[slot];
  const auto wakeable = [this](const Rigid& other) {
    return other.role == Role::dynamic && advances(other);
  };
  for (const JointSlot joint : body.joints) {
    const BodySlot other = links_[joint]->other(slot);
    if (wakeable(bodies_[other])) set_awake(other, true);
  }
  for (const BodySlot plane : planes_) {
    const Rigid& other = bodies_[plane];
    const Vec normal = other.frame.axes * *other.collider.plane;
    if (glm::dot(body.bounds.centre() - other.frame.origin, normal) <=
        glm::dot(body.bounds.half(), glm::abs(normal)) + 1e-9) {
      consider(slot, plane);
    }
  }
  found_.clear();
  resting_.find(body.bounds, found_);
  for (const BodySlot other : found_) {
    if (!wakeable(bodies_[other]) || body.traits.trigger || bodies_[other].traits.trigger) {
      consider(slot, other);
    } else if (body.role == Role::dynamic && may_meet(slot, other)) {
      const Pair pair = pair_of(slot, other);
      if (!narrow_.points(bodies_[pair.a].placed(), bodies_[pair.b].placed()).empty()) {
        set_awake(other, true);
      }
    }
  }
}

// Turns the axes so that the bodies are most spread out along x, and next along y. Each is then
// listed once for each strip across y that it lies in, which makes under three entries a body.
void Simulation::lay_out_strips() {
  constexpr double kStripInBodies = 8;
  constexpr double kNarrowestStrip = 0.01;
  Vec sum{0};
  Vec squares{0};
  Vec sizes{0};
  for (const BodySlot slot : stepped_) {
    const Bounds& bounds = bodies_[slot].bounds;
    sum += bounds.low;
    squares += bounds.low * bounds.low;
    sizes += bounds.high - bounds.low;
  }
  const double count = std::max(1.0, static_cast<double>(stepped_.size()));
  const Vec spread = squares - (sum * sum / count);
  std::array axes{0, 1, 2};
  std::ranges::sort(axes, {}, [&](int axis) { return -spread[axis]; });
  const auto turned = [&](const Vec& v) { return Vec(v[axes[0]], v[axes[1]], v[axes[2]]); };
  const double scale = 1 / std::max(kStripInBodies * turned(sizes).y / count, kNarrowestStrip);
  const auto strip_of = [scale](double y) { return static_cast<std::int64_t>(y * scale); };
  sweep_.clear();
  for (const BodySlot slot : stepped_) {
    const Bounds bounds{turned(bodies_[slot].bounds.low), turned(bodies_[slot].bounds.high)};
    const std::int64_t first = strip_of(bounds.low.y);
    for (std::int64_t strip = first; strip <= strip_of(bounds.high.y); ++strip)
      sweep_.push_back({bounds, strip, slot, strip == first});
  }
}

// Sort and sweep, strip by strip.
void Simulation::meet_awake() {
  lay_out_strips();
  std::ranges::sort(sweep_, [](const Swept& a, const Swept& b) {
    return a.strip != b.strip ? a.strip < b.strip : a.bounds.low.x < b.bounds.low.x;
  });
  for (auto a = sweep_.begin(); a != sweep_.end(); ++a) {
    const Bounds own = a->bounds;
    for (auto b = a + 1; b != sweep_.end() && b->bounds.low.x <= own.high.x && b->strip == a->strip;
         ++b) {
      // One branch that is rarely taken, in place of four that cannot be foreseen.
      const Bounds& other = b->bounds;
      const double apart = std::max(std::max(own.low.y - other.high.y, other.low.y - own.high.y),
                                    std::max(own.low.z - other.high.z, other.low.z - own.high.z));
      if (apart <= 0 && (a->begins || b->begins)) consider(a->slot, b->slot);
    }
  }
}

// A replay has few bodies among many, so each looks for its own neighbours.
void Simulation::meet_unchosen() {
  for (const BodySlot slot : stepped_) {
    search({.start = bodies_[slot].bounds});
    for (const BodySlot other : found_) {
      if (other != slot && bodies_[other].state.awake &&
          bodies_[slot].bounds.overlaps(bodies_[other].bounds)) {
        consider(slot, other);
      }
    }
  }
}

void Simulation::consider(BodySlot a, BodySlot b) {
  const Rigid& first = bodies_[a];
  const Rigid& second = bodies_[b];
  const bool matters = first.traits.trigger || second.traits.trigger
                           ? tracking_ && !replaying_
                           : yields(first) || yields(second);
  if (matters && may_meet(a, b)) pairs_.push_back(pair_of(a, b));
}

bool Simulation::may_meet(BodySlot a, BodySlot b) const {
  if (bodies_[b].joints.size() < bodies_[a].joints.size()) std::swap(a, b);
  return bodies_[a].meets(bodies_[b]) &&
         std::ranges::none_of(bodies_[a].joints, [&](JointSlot joint) {
           return links_[joint]->other(a) == b && !links_[joint]->collide;
         });
}

Pair Simulation::pair_of(BodySlot a, BodySlot b) const {
  if (bodies_[b].key < bodies_[a].key) std::swap(a, b);
  return {bodies_[a].key, bodies_[b].key, a, b};
}

}  // namespace tickwire::physics
