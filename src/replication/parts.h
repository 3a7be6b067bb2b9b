#pragma once

// The sender's side of the parts that travel beside an entity's row.
//
// A part's version is the tick that committed it. For each slot the sender knows a tick as of which
// the client holds each part, and sends what came after until that is acked.

#include <absl/functional/function_ref.h>

#include <memory>
#include <vector>

#include "replication/type_state.h"
#include "replication/view.h"
#include "schema/known_items.h"

namespace tickwire::replication {

class Parts {
 public:
  /// A change longer than this is large: it goes by mail, apart from the rest of its entity.
  static constexpr std::size_t kMaxSmallBytes = 400;

  /// Which of a slot's changes to write.
  enum class Take : std::uint8_t { small, all };

  /// What was written for a slot.
  struct Written {
    bool any = false;
    /// Nothing was left out for being large.
    bool complete = true;
    /// The bytes of the changes that were left out.
    std::size_t left_out = 0;
  };

  Parts(Entities& entities, const Types& types) : entities_(entities), types_(types) {}

  void begin_batch() { just_touched_.clear(); }
  void remove(EntityIndex entity);
  /// Call it before the entity's traits are replaced.
  void note_owner(EntityIndex entity, PeerId owner);
  void apply(const PartChange& change, const Batch& batch);

  /// Opens the slots whose parts have changed, or that have just entered. Call it every tick.
  void review(View& view, PeerId viewer) const;
  void review(View& view, Place place, PeerId viewer) const;

  /// The newest version among the parts that the slot's client may have.
  [[nodiscard]] Tick newest(const Stream& stream, std::size_t slot) const;

  /// Writes the changes that the client is not known to hold, and tells `on_part` of each. A writer
  /// with no buffer measures them.
  Written write(
      const Stream& stream, std::size_t slot, Take take, BitWriter& out,
      absl::FunctionRef<void(PartIndex)> on_part = [](PartIndex) {}) const;

 private:
  struct Part {
    struct Entry {
      Tick version{};
      std::size_t size = 0;
    };

    /// Zero if it was never set.
    Tick version{};
    /// The version that the first entry of the log builds on.
    Tick log_base{};
    WholeValue whole;
    std::vector<Entry> entries;
    std::vector<std::byte> log;
  };

  /// How one part goes to one client.
  struct Plan {
    PartForm form{};
    Tick version{};
    std::size_t first_entry = 0;
    std::size_t bytes = 0;
  };

  void touch(EntityIndex entity);
  [[nodiscard]] Tick version_for(const Stream& stream, std::size_t slot, PartIndex index) const;
  [[nodiscard]] Plan plan(const Stream& stream, std::size_t slot, PartIndex index) const;
  [[nodiscard]] std::size_t resets_due(const Stream& stream, std::size_t slot) const;
  void write(const Part& part, const Plan& plan, BitWriter& out) const;

  Entities& entities_;
  const Types& types_;
  /// Empty for an entity that has none.
  Table<EntityIndex, Table<PartIndex, Part>> parts_;
  /// When any of an entity's parts, or its owner, last changed. Zero if it has no parts.
  Table<EntityIndex, Tick> touched_;
  std::vector<EntityIndex> just_touched_;
};

}  // namespace tickwire::replication
