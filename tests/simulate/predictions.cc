// Players' pucks that their inputs drive and their clients predict, among loose ones that are
// pushed, teleported and hidden. Each report is checked on its way to the prediction.

#include <glm/geometric.hpp>

#include "body_prediction/body_report.h"
#include "simulate/features.h"

namespace tickwire::simulate {
namespace {

constexpr float kPuckStep = 0.002F;
constexpr std::size_t kMostPucks = 8;

struct Puck {
  Pose pose;

  void serialize(auto& ar) { field(ar, "pose", pose, precision(kPuckStep), unreliable); }
};

struct Nudge {
  glm::vec2 force{0};

  void serialize(auto& ar) { field(ar, "force", force, precision(0.1), range(-20, 20)); }
};

class Predictions final : public Feature {
 public:
  Predictions(Run& run, Truth& truth) : run_(run), truth_(truth) {
    run.schema.entity<Puck>("Puck").input<Nudge>("Nudge");
    run.add_action(Run::Where::server, 8, [this](const Side&) { spawn(); });
    run.add_action(Run::Where::client, 5, [this](const Side& side) {
      give_input(*side.player, {5.0F * glm::vec2(anywhere())});
    });
    on_a_puck(0.5, [this](Ref<Puck> puck) { run_.server().despawn(puck); });
    on_a_puck(2, [this](Ref<Puck> puck) { served().physics->body(puck).teleport(anywhere()); });
    on_a_puck(2, [this](Ref<Puck> puck) { served().physics->body(puck).add_impulse(anywhere()); });
    on_a_puck(3, [this](Ref<Puck> puck) {
      served().prediction->set_rule(puck, static_cast<Predict>(run_.random.below(4)));
    });
    on_a_puck(2, [this](Ref<Puck> puck) { toggle(puck); });
  }

  void attach(const Side& side) override {
    Physics& physics = side.world.add<Physics>(
        {.floor = true, .iterations = 8, .sleep = {.speed = 0.3F, .angular_speed = 0.3F}});
    Timeline& timeline = side.world.add<Timeline>();
    timeline.track(&Puck::pose);
    side.world.on_enter<Puck>([&physics](Ref<Puck> puck) {
      physics.attach(puck, &Puck::pose,
                     {.shape = Sphere{}, .linear_damping = 1, .fixed_rotation = true});
    });
    const auto drive = [](Body body, const Nudge& nudge, const Step& /*step*/) {
      body.add_force({nudge.force, 0});
    };
    sides_[side.player] = {&physics, &side.world.add<Pucks>({&physics, &timeline, drive})};
    if (side.player == nullptr) return;
    detail::on_body_report(
        side.world, [this, side, predict = detail::on_body_report(side.world, {})](Bytes bytes) {
          read(*side.player, bytes);
          predict(bytes);
        });
  }

  void observe(const Side& side) override {
    side.world.each<Puck>([&](Ref<Puck> puck) {
      if (side.player == nullptr) {
        audiences_[{puck.id(), run_.tick()}] = audience_of(puck);
      } else if (sides_.at(side.player).physics->body(puck).copy_mode() == CopyMode::predicted) {
        run_.saw(puck.is_owner() ? "frames with a predicted player" : "predicted neighbours");
      }
    });
  }

  void calm() override {
    for (Player& player : run_.players) {
      if (player.sends_input) give_input(player, {});
    }
  }

  std::optional<Fault> unsettled() override {
    std::optional<Fault> found;
    run_.server().each<Puck>([&](Ref<Puck> puck) {
      if (const Body body = served().physics->body(puck); !body || body.awake())
        found = fault(Guarantee::silence, "puck ", number(puck.id()), " never sleeps");
      for (Player& player : run_.players) {
        const EntityRef copy = player.playing() ? player.client->find(puck.id()) : EntityRef();
        if (!copy) continue;
        const Pose shown = sides_.at(&player).prediction->shown(copy).value_or(Pose{});
        if (glm::distance(shown.position, puck->pose.position) < kPuckStep) continue;
        found = fault(Guarantee::convergence, "player ", player.index, " draws puck ",
                      number(puck.id()), " where it is not");
      }
    });
    return found;
  }

