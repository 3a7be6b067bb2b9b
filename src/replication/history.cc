#include "replication/history.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace tickwire::replication {
namespace {

using wire::Block;

/// Marks, until the pass that ages every hot entity, one that has its row for this tick.
constexpr std::uint8_t kJustChanged = 0xff;

}  // namespace

std::uint32_t period_of(double rate, int ticks_per_second) {
  if (rate == 0) return 1;
  // The nudge keeps a rate that divides the tick rate from rounding up to the next period.
  const double ticks = std::ceil((ticks_per_second / rate) - 1e-9);
  return static_cast<std::uint32_t>(std::clamp(ticks, 1.0, 3600.0 * ticks_per_second));
}

void Entities::add(const Spawn& spawn) {
  ages.reach(spawn.entity) = {};
  columns.reach(spawn.entity) = kNoColumn;
  details.reach(spawn.entity) = {.id = spawn.id, .type = spawn.type, .born = now, .changed = now};
  urgencies.reach(spawn.entity).reliable_changed = low_half(now);
  set_traits(spawn.entity, spawn.traits);
}

void Entities::set_traits(EntityIndex entity, const Traits& traits) {
  details[entity].traits = traits;
  urgencies[entity].importance = std::ilogb(traits.importance * std::numbers::sqrt2_v<float>);
}

void History::add(EntityIndex entity) {
  ++count_;
  if (free_homes_.empty()) {
    free_homes_.push_back(static_cast<std::uint32_t>(cold_rows_.size() / format_->blocks()));
    cold_rows_.resize(cold_rows_.size() + format_->blocks());
  }
  entities_->details[entity].home = free_homes_.back();
  free_homes_.pop_back();
}

void History::remove(EntityIndex entity) {
  --count_;
  const std::uint32_t column = entities_->columns[entity];
  if (column != Entities::kNoColumn) release_column(hot_index_[column]);
  free_homes_.push_back(entities_->details[entity].home);
}

const Block* History::newest_row(EntityIndex entity) const {
  const std::size_t column = entities_->columns[entity];
  if (column != Entities::kNoColumn) return frame(0) + (column * format_->blocks());
  return &cold_rows_[entities_->details[entity].home * format_->blocks()];
}

Block* History::cold_row(EntityIndex entity) {
  return &cold_rows_[entities_->details[entity].home * format_->blocks()];
}

void History::advance(Tick previous, const Rows& rows) {
  // Ticks that were stepped but not committed repeat the last that was.
  const Tick now = entities_->now;
  for (Tick tick = std::max(previous + 1, now - (kWindow - 1)); tick < now; tick = tick + 1) {
    if (frame_at(tick) == frame_at(previous)) continue;
    std::copy_n(frame_at(previous), used_ * format_->blocks(), frame_at(tick));
  }
  just_changed_ = rows.entities.size();
  if (!rows.entities.empty()) {
    warm(rows.entities);
    store(rows, previous);
    last_change_ = now;
  }
  carry_forward(previous);
}

void History::warm(std::span<const EntityIndex> changed) {
  const std::size_t first = hot_.size();
  for (const EntityIndex entity : changed) {
    // No client has a baseline from before a spawn, so a new entity starts cold.
    if (entities_->columns[entity] == Entities::kNoColumn &&
        entities_->details[entity].born != entities_->now) [[unlikely]] {
      hot_.push_back({.record = static_cast<std::uint32_t>(entity)});
    }
  }
  if (hot_.size() == first) return;
  if (hot_.size() > width_) widen(hot_.size() + (hot_.size() / 2) + 8);
  for (std::size_t i = first; i < hot_.size(); ++i) {
    hot_[i].column = entities_->columns[entity_of(hot_[i])] = free_columns_.back();
    hot_index_[hot_[i].column] = static_cast<std::uint32_t>(i);
    free_columns_.pop_back();
    used_ = std::max<std::size_t>(used_, hot_[i].column + 1);
  }
  const std::size_t blocks = format_->blocks();
  const Block* filled = frame_at(Tick{0});
  for (std::int64_t tick = 0; tick < kWindow; ++tick) {
    Block* frame = frame_at(Tick{tick});
    for (const Hot& warmed : std::span(hot_).subspan(first)) {
      copy_row(tick == 0 ? cold_row(entity_of(warmed)) : filled + (warmed.column * blocks),
               frame + (warmed.column * blocks), blocks);
    }
  }
}

