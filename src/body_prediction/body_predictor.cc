#include <algorithm>

#include "body_prediction/body_report.h"
#include "tickwire/client/client.h"
#include "world/mirror.h"

namespace tickwire::detail {

std::function<void(Bytes)> on_body_report(World& client, std::function<void(Bytes)> take) {
  return std::exchange(dynamic_cast<Mirror&>(client.core()).on_bulletin, std::move(take));
}

class BodyPredictor::State {
 public:
  State(World& world, Physics& physics, const Timeline& timeline,
        const BodyPredictionOptions& options)
      : world_(world), physics_(physics), timeline_(timeline), options_(options) {
    auto& client = dynamic_cast<Client&>(world);
    on_body_report(world, [this, &client](Bytes bytes) {
      report_is_new_ = true;
      has_heard_ = true;
      if (report_.read(bytes)) return;
      client.channel().abort({CloseCode::protocol_error, "a report of bodies cannot be decoded"});
    });
  }

  void begin_tick(EntityRef player, Drive drive) {
    std::erase_if(shown_, [](const Shown& one) { return !one.body; });
    const Body body = physics_.body(player);
    check_set_up(player, body);
    if (!body || report_.bodies.empty() || report_.bodies.front().id != player.id() ||
        player.is_active()) {
      for (Shown& one : shown_) release(one);
      report_is_new_ = true;
      return;
    }
    const bool rests =
        std::ranges::none_of(report_.bodies, &BodyState::awake, &ReportedBody::state);
    if (report_is_new_ || !is_predicted(player) || (rests && has_strayed())) {
      // Until the server has said when inputs apply, the report is taken for the present.
      const std::optional<Tick> base = rollback_tick(world_, report_.tick, rests);
      if (base || !is_predicted(player)) roll_back(base.value_or(world_.tick() - 1), body, drive);
    }
    if (!is_predicted(player)) return;
    for (Shown& one : shown_) {
      if (one.body) one.before_drive = pose_of(one).position;
    }
    drive(world_.tick(), body, {player, tick_seconds(world_)});
    // A teleport made here raises no count until the server has made it too.
    for (Shown& one : shown_) {
      if (one.predicted && one.body && pose_of(one).position != one.before_drive)
        one.smoother.reset(pose_of(one));
    }
  }

  void end_tick() {
    for (Shown& one : shown_) {
      if (one.predicted && one.body) one.smoother.step(pose_of(one));
    }
  }

  void fade() {
    const Instant now = world_.scheduler().now();
    const Duration elapsed = now - std::exchange(faded_at_, now);
    drawn_tick_ = world_.tick();
    phase_ = world_.timing().phase;
    for (Shown& one : shown_) {
      if (!one.body) continue;
      if (!one.predicted) {
        const Pose remote = remote_pose(one);
        if (std::exchange(one.just_released, false))
          one.smoother.correct(remote, options_.smoothing);
        one.smoother.step(remote);
      }
      if (!one.smoother.fade(elapsed, options_.smoothing) && !one.predicted) one.body = {};
    }
  }

  [[nodiscard]] std::optional<Pose> shown(EntityRef entity) const {
    const Shown* one = find(entity.id());
    if (one == nullptr) return timeline_.shown(entity);
    return one->smoother.shown(one->predicted ? phase_ : 1);
  }

  [[nodiscard]] Sight sight() const {
    const std::optional<std::int64_t> offset = world_.timing().input_offset;
    const Moment view = timeline_.view_time();
    if (!offset || std::ranges::none_of(shown_, &Shown::predicted)) return {view, view};
    return {view, {static_cast<double>(count(drawn_tick_) - 1 + *offset) + phase_}};
  }

  PredictionStats stats;

 private:
  /// A body that is predicted, or was until lately and is easing back onto the timeline.
  struct Shown {
    EntityId id{};
    Body body;
    std::uint16_t teleports = 0;
    bool predicted = false;
    bool just_released = false;
    glm::vec3 before_drive{0};
    Smoother smoother;
  };

  /// A step of the set-up that is missing would otherwise show only as lag. This says so, once.
  void check_set_up(EntityRef player, const Body& body) {
    if (set_up_checked_ || !player || player.is_active() || (!body && !has_heard_)) return;
    if (!dynamic_cast<Client&>(world_).is_connected()) return;
    set_up_checked_ = body && has_heard_;
    unpredicted_ += world_.tick_period();
    if (set_up_checked_ || unpredicted_ < std::chrono::seconds(5)) return;
    set_up_checked_ = true;
    world_.scheduler().report(absl::FailedPreconditionError(
        body ? "the player is not predicted, since the server has reported no bodies in 5 s: add "
               "BodyPrediction there too, and attach the player's body"
             : "the player is not predicted, since it has had no body on this client for 5 s: "
               "attach one in on_enter, on both sides"));
  }

