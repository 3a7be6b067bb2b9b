// Rigid bodies, some jointed in pairs, that are pushed, teleported, hidden and handed about.

#include <glm/geometric.hpp>

#include "simulate/features.h"
#include "tickwire/physics.h"

namespace tickwire::simulate {
namespace {

constexpr float kBrickStep = 0.002F;
constexpr std::size_t kMostBricks = 6;

struct Brick {
  Pose pose;
  Velocity velocity;
  /// The brick that a joint holds this one to.
  Reference<Brick> base;

  void serialize(auto& ar) {
    field(ar, "pose", pose, precision(kBrickStep), unreliable);
    field(ar, "velocity", velocity, precision(0.01), unreliable);
    field(ar, "base", base, server_writes);
  }
};

class Bodies final : public Feature {
 public:
  explicit Bodies(Run& run) : run_(run), shares_velocities_(run.random.chance(0.5)) {
    run.schema.entity<Brick>("Brick", {.always_visible = true});
    run.add_action(Run::Where::server, 3, [this](const Side&) { spawn(); });
    on_a_brick(Run::Where::server, 0.5, [this](const Side&, Ref<Brick> brick) { despawn(brick); });
    on_a_brick(Run::Where::server, 4, [this](const Side&, Ref<Brick> brick) { transfer(brick); });
    on_a_brick(Run::Where::server, 1, [this](const Side&, Ref<Brick> brick) { toggle(brick); });
    on_a_brick(Run::Where::server, 1, [this](const Side& side, Ref<Brick> brick) {
      run_.trace(side, "teleports brick ", number(brick.id()));
      if (!is_jointed(brick)) physics_of(side).body(brick).teleport(anywhere());
    });
    for (const Run::Where where : {Run::Where::server, Run::Where::client}) {
      on_a_brick(where, 4, [this](const Side& side, Ref<Brick> brick) { push(side, brick); });
    }
  }

  void attach(const Side& side) override {
    Physics& physics = side.world.add<Physics>({.gravity = {0, 0, -20},
                                                .floor = true,
                                                .iterations = 8,
                                                .sleep = {.speed = 0.3F, .angular_speed = 0.3F}});
    physics_[side.player] = &physics;
    side.world.on_enter<Brick>([this, side](Ref<Brick> brick) { give_body(side, brick); });
    physics.on_contact([this, side](const Contact& contact) {
      if (side.player != nullptr && contact.phase == ContactPhase::enter)
        run_.saw("collisions on an owner's client");
    });
    if (side.player != nullptr) return;
    side.world.check<Brick>([this](Ref<Brick>, Peer, Brick&) {
      const bool refused = !run_.is_calm() && run_.random.chance(0.01);
      run_.saw("poses of an owner refused", refused ? 1 : 0);
      return !refused;
    });
  }

  void observe(const Side& side) override {
    side.world.each<Brick>([&](Ref<Brick> brick) {
      if (side.player == nullptr) {
        places_[{brick.id(), run_.tick()}] = brick->pose.position;
      } else {
        check_copy(side, brick);
      }
    });
  }

  std::optional<Fault> unsettled() override {
    std::optional<Fault> found;
    const Side server{run_.server()};
    server.world.each<Brick>([&](Ref<Brick> brick) {
      const Player* owner = run_.player_of(brick.owner());
      if ((owner == nullptr || owner->playing()) && physics_of(server).body(brick).awake())
        found = fault(Guarantee::silence, "brick ", number(brick.id()), " never sleeps");
      for (Player& player : run_.players) {
        const char* amiss = player.playing() ? difference(player, brick) : nullptr;
        if (amiss == nullptr) continue;
        found = fault(Guarantee::convergence, "player ", player.index,
                      " and the server disagree on ", amiss, " of brick ", number(brick.id()));
      }
    });
    return found;
  }

 private:
  Physics& physics_of(const Side& side) { return *physics_.at(side.player); }
  /// Whoever it is hidden from is told so of the base of a pair.
  static Ref<Brick> root_of(World& world, Ref<Brick> brick) {
    const Ref<Brick> base = world.find(brick->base);
    return base ? base : brick;
  }
  [[nodiscard]] bool is_jointed(Ref<Brick> brick) const {
    return parts_.contains(root_of(run_.server(), brick).id());
  }

  glm::vec3 anywhere() {
    return {run_.random.uniform(-1.5, 1.5), run_.random.uniform(-1.5, 1.5),
            run_.random.uniform(0.3, 1.5)};
  }

  void on_a_brick(Run::Where where, double rate, std::function<void(const Side&, Ref<Brick>)> act) {
    run_.add_action(where, rate, [this, action = std::move(act)](const Side& side) {
      const Ref<Brick> chosen = run_.any<Brick>(
          side, [&](Ref<Brick> brick) { return static_cast<bool>(physics_of(side).body(brick)); });
      if (chosen) action(side, chosen);
    });
  }

