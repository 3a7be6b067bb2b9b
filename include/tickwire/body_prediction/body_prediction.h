#pragma once

#include <concepts>
#include <functional>
#include <memory>

#include "tickwire/physics/physics.h"
#include "tickwire/prediction/rollback.h"
#include "tickwire/prediction/timeline.h"

namespace tickwire {

/// The most bodies that one client predicts.
inline constexpr std::size_t kMaxPredictedBodies = 64;

struct BodyPredictionOptions {
  /// How often a client is told its bodies' states while they move, up to once a tick.
  double reports_per_second = 20;
  /// Besides the player and what is jointed to it, the nearest of the bodies that it may soon
  /// touch are predicted, up to this many.
  std::size_t neighbours = 12;
  SmoothingOptions smoothing;
};

/// When clients predict a body that is not their player's.
enum class Predict : std::uint8_t {
  /// When it is near, unless another client owns it. Nobody can foresee that one's steering, so it
  /// would be drawn where it never was, and shots at it would miss.
  automatic,
  /// Whoever owns it, as for players who shove each other and do not shoot.
  when_near,
  /// Wherever it is in sight, as for a ball that all are after.
  always,
  /// As for a target that the server's code steers.
  never,
};

/// The times of what a client draws. It may go in an input or a call.
struct Sight {
  Moment interpolated;
  Moment predicted;

  void serialize(auto& ar) { ar(CEREAL_NVP(interpolated), CEREAL_NVP(predicted)); }
};

namespace detail {

/// The server's half: tells each client the states of the bodies that it should predict.
class BodyReporter {
 public:
  BodyReporter(World& world, Physics& physics, const Timeline& timeline,
               const BodyPredictionOptions& options);
  ~BodyReporter();

  /// After a frame's last change to bodies.
  void report(const Peer& peer, EntityRef player);
  void set_rule(EntityRef entity, Predict rule);
  std::span<const Placement> rewind(const Peer& peer, const Sight& sight,
                                    std::vector<Placement>& placements) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The client's half.
class BodyPredictor {
 public:
  /// Applies the input of one of the client's ticks.
  using Drive = absl::FunctionRef<void(Tick, Body, const Step&)>;

  BodyPredictor(World& world, Physics& physics, const Timeline& timeline,
                const BodyPredictionOptions& options);
  ~BodyPredictor();

  /// Before the physics step. With no player, nothing is predicted.
  void begin_tick(EntityRef player, Drive drive);
  void run(Stage stage);
  [[nodiscard]] std::optional<Pose> shown(EntityRef entity) const;
  [[nodiscard]] Sight sight() const;
  [[nodiscard]] const PredictionStats& stats() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Throws `UsageError` for an option that is missing or out of its range.
void check_body_prediction(bool complete, const BodyPredictionOptions& options);

}  // namespace detail

/// Drives players' bodies by their inputs, and has each client predict its own, all that is jointed
/// to it, and the bodies that it may soon touch. Add it on both sides, after `Physics` and a
/// `Timeline` that tracks the bodies' poses. Players are entities of type `T` that the server
/// writes: see `SpawnOptions::player`.
///
/// The server reports those bodies' states. A client goes back to each report, replays its inputs
/// since, and smooths the difference. Contacts fire no events in a replay.
///
/// `Handle` is what `drive` is given: `Body`, or `Body2D` where players have a `Pose2D`.
template <typename T, typename Input, std::derived_from<Body> Handle = Body>
class BodyPrediction final : public Module {
 public:
  struct Options {
    Physics* physics = nullptr;
    const Timeline* timeline = nullptr;
    /// Applies one tick's input, in `fixed_update`. It should depend only on that and on bodies'
    /// states, and set each motor every time.
    std::function<void(Handle, const Input&, const Step&)> drive;
    BodyPredictionOptions tuning;
  };

  /// Throws `UsageError` for an option that is missing or out of its range.
  BodyPrediction(World& world, const Options& options) : world_(world), options_(options) {
    detail::check_body_prediction(
        options.physics != nullptr && options.timeline != nullptr && options.drive, options.tuning);
    if (world.is_authority()) {
      reporter_.emplace(world, *options.physics, *options.timeline, options.tuning);
    } else {
      predictor_.emplace(world, *options.physics, *options.timeline, options.tuning);
    }
    world.on(Stage::fixed_update, [this] { predictor_ ? predict(*predictor_) : serve(); });
  }

  /// Where to draw any entity: a predicted one between ticks with its corrections smoothed, and
  /// another as the timeline shows it.
  [[nodiscard]] std::optional<Pose> shown(EntityRef entity) const {
    return predictor_ ? predictor_->shown(entity) : options_.timeline->shown(entity);
  }

  /// The times of what `shown` gives. Send it with a shot.
  [[nodiscard]] Sight sight() const {
    if (predictor_) return predictor_->sight();
    return {options_.timeline->view_time(), options_.timeline->view_time()};
  }

  /// On the server: `tickwire::rewind`, to where `shown` had each body on that client.
  std::span<const Placement> rewind(const Peer& peer, const Sight& seen,
                                    std::vector<Placement>& placements) const {
    if (!reporter_) throw UsageError("only the authority rewinds: on a client, use shown");
    return reporter_->rewind(peer, seen, placements);
  }

  /// It lasts as long as the entity. Only the server's call counts.
  void set_rule(EntityRef entity, Predict rule) {
    if (reporter_) reporter_->set_rule(entity, rule);
  }

  /// On a client. While it is off, the player's body follows the server like any other.
  void set_enabled(bool enabled) { enabled_ = enabled; }
  [[nodiscard]] bool enabled() const { return enabled_; }
  [[nodiscard]] PredictionStats stats() const {
    return predictor_ ? predictor_->stats() : PredictionStats{};
  }

  void run(Stage stage) override {
    if (predictor_) predictor_->run(stage);
    if (!reporter_ || stage != Stage::post_late_update) return;
    for (const Peer& peer : world_.peers()) reporter_->report(peer, peer.player<T>());
  }

 private:
  void serve() {
    detail::each_player<T, Input>(world_, [&](Ref<T> player, const Input& input) {
      const Body body = options_.physics->body(player);
      if (body) options_.drive(Handle(body), input, {player, detail::tick_seconds(world_)});
    });
  }

  void predict(detail::BodyPredictor& predictor) {
    const bool wanted = inputs_.record(world_) && enabled_;
    predictor.begin_tick(wanted ? world_.own_player<T>() : Ref<T>(),
                         [&](Tick tick, Body body, const Step& step) {
                           options_.drive(Handle(body), inputs_[tick], step);
                         });
  }

  World& world_;
  Options options_;
  InputLog<Input> inputs_;
  std::optional<detail::BodyReporter> reporter_;
  std::optional<detail::BodyPredictor> predictor_;
  bool enabled_ = true;
};

}  // namespace tickwire
