// What the module does in a frame: poses go to bodies, and bodies to poses.

#include "physics/attachments.h"
#include "physics/checks.h"

namespace tickwire::detail {

void Attachments::run(Stage stage) {
  switch (stage) {
    case Stage::initialization:
      // A client learns it from its server.
      take_tick_period();
      break;
    case Stage::fixed_update:
      adopt_writes();
      follow_poses();
      write_poses(simulation.step());
      tell_of_contacts();
      break;
    case Stage::update:
      follow_poses();
      apply_waiting();
      break;
    case Stage::post_late_update:
      // The commit forgets what was written, and a jump must reach clients with its count raised.
      adopt_writes();
      regroup();
      last_old_serial_ = last_serial_;
      break;
    default:
      break;
  }
}

void Attachments::take_tick_period() {
  physics::require(physics::check_range("the tick period, in seconds,",
                                        to_seconds(world_.tick_period()), 1.0 / kMaxTickRate, 1));
  simulation.set_tick_period(world_.tick_period());
}

void Attachments::replay(std::span<const Body> bodies, absl::FunctionRef<void()> inputs) {
  {
    struct Guard {
      bool& flag;
      bool before;
      ~Guard() { flag = before; }
    };
    const Guard guard{replaying_, std::exchange(replaying_, true)};
    inputs();
  }
  chosen_.clear();
  for (const Body& body : bodies) {
    if (body) chosen_.push_back(slot_of(body));
  }
  for (const BodySlot slot : chosen_) adopt_write(slot);
  write_poses(simulation.replay(chosen_));
}

void Attachments::adopt_writes() {
  if (!world_.is_authority()) {
    if (copies_.size() == slots_.size()) return;
    // A client has sent, and forgotten, what was written before this module's last turn in a frame.
    for (std::uint32_t index = 0; index < attached_.size(); ++index) {
      if (attached_[BodySlot{index}]) adopt_write(BodySlot{index});
    }
    return;
  }
  world_.each_written([this](EntityRef entity) {
    if (const auto found = slots_.find(entity.id()); found != slots_.end()) {
      adopt_write(found->second);
    }
  });
}

bool Attachments::adopt_write(BodySlot slot) {
  std::optional<physics::PoseField>& field = attached_[slot]->pose;
  if (!field || simulation[slot].copy || !field->changed()) return false;
  const Pose written = field->read();
  if (const absl::Status fault = physics::check(written); !fault.ok()) {
    field->undo();
    report(slot, fault, "the write to its pose was undone");
    return false;
  }
  if (simulation[slot].role == physics::Role::kinematic &&
      written.teleports == field->agreed_teleports()) {
    field->accept();
    simulation.aim(slot, written.position, physics::rotation_of(written));
  } else {
    teleport(slot, written);
  }
  return true;
}

void Attachments::write_poses(std::span<const BodySlot> moved) {
  for (const BodySlot slot : moved) {
    // A later module may have written between the last look and the commit.
    if (simulation[slot].copy || adopt_write(slot)) continue;
    // The game's own pose stands, to the bit, for a body that went where it said.
    if (simulation[slot].goal.phase != physics::Goal::Phase::reached) {
      write_pose(slot, attached_[slot]->pose->agreed_teleports());
    }
    write_velocity(slot);
  }
  if (const std::optional<BodySlot> stray = simulation.stray()) {
    report(*stray, absl::OutOfRangeError("despawn or teleport what falls out of the level"),
           "its body was stopped 1,000 km from the origin");
  }
}

void Attachments::write_pose(BodySlot slot, std::uint16_t teleports) {
  const BodyState& state = simulation[slot].state;
  attached_[slot]->pose->write({state.position, glm::quat(state.rotation), teleports});
}

}  // namespace tickwire::detail