  void before_shutdown() override {
    run_.require(run_.network.now() - last_report_ >= std::chrono::seconds(1), Guarantee::silence,
                 "bodies are reported at rest");
    for (const auto& [player, modules] : sides_)
      run_.saw("predictions corrected", modules.prediction->stats().corrections);
  }

 private:
  using Pucks = BodyPrediction<Puck, Nudge>;

  struct Modules {
    Physics* physics = nullptr;
    Pucks* prediction = nullptr;
  };

  const Modules& served() { return sides_.at(nullptr); }

  glm::vec3 anywhere() { return {run_.random.uniform(-2, 2), run_.random.uniform(-2, 2), 0.6}; }

  static void give_input(Player& player, const Nudge& nudge) {
    player.sends_input |= player.client->send_input(nudge).ok();
  }

  void on_a_puck(double rate, std::function<void(Ref<Puck>)> act) {
    run_.add_action(Run::Where::server, rate, [this, action = std::move(act)](const Side& side) {
      const Ref<Puck> puck = run_.any<Puck>(
          side, [&](Ref<Puck> each) { return static_cast<bool>(served().physics->body(each)); });
      if (puck) action(puck);
    });
  }

  void spawn() {
    World& world = run_.server();
    if (world.count<Puck>() >= kMostPucks) return;
    const Player* player = run_.any_peer();
    const bool seats = player != nullptr && !player->peer.player<Puck>();
    if (!seats && run_.random.chance(0.7)) return;
    const Ref<Puck> puck =
        world.spawn(Puck{{anywhere()}}, {.owner = seats ? player->peer : Peer(), .player = seats});
    run_.trace({world}, "spawns puck ", number(puck.id()), " for peer ", number(puck.owner()));
  }

  void toggle(Ref<Puck> puck) {
    const Player* player = run_.any_peer();
    if (player == nullptr) return;
    run_.trace({run_.server()}, "toggles puck ", number(puck.id()), " for ", player->index);
    hidden_[puck.id()] ^= player->bit();
    if ((hidden_[puck.id()] & player->bit()) != 0) return player->peer.hide(puck);
    player->peer.reset_visibility(puck);
  }

  Players audience_of(Ref<Puck> puck) {
    Players all = 0;
    for (const Player& player : run_.players) {
      const Truth::Viewpoint& view = truth_.viewpoints[player.index];
      const bool near = view.radius < 0 ||
                        glm::distance(puck->pose.position, glm::vec3(view.x, 0, 0)) <= view.radius;
      if (player.joined <= run_.tick() && (near || puck.owner() == player.peer.id()))
        all |= player.bit();
    }
    return all & ~hidden_[puck.id()];
  }

  void read(const Player& player, Bytes bytes) {
    last_report_ = run_.network.now();
    run_.require(report_.read(bytes), Guarantee::bounds, "a report of bodies cannot be decoded");
    run_.saw("neighbours overheard in reports", report_.bodies.size() > 1 ? 1 : 0);
    for (const detail::ReportedBody& body : report_.bodies) {
      run_.require((audiences_[{body.id, report_.tick}] & player.bit()) != 0, Guarantee::secrecy,
                   "player ", player.index, " was told of puck ", number(body.id), " at tick ",
                   number(report_.tick));
    }
  }

  Run& run_;
  Truth& truth_;
  std::map<const Player*, Modules> sides_;
  std::map<EntityId, Players> hidden_;
  std::map<std::pair<EntityId, Tick>, Players> audiences_;
  detail::BodyReport report_;
  Instant last_report_{};
};

}  // namespace

void add_predictions(Run& run, Truth& truth) { run.add<Predictions>(truth); }

}  // namespace tickwire::simulate
