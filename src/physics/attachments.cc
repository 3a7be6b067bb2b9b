// How bodies and joints come and go.

#include "physics/attachments.h"

#include <absl/strings/str_cat.h>

#include "physics/checks.h"

namespace tickwire::detail {
namespace {

std::string name_of(EntityId entity) {
  return absl::StrCat("entity ", static_cast<std::uint64_t>(entity));
}

template <typename Options>
physics::Rigid rigid_of(const Options& options) {
  physics::require(physics::check(options));
  physics::Rigid body{.collider = physics::Collider(options.shape)};
  body.traits = physics::traits_of(options, body.collider);
  return body;
}

physics::Role role_of(BodyKind kind, bool copy, CopyMode mode) {
  using enum physics::Role;
  if (kind == BodyKind::stationary) return stationary;
  if (copy && mode != CopyMode::predicted) return mode == CopyMode::placed ? kinematic : following;
  return kind == BodyKind::dynamic ? dynamic : kinematic;
}

}  // namespace

Attachments::Attachments(World& world, const PhysicsOptions& options)
    : simulation(options), world_(world) {
  take_tick_period();
  if (!options.floor) return;
  physics::Rigid floor = rigid_of(BodyOptions{.shape = Plane{}, .kind = BodyKind::stationary});
  floor.traits.borrows_friction = true;
  floor_ = add(std::move(floor), {}, {.kind = BodyKind::stationary});
}

template <typename P, typename Options>
Body Attachments::attach(const Var<P>& pose, const Options& options, const Relay* relay) {
  const physics::PoseField field(pose);
  const EntityRef entity = pose.entity();
  if (!world_.holds(entity)) {
    throw UsageError(name_of(entity.id()) +
                     " is leaving or is another world's: it cannot have a body");
  }
  if (slots_.contains(entity.id())) {
    throw UsageError(name_of(entity.id()) + " has a body: detach it first");
  }
  physics::Rigid body = rigid_of(options);
  body.entity = entity;
  if (options.relay) prepare(relay);
  const Body added =
      add(std::move(body), field.read(),
          {.kind = options.kind, .pose = field, .relay = options.relay ? relay : nullptr});
  slots_.emplace(entity.id(), added.slot_);
  set_copy(added.slot_, !field.is_active());
  return added;
}

template <typename Options>
Body Attachments::add_scenery(Options options, const Pose& pose) {
  options.kind = BodyKind::stationary;
  return add(rigid_of(options), pose, {.kind = options.kind});
}

template Body Attachments::attach(const Var<Pose>&, const BodyOptions&, const Relay*);
template Body Attachments::attach(const Var<Pose2D>&, const Body2DOptions&, const Relay*);
template Body Attachments::add_scenery(BodyOptions, const Pose&);
template Body Attachments::add_scenery(Body2DOptions, const Pose&);

Body Attachments::add(physics::Rigid body, const Pose& pose, Attached attached) {
  physics::require(physics::check(pose));
  attached.serial = ++last_serial_;
  body.key = physics::BodyKey{attached.pose ? static_cast<std::uint64_t>(body.entity.id())
                                            : ~attached.serial};
  body.role = role_of(attached.kind, false, attached.mode);
  body.state = {.position = pose.position, .rotation = physics::rotation_of(pose)};
  const BodySlot slot = simulation.add(std::move(body));
  if (!attached.pose) ++scenery_;
  attached_.reach(slot).emplace(std::move(attached));
  return handle(slot);
}

void Attachments::remove(BodySlot slot) {
  leave_assembly(slot);
  set_copy(slot, false);
  if (attached_[slot]->pose) {
    slots_.erase(simulation[slot].entity.id());
  } else {
    --scenery_;
  }
  simulation.remove(slot);
  attached_[slot].reset();
}

void Attachments::remove(JointSlot slot) {
  loosen(simulation.links()[slot]->base);
  loosen(simulation.links()[slot]->part);
  simulation.remove(slot);
}

void Attachments::set_copy(BodySlot slot, bool copy) {
  if (simulation[slot].copy == copy) return;
  Attached& attached = *attached_[slot];
  if (copy) {
    attached.rank = copies_.size();
    attached.tick = pose_tick(slot);
    copies_.push_back(slot);
  } else {
    attached_[copies_.back()]->rank = attached.rank;
    copies_[attached.rank] = copies_.back();
    copies_.pop_back();
  }
  simulation.set_copy(slot, copy);
  choose_role(slot);
}

void Attachments::choose_role(BodySlot slot) {
  const Attached& attached = *attached_[slot];
  simulation.set_role(slot, role_of(attached.kind, simulation[slot].copy, attached.mode));
}

void Attachments::set_copy_mode(BodySlot slot, CopyMode mode) {
  Attached& attached = *attached_[slot];
  if (std::exchange(attached.mode, mode) == mode) return;
  choose_role(slot);
  if (simulation[slot].role == physics::Role::following) place_at_pose(slot);
}

Joint Attachments::join(const Body& base, const Body& part, const JointOptions& options) {
  const BodySlot held = slot_of(part);
  const BodySlot holder = base == Body() ? physics::kGround : slot_of(base);
  const bool planar = simulation[held].collider.planar;
  if (holder == held) throw UsageError("the base and the part are one body: give two");
  if (holder != physics::kGround && simulation[holder].collider.planar != planar) {
    throw UsageError("one body is 2D and the other 3D: join two of a kind");
  }
  physics::require(physics::check(options, planar));
  physics::Link link(holder, held, options);
  link.serial = ++last_serial_;
  loosen(held);
  return {*this, simulation.add(link), link.serial};
}

Body Attachments::find(EntityId entity) {
  const auto found = slots_.find(entity);
  return found == slots_.end() ? Body() : handle(found->second);
}

void Attachments::list(std::span<const BodySlot> slots, std::vector<Body>& bodies) {
  bodies.clear();
  for (const BodySlot slot : slots) bodies.push_back(handle(slot));
}

BodySlot Attachments::slot_of(const Body& body) const {
  if (&body.owner() != this) throw UsageError("this body is another world's: use it there");
  return body.slot_;
}

Physics::Stats Attachments::stats() const {
  return {.bodies = slots_.size() + scenery_ - (floor_ ? 1 : 0),
          .awake = simulation.awake(),
          .joints = simulation.joints(),
          .contacts = simulation.contacts(),
          .limited = simulation.limited(),
          .hurried = hurried_};
}

physics::Filter Attachments::filter_of(const QueryOptions& options) {
  rewound_.clear();
  for (const auto& [body, pose] : options.rewound) {
    if (!body) continue;
    physics::require(physics::check(pose));
    rewound_.push_back(
        {slot_of(body), physics::frame_at(pose.position, physics::rotation_of(pose))});
  }
  return {.layers = options.layers,
          .ignore = options.ignore.id(),
          .triggers = options.triggers,
          .rewound = rewound_};
}

void Attachments::report(BodySlot slot, const absl::Status& fault, const char* outcome) {
  const Scheduler& scheduler = world_.scheduler();
  if (!reports_.pass(scheduler.now())) return;
  scheduler.report({fault.code(), absl::StrCat(name_of(simulation[slot].entity.id()), ": ", outcome,
                                               ": ", fault.message())});
}

}  // namespace tickwire::detail
