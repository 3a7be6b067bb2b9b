#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "base/once_a_second.h"
#include "physics/pose_field.h"
#include "physics/simulation.h"
#include "tickwire/physics/physics.h"

namespace tickwire::detail {

/// One call on a `Body` that changes its motion.
struct BodyChange {
  enum class What : std::uint8_t { velocity, spin, force, torque, impulse, teleport };

  What what{};
  glm::vec3 vector{0};
  std::optional<glm::vec3> point;
  std::optional<glm::quat> rotation;
};

/// Ties bodies to entities, and keeps each body and its pose in agreement, whichever changes.
class Attachments : public std::enable_shared_from_this<Attachments> {
 public:
  Attachments(World& world, const PhysicsOptions& options);

  // Bodies and joints

  template <typename P, typename Options>
  Body attach(const Var<P>& pose, const Options& options, const Relay* relay);
  template <typename Options>
  Body add_scenery(Options options, const Pose& pose);
  void remove(BodySlot slot);
  void remove(JointSlot slot);
  Joint join(const Body& base, const Body& part, const JointOptions& options);

  Body find(EntityId entity);
  Body handle(BodySlot slot) { return {*this, slot, attached_[slot]->serial}; }
  void list(std::span<const BodySlot> slots, std::vector<Body>& bodies);
  /// Throws if the body has gone or is another world's.
  [[nodiscard]] BodySlot slot_of(const Body& body) const;
  [[nodiscard]] bool has(BodySlot slot, std::uint64_t serial) const {
    return attached_.has(slot) && attached_[slot] && attached_[slot]->serial == serial;
  }
  [[nodiscard]] bool has_public_pose(BodySlot slot) const {
    return attached_[slot]->pose && attached_[slot]->pose->is_public();
  }
  [[nodiscard]] Physics::Stats stats() const;

  // Changes

  /// Checks a change, and makes it now or in `update`.
  void change(BodySlot slot, const BodyChange& change);
  absl::Status set_state(BodySlot slot, BodyState state);
  [[nodiscard]] CopyMode copy_mode(BodySlot slot) const { return attached_[slot]->mode; }
  void set_copy_mode(BodySlot slot, CopyMode mode);

  // Authority

  void share_velocity(BodySlot slot, const Var<Velocity>& field);
  void transfer(EntityRef entity, PeerId was);
  void overrule(EntityRef entity);

  // The frame

  void run(Stage stage);
  /// Moves the bodies whose poses the game has written.
  void adopt_writes();
  void replay(std::span<const Body> bodies, absl::FunctionRef<void()> inputs);
  void listen(std::function<void(const Contact&)> callback);
  /// Valid until the next call.
  physics::Filter filter_of(const QueryOptions& options);

  void save(std::vector<std::byte>& out);
  absl::Status restore(Bytes saved);

  physics::Simulation simulation;

 private:
  struct Attached {
    /// Tells a body from earlier ones in its slot.
    std::uint64_t serial = 0;
    BodyKind kind{};
    CopyMode mode = CopyMode::following;
    /// Nothing for scenery.
    std::optional<physics::PoseField> pose;
    /// For a copy: its place in `copies_`, and the tick of its newest pose.
    std::size_t rank = 0;
    Tick tick{};
    /// The next pose to arrive is the first since a transfer.
    bool new_writer = false;
    std::optional<Var<Velocity>> velocity;
    const Relay* relay = nullptr;
    /// The parent that this module gave its entity, and when it last looked at that.
    EntityRef leader;
    std::uint64_t grouped_at = 0;
    /// It is changing owner because a body jointed to it has.
    bool carried = false;
  };

  struct Waiting {
    BodySlot slot;
    std::uint64_t serial;
    BodyChange change;
  };

  Body add(physics::Rigid body, const Pose& pose, Attached attached);
  void set_copy(BodySlot slot, bool copy);
  void choose_role(BodySlot slot);

  [[nodiscard]] const char* objection(BodySlot slot, BodyChange::What what) const;
  void apply(BodySlot slot, const BodyChange& change);
  void apply_waiting();
  void teleport(BodySlot slot, Pose pose);

  void take_tick_period();
  bool adopt_write(BodySlot slot);
  void write_poses(std::span<const BodySlot> moved);
  void write_pose(BodySlot slot, std::uint16_t teleports);
  void write_velocity(BodySlot slot);

  [[nodiscard]] Tick pose_tick(BodySlot slot) const;
  void follow_poses();
  void follow_pose(BodySlot slot);
  /// Puts the body where its pose is, and writes nothing.
  void place_at_pose(BodySlot slot);
  /// False if it has no shared velocity, or a faulty one.
  bool take_velocity(BodySlot slot);
  void take_over(BodySlot slot);
  void transfer_assembly(BodySlot slot, PeerId was);

  /// Notes that a body's joints have changed, for `regroup`.
  void loosen(BodySlot slot);
  void disown(BodySlot slot);
  void leave_assembly(BodySlot slot);
  void regroup();
  void group(std::span<const BodySlot> members);

  void tell_of_contacts();
  void tell(const Contact& contact);
  void prepare(const Relay* relay);
  /// Tells the other sides, if `a` asks for that and is written here.
  void relay(const Contact& contact);
  bool may_report(EntityRef entity, const CollisionReport& report);
  /// False if this side learns of the collision in another way.
  bool hear(EntityRef entity, const CollisionReport& report);

  void report(BodySlot slot, const absl::Status& fault, const char* outcome);

  [[nodiscard]] std::array<std::uint64_t, 2> census() const;
  std::size_t saved_size();
  /// Calls `visit` with a copy of each part of what `save` holds, and has a `use` for what it
  /// leaves there. Only `check` can fail.
  enum class Use : std::uint8_t { none, check, store };
  absl::Status each_saved(Use use, auto visit);

  World& world_;
  Table<BodySlot, std::optional<Attached>> attached_;
  absl::flat_hash_map<EntityId, BodySlot> slots_;
  std::size_t scenery_ = 0;
  Body floor_;
  std::vector<BodySlot> copies_;
  std::uint64_t last_serial_ = 0;

  std::vector<Body> regrouped_;
  std::uint64_t regroupings_ = 0;
  std::vector<const Relay*> relays_;

  std::vector<Waiting> waiting_;
  std::uint64_t hurried_ = 0;
  /// The newest body that is older than this frame's `early_update`.
  std::uint64_t last_old_serial_ = 0;
  bool replaying_ = false;

  /// A deque, so that a running listener stays in place when it adds another.
  std::deque<std::function<void(const Contact&)>> listeners_;
  std::vector<BodySlot> chosen_;
  std::vector<physics::Filter::Moved> rewound_;
  OnceASecond reports_;
};

}  // namespace tickwire::detail
