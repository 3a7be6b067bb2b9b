#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <glm/geometric.hpp>

#include "base/table.h"
#include "body_prediction/body_report.h"
#include "world/guests.h"

namespace tickwire::detail {
namespace {

/// A body should be predicted before the client's player gets to it. The client is a round trip
/// and a little more ahead of the last report that it has.
constexpr Duration kBeyondRoundTrip = std::chrono::milliseconds(200);
constexpr float kLeastMargin = 0.5F;
constexpr float kMostMargin = 10;
/// How long it is remembered that a client predicted a body.
constexpr Duration kSpellMemory = std::chrono::seconds(2);

/// An owner's body is kinematic here too, and is not the server's to foretell.
bool simulated_here(const Body& body) {
  return body && body.kind() != BodyKind::stationary &&
         (body.kind() == BodyKind::dynamic || body.entity().is_active());
}

}  // namespace

struct BodyReporter::State {
  /// A body is in a client's reports from one tick, and left them at another.
  struct Spell {
    EntityId id{};
    Tick first{};
    std::optional<Tick> end;
  };

  struct Reported {
    Tick next{};
    std::vector<ReportedBody> bodies;
    std::vector<Spell> spells;
  };

  void note_spells(std::vector<Spell>& spells) const {
    reserve_for(spells, kMaxPredictedBodies);
    for (Spell& spell : spells) {
      if (!spell.end && std::ranges::count(report.bodies, spell.id, &ReportedBody::id) == 0)
        spell.end = report.tick;
    }
    const Tick oldest = report.tick - (kSpellMemory / world.tick_period());
    std::erase_if(spells, [&](const Spell& spell) { return spell.end && *spell.end < oldest; });
    for (const ReportedBody& body : report.bodies) {
      const auto lasts = [&](const Spell& spell) { return spell.id == body.id && !spell.end; };
      if (std::ranges::none_of(spells, lasts)) spells.push_back({body.id, report.tick});
    }
  }

  void gather(const Peer& peer, const Body& player) {
    report.tick = world.tick();
    report.bodies.clear();
    parts.clear();
    if (simulated_here(player)) add(peer, player, true, kMaxPredictedBodies);
    if (parts.empty()) return;
    for (const EntityRef entity : always) {
      const Body body = physics.body(entity);
      if (simulated_here(body)) add(peer, body, false, kMaxPredictedBodies);
    }
    add_neighbours(peer, player);
  }

  [[nodiscard]] Predict rule_of(EntityRef entity) const {
    const auto found = rules.find(entity.id());
    return found == rules.end() ? Predict::automatic : found->second;
  }

  [[nodiscard]] bool is_foreseen(const Peer& peer, EntityRef entity) const {
    const Predict rule = rule_of(entity);
    if (rule != Predict::automatic) return rule != Predict::never;
    return entity.owner() == PeerId{} || entity.owner() == peer.id();
  }

  /// Adds all of an assembly or none of it.
  void add(const Peer& peer, const Body& body, bool exact, std::size_t limit) {
    if (parts.size() >= limit || std::ranges::count(parts, body) != 0) return;
    body.assembly(assembly);
    std::erase(assembly, body);
    assembly.insert(assembly.begin(), body);
    if (exact && assembly.size() > limit && !std::exchange(told_of_limit, true)) {
      world.scheduler().report(absl::ResourceExhaustedError(
          absl::StrCat("a player of ", assembly.size(),
                       " jointed bodies is not predicted: the limit is ", limit)));
    }
    if (report.bodies.size() + assembly.size() > limit) return;
    const auto predictable = [&](const Body& part) {
      const EntityRef entity = part.entity();
      return (exact || is_foreseen(peer, entity)) && peer.sees(entity) &&
             (entity.owner() == peer.id() || part.has_public_pose());
    };
    if (!std::ranges::all_of(assembly, predictable)) return;
    for (const Body& part : assembly) {
      const std::uint16_t teleports = timeline.newest(part.entity()).value_or(Pose{}).teleports;
      report.bodies.push_back({part.entity().id(), teleports, exact, part.state()});
      parts.push_back(part);
    }
  }

