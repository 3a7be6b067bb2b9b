#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "replication/batch.h"
#include "replication/ledger.h"
#include "replication/packet.h"

namespace tickwire::replication {

/// The sender's picture of 64 slots of one client, all of one type.
///
/// A slot is *known* at a tick if a client that has decoded that tick holds the entity's row of
/// that tick: it was either sent then, or had not changed. Any acked tick at which it is known can
/// be its baseline.
struct alignas(64) StreamWords {
  /// Slots whose entity is in sight.
  SlotSet present = 0;
  /// Slots whose leave is not acked yet. They are not reused until it is.
  SlotSet leaving = 0;
  /// Slots that the budget has held back since they were last sent.
  SlotSet waiting = 0;
  /// Slots that have entered and were never sent.
  SlotSet unsent = 0;
  /// The newest tick acked.
  Tick settled{};
  /// While quiet, the newest tick at which all slots were found known. Such a tick is as good as
  /// acked, though nothing was sent for it.
  Tick quiet_until{};
  /// Bit i is set if tick `settled - i` is acked.
  std::uint32_t acked = 0;
  TypeIndex type{};
  /// The type's place among those that this client sees.
  std::uint16_t view_type = 0;
  bool quiet = false;
  /// It takes entities that were changing as they entered. Kept apart from the still ones, those
  /// fill few sections, and the other streams stay quiet.
  bool lively = false;
  /// Whether `ledger` is set, which is in another cache line.
  bool has_ledger = false;

  alignas(64) std::array<EntityIndex, kSlots> entities{};
  /// By tick, for the ticks in `acked`.
  std::array<SlotSet, kLookback> known{};
  /// When a leaving slot left, or a waiting one began to wait, as the low bits of the tick.
  std::array<std::uint32_t, kSlots> since{};
  /// When many absolute records may next be sent again.
  Tick repeat_at{};
};

/// The words are a base, since `offsetof` needs a standard layout.
struct Stream : StreamWords {
  std::unique_ptr<Ledger> ledger;

  static std::size_t place_of(Tick tick) {
    return static_cast<std::size_t>(count(tick)) % kLookback;
  }
  [[nodiscard]] SlotSet known_at(Tick tick) const { return known[place_of(tick)]; }
  [[nodiscard]] SlotSet free_slots() const { return ~(present | leaving); }

  /// Ticks from `since[slot]` to `tick`, which may be negative.
  [[nodiscard]] std::int32_t ticks_since(std::size_t slot, Tick tick) const {
    return static_cast<std::int32_t>(low_half(tick) - since[slot]);
  }
  void stamp(std::size_t slot, Tick now) { since[slot] = low_half(now); }
  /// Whether a leaving slot was left by the entity born at `born`, and not by an earlier one with
  /// the same index.
  [[nodiscard]] bool left_by(std::size_t slot, Tick born, Tick now) const {
    return born <= now - ticks_since(slot, now);
  }

  Ledger& open_ledger() {
    if (!std::exchange(has_ledger, true)) ledger = std::make_unique<Ledger>();
    return *ledger;
  }
  [[nodiscard]] SlotSet open_parts() const { return has_ledger ? ledger->open : 0; }
  [[nodiscard]] SlotSet due_parts() const { return has_ledger ? ledger->due : 0; }

  /// The leaving slots that no unread letter holds back.
  [[nodiscard]] SlotSet free_to_leave(std::uint64_t letters_read) const {
    SlotSet free = leaving;
    for (const std::size_t slot : EachSlot{has_ledger ? leaving : 0}) {
      if (ledger->slots[slot].pinned_until > letters_read) free &= ~only(slot);
    }
    return free;
  }

  void acknowledge(Tick tick, SlotSet slots) {
    if (tick > settled) {
      acked = (tick - settled < kLookback ? acked << (tick - settled) : 0) | 1U;
      settled = tick;
      known[place_of(tick)] = slots & present;
    } else if (tick == settled) {
      known[place_of(tick)] |= slots & present;
    }
  }

  /// Ends a quiet spell, turning its last ticks into baselines.
  void wake() {
    const SlotSet all = known_at(settled);
    for (Tick tick = std::max(settled + 1, quiet_until - (kLookback - 1)); tick <= quiet_until;
         tick = tick + 1) {
      acknowledge(tick, all);
    }
    quiet = false;
  }

  void leave(std::size_t slot, Tick now) {
    present &= ~only(slot);
    waiting &= ~only(slot);
    unsent &= ~only(slot);
    leaving |= only(slot);
    stamp(slot, now);
    for (SlotSet& slots : known) slots &= ~only(slot);
    if (!has_ledger) return;
    ledger->open &= ~only(slot);
    ledger->due &= ~only(slot);
    ledger->slots[slot].parcel = 0;
  }
};

static_assert(offsetof(StreamWords, entities) == 64,
              "what every tick reads of a stream is one cache line");

}  // namespace tickwire::replication
