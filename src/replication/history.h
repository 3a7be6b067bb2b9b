#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/aligned_bytes.h"
#include "base/table.h"
#include "replication/batch.h"
#include "replication/packet.h"
#include "schema/row_format.h"
#include "wire/record_codec.h"

namespace tickwire::replication {

/// Ticks since an entity changed, in one byte, so that planning reads a table that fits the cache.
struct Age {
  /// No change in the window.
  static constexpr std::uint8_t kCold = 0x7f;
  /// Set between the ticks on which an entity with a send rate may be sent again.
  static constexpr std::uint8_t kResting = 0x80;

  std::uint8_t bits = kCold;

  [[nodiscard]] unsigned ticks() const { return bits & kCold; }
};

/// What the sender knows of every entity, in tables split by how often they are read.
struct Entities {
  struct Details {
    EntityId id{};
    TypeIndex type{};
    Traits traits;
    Tick born{};
    /// Up to date only while the entity is cold.
    Tick changed{};
    /// Its place among its type's cold rows.
    std::uint32_t home = 0;
  };

  /// What a budget ranks it by.
  struct Urgency {
    /// The low bits of the tick at which a reliable field last changed.
    std::uint32_t reliable_changed = 0;
    /// The power of two nearest to its importance.
    std::int32_t importance = 0;
  };

  static constexpr std::uint32_t kNoColumn = UINT32_MAX;

  Table<EntityIndex, Age> ages;
  /// Its place in each frame of its type's history, while it is hot.
  Table<EntityIndex, std::uint32_t> columns;
  Table<EntityIndex, Urgency> urgencies;
  Table<EntityIndex, Details> details;
  Tick now{};
  /// The ages, as bits, of the ticks that were committed. The others only repeat the tick before.
  std::uint64_t committed = 0;

  /// Finding one entity among a client's slots costs about as much as going through so many.
  static constexpr std::size_t kSlotsForAFind = 16;

  /// The entities that changed in this batch but not in the one before, unless they reach
  /// `most_stirred`. Only such a one can be news to a quiet stream.
  std::vector<EntityIndex> stirred;
  [[nodiscard]] std::size_t most_stirred() const { return 64 + (ages.size() / kSlotsForAFind); }

  void add(const Spawn& spawn);
  void set_traits(EntityIndex entity, const Traits& traits);

  /// Whether it is new, or changed about as lately as its send rate lets it.
  [[nodiscard]] bool is_lively(EntityIndex entity) const {
    return now - last_change(entity) <= details[entity].traits.period + 2;
  }

  [[nodiscard]] Tick last_change(EntityIndex entity) const {
    const unsigned age = ages[entity].ticks();
    return age == Age::kCold ? details[entity].changed : now - age;
  }
};

/// The rows of one type at each tick of the window.
///
/// An entity that changed in the window is hot, and has a column in a frame for each tick, so any
/// baseline is one index away. A cold one has a single row, and costs nothing from tick to tick.
class History {
 public:
  /// A hot entity and its column, in the form that the codec takes.
  using Hot = wire::Pick;
  static EntityIndex entity_of(Hot hot) { return EntityIndex{hot.record}; }

  History(const RowFormat& format, Entities& entities) : format_(&format), entities_(&entities) {}

  void add(EntityIndex entity);
  void remove(EntityIndex entity);

  /// Moves from `previous` to the entities' `now`, at which `rows` changed.
  void advance(Tick previous, const Rows& rows);

  /// Column 0 of the frame `age` ticks ago.
  [[nodiscard]] const wire::Block* frame(unsigned age) const {
    return frame_at(entities_->now - age);
  }
  [[nodiscard]] const wire::Block* newest_row(EntityIndex entity) const;

  [[nodiscard]] std::span<const Hot> hot() const { return hot_; }
  /// Every column is below this.
  [[nodiscard]] std::size_t width() const { return width_; }
  /// How many rows the last batch brought.
  [[nodiscard]] std::size_t just_changed() const { return just_changed_; }
  /// Whether that was one for each of the type's entities.
  [[nodiscard]] bool all_changed() const { return just_changed_ == count_; }
  [[nodiscard]] Tick last_change() const { return last_change_; }

 private:
  [[nodiscard]] wire::Block* frame_at(Tick tick) const {
    const std::size_t place = static_cast<std::size_t>(count(tick)) % kWindow;
    return reinterpret_cast<wire::Block*>(frames_.data()) + (place * width_ * format_->blocks());
  }
  wire::Block* cold_row(EntityIndex entity);
  void warm(std::span<const EntityIndex> changed);
  void widen(std::size_t width);
  void store(const Rows& rows, Tick previous);
  void carry_forward(Tick previous);
  void release_column(std::size_t hot_index);

  const RowFormat* format_;
  Entities* entities_;
  /// Columns from `used_` on have never been written, so the system has not had to back them.
  AlignedBytes frames_;
  std::size_t width_ = 0;
  std::size_t used_ = 0;
  std::vector<Hot> hot_;
  /// Where each column's entity is in `hot_`.
  std::vector<std::uint32_t> hot_index_;
  std::vector<std::uint32_t> free_columns_;
  std::vector<wire::Block> cold_rows_;
  std::vector<std::uint32_t> free_homes_;
  std::size_t count_ = 0;
  std::size_t just_changed_ = 0;
  Tick last_change_{};
};

}  // namespace tickwire::replication
