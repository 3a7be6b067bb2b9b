#include "simulate/truth.h"

#include <cmath>

namespace tickwire::simulate {

bool State::owner_writes_field(std::size_t field) const {
  if (owner == PeerId{} || !replicates(field)) return false;
  const Writer writer = Actor::options[field]->writer;
  return writer == owner_writes || (writer != server_writes && active_side == ActiveSide::owner);
}

Audience Life::audience(Tick first, Tick last) const {
  const Tick end = born + std::ssize(audiences);
  Audience found{.must = first >= born && last < end ? ~Players{0} : 0};
  for (Tick tick = std::max(first, born); tick <= last && tick < end; tick = tick + 1) {
    found.may |= audiences[static_cast<std::size_t>(tick - born)].may;
    found.must &= audiences[static_cast<std::size_t>(tick - born)].must;
  }
  return found;
}

Truth::Truth(Run& run) : run_(run), all_slow_(declare_actor(run.schema, run.random)) {}

Life& Truth::add(Ref<Actor> actor, const SpawnOptions& options) {
  run_.require(!lives.contains(actor.id()), Guarantee::ids, "id ", number(actor.id()),
               " was given out twice");
  Life& life = lives[actor.id()];
  life.actor = actor;
  life.options = options;
  life.born = run_.tick();
  life.slow = all_slow_ || (options.send && options.send->rate != 0);
  life.now.parent = options.parent.id();
  life.now.fields = life.actual = digests_of(*actor);
  life.releasing.fill(life.born + 1);
  note_transfer(life, options.owner.id(), options.active_side);
  life.first_owner = life.now.owner != PeerId{};
  return life;
}

Life* Truth::find(EntityId id) {
  const auto found = lives.find(id);
  return found == lives.end() ? nullptr : &found->second;
}

Ref<Actor> Truth::any_actor(const Side& side) {
  return run_.any<Actor>(side, [&](Ref<Actor> actor) { return side.world.holds(actor); });
}

void Truth::note_write(Life& life, std::size_t field, std::uint64_t digest, bool released) {
  life.actual[field] = digest;
  if (!released) return;
  life.now.fields[field] = digest;
  life.releasing[field] = run_.tick() + kLag + 1;
}

// A new owner starts from all that the server has of the fields that it writes.
void Truth::note_transfer(Life& life, PeerId owner, ActiveSide side) {
  if (life.now.owner == owner && life.now.active_side == side) return;
  life.first_owner &= life.now.owner == owner;
  life.now.owner = owner;
  life.now.active_side = side;
  life.epoch = run_.tick();
  for (std::size_t field = 0; field < kFields; ++field) {
    if (life.now.owner_writes_field(field)) note_write(life, field, life.actual[field], true);
  }
}

Marker Truth::plant(EntityId entity, std::optional<std::size_t> field) {
  markers.push_back({entity, field, run_.tick()});
  return static_cast<Marker>(markers.size() - 1);
}

void Truth::observe(const Side& side) {
  if (side.player != nullptr) return;
  // An entity lasts to the end of the tick of its despawn, for the calls of that tick.
  for (auto& [id, life] : lives) {
    if (life.ended >= run_.tick()) record(life);
  }
  for (auto& [id, life] : lives) {
    if (life.ended >= run_.tick()) life.audiences.push_back(audience_of(life));
  }
}

void Truth::record(Life& life) {
  if (life.actor) {
    const Digests held = digests_of(*life.actor);
    const auto field =
        static_cast<std::size_t>(std::ranges::mismatch(held, life.actual).in1 - held.begin());
    run_.require(field == kFields, Guarantee::authority, "the server's entity ", number(life.id()),
                 " has a value that was neither written there nor accepted, in field ", field);
    run_.require(life.actor.owner() == life.now.owner, Guarantee::authority, "entity ",
                 number(life.id()), " has another owner than it was given");
    life.now.x = life.actor->pose.position.x;
  }
  if (!life.history.empty() && life.history.back() == life.now) return;
  life.now.from = run_.tick();
  life.history.push_back(life.now);
}

// The rules of `Peer`, in their order.
Audience Truth::audience_of(const Life& life) {
  const Life* parent = find(life.now.parent);
  const Audience inherited = parent != nullptr ? audience_of(*parent) : Audience{};
  const SpawnOptions& options = life.options;
  Audience all;
  for (const Player& player : run_.players) {
    const Players bit = player.bit();
    if (player.joined > run_.tick() || player.left < run_.tick() || (life.hidden & bit) != 0)
      continue;
    const bool claimed = (life.shown & bit) != 0 || life.now.owner == player.peer.id();
    const bool member =
        options.group == GroupId{} || viewpoints[player.index].groups.contains(options.group);
    if (!claimed && (options.owner_only || !member)) continue;
    const Audience own = parent != nullptr ? inherited
                         : claimed         ? Audience{bit, bit}
                                           : by_distance(life, player);
    all.may |= own.may & bit;
    if (player.joined + 2 <= run_.tick() && player.left == kNoTick) all.must |= own.must & bit;
  }
  return all;
}

Audience Truth::by_distance(const Life& life, const Player& player) const {
  const Viewpoint& view = viewpoints[player.index];
  if (view.radius < 0 || (life.options.send && life.options.send->always_visible))
    return {player.bit(), player.bit()};
  // An entity is placed by its last commit, and a last move in the tick of a despawn is unknown.
  Audience found{.may = life.actor ? 0 : player.bit(), .must = life.actor ? player.bit() : 0};
  for (std::size_t state = life.history.size();
       state-- > 0 && life.until(state) + life.lag() >= run_.tick();) {
    const float away = std::abs(life.history[state].x - view.x);
    if (away <= (1.08F * view.radius) + 0.25F) found.may = player.bit();
    if (away > view.radius - 0.25F) found.must = 0;
  }
  return found;
}

}  // namespace tickwire::simulate
