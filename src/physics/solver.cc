#include "physics/solver.h"

#include <ode/ode.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <span>
#include <stdexcept>

namespace tickwire::physics {
namespace {

static_assert(std::is_same_v<dReal, double>, "the limits on values assume an ODE with doubles");

// Resting bodies sink this far, so that their contacts last from step to step.
constexpr double kContactSkin = 0.001;
// Bodies that overlap are eased apart rather than shot apart.
constexpr double kMaxSeparationSpeed = 4;
// Slower impacts do not bounce, or nothing that bounces would come to rest.
constexpr double kMinBounceSpeed = 0.5;
// Small enough that the heaviest body allowed does not sink.
constexpr double kLeastSoftness = 1e-12;
// QuickStep does not converge on a stack with hard contacts, which then trembles for ever. So a
// contact yields by this share of its impulse.
constexpr double kYield = 0.25;
// How far that lets a body sink grows with the square of the step, so longer steps yield less.
constexpr double kLongestSoftStep = 1.0 / 30;
// With fewer passes, what the solver leaves undone turns a car by degrees.
constexpr int kLeastIterationsForWheels = 60;
// ODE visits every body in a step, even a disabled one, so only about this many are kept idle.
constexpr std::size_t kIdleSpares = 256;

double softness_for(double seconds) {
  const double share = std::min(1.0, kLongestSoftStep / seconds);
  return kYield * seconds * share * share;
}

glm::dvec3 vector_at(const dReal* values) { return {values[0], values[1], values[2]}; }

// ODE counts its users, but not atomically. It is never closed, since a world may end at any time.
void start_ode() {
  static const bool started = dInitODE2(0) != 0;
  if (!started || dAllocateODEDataForThread(dAllocateFlagBasicData) == 0) {
    throw std::runtime_error("ODE could not start");
  }
}

void set_mass(dBodyID body, double total, const Matrix& inertia) {
  if (total == 0) return dBodySetKinematic(body);
  dMass mass;
  mass.mass = total;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) mass.I[(4 * row) + column] = inertia[column][row];
  }
  dBodySetMass(body, &mass);
}

double friction_between(const Traits& a, const Traits& b) {
  return b.borrows_friction ? a.friction : std::sqrt(a.friction * b.friction);
}

/// A contact that yields would let a fast body through, and a wheel sink under its car.
bool needs_firm_contacts(const End& end) {
  return end.yields && (end.body.swept || !end.body.joints.empty());
}

}  // namespace

void OdeDeleter::operator()(dBodyID body) const { dBodyDestroy(body); }
void OdeDeleter::operator()(dJointGroupID group) const { dJointGroupDestroy(group); }
void OdeDeleter::operator()(dWorldID world) const { dWorldDestroy(world); }
void OdeDeleter::operator()(dThreadingImplementationID threading) const {
  dThreadingFreeImplementation(threading);
}

void place(dBodyID body, const Vec& centre, const Quat& rotation) {
  const dQuaternion turn{rotation.w, rotation.x, rotation.y, rotation.z};
  dBodySetPosition(body, centre.x, centre.y, centre.z);
  dBodySetQuaternion(body, turn);
}

Solver::Solver(const PhysicsOptions& options)
    : gravity_(options.gravity),
      gravity_2d_(options.gravity_2d, 0),
      seed_(Random(options.seed).next()) {
  start_ode();
  // Worlds otherwise share one implementation, and two steps at once abort.
  threading_.reset(dThreadingAllocateSelfThreadedImplementation());
  if (threading_ == nullptr) throw std::bad_alloc();
  world_.reset(dWorldCreate());
  dWorldID world = world_.get();
  dWorldSetStepThreadingImplementation(
      world, dThreadingImplementationGetFunctions(threading_.get()), threading_.get());
  dWorldSetQuickStepNumIterations(world, options.iterations);
  dWorldSetCFM(world, kLeastSoftness);
  dWorldSetERP(world, kCorrection);
  dWorldSetContactSurfaceLayer(world, kContactSkin);
  dWorldSetContactMaxCorrectingVel(world, kMaxSeparationSpeed);
  joints_.reset(dJointGroupCreate(0));
}

void Solver::begin(double seconds) {
  seconds_ = seconds;
  softness_ = softness_for(seconds);
  lent_ = 0;
  measured_.clear();
  wheeled_.clear();
}

// A body that does not yield is lent anew for each use, or it would join islands that are apart.
dBodyID Solver::lend(const End& end) {
  Rigid& body = end.body;
  if (end.yields && body.solved != nullptr) return body.solved;
  if (lent_ == spares_.size()) spares_.push_back({Owned<dBodyID>(dBodyCreate(world_.get()))});
  Spare& spare = spares_[lent_++];
  dBodyID lent = spare.body.get();
  const double mass = end.yields ? body.traits.mass : 0;
  if (spare.mass != mass || spare.inertia != body.traits.inertia) {
    set_mass(lent, spare.mass = mass, spare.inertia = body.traits.inertia);
  }
  const BodyState& state = body.state;
  const Vec force = state.force + (mass * gravity_on(body));
  dBodyEnable(lent);
  // The gyroscopic torque is costly, and zero when inertia is the same about every axis.
  dBodySetGyroscopicMode(lent, end.yields && !body.traits.isotropic);
  place(lent, body.centre(), state.rotation);
  dBodySetLinearVel(lent, state.velocity.x, state.velocity.y, state.velocity.z);
  const Vec& spin = state.angular_velocity;
  dBodySetAngularVel(lent, spin.x, spin.y, spin.z);
  dBodySetForce(lent, force.x, force.y, force.z);
  dBodySetTorque(lent, state.torque.x, state.torque.y, state.torque.z);
  if (end.yields) body.solved = lent;
  return lent;
}