  void add_neighbours(const Peer& peer, const Body& player) {
    const auto ahead = static_cast<float>(to_seconds(peer.stats().round_trip + kBeyondRoundTrip));
    const float margin =
        std::min(kLeastMargin + (ahead * glm::length(player.velocity())), kMostMargin);
    const std::size_t limit = std::min(
        parts.size() + std::min(options.neighbours, kMaxPredictedBodies), kMaxPredictedBodies);
    // What the player pushes may push something else, so the search goes on from each ring found.
    for (std::size_t searched = 0; searched < parts.size() && parts.size() < limit;) {
      near.clear();
      for (; searched < parts.size(); ++searched) note_near(parts[searched], player, margin);
      std::ranges::sort(near, {}, [](const Near& one) { return std::pair(one.distance, one.id); });
      for (const Near& one : near) add(peer, one.body, false, limit);
    }
  }

  void note_near(const Body& part, const Body& player, float margin) {
    if (part != player && part.kind() != BodyKind::dynamic) return;
    part.touching(touched, margin);
    for (const Body& body : touched) {
      if (!simulated_here(body)) continue;
      near.push_back({glm::distance(player.centre_of_mass(), body.centre_of_mass()),
                      body.entity().id(), body});
    }
  }

  struct Near {
    float distance = 0;
    EntityId id{};
    Body body;
  };

  World& world;
  Physics& physics;
  const Timeline& timeline;
  BodyPredictionOptions options;
  absl::flat_hash_map<PeerId, Reported> reported;
  absl::flat_hash_map<EntityId, Predict> rules;
  std::vector<EntityRef> always;
  BodyReport report;
  /// The bodies of the report.
  std::vector<Body> parts;
  std::vector<Body> assembly;
  std::vector<Body> touched;
  std::vector<Near> near;
  std::vector<std::byte> buffer;
  bool told_of_limit = false;
};

BodyReporter::BodyReporter(World& world, Physics& physics, const Timeline& timeline,
                           const BodyPredictionOptions& options)
    : state_(std::make_shared<State>(State{world, physics, timeline, options})) {
  world.on_peer_leave([this](Peer peer) { state_->reported.erase(peer.id()); });
  // Weak, since an older module may despawn in its destructor, after this one has ended.
  world.on_any_leave([this, weak = std::weak_ptr(state_)](EntityRef entity) {
    if (!weak.expired()) set_rule(entity, Predict::automatic);
  });
}

BodyReporter::~BodyReporter() = default;

void BodyReporter::report(const Peer& peer, EntityRef player) {
  State& state = *state_;
  State::Reported& last = state.reported[peer.id()];
  const Tick now = state.world.tick();
  if (now < last.next) return;
  const auto period = std::max<std::int64_t>(
      1, std::llround(1 / (state.options.reports_per_second * tick_seconds(state.world))));
  // Clients take turns, which spreads the work over the ticks.
  last.next = now + (period - ((count(now) + static_cast<std::int64_t>(peer.id())) % period));

  state.gather(peer, state.physics.body(player));
  if (state.report.bodies == last.bodies) return;
  state.note_spells(last.spells);
  PeerLine* const line = Guests::line_of(peer);
  if (line != nullptr && line->post_bulletin(state.report.write(state.buffer))) {
    last.bodies = state.report.bodies;
  }
}

void BodyReporter::set_rule(EntityRef entity, Predict rule) {
  if (state_->rule_of(entity) == Predict::always) std::erase(state_->always, entity);
  state_->rules.erase(entity.id());
  if (rule == Predict::automatic || !state_->world.holds(entity)) return;
  state_->rules[entity.id()] = rule;
  if (rule == Predict::always) state_->always.push_back(entity);
}

std::span<const Placement> BodyReporter::rewind(const Peer& peer, const Sight& sight,
                                                std::vector<Placement>& placements) const {
  std::span<const State::Spell> spells;
  if (const auto found = state_->reported.find(peer.id()); found != state_->reported.end())
    spells = found->second.spells;
  // The client's newest report is of about the time of what it interpolates.
  const auto passed = [&](Tick tick) {
    return static_cast<double>(count(tick)) <= sight.interpolated.ticks;
  };
  const auto when = [&](EntityId id) {
    const bool predicted = std::ranges::any_of(spells, [&](const State::Spell& spell) {
      return spell.id == id && passed(spell.first) && !(spell.end && passed(*spell.end));
    });
    return predicted ? sight.predicted : sight.interpolated;
  };
  return place_moved(state_->physics, state_->timeline, when, placements);
}

}  // namespace tickwire::detail
