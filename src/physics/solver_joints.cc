// ODE measures a joint as its first body against its second, and a `Link` as its part against its
// base. So each angle, speed and limit changes sign on its way in.

#include <ode/ode.h>

#include <array>

#include "physics/solver.h"

namespace tickwire::physics {
namespace {

using SetParameter = void (*)(dJointID, int, dReal);

// A servo closes this share of its way in a step. All of it would overshoot under a load.
constexpr double kServoGain = 0.5;

void set_limits(dJointID joint, SetParameter set, const std::optional<JointLimits>& limits) {
  if (!limits) return;
  set(joint, dParamLoStop, -limits->high);
  set(joint, dParamHiStop, -limits->low);
}

void set_wheel(dJointID joint, const Link& link, double seconds) {
  const dVector3 steering{link.axis.x, link.axis.y, link.axis.z};
  const dVector3 axle{link.axle.x, link.axle.y, link.axle.z};
  dJointSetHinge2Axes(joint, steering, axle);
  dJointSetHinge2Anchor(joint, link.anchor.x, link.anchor.y, link.anchor.z);
  if (!link.suspension) return;
  const double spring = seconds * link.suspension->stiffness;
  const double whole = spring + link.suspension->damping;
  dJointSetHinge2Param(joint, dParamSuspensionERP, spring / whole);
  dJointSetHinge2Param(joint, dParamSuspensionCFM, 1 / whole);
}

/// In the order of `Link::Kind`.
constexpr std::array kMakers{dJointCreateFixed, dJointCreateBall, dJointCreateHinge,
                             dJointCreateHinge2, dJointCreateSlider};

void set_up(dJointID joint, const Link& link, double seconds) {
  const Vec& anchor = link.anchor;
  const Vec& axis = link.axis;
  switch (link.kind) {
    case Link::Kind::fixed:
      return dJointSetFixed(joint);
    case Link::Kind::ball:
      return dJointSetBallAnchor(joint, anchor.x, anchor.y, anchor.z);
    case Link::Kind::hinge:
      dJointSetHingeAnchor(joint, anchor.x, anchor.y, anchor.z);
      dJointSetHingeAxis(joint, axis.x, axis.y, axis.z);
      return set_limits(joint, dJointSetHingeParam, link.limits);
    case Link::Kind::hinge2:
      return set_wheel(joint, link, seconds);
    case Link::Kind::slider:
      dJointSetSliderAxis(joint, axis.x, axis.y, axis.z);
      return set_limits(joint, dJointSetSliderParam, link.limits);
  }
}

}  // namespace

void Solver::add_joint(const Link& link, const End& base, const End& part) {
  const Link::Freedom travel = link.travel(base.body, part.body);
  const Link::Freedom steer = link.steer(base.body, part.body);
  dBodyID first = lend(base);
  dBodyID second = lend(part);

  // A new hinge-2 has default axes, and ODE aborts if the bodies' rotations put those in line.
  place(first, base.body.traits.centre, {1, 0, 0, 0});
  place(second, Vec(0), {1, 0, 0, 0});
  dJointID joint = kMakers.at(static_cast<std::size_t>(link.kind))(world_.get(), joints_.get());
  dJointAttach(joint, first, second);
  // ODE takes a joint's zero from where its bodies are, so they are put there for a moment.
  place(second, link.anchor + (link.rotation * (part.body.traits.centre - link.part_anchor)),
        link.rotation);
  set_up(joint, link, seconds_);
  place(first, base.body.centre(), base.body.state.rotation);
  place(second, part.body.centre(), part.body.state.rotation);

  // ODE aborts on a wheel whose axle is forced into line with its steering. It goes free until not.
  if (link.kind == Link::Kind::hinge2 && steer.axis == Vec(0)) return dJointDisable(joint);
  if (part.yields && (link.kind == Link::Kind::hinge || link.kind == Link::Kind::hinge2)) {
    part.body.axle = travel.axis;
    dBodySetGyroscopicMode(second, 0);
  }
  if (link.kind == Link::Kind::ball) add_stops(link.limits, travel, first, second);
  if (link.kind == Link::Kind::hinge2) {
    add_stops(link.limits, steer, first, second);
    wheeled_.push_back(second);
  }
  add_motor(link.motor, travel, link.kind == Link::Kind::slider, first, second);
  add_motor(link.steering, steer, false, first, second);
}

// A joint of its own, since ODE's built-in motor kicks with its whole force when it is at a limit.
void Solver::add_motor(const Motor& motor, const Link::Freedom& freedom, bool slides, dBodyID base,
                       dBodyID part) {
  if (motor.max_force == 0 || freedom.axis == Vec(0)) return;
  double speed = motor.speed;
  if (motor.target) {
    const double way = *motor.target - freedom.position;
    speed = std::clamp(way * kServoGain / seconds_, -std::abs(speed), std::abs(speed));
  }
  dJointID joint = (slides ? dJointCreateLMotor : dJointCreateAMotor)(world_.get(), joints_.get());
  dJointAttach(joint, base, part);
  (slides ? dJointSetLMotorNumAxes : dJointSetAMotorNumAxes)(joint, 1);
  const Vec& axis = freedom.axis;
  (slides ? dJointSetLMotorAxis : dJointSetAMotorAxis)(joint, 0, 0, axis.x, axis.y, axis.z);
  const SetParameter set = slides ? dJointSetLMotorParam : dJointSetAMotorParam;
  set(joint, dParamVel, -speed);
  set(joint, dParamFMax, motor.max_force);
}

// ODE's ball has no stops, and those of its hinge-2 make a fast wheel shimmy.
void Solver::add_stops(const std::optional<JointLimits>& limits, const Link::Freedom& turn,
                       dBodyID base, dBodyID part) {
  if (!limits || (turn.position > limits->low && turn.position < limits->high)) return;
  dJointID joint = dJointCreateAMotor(world_.get(), joints_.get());
  dJointAttach(joint, base, part);
  dJointSetAMotorNumAxes(joint, 1);
  dJointSetAMotorAxis(joint, 0, 0, turn.axis.x, turn.axis.y, turn.axis.z);
  dJointSetAMotorAngle(joint, 0, -turn.position);
  set_limits(joint, dJointSetAMotorParam, limits);
}

}  // namespace tickwire::physics