  void give_body(const Side& side, Ref<Brick> brick) {
    Physics& physics = physics_of(side);
    const Body body =
        physics.attach(brick, &Brick::pose, {.shape = Box{0.5F, 0.5F, 0.5F}, .angular_damping = 1});
    if (shares_velocities_) body.share_velocity(brick.var(&Brick::velocity));
    side.world.each<Brick>([&](Ref<Brick> part) {
      const Ref<Brick> base = side.world.find(part->base);
      if ((part != brick && base != brick) || !physics.body(base) || !physics.body(part)) return;
      physics.join(physics.body(base), physics.body(part),
                   {.kind = FixedJoint{}, .anchor = {0.6F, 0, 0}});
    });
  }

  void spawn() {
    World& world = run_.server();
    if (world.count<Brick>() >= kMostBricks) return;
    const glm::vec3 place = anywhere();
    const Ref<Brick> brick = world.spawn(Brick{.pose = {.position = place}});
    run_.trace({world}, "spawns brick ", number(brick.id()));
    if (run_.random.chance(0.7)) return;
    parts_[brick.id()] =
        world.spawn(Brick{.pose = {.position = place + glm::vec3(0.6F, 0, 0)}, .base = brick});
  }

  void despawn(Ref<Brick> brick) {
    const Ref<Brick> root = root_of(run_.server(), brick);
    run_.trace({run_.server()}, "despawns brick ", number(root.id()));
    if (const auto part = parts_.extract(root.id())) run_.server().despawn(part.mapped());
    run_.server().despawn(root);
  }

  void transfer(Ref<Brick> brick) {
    const Player* to = run_.any_peer();
    if (to == nullptr || run_.random.chance(0.3) || is_hidden(*to, brick)) {
      run_.trace({run_.server()}, "takes brick ", number(brick.id()), " back");
      return brick.revoke_owner();
    }
    run_.trace({run_.server()}, "gives brick ", number(brick.id()), " to player ", to->index);
    brick.set_owner(to->peer, ActiveSide::owner);
  }

  [[nodiscard]] bool is_hidden(const Player& player, Ref<Brick> brick) const {
    return hidden_.contains({root_of(run_.server(), brick).id(), player.index});
  }

  void toggle(Ref<Brick> brick) {
    const Player* player = run_.any_peer();
    const Ref<Brick> root = root_of(run_.server(), brick);
    if (player == nullptr || root.owner() == player->id()) return;
    run_.trace({run_.server()}, "toggles brick ", number(root.id()), " for ", player->index);
    if (hidden_.emplace(root.id(), player->index).second) return player->peer.hide(root);
    hidden_.erase({root.id(), player->index});
    player->peer.reset_visibility(root);
  }

  void push(const Side& side, Ref<Brick> brick) {
    const Body body = physics_of(side).body(brick);
    if (body.kind() != BodyKind::dynamic) return;
    run_.trace(side, "pushes brick ", number(brick.id()));
    run_.saw("bodies pushed by their owner", side.player != nullptr ? 1 : 0);
    body.add_impulse(2.0F * anywhere());
  }

  void check_copy(const Side& side, Ref<Brick> copy) {
    const bool active = copy.var(&Brick::pose).is_active();
    const Body body = physics_of(side).body(copy);
    run_.require(body && (body.kind() == BodyKind::dynamic) == active, Guarantee::authority,
                 "player ", side.player->index, " has the wrong kind of body for brick ",
                 number(copy.id()));
    // A pair is jointed in the tick after its spawn.
    if (copy->base.id != EntityId{} && places_.contains({copy.id(), copy.tick() - 1})) {
      run_.saw("frames with a jointed pair");
      run_.require(static_cast<bool>(side.world.find(copy->base)), Guarantee::whole_entities,
                   "player ", side.player->index, " holds brick ", number(copy.id()),
                   " without its base");
    }
    const auto then = places_.find({copy.id(), copy.tick()});
    if (active || then == places_.end()) return;
    run_.require(glm::distance(then->second, copy->pose.position) < kBrickStep,
                 Guarantee::whole_entities, "player ", side.player->index, " has brick ",
                 number(copy.id()), " where it was not at tick ", number(copy.tick()));
  }

  const char* difference(Player& player, Ref<Brick> brick) {
    const Ref<Brick> copy = player.client->find<Brick>(brick.id());
    if (static_cast<bool>(copy) == is_hidden(player, brick)) return "the presence";
    if (!copy) return nullptr;
    if (copy.owner() != brick.owner()) return "the owner";
    if (brick.owner() != root_of(run_.server(), brick).owner()) return "the base's owner";
    const Body body = physics_of({*player.client, &player}).body(copy);
    if ((body.kind() == BodyKind::dynamic) != copy.is_owner()) return "the writer";
    if (body.awake()) return "the rest";
    const glm::vec3 place(body.state().position);
    return glm::distance(place, brick->pose.position) < kBrickStep ? nullptr : "the place";
  }

  Run& run_;
  bool shares_velocities_;
  std::map<const Player*, Physics*> physics_;
  /// By base.
  std::map<EntityId, Ref<Brick>> parts_;
  std::set<std::pair<EntityId, std::size_t>> hidden_;
  std::map<std::pair<EntityId, Tick>, glm::vec3> places_;
};

}  // namespace

void add_bodies(Run& run) { run.add<Bodies>(); }

}  // namespace tickwire::simulate
