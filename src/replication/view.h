#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/packets.h"
#include "replication/codebook.h"
#include "replication/history.h"
#include "replication/id_map.h"
#include "replication/mail.h"
#include "replication/stream.h"

namespace tickwire::replication {

/// One thing that a datagram carried, kept until the datagram is acked or given up.
struct Sent {
  enum class Kind : std::uint8_t { rows, leaves, model, all_parts, one_part };

  PacketNumber packet{};
  Tick tick{};
  /// The slots that the client knows once it has this, that left, or whose parts it had; or a
  /// model's serial.
  std::uint64_t value = 0;
  /// A stream, or for a model its type's place in the view.
  std::uint32_t target = 0;
  Kind kind{};
  /// A model's band, or which part it was.
  std::uint16_t which = 0;
};

/// A queue of what is in flight. It grows to the traffic of one round trip, and is then reused.
class SentLog {
 public:
  [[nodiscard]] bool empty() const { return first_ == end_; }
  [[nodiscard]] std::size_t size() const { return end_ - first_; }
  Sent& front() { return at(first_); }
  /// 0 is the newest.
  Sent& from_back(std::size_t i) { return at(end_ - 1 - i); }
  void pop() { ++first_; }

  /// Fetches about a datagram's entries, at either end.
  void prefetch_front() { prefetch_from(first_); }
  void prefetch_back() { prefetch_from(end_); }

  void push(const Sent& sent) {
    if (size() == ring_.size()) grow();
    at(end_++) = sent;
  }

 private:
  Sent& at(std::uint32_t position) { return ring_[position & (ring_.size() - 1)]; }
  Sent& at(std::size_t position) { return at(static_cast<std::uint32_t>(position)); }
  void prefetch_from(std::uint32_t position) {
    for (std::uint32_t i = 0; i <= 4; i += 2) prefetch(&at(position + i));
  }
  void grow();

  std::vector<Sent> ring_ = std::vector<Sent>(128);
  std::uint32_t first_ = 0;
  std::uint32_t end_ = 0;
};

/// What one client holds, as far as its acks have told.
struct View {
  struct SeenType {
    std::array<HeldModels, kAgeBands> models;
    TypeIndex type{};
    /// For still and for lively streams of this type: none before this one has a free slot.
    std::array<StreamIndex, 2> first_free{};
  };

  Table<StreamIndex, Stream> streams;
  std::vector<SeenType> types;
  SentLog log;
  /// Zero until the first ack.
  Tick newest_acked{};
  /// Set when a leave is acked.
  bool slots_freed = false;
  /// The first streams that had a section when last planned, as bits: a hint for prefetching.
  std::uint32_t last_written = 0;
  /// Those of them whose entities had to be looked at.
  std::uint32_t last_scanned = 0;

  std::uint64_t letters_read = 0;

  [[nodiscard]] std::size_t slots() const { return streams.size() * kSlots; }
  /// The entity's slot, which it may be leaving. The cost does not grow with what the client holds.
  [[nodiscard]] std::optional<Place> find(EntityIndex entity, const Entities& entities) const;
  [[nodiscard]] bool is_present(Place place) const {
    return (streams[stream_of(place)].present & only(slot_of(place))) != 0;
  }
  /// Whether finding so many entities costs less than going through all the slots.
  [[nodiscard]] bool prefers_to_find(std::size_t count) const {
    return places_ != nullptr && count < slots() / Entities::kSlotsForAFind;
  }

  /// A stream at rest is passed over from tick to tick. Get it through this to change it, or to
  /// read `quiet_until`.
  Stream& rouse(StreamIndex index) {
    Stream& stream = streams[index];
    SlotSet& word = roused_[static_cast<std::size_t>(index) / kSlots];
    const SlotSet bit = only(static_cast<std::size_t>(index) % kSlots);
    if ((word & bit) == 0) stream.quiet_until = planned_;
    word |= bit;
    return stream;
  }
  /// Calls `visit(StreamIndex, Stream&)` for each that is not passed over, in order.
  template <typename Visit>
  void each_roused(Visit visit) {
    for (std::size_t word = 0; word < roused_.size(); ++word) {
      for (const std::size_t bit : EachSlot{roused_[word]}) {
        const auto index = static_cast<StreamIndex>((word * kSlots) + bit);
        visit(index, streams[index]);
      }
    }
  }
  void rouse_all();
  /// Ends a tick's planning, and passes over the streams that are now at rest.
  void settle(Tick now);

  void leave(Place place, Tick now) { rouse(stream_of(place)).leave(slot_of(place), now); }
  /// Gives the entity a slot, unless the client has all the streams that it may.
  std::optional<Place> enter(EntityIndex entity, const Entities& entities);
  /// Has a leaving slot's entity enter it again, whether or not the client has heard of the leave.
  void revive(Place place, Tick now);

  /// Applies an ack. Anything older that it leaves out counts as lost.
  void acknowledge(AckWindow acks);

  /// Counts as lost whatever was sent before `tick`.
  void give_up_before(Tick tick);

  void prefetch_to_plan(Tick now);
  void prefetch_to_write();
  void prefetch_entities() const {
    prefetch_streams(~last_scanned, offsetof(StreamWords, entities), sizeof(Stream::entities));
  }

 private:
  [[nodiscard]] bool has_at(Place place, EntityIndex entity, const Entities& entities) const;
  void remember(Place place, const Entities& entities);
  void retire(const Sent& sent, bool arrived);
  void prefetch_streams(std::uint32_t which, std::size_t offset, std::size_t bytes) const;

  /// A bit for each stream.
  absl::InlinedVector<SlotSet, 2> roused_ = {0, 0};
  Tick planned_{};
  /// Only a client with many streams has this. It may list slots that have since been left.
  std::unique_ptr<IdMap<EntityIndex, Place>> places_;
};

}  // namespace tickwire::replication
