#pragma once

#include <optional>
#include <span>
#include <utility>

#include "physics/solver.h"
#include "physics/touches.h"

namespace tickwire::physics {

/// A stationary body with no shape, for joints to the world.
inline constexpr BodySlot kGround{0};

struct Filter {
  struct Moved {
    BodySlot slot;
    Frame frame;
  };

  Layers layers = Layers::all;
  EntityId ignore{};
  bool triggers = false;
  std::span<const Moved> rewound;
};

/// Rigid bodies, their joints, their broad phase and their sleep. It never looks into an entity,
/// and trusts the values that it is given.
class Simulation {
 public:
  explicit Simulation(const PhysicsOptions& options);

  // Between steps

  /// Takes the body's key, role, traits, collider, entity and place.
  BodySlot add(Rigid body);
  /// Its joints go too.
  void remove(BodySlot slot);
  const Rigid& operator[](BodySlot slot) const { return bodies_[slot]; }
  /// For a body that is not stationary. It keeps its velocities.
  void set_role(BodySlot slot, Role role);
  void set_copy(BodySlot slot, bool copy) { bodies_[slot].copy = copy; }

  void teleport(BodySlot slot, const Vec& position, const Quat& rotation);
  /// Sends a kinematic body there during the next tick.
  void aim(BodySlot slot, const Vec& position, const Quat& rotation);
  /// Moves a body that follows, and gives it the velocities of having taken `ticks` over it, after
  /// `memory` ticks at those that it had.
  void follow(BodySlot slot, const Vec& position, const Quat& rotation, std::int64_t ticks,
              double memory);
  /// These wake the body.
  void set_velocities(BodySlot slot, const Vec& velocity, const Vec& spin);
  void push(BodySlot slot, const Vec& force, const Vec& torque);
  /// Wakes a body that is not stationary, and starts its wait for sleep again.
  void disturb(BodySlot slot);
  void restore(BodySlot slot, const BodyState& state, const Goal& goal = {});

  JointSlot add(const Link& link);
  void remove(JointSlot slot);
  [[nodiscard]] const Table<JointSlot, std::optional<Link>>& links() const { return links_; }
  void set_motors(JointSlot slot, const Motor& motor, const Motor& steering) {
    links_[slot]->motor = motor;
    links_[slot]->steering = steering;
  }

  // Steps

  void set_tick_period(Duration period);
  /// These return the bodies that took part. The span is valid until the next step or `add`.
  std::span<const BodySlot> step();
  std::span<const BodySlot> replay(std::span<const BodySlot> chosen);

  void track_touches() { tracking_ = true; }
  /// The events since the last call.
  std::span<const Contact> end_tick() { return touches_.end_tick(); }

  // Queries. A span is in order of key, and is valid until the next query or change.

  std::optional<std::pair<BodySlot, Impact>> sweep(const Placed& shape, const Vec& direction,
                                                   double length, const Filter& filter);
  std::span<const BodySlot> overlap(const Placed& shape, const Filter& filter);
  std::span<const BodySlot> touching(BodySlot slot, double margin);
  std::span<const BodySlot> assembly(BodySlot slot);

  [[nodiscard]] std::size_t awake() const { return awake_.size(); }
  [[nodiscard]] std::size_t joints() const { return links_.size() - free_links_.size(); }
  [[nodiscard]] std::size_t contacts() const { return contacts_; }
  [[nodiscard]] std::uint64_t limited() const { return limited_; }
  /// A body that the last step stopped at `kPhysicsReach`.
  [[nodiscard]] std::optional<BodySlot> stray() const { return stray_; }

 private:
  /// How near a sleeper must be to be woken by something that does not touch it.
  static constexpr double kWakeMargin = 0.01;

  struct Swept {
    Bounds bounds;
    std::int64_t strip;
    BodySlot slot;
    /// This is the first strip that the body lies in.
    bool begins;
  };
  /// A collision whose impulse is known once the step is solved.
  struct Measured {
    Touches::Touch touch;
    std::size_t points;
  };

