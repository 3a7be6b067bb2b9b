#pragma once

// All calls into ODE's dynamics. Values must be checked before they get here, since ODE aborts on a
// faulty one.

#include <ode/common.h>
#include <ode/threading_impl.h>

#include <memory>

#include "physics/link.h"
#include "physics/shuffle.h"

namespace tickwire::physics {

struct OdeDeleter {
  void operator()(dBodyID body) const;
  void operator()(dJointGroupID group) const;
  void operator()(dWorldID world) const;
  void operator()(dThreadingImplementationID threading) const;
};

template <typename Id>
using Owned = std::unique_ptr<std::remove_pointer_t<Id>, OdeDeleter>;

/// One end of a contact or a joint.
struct End {
  Rigid& body;
  /// Whether the step may change its velocities.
  bool yields;
};

/// Finds the velocities at the end of a step, in an ODE world that shares nothing with any other.
///
/// ODE remembers nothing between steps. Its bodies are lent out in the order that they are needed,
/// and its joints are made anew. So sleepers cost it nothing, and what it does with an island
/// depends only on the order in which that island's joints and contacts are given.
class Solver {
 public:
  explicit Solver(const PhysicsOptions& options);

  /// A step is `begin`; `add_joint` and `add_contact`, in that order; `add_body` for each that
  /// yields; `solve`; and `take_velocities` for each that yields.
  void begin(double seconds);
  void add_joint(const Link& link, const End& base, const End& part);
  /// `a` must yield. The points of a `measured` contact are numbered in turn, for `impulse`.
  void add_contact(Rigid& a, const End& b, std::span<const Point> points, bool measured);
  void add_body(Rigid& body);
  void solve();
  void take_velocities(Rigid& body) const;

  /// What a measured point gave its `a`.
  [[nodiscard]] Vec impulse(std::size_t point) const;

  /// Found once, by watching a trial step.
  static Shuffle::Source shuffle_source();

 private:
  struct Spare {
    Owned<dBodyID> body;
    /// What it was last given, since setting them is slow. No mass is kinematic.
    double mass = -1;
    Matrix inertia{0};
  };

  dBodyID lend(const End& end);
  [[nodiscard]] Vec gravity_on(const Rigid& body) const;
  void add_motor(const Motor& motor, const Link::Freedom& freedom, bool slides, dBodyID base,
                 dBodyID part);
  void add_stops(const std::optional<JointLimits>& limits, const Link::Freedom& turn, dBodyID base,
                 dBodyID part);
  /// Steps the islands that have a hinge-2, with more passes, and leaves only the others enabled.
  void step_wheeled();
  void quick_step();

  Vec gravity_;
  Vec gravity_2d_;
  std::uint64_t seed_;
  double seconds_ = 0;
  /// The softness of a contact, for each unit of inverse mass in it.
  double softness_ = 0;
  // Each of these must end before the one above it.
  Owned<dThreadingImplementationID> threading_;
  Owned<dWorldID> world_;
  std::vector<Spare> spares_;
  Owned<dJointGroupID> joints_;

  /// How many spares this step has taken, and how many the last one left enabled.
  std::size_t lent_ = 0;
  std::size_t enabled_ = 0;
  std::vector<dBodyID> wheeled_;
  std::vector<dJointID> measured_;
  std::vector<dJointFeedback> feedback_;
};

/// Puts an ODE body's centre of mass and axes.
void place(dBodyID body, const Vec& centre, const Quat& rotation);

/// The share of a joint's or a contact's error that is undone in a step.
inline constexpr double kCorrection = 0.3;

}  // namespace tickwire::physics
