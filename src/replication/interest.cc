// Keeps track of where entities are and of what the game has ordered.

#include "replication/interest.h"

#include <cmath>
#include <glm/geometric.hpp>
#include <limits>
#include <ranges>

#include "replication/margins.h"

namespace tickwire::replication {
namespace {

using Key = KeyedLists::Key;

/// Past this many stirred entities, testing each against a client costs more than it saves.
constexpr std::size_t kMaxStirs = 64;

/// Where an entity is before its spawn and after its despawn. It is near nothing.
constexpr glm::vec3 kNowhere{std::numeric_limits<float>::quiet_NaN()};

}  // namespace

template <typename Change>
void Interest::note(std::vector<Change>& changes, const Change& change) {
  if (changes.size() >= most_changes(rules_.size())) {
    all_stale_ = true;
  } else {
    changes.push_back(change);
  }
}

void Interest::begin_batch() {
  const auto reset = [](auto&... lists) { ((lists.clear(), lists.reserve(most_changes(0))), ...); };
  reset(jumps_, turnover_, rearranged_, personal_, touched_, candidates_);
  all_stale_ = false;
  longest_step2_ = 0;
}

void Interest::remove(EntityIndex entity) {
  if (in_grid(entity)) note(jumps_, {spots_[entity].position, kNowhere, entity});
  note(turnover_, {entity, in_grid(entity)});
  if (std::exchange(rules_[entity], Rule::gone) == Rule::with_parent) --children_;
  homes_.file(entity, Key::none);
  by_owner_.file(entity, Key::none);
}

void Interest::note_traits(EntityIndex entity, const Traits& traits) {
  const Traits& before = entities_.details[entity].traits;
  if (traits.parent != before.parent) note(rearranged_, entity);
  if (traits.owner == before.owner) return;
  for (const PeerId peer : {before.owner, traits.owner}) personal_.push_back({peer, entity});
}

void Interest::describe(EntityIndex entity, bool located) {
  const Traits& traits = entities_.details[entity].traits;
  const bool spawned = rules_.reach(entity) == Rule::gone;
  if (spawned) {
    spots_.reach(entity).position = located ? kNowhere : glm::vec3(0);
    ordered_.reach(entity) = 0;
  }
  const Rule before = rules_[entity];
  if (before == Rule::with_parent) --children_;
  if (traits.parent != kNoEntity) {
    rules_[entity] = Rule::with_parent;
    homes_.file(entity, parent_key(traits.parent));
    ++children_;
  } else if (located && !traits.always_visible && !traits.owner_only) {
    const bool open = traits.group == GroupId{} && ordered_[entity] == 0;
    rules_[entity] = open ? Rule::distance : Rule::restricted_distance;
    file_in_grid(entity);
  } else {
    rules_[entity] = Rule::anywhere;
    homes_.file(entity, traits.owner_only ? Key::none : group_key(traits.group));
  }
  if (!spawned && rules_[entity] != before) note(rearranged_, entity);
  by_owner_.file(entity, owner_key(traits.owner));
  if (spawned) note(turnover_, {entity, in_grid(entity)});
}

void Interest::move(const Rows& rows, const RowFormat& format) {
  if (!format.located()) return;
  // An entity that would use up a typical margin in under four ticks is tracked jump by jump.
  const float jump = grid_.cell_size() * kRadiusInCells * kMargin / 4;
  float longest2 = longest_step2_;
  const RowFormat::Locator locate = format.locator();
  const Grid grid = grid_;
  const std::size_t blocks = format.blocks();
  const wire::Block* row = rows.blocks.data();
  for (const EntityIndex entity : rows.entities) {
    Spot& spot = spots_[entity];
    const simd::Floats from = spot.point();
    const simd::Floats to = locate(row);
    // This clears the mark too, which only an update under way needs.
    std::memcpy(reinterpret_cast<std::byte*>(&spot), &to, sizeof to);
    row += blocks;
    if (!in_grid(entity)) continue;
    const float step2 = distance2(from, to);
    if (step2 <= jump * jump) [[likely]] {
      longest2 = std::max(longest2, step2);
      if (!simd::any(grid.cell_of(from) ^ grid.cell_of(to))) [[likely]]
        continue;
    } else {
      note(jumps_, {{from[0], from[1], from[2]}, spot.position, entity});
    }
    file_in_grid(entity);
  }
  longest_step2_ = longest2;
}

void Interest::apply(const ViewCommand& command, Sight& sight) {
  using Kind = ViewCommand::Kind;
  switch (command.kind) {
    case Kind::look_everywhere:
      set_radius(sight, -1);
      break;
    case Kind::look_from_point:
      set_radius(sight, command.radius);
      sight.eye = command.point;
      break;
    case Kind::look_from_entity:
      set_radius(sight, command.radius);
      sight.follows = command.entity;
      sight.follows_id = command.id;
      break;
    case Kind::show:
    case Kind::hide:
    case Kind::forget:
      set_override(command, sight);
      break;
    case Kind::join_group:
      sight.stale |= sight.groups.insert(command.group).second;
      break;
    case Kind::leave_group:
      sight.stale |= sight.groups.erase(command.group) != 0;
      break;
    case Kind::admit:
    case Kind::set_budget:
      break;
  }
}

void Interest::end_batch() {
  travel_ += std::sqrt(longest_step2_);
  std::ranges::sort(personal_, {},
                    [](const Personal& each) { return std::pair(each.peer, each.entity); });
  stirs_.clear();
  stirs_.reserve(kMaxStirs);
  stirred_anywhere_ = entities_.stirred.size() >= kMaxStirs;
  for (const EntityIndex entity : entities_.stirred | std::views::take(kMaxStirs)) {
    stirs_.push_back(spots_[entity].position);
    stirred_anywhere_ |=
        rules_[entity] != Rule::distance || entities_.details[entity].traits.owner != PeerId{};
  }

  if (viewpoints_ == 0) return;
  auto median = radii_.begin();
  for (int below = median->second; 2 * below <= viewpoints_; below += median->second) ++median;
  const float wanted = std::exp2((static_cast<float>(median->first) + 0.5F) / 4) / kRadiusInCells;
  if (wanted > grid_.cell_size() / 1.5F && wanted < grid_.cell_size() * 1.5F) return;
  grid_ = Grid(wanted);
  for (std::uint32_t index = 0; index < rules_.size(); ++index) {
    if (in_grid(EntityIndex{index})) file_in_grid(EntityIndex{index});
  }
}

void Interest::drop(const Sight& sight) { count_radius(sight, -1); }

// A client that is to see nothing, as while it loads, has no say in the size of the cells.
void Interest::count_radius(const Sight& sight, int change) {
  if (!(sight.radius > 1e-12F)) return;
  const auto bin = static_cast<int>(std::floor(4 * std::log2(sight.radius)));
  radii_[bin] += change;
  viewpoints_ += change;
}

void Interest::file_in_grid(EntityIndex entity) {
  const glm::vec3& position = spots_[entity].position;
  const glm::uvec3 cell = grid_.cell_of(position);
  if (!std::isnan(position.x)) grid_.note_occupied(cell);
  homes_.file(entity, Grid::key_of(cell));
}

void Interest::set_radius(Sight& sight, float radius) {
  sight.follows_id = {};
  // The bound keeps a radius's square finite.
  const float bounded = std::min(radius, 1e18F);
  if (bounded == sight.radius) return;
  count_radius(sight, -1);
  sight.radius = bounded;
  sight.stale = true;
  count_radius(sight, 1);
}

void Interest::set_override(const ViewCommand& command, Sight& sight) {
  // The entity may have gone in this very batch, or before the sender ever heard of it.
  if (!rules_.has(command.entity) || rules_[command.entity] == Rule::gone ||
      entities_.details[command.entity].id != command.id) {
    return;
  }
  personal_.push_back({sight.peer, command.entity});
  if (command.kind == ViewCommand::Kind::forget) {
    sight.overrides.erase(command.entity);
    return;
  }
  sight.overrides[command.entity] = {.id = command.id,
                                     .shown = command.kind == ViewCommand::Kind::show};
  ordered_[command.entity] = 1;
  if (rules_[command.entity] == Rule::distance) rules_[command.entity] = Rule::restricted_distance;
}

}  // namespace tickwire::replication