void History::widen(std::size_t width) {
  const std::size_t blocks = format_->blocks();
  AlignedBytes frames(kWindow * width * blocks * sizeof(Block), alignof(Block));
  auto* to = reinterpret_cast<Block*>(frames.data());
  for (std::int64_t tick = 0; tick < kWindow; ++tick, to += width * blocks) {
    std::copy_n(frame_at(Tick{tick}), used_ * blocks, to);
  }
  frames_ = std::move(frames);
  hot_.reserve(width);
  hot_index_.resize(width);
  free_columns_.reserve(width);
  // Lowest last, so that entities which warm together lie in order.
  for (std::size_t column = width; column-- > width_;) {
    free_columns_.push_back(static_cast<std::uint32_t>(column));
  }
  width_ = width;
}

void History::store(const Rows& rows, Tick previous) {
  const Block* reliable = format_->reliable().data();
  const Block* before = frame_at(previous);
  Block* frame = frame_at(entities_->now);
  const std::uint32_t* columns = entities_->columns.data();
  Age* ages = entities_->ages.data();
  const std::size_t most_stirred = entities_->most_stirred();
  wire::with_block_count(format_->blocks(), [=, this, &rows](auto blocks) {
    const Block* row = rows.blocks.data();
    for (const EntityIndex entity : rows.entities) {
      const std::size_t column = columns[static_cast<std::size_t>(entity)];
      if (column == Entities::kNoColumn) [[unlikely]] {
        copy_row(row, cold_row(entity), blocks);
      } else {
        if (rows_differ(row, before + (column * blocks), blocks, reliable)) {
          entities_->urgencies[entity].reliable_changed = low_half(entities_->now);
        }
        copy_row(row, frame + (column * blocks), blocks);
        const std::uint8_t age =
            std::exchange(ages[static_cast<std::size_t>(entity)].bits, kJustChanged);
        if (age != 0 && entities_->stirred.size() < most_stirred) [[unlikely]] {
          entities_->stirred.push_back(entity);
        }
      }
      row += blocks;
    }
  });
}

void History::carry_forward(Tick previous) {
  const std::size_t blocks = format_->blocks();
  const Block* before = frame_at(previous);
  Block* frame = frame_at(entities_->now);
  // Backwards, because releasing a column moves the last entry into its place.
  for (std::size_t i = hot_.size(); i-- > 0;) {
    const Hot hot = hot_[i];
    Age& age = entities_->ages[entity_of(hot)];
    if (age.bits == kJustChanged) {
      age.bits = 0;
      continue;
    }
    Entities::Details& details = entities_->details[entity_of(hot)];
    const Block* row = before + (hot.column * blocks);
    const std::int64_t ticks = age.ticks() + (entities_->now - previous);
    if (ticks < kWindow) {
      copy_row(row, frame + (hot.column * blocks), blocks);
      const bool resting = static_cast<std::uint32_t>(ticks) % details.traits.period != 0;
      age.bits = static_cast<std::uint8_t>(ticks | (resting ? Age::kResting : 0));
    } else {
      copy_row(row, cold_row(entity_of(hot)), blocks);
      details.changed = entities_->now - ticks;
      release_column(i);
    }
  }
}

void History::release_column(std::size_t hot_index) {
  const Hot released = hot_[hot_index];
  entities_->columns[entity_of(released)] = Entities::kNoColumn;
  entities_->ages[entity_of(released)] = {};
  free_columns_.push_back(released.column);
  hot_[hot_index] = hot_.back();
  hot_index_[hot_.back().column] = static_cast<std::uint32_t>(hot_index);
  hot_.pop_back();
}

}  // namespace tickwire::replication
