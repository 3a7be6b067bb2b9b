// Queries, and the sweep that keeps a fast body out of walls.

#include <algorithm>

#include "physics/simulation.h"

namespace tickwire::physics {
namespace {

/// A leaf of the moving tree has room for this many ticks of travel, and for this much more.
constexpr double kTicksOfRoom = 3;
constexpr double kLeastRoom = 0.1;
/// A fast body is stopped at most this far inside a wall, which makes a contact in the next step.
constexpr double kDeepestStop = 0.02;

/// Where a part of a fast body first lies well inside `other`.
std::optional<Impact> plunge(const Convex& part, const Vec& way, const Placed& other) {
  const double length = glm::length(way);
  if (length < 1e-9) return std::nullopt;
  const double core = part.thickness() / 4;
  Convex slim = part;
  if (part.radius > 0) {
    slim.radius -= std::min(core, kDeepestStop);
  } else {
    slim.half = glm::max(part.half - std::min(core, kDeepestStop), 0.0);
  }
  std::optional<Impact> impact = cast(slim, way / length, length, other);
  // It is that deep already, as after a turn. Its middle still must not get through.
  if (impact && impact->inside) {
    impact = cast({.centre = part.centre, .radius = core}, way / length, length, other);
  }
  if (!impact || impact->inside) return std::nullopt;
  impact->distance /= length;
  return impact;
}

/// As `plunge`, for a whole body. The distance is a share of the way.
std::optional<Impact> plunge(const Rigid& body, const Vec& way, const Rigid& other) {
  std::optional<Impact> first;
  for (const Convex& part : body.collider.parts) {
    const std::optional<Impact> impact = plunge(part.placed(body.frame), way, other.placed());
    if (impact && (!first || impact->distance < first->distance)) first = impact;
  }
  return first;
}

}  // namespace

void Simulation::note_moved(BodySlot slot) {
  all_misfiled_ |= misfiled_.size() >= awake_.size();
  if (!all_misfiled_) misfiled_.push_back(slot);
}

void Simulation::refile_moving() {
  for (const BodySlot slot : std::exchange(all_misfiled_, false) ? awake_ : misfiled_) {
    Rigid& body = bodies_[slot];
    if (body.rank >= awake_.size() || awake_[body.rank] != slot) continue;
    if (body.leaf != BoundsTree::NodeId::none) {
      if (moving_.bounds(body.leaf).holds(body.bounds)) continue;
      moving_.erase(body.leaf);
    }
    const Vec travel = kTicksOfRoom * tick_seconds_ * body.state.velocity;
    const Bounds later{body.bounds.low + travel, body.bounds.high + travel};
    body.leaf = moving_.insert(slot, body.bounds.joined(later).grown(kLeastRoom));
  }
  misfiled_.clear();
}

void Simulation::search(const Path& path) {
  refile_moving();
  found_ = planes_;
  resting_.find(path, found_);
  moving_.find(path, found_);
}

void Simulation::hold_back(BodySlot slot) {
  Rigid& body = bodies_[slot];
  const Vec way = seconds_ * body.state.velocity;
  const double length = glm::length(way);
  if (length < 1e-9) return;
  const Path path{body.bounds, way / length, length};
  search(path);
  std::erase_if(found_, [&](BodySlot other) {
    return other == slot || !path.overlaps(bodies_[other].bounds) || !may_meet(slot, other);
  });

  std::pair<double, BodyKey> first{1, BodyKey{}};
  for (const BodySlot index : found_) {
    const Rigid& other = bodies_[index];
    if (body.traits.trigger || other.traits.trigger) continue;
    const bool travels = other.role != Role::following && advances(other);
    const Vec closing = travels ? way - (seconds_ * other.state.velocity) : way;
    const std::optional<Impact> impact = plunge(body, closing, other);
    if (!impact || std::pair(impact->distance, other.key) >= first) continue;
    first = {impact->distance, other.key};
    // From then on it goes along with the other, unless that stops too.
    body.held_back = (1 - impact->distance) * (other.swept ? way : closing);
  }

  if (!tracking_ || replaying_) return;
  for (const BodySlot other : found_) {
    if (!body.traits.trigger && !bodies_[other].traits.trigger) continue;
    const std::optional<Impact> impact = plunge(body, way - body.held_back, bodies_[other]);
    if (!impact) continue;
    const Pair pair = pair_of(slot, other);
    const Point point{impact->point, pair.a == slot ? impact->normal : -impact->normal, 0};
    touches_.note(touch_of(pair, {&point, 1}));
  }
}

void Simulation::search(const Path& path, bool planar, const Filter& filter,
                        absl::FunctionRef<void(BodySlot, const Placed&)> visit) {
  ++searches_;
  const auto admit = [&](BodySlot slot) {
    Rigid& body = bodies_[slot];
    return std::exchange(body.marked_at, searches_) != searches_ &&
           body.collider.planar == planar && (body.traits.layers & filter.layers) != Layers::none &&
           (filter.triggers || !body.traits.trigger) &&
           (filter.ignore == EntityId{} || body.entity.id() != filter.ignore);
  };
  for (const auto& [slot, frame] : filter.rewound) {
    const Collider& collider = bodies_[slot].collider;
    if (admit(slot) && path.overlaps(collider.bounds(frame))) visit(slot, {collider, frame});
  }
  const auto meet = [&](BodySlot slot) {
    if (admit(slot) && path.overlaps(bodies_[slot].bounds)) visit(slot, bodies_[slot].placed());
  };
  refile_moving();
  for (const BodySlot plane : planes_) meet(plane);
  resting_.walk(path, meet);
  moving_.walk(path, meet);
}

std::optional<std::pair<BodySlot, Impact>> Simulation::sweep(const Placed& shape,
                                                             const Vec& direction, double length,
                                                             const Filter& filter) {
  std::optional<std::pair<BodySlot, Impact>> first;
  const auto rank = [this](BodySlot slot, const Impact& impact) {
    return std::pair(impact.distance, bodies_[slot].key);
  };
  Path path{shape.collider.bounds(shape.frame).grown(1e-5), direction, length};
  search(path, shape.collider.planar, filter, [&](BodySlot slot, const Placed& other) {
    for (const Convex& part : shape.collider.parts) {
      const auto impact = cast(part.placed(shape.frame), direction, path.length, other);
      if (!impact || (first && rank(slot, *impact) >= rank(first->first, first->second))) continue;
      first = {slot, *impact};
      path.length = impact->distance;
    }
  });
  return first;
}

std::span<const BodySlot> Simulation::overlap(const Placed& shape, const Filter& filter) {
  answer_.clear();
  search({.start = shape.collider.bounds(shape.frame)}, shape.collider.planar, filter,
         [&](BodySlot slot, const Placed& other) {
           if (within(shape, other, 0)) answer_.push_back(slot);
         });
  return sorted_answer();
}

std::span<const BodySlot> Simulation::touching(BodySlot slot, double margin) {
  const Rigid& body = bodies_[slot];
  answer_.clear();
  search({.start = body.bounds.grown(margin)}, body.collider.planar, {},
         [&](BodySlot index, const Placed& other) {
           if (index != slot && may_meet(slot, index) && within(body.placed(), other, margin)) {
             answer_.push_back(index);
           }
         });
  return sorted_answer();
}

std::span<const BodySlot> Simulation::assembly(BodySlot slot) {
  ++searches_;
  answer_.assign(1, slot);
  bodies_[slot].marked_at = searches_;
  for (std::size_t i = 0; i < answer_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    if (bodies_[answer_[i]].role == Role::stationary) continue;
    for (const JointSlot joint : bodies_[answer_[i]].joints) {
      const BodySlot index = links_[joint]->other(answer_[i]);
      Rigid& other = bodies_[index];
      if (other.role != Role::stationary &&
          std::exchange(other.marked_at, searches_) != searches_) {
        answer_.push_back(index);
      }
    }
  }
  return sorted_answer();
}

std::span<const BodySlot> Simulation::sorted_answer() {
  std::ranges::sort(answer_, {}, [this](BodySlot slot) { return bodies_[slot].key; });
  return answer_;
}

}  // namespace tickwire::physics
