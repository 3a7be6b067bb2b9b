#include "record/state.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace tickwire::recording {
namespace {

/// Marks a field as one that varies in size. Nothing in it is called.
constexpr detail::ItemCodec kUnknownItems{};

std::size_t room_for(const FieldShape& shape) {
  return shape.varies() ? 0 : shape.size * shape.count;
}

EntityType lay_out(const RecordedType& recorded) {
  EntityType type;
  std::size_t offset = 0;
  for (const DescribedField& field : recorded.fields) {
    FieldShape shape{field.kind, field.size, field.count,
                     field.varies() ? &kUnknownItems : nullptr};
    if (field.kind == FieldKind::pose) shape.size = sizeof(Pose);
    if (field.kind == FieldKind::rotation) shape.size = sizeof(glm::quat);
    type.fields.push_back({.offset = offset,
                           .shape = shape,
                           .options = {.step = field.step,
                                       .rotation_step = field.rotation_step,
                                       .range = field.range,
                                       .readers = field.readers}});
    offset += room_for(shape);
  }
  return type;
}

void zero_row(std::vector<wire::Block>& rows, Seat seat, std::size_t blocks) {
  std::fill_n(rows.data() + (static_cast<std::size_t>(seat) * blocks), blocks, wire::Block{});
}

void list_entity(const Population& population, Seat seat, bool contents, Commit::Changes& changes,
                 Commit& commit) {
  const Entity& entity = population.entities[seat];
  changes.spawns.push_back({seat, entity.id});
  for (std::size_t readers = 0; readers < population.sheets.size(); ++readers) {
    const Sheet& sheet = population.sheets[readers];
    Commit::Rows& rows = changes.rows[readers];
    if (sheet.blocks != 0) rows.seats.push_back(seat);
    const auto* words = reinterpret_cast<const std::uint32_t*>(sheet.row(seat));
    if (contents) rows.words.insert(rows.words.end(), words, words + sheet.stride());
  }
  const Commit::Standing& standing = entity.standing;
  if (standing.owner != PeerId{} || standing.parent != EntityId{})
    changes.standings.push_back(standing);
  for (std::uint32_t field = 0; field < entity.invalidations.size(); ++field) {
    if (entity.invalidations[field] != 0)
      changes.invalidations.push_back({seat, field, entity.invalidations[field]});
  }
  for (std::uint32_t field = 0; field < entity.values.size(); ++field) {
    if (entity.values[field].empty()) continue;
    changes.values.push_back(
        {seat, field, contents ? commit.add_bytes(entity.values[field]) : Commit::Extent{}});
  }
}

}  // namespace

Sheet::Sheet(const EntityType& type, Readers readers)
    : format(type, readers),
      blocks(readers == Readers::owner && format.lanes() == 0 ? 0 : format.blocks()) {}

Population::Population(const RecordedType& recorded)
    : type(lay_out(recorded)), sheets{Sheet(type, Readers::all), Sheet(type, Readers::owner)} {
  for (const Field& field : type.fields) struct_bytes += room_for(field.shape);
}

std::size_t Population::seat_bytes() const {
  return 96 + (32 * type.fields.size()) + (8 * (sheets[0].stride() + sheets[1].stride()));
}

void Population::set(const Commit::Invalidation& invalidation) {
  std::vector<std::uint32_t>& counts = entities[invalidation.seat].invalidations;
  counts.resize(type.fields.size());
  counts[invalidation.field] = invalidation.count;
}

void Population::forget_trends(std::span<const Commit::Spawn> spawns) {
  for (Sheet& sheet : sheets) {
    for (const Commit::Spawn& spawn : spawns) zero_row(sheet.trends, spawn.seat, sheet.blocks);
  }
}

State::State(const Header& header, std::size_t max_bytes, std::uint64_t max_seats)
    : populations(header.types.begin(), header.types.end()),
      max_bytes_(max_bytes),
      seats_left_(max_seats) {}

bool State::take_room(std::uint64_t bytes) {
  too_large_ = bytes > max_bytes_ - bytes_;
  if (!too_large_) bytes_ += bytes;
  return !too_large_;
}

absl::Status State::check_size() const {
  if (!too_large_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("its entities take more than the limit of ", max_bytes_, " bytes"));
}

bool State::spawn(Population& population, const Commit::Spawn& spawn) {
  if (spawn.id == EntityId{} || population.holds(spawn.seat)) return false;
  if (!population.entities.has(spawn.seat)) {
    const std::size_t seats = static_cast<std::size_t>(spawn.seat) + 1;
    const std::size_t added = seats - population.entities.size();
    if (added > seats_left_ || !take_room(added * population.seat_bytes())) return false;
    seats_left_ -= added;
    population.entities.resize(seats);
    for (Sheet& sheet : population.sheets) {
      sheet.rows.resize(seats * sheet.blocks);
      sheet.trends.resize(seats * sheet.blocks);
    }
  }
  population.entities[spawn.seat].id = spawn.id;
  ++population.live;
  for (Sheet& sheet : population.sheets) {
    zero_row(sheet.rows, spawn.seat, sheet.blocks);
    zero_row(sheet.trends, spawn.seat, sheet.blocks);
  }
  return true;
}

bool State::set_value(Population& population, Seat seat, std::size_t field, Bytes value) {
  std::vector<Buffer>& values = population.entities[seat].values;
  values.resize(population.type.fields.size());
  Buffer& held = values[field];
  if (value.size() > held.size() && !take_room(value.size() - held.size())) return false;
  if (value.size() < held.size()) bytes_ -= held.size() - value.size();
  held.assign(value.begin(), value.end());
  // Or memory that the limit no longer counts would pile up.
  if (held.capacity() > (2 * held.size()) + 32) held = Buffer(held);
  return true;
}

void State::vacate(Population& population, Entity& entity) {
  if (entity.id == EntityId{}) return;
  for (const Buffer& value : entity.values) bytes_ -= value.size();
  entity = {};
  --population.live;
}

void State::despawn(const Commit& commit) {
  for (std::size_t type = 0; type < commit.types.size(); ++type) {
    for (const Seat seat : commit.types[type].despawns)
      vacate(populations[type], populations[type].entities[seat]);
  }
}

void State::clear() {
  too_large_ = false;
  for (Population& population : populations) {
    for (Entity& entity : population.entities) vacate(population, entity);
  }
}

void State::forget_trends() {
  for (Population& population : populations) {
    for (Sheet& sheet : population.sheets) std::ranges::fill(sheet.trends, wire::Block{});
  }
}

void State::list_all(Commit& commit, bool contents) const {
  commit.reset(populations.size());
  for (std::size_t type = 0; type < populations.size(); ++type) {
    for (std::uint32_t seat = 0; seat < populations[type].entities.size(); ++seat) {
      if (populations[type].holds(Seat{seat}))
        list_entity(populations[type], Seat{seat}, contents, commit.types[type], commit);
    }
  }
}

}  // namespace tickwire::recording