  /// Puts a body among the awake or the resting, as its state says, and takes it out again.
  void enlist(BodySlot slot);
  void delist(BodySlot slot);
  void set_awake(BodySlot slot, bool awake);
  void rouse(BodySlot slot);
  /// Rouses the sleepers that it could meet.
  void rouse_near(const Rigid& body);
  void relocate(BodySlot slot, const Vec& position, const Quat& rotation);
  /// Brings the frame and the bounds into line with the state, and a 2D body into its plane.
  static void settle(Rigid& body);
  bool limit(Vec& velocity, double most);

  [[nodiscard]] bool advances(const Rigid& body) const { return !replaying_ || body.chosen; }
  [[nodiscard]] bool yields(const Rigid& body) const {
    return body.role == Role::dynamic && body.state.awake && advances(body);
  }
  /// Whether their options and joints let the two meet.
  [[nodiscard]] bool may_meet(BodySlot a, BodySlot b) const;
  [[nodiscard]] Pair pair_of(BodySlot a, BodySlot b) const;

  void find_pairs();
  void meet_resting(BodySlot slot);
  void lay_out_strips();
  void meet_awake();
  void meet_unchosen();
  void consider(BodySlot a, BodySlot b);

  void substep();
  void start(BodySlot slot);
  void make_joints();
  void make_contact(const Pair& pair);
  void bind(BodySlot yielding, BodySlot other);
  [[nodiscard]] Touches::Touch touch_of(const Pair& pair, std::span<const Point> points) const;
  void note_impulses();
  void hold_back(BodySlot slot);
  void advance(BodySlot slot);
  BodySlot island_of(BodySlot slot);
  void judge_rest(BodySlot slot);
  void put_to_sleep(BodySlot slot);
  void finish(BodySlot slot);

  void note_moved(BodySlot slot);
  void refile_moving();
  /// Replaces `found_` with the bodies that may lie on the path.
  void search(const Path& path);
  void search(const Path& path, bool planar, const Filter& filter,
              absl::FunctionRef<void(BodySlot, const Placed&)> visit);
  std::span<const BodySlot> sorted_answer();

  PhysicsOptions options_;
  double tick_seconds_ = 0;
  double seconds_ = 0;
  std::uint32_t steps_to_sleep_ = 1;
  Solver solver_;
  NarrowPhase narrow_;
  Touches touches_;
  bool tracking_ = false;
  bool replaying_ = false;

  Table<BodySlot, Rigid> bodies_;
  std::vector<BodySlot> free_;
  Table<JointSlot, std::optional<Link>> links_;
  std::vector<JointSlot> free_links_;

  std::vector<BodySlot> awake_;
  std::vector<BodySlot> planes_;
  /// Sleepers and stationary bodies, apart from planes.
  BoundsTree resting_;
  /// The awake, with room to move. Only a search brings it up to date.
  BoundsTree moving_;
  /// Those whose leaf there may be wrong or missing. Some may no longer be awake.
  std::vector<BodySlot> misfiled_;
  bool all_misfiled_ = false;

  /// The bodies of the replay under way, of this sub-step, and of this tick.
  std::vector<BodySlot> chosen_;
  std::vector<BodySlot> stepped_;
  std::vector<BodySlot> moved_;
  std::vector<BodySlot> found_;
  std::vector<BodySlot> answer_;
  std::vector<Swept> sweep_;
  std::vector<Pair> pairs_;
  std::vector<std::pair<Pair, JointSlot>> joined_;
  std::vector<Measured> measured_;

  std::uint64_t ticks_ = 0;
  std::uint64_t searches_ = 0;
  std::size_t contacts_ = 0;
  std::uint64_t limited_ = 0;
  std::optional<BodySlot> stray_;
};

}  // namespace tickwire::physics
