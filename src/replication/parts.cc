#include "replication/parts.h"

#include <algorithm>

#include "replication/outlet.h"

namespace tickwire::replication {
namespace {

/// Enough for the changes of every tick while a large value is on its way.
constexpr std::size_t kMaxLogEntries = 512;

/// At most what an index, a form, a version and a size take.
constexpr std::size_t kPartHeadBytes = 16;
/// The same for the version and the size of each entry of a log.
constexpr std::size_t kEntryHeadBytes = 8;

/// What is left of an empty datagram once the type's longest record and all heads are in it.
constexpr std::size_t room_beside(std::size_t blocks) {
  constexpr std::size_t kHeadBytes = 64;
  return kMaxPayloadBytes - kHeadBytes - ((blocks * wire::kMaxBlockBits) / 8);
}

static_assert(room_beside(kMaxEntityWords / wire::kLanes) - 64 < kMaxPayloadBytes,
              "the widest row must leave room for an entity's standing and its lease");

static_assert(WholeValue::kLeastFollowed > Parts::kMaxSmallBytes);

}  // namespace

void Parts::remove(EntityIndex entity) {
  if (!touched_.has(entity)) return;
  touched_[entity] = {};
  parts_[entity].clear();
}

void Parts::touch(EntityIndex entity) {
  if (std::exchange(touched_.reach(entity), entities_.now) != entities_.now)
    just_touched_.push_back(entity);
  types_[entities_.details[entity].type]->parts_changed = entities_.now;
}

void Parts::note_owner(EntityIndex entity, PeerId owner) {
  if (parts_.has(entity) && !parts_[entity].empty() &&
      entities_.details[entity].traits.owner != owner) {
    touch(entity);
  }
}

void Parts::apply(const PartChange& change, const Batch& batch) {
  const Layout& layout = types_[entities_.details[change.entity].type]->layout;
  Table<PartIndex, Part>& parts = parts_.reach(change.entity);
  Part& part = parts.reach(change.part);
  touch(change.entity);
  if (layout.parts()[change.part].delivery == FieldDelivery::reliable) {
    entities_.urgencies[change.entity].reliable_changed = low_half(entities_.now);
  }
  const Bytes edits = batch.bytes_of(change.edits);
  if (change.journal.size != 0) {
    part.whole.follow(batch.bytes_of(change.journal));
  } else {
    part.whole.assign(batch.bytes_of(change.whole));
  }
  part.version = entities_.now;
  if (edits.empty()) {
    part.entries.clear();
    part.log.clear();
    part.log_base = part.version;
    return;
  }
  part.entries.push_back({.version = part.version, .size = edits.size()});
  append_bytes(part.log, edits);
  // A log longer than the whole is of no use. Half goes at once, so trimming is rare.
  if (part.entries.size() <= kMaxLogEntries && part.log.size() <= 2 * part.whole.size()) return;
  const auto kept = part.entries.begin() + (std::ssize(part.entries) / 2);
  std::ptrdiff_t dropped = 0;
  for (auto entry = part.entries.begin(); entry != kept; ++entry) {
    dropped += static_cast<std::ptrdiff_t>(entry->size);
    part.log_base = entry->version;
  }
  part.entries.erase(part.entries.begin(), kept);
  part.log.erase(part.log.begin(), part.log.begin() + dropped);
}

void Parts::review(View& view, PeerId viewer) const {
  view.each_roused([&](StreamIndex index, const Stream& stream) {
    for (const std::size_t slot : EachSlot{stream.unsent})
      review(view, place_of(index, slot), viewer);
  });
  if (just_touched_.empty()) return;
  if (view.prefers_to_find(just_touched_.size())) {
    for (const EntityIndex entity : just_touched_) {
      const std::optional<Place> place = view.find(entity, entities_);
      if (place && view.is_present(*place)) review(view, *place, viewer);
    }
    return;
  }
  for (std::uint32_t number = 0; number < view.streams.size(); ++number) {
    const Stream& stream = view.streams[StreamIndex{number}];
    if (types_[stream.type]->parts_changed != entities_.now) continue;
    for (const std::size_t slot : EachSlot{stream.present & ~stream.unsent}) {
      const EntityIndex entity = stream.entities[slot];
      if (touched_.has(entity) && touched_[entity] == entities_.now)
        review(view, place_of(StreamIndex{number}, slot), viewer);
    }
  }
}

void Parts::review(View& view, Place place, PeerId viewer) const {
  Stream& stream = view.rouse(stream_of(place));
  const std::size_t slot = slot_of(place);
  const EntityIndex entity = stream.entities[slot];
  if (!touched_.has(entity) || touched_[entity] == Tick{}) return;
  Ledger::Slot& held = stream.open_ledger().slots[slot];
  const bool owner = entities_.details[entity].traits.owner == viewer;
  if (std::exchange(held.owner, owner) != owner) held.owner_changed = entities_.now;
  if (newest(stream, slot) > held.synced) stream.ledger->open |= only(slot);
}

Tick Parts::version_for(const Stream& stream, std::size_t slot, PartIndex index) const {
  const Tick version = parts_[stream.entities[slot]][index].version;
  if (version == Tick{} || types_[stream.type]->layout.parts()[index].readers == Readers::all) {
    return version;
  }
  // To anyone but the owner the part is its default, and has been since that client last owned it.
  const Ledger::Slot& held = stream.ledger->slots[slot];
  return held.owner ? std::max(version, held.owner_changed) : held.owner_changed;
}

Tick Parts::newest(const Stream& stream, std::size_t slot) const {
  const EntityIndex entity = stream.entities[slot];
  Tick found{};
  if (stream.ledger == nullptr || !parts_.has(entity)) return found;
  for (std::uint32_t index = 0; index < parts_[entity].size(); ++index) {
    found = std::max(found, version_for(stream, slot, PartIndex{index}));
  }
  return found;
}

Parts::Plan Parts::plan(const Stream& stream, std::size_t slot, PartIndex index) const {
  const Part& part = parts_[stream.entities[slot]][index];
  const Ledger::Slot& held = stream.ledger->slots[slot];
  const bool secret = types_[stream.type]->layout.parts()[index].readers == Readers::owner;
  const Tick version = version_for(stream, slot, index);
  if (secret && !held.owner) return {.form = PartForm::reset, .version = version};

  const Plan whole{.form = PartForm::whole, .version = version, .bytes = part.whole.size()};
  const Tick has = stream.ledger->holds(slot, index);
  if (has < part.log_base || (secret && has < held.owner_changed)) return whole;
  Plan edits{.form = PartForm::edits, .version = version, .first_entry = part.entries.size()};
  while (edits.first_entry > 0 && part.entries[edits.first_entry - 1].version > has) {
    edits.bytes += part.entries[--edits.first_entry].size + kEntryHeadBytes;
  }
  return edits.bytes < whole.bytes ? edits : whole;
}

std::size_t Parts::resets_due(const Stream& stream, std::size_t slot) const {
  const Ledger::Slot& held = stream.ledger->slots[slot];
  if (held.owner || held.owner_changed == Tick{}) return 0;
  std::size_t due = 0;
  for (std::uint32_t number = 0; number < parts_[stream.entities[slot]].size(); ++number) {
    const PartIndex index{number};
    const bool secret = types_[stream.type]->layout.parts()[index].readers == Readers::owner;
    if (secret && version_for(stream, slot, index) > stream.ledger->holds(slot, index)) ++due;
  }
  return due;
}

void Parts::write(const Part& part, const Plan& plan, BitWriter& out) const {
  const auto write_change = [&](Tick version, Bytes bytes) {
    out.write_varint(static_cast<std::uint64_t>(entities_.now - version));
    out.write_varint(bytes.size());
    out.write_bytes(bytes);
  };
  out.write(static_cast<std::uint64_t>(plan.form), kPartFormBits);
  if (plan.form != PartForm::edits) {
    return write_change(plan.version, plan.form == PartForm::whole ? part.whole.bytes() : Bytes());
  }
  const std::span entries = std::span(part.entries).subspan(plan.first_entry);
  out.write_small(static_cast<std::uint32_t>(entries.size() - 1));
  Bytes log = Bytes(part.log).last(plan.bytes - (kEntryHeadBytes * entries.size()));
  for (const Part::Entry& entry : entries) {
    write_change(entry.version, log.first(entry.size));
    log = log.subspan(entry.size);
  }
}

Parts::Written Parts::write(const Stream& stream, std::size_t slot, Take take, BitWriter& out,
                            absl::FunctionRef<void(PartIndex)> on_part) const {
  Written written;
  const bool open = (stream.open_parts() & only(slot)) != 0;
  std::size_t room = room_beside(types_[stream.type]->format.blocks());
  // An owner that is told of its loss must forget its secrets in the same step, so they keep room.
  std::size_t kept = open ? kPartHeadBytes * resets_due(stream, slot) : 0;
  std::uint32_t next = 0;
  for (std::uint32_t number = 0; open && number < parts_[stream.entities[slot]].size(); ++number) {
    const PartIndex index{number};
    if (version_for(stream, slot, index) <= stream.ledger->holds(slot, index)) continue;
    const Plan chosen = plan(stream, slot, index);
    if (take == Take::small) {
      if (chosen.form == PartForm::reset) kept -= kPartHeadBytes;
      const bool yields = chosen.form != PartForm::reset && index > PartIndex::lease;
      if (chosen.bytes > kMaxSmallBytes ||
          chosen.bytes + kPartHeadBytes + (yields ? kept : 0) > room) {
        written.complete = false;
        written.left_out += chosen.bytes;
        continue;
      }
      room -= chosen.bytes + kPartHeadBytes;
    }
    out.write_small(1 + number - std::exchange(next, number + 1));
    write(parts_[stream.entities[slot]][index], chosen, out);
    on_part(index);
    written.any = true;
  }
  out.write_small(0);
  out.write_bit(written.complete);
  return written;
}

}  // namespace tickwire::replication