  static Pose pose_of(const Shown& one) {
    const BodyState state = one.body.state();
    return {state.position, glm::quat(state.rotation), one.teleports};
  }

  [[nodiscard]] Pose remote_pose(const Shown& one) const {
    return timeline_.shown(one.body.entity()).value_or(pose_of(one));
  }

  [[nodiscard]] const Shown* find(EntityId id) const {
    const auto found = std::ranges::find(shown_, id, &Shown::id);
    return found == shown_.end() || !found->body ? nullptr : &*found;
  }

  [[nodiscard]] bool is_predicted(EntityRef entity) const {
    const Shown* one = find(entity.id());
    return one != nullptr && one->predicted;
  }

  /// False unless the body is here and another side writes it.
  [[nodiscard]] Body copy_of(EntityId id) const {
    const EntityRef entity = world_.find(id);
    return entity && !entity.is_active() ? physics_.body(entity) : Body();
  }

  /// Whether a body is not where the report left it, or has come since. At rest the server says no
  /// more, so nothing else would undo a push that happened only here.
  [[nodiscard]] bool has_strayed() const {
    return std::ranges::any_of(report_.bodies, [&](const ReportedBody& reported) {
      const Shown* one = find(reported.id);
      if (one == nullptr || !one->predicted) return static_cast<bool>(copy_of(reported.id));
      return one->body.state().position != reported.state.position;
    });
  }

  void release(Shown& one) {
    if (!std::exchange(one.predicted, false)) return;
    one.body.set_copy_mode(CopyMode::following);
    one.just_released = true;
  }

  void adopt(const ReportedBody& reported) {
    const Body body = copy_of(reported.id);
    if (!body) return;
    auto one = std::ranges::find(shown_, reported.id, &Shown::id);
    if (one == shown_.end()) {
      one = shown_.insert(one, {.id = reported.id, .body = body, .teleports = reported.teleports});
      one->smoother.reset(remote_pose(*one));
    }
    body.set_copy_mode(CopyMode::predicted);
    one->predicted = true;
    one->teleports = reported.teleports;
    if (body.set_state(reported.state).ok()) return bodies_.push_back(body);
    release(*one);
  }

  void roll_back(Tick base, const Body& player, Drive drive) {
    report_is_new_ = false;
    const bool was_predicted = is_predicted(player.entity());
    for (Shown& one : shown_) {
      if (std::ranges::count(report_.bodies, one.id, &ReportedBody::id) == 0) release(one);
    }
    bodies_.clear();
    for (const ReportedBody& reported : report_.bodies) adopt(reported);
    if (!is_predicted(player.entity())) return;
    const Step step{player.entity(), tick_seconds(world_), true};
    for (Tick tick = base + 1; tick < world_.tick(); tick = tick + 1) {
      physics_.replay(bodies_, [&] { drive(tick, player, step); });
    }
    for (Shown& one : shown_) {
      if (!one.predicted || !one.body) continue;
      const float error = one.smoother.correct(pose_of(one), options_.smoothing);
      if (one.body == player && was_predicted)
        stats.count_rollback(world_.tick() - 1 - base, error);
    }
  }

  World& world_;
  Physics& physics_;
  const Timeline& timeline_;
  BodyPredictionOptions options_;
  BodyReport report_;
  bool report_is_new_ = false;
  bool has_heard_ = false;
  bool set_up_checked_ = false;
  Duration unpredicted_{};
  std::vector<Shown> shown_;
  std::vector<Body> bodies_;
  Instant faded_at_{};
  Tick drawn_tick_{};
  double phase_ = 0;
};

BodyPredictor::BodyPredictor(World& world, Physics& physics, const Timeline& timeline,
                             const BodyPredictionOptions& options)
    : state_(std::make_unique<State>(world, physics, timeline, options)) {}

BodyPredictor::~BodyPredictor() = default;

void BodyPredictor::begin_tick(EntityRef player, Drive drive) { state_->begin_tick(player, drive); }

void BodyPredictor::run(Stage stage) {
  if (stage == Stage::fixed_update) state_->end_tick();
  if (stage == Stage::pre_update) state_->fade();
}

std::optional<Pose> BodyPredictor::shown(EntityRef entity) const { return state_->shown(entity); }

Sight BodyPredictor::sight() const { return state_->sight(); }

const PredictionStats& BodyPredictor::stats() const { return state_->stats; }

}  // namespace tickwire::detail