Vec Solver::gravity_on(const Rigid& body) const {
  return body.collider.planar ? gravity_2d_ : gravity_;
}

void Solver::add_contact(Rigid& a, const End& b, std::span<const Point> points, bool measured) {
  dBodyID first = lend({a, true});
  dBodyID second = b.body.state.awake && !b.body.only_trembles() ? lend(b) : nullptr;
  const bool firm = needs_firm_contacts({a, true}) || needs_firm_contacts(b);
  dContact contact{};
  contact.surface.mu = friction_between(a.traits, b.body.traits);
  contact.surface.bounce = std::max(a.traits.bounce, b.body.traits.bounce);
  contact.surface.soft_cfm =
      softness_ * ((1 / a.traits.mass) + (b.yields ? 1 / b.body.traits.mass : 0));
  // In one order for ever, the solver's error would always lean a stack the same way.
  for (std::size_t number = 0; number < points.size(); ++number) {
    const Point& point = points[(number + a.state.beat) % points.size()];
    const bool bounces =
        contact.surface.bounce > 0 &&
        glm::dot(b.body.velocity_at(point.position) - a.velocity_at(point.position), point.normal) >
            kMinBounceSpeed;
    // A contact that yields would swallow a bounce. Without the approximation, `mu` is a force.
    contact.surface.mode = dContactApprox1 | (bounces ? dContactBounce
                                              : firm  ? 0
                                                      : dContactSoftCFM);
    if (a.collider.planar) {
      // Friction along the plane only, so that nothing pushes a body out of it.
      contact.surface.mode |= dContactFDir1 | dContactMu2;
      contact.fdir1[0] = -point.normal.y;
      contact.fdir1[1] = point.normal.x;
    }
    for (int i = 0; i < 3; ++i) {
      contact.geom.pos[i] = point.position[i];
      contact.geom.normal[i] = point.normal[i];
    }
    contact.geom.depth = point.depth;
    dJointID joint = dJointCreateContact(world_.get(), joints_.get(), &contact);
    dJointAttach(joint, first, second);
    if (measured) measured_.push_back(joint);
  }
}

// A free body needs ODE only for its gyroscopic torque.
void Solver::add_body(Rigid& body) {
  if (!body.traits.isotropic) lend({body, true});
}

void Solver::solve() {
  if (lent_ == 0) return;
  if (spares_.size() > (4 * lent_) + kIdleSpares) spares_.resize((2 * lent_) + kIdleSpares);
  for (std::size_t i = lent_; i < std::min(enabled_, spares_.size()); ++i) {
    dBodyDisable(spares_[i].body.get());
  }
  enabled_ = lent_;
  feedback_.resize(measured_.size());
  for (std::size_t i = 0; i < measured_.size(); ++i) dJointSetFeedback(measured_[i], &feedback_[i]);
  start_ode();
  const Shuffle shuffle(seed_, shuffle_source());
  if (!wheeled_.empty()) step_wheeled();
  quick_step();
  dJointGroupEmpty(joints_.get());
}

// ODE steps only the islands that have an enabled body, and enables the rest of each.
void Solver::step_wheeled() {
  const int usual = dWorldGetQuickStepNumIterations(world_.get());
  if (usual >= kLeastIterationsForWheels) return;
  const std::span<const Spare> lent = std::span(spares_).first(lent_);
  for (const Spare& spare : lent) dBodyDisable(spare.body.get());
  for (dBodyID body : wheeled_) dBodyEnable(body);
  dWorldSetQuickStepNumIterations(world_.get(), kLeastIterationsForWheels);
  quick_step();
  dWorldSetQuickStepNumIterations(world_.get(), usual);
  for (const Spare& spare : lent) {
    (dBodyIsEnabled(spare.body.get()) != 0 ? dBodyDisable : dBodyEnable)(spare.body.get());
  }
}

void Solver::quick_step() {
  if (dWorldQuickStep(world_.get(), seconds_) == 0) throw std::bad_alloc();
}

void Solver::take_velocities(Rigid& body) const {
  BodyState& state = body.state;
  if (dBodyID solved = std::exchange(body.solved, nullptr)) {
    state.velocity = vector_at(dBodyGetLinearVel(solved));
    state.angular_velocity = vector_at(dBodyGetAngularVel(solved));
    return;
  }
  state.velocity += seconds_ * (gravity_on(body) + (state.force / body.traits.mass));
  state.angular_velocity += body.spin_from(seconds_ * state.torque);
}

Vec Solver::impulse(std::size_t point) const { return seconds_ * vector_at(feedback_[point].f1); }

Shuffle::Source Solver::shuffle_source() {
  static const Shuffle::Source source = [] {
    Solver trial({});
    Rigid box{.traits = {.friction = 1}};
    Rigid ground = box;
    const Point point{.position = Vec(0), .normal = {0, 0, 1}, .depth = 0};
    trial.begin(0.01);
    trial.add_contact(box, {ground, false}, {&point, 1}, false);
    const Shuffle shuffle(0, Shuffle::Source::own);
    trial.quick_step();
    return shuffle.drawn() ? Shuffle::Source::own : Shuffle::Source::shared;
  }();
  return source;
}

}  // namespace tickwire::physics
