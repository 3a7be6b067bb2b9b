// Stores what the receiver decodes in a client's copies. No callback runs here.

#include <algorithm>

#include "world/mirror.h"

namespace tickwire::detail {

using replication::EachSlot;
using replication::kSlots;
using replication::PartForm;

namespace {

/// A dormant record's id is in its annex alone.
EntityId id_of(const Record& record) {
  return record.annexed ? Store::of(record).annex(record).id : record.id;
}

}  // namespace

Record* Mirror::at(Place place) const {
  const bool filled = slots_.has(stream_of(place)) &&
                      (slots_[stream_of(place)].filled & replication::only(slot_of(place))) != 0;
  return filled ? &slots_[stream_of(place)][slot_of(place)] : nullptr;
}

Mirror::Slots Mirror::take_slots(TypeIndex type) {
  const auto spare = std::ranges::find(spare_slots_, type,
                                       [](const Slots& each) { return Store::of(each[0]).index; });
  if (spare == spare_slots_.end()) {
    return {stores[type]->add_block(kSlots).at(0), stores[type]->stride()};
  }
  const Slots slots = std::exchange(*spare, spare_slots_.back());
  spare_slots_.pop_back();
  return slots;
}

bool Mirror::enter(Place place, TypeIndex type, EntityId id, Tick tick) {
  Slots& slots = slots_.reach(stream_of(place));
  if (slots.first == nullptr) slots = take_slots(type);
  Record& record = slots[slot_of(place)];
  if (Store::of(record).index != type) return false;
  if (at(place) != nullptr) return id_of(record) == id;
  // It may have left in this very packet, and still be in use.
  if (id_of(record) != EntityId{} || !make(record, id, Record::State::passive)) return false;
  slots.filled |= replication::only(slot_of(place));
  record.index = static_cast<std::uint32_t>(place);
  record.period = replication::low_half(tick);
  record.fresh = true;
  pending_.push_back({Pending::Kind::enter, EntityRef(record)});
  return true;
}

void Mirror::leave(StreamIndex stream, SlotSet slots, Tick tick) {
  for (const std::size_t slot : EachSlot{slots_.has(stream) ? slots & slots_[stream].filled : 0}) {
    Record& record = slots_[stream][slot];
    if (record.tick > tick) continue;
    slots_[stream].filled &= ~replication::only(slot);
    leaving_.push_back(&record);
  }
}

bool Mirror::holds(Place place, TypeIndex type, EntityId id, Tick tick) const {
  const Record* record = at(place);
  return record != nullptr && id_of(*record) == id && Store::of(*record).index == type &&
         static_cast<std::int32_t>(replication::low_half(tick) - record->period) >= 0;
}

bool Mirror::is_current(EntityId id, Tick tick) const {
  const Record* record = find(id);
  return record != nullptr && record->tick >= tick;
}

wire::Alongside Mirror::destination_of(StreamIndex stream) const {
  return {slots_[stream].first + offsetof(Record, tick), slots_[stream].stride};
}

void Mirror::unsettle(Record& record) {
  if (!std::exchange(annex_of(record).unsettled, true)) unsettled_.push_back(&record);
}

std::byte* Mirror::destination(Record& record) {
  if (record.state == Record::State::passive) return Store::of(record).value_of(record);
  unsettle(record);
  return annex_of(record).tenure->confirmed.get();
}

void Mirror::store(StreamIndex stream, TypeIndex type, SlotSet slots, const wire::Block* rows,
                   Tick tick) {
  Store& store = *stores[type];
  const Slots records = slots_[stream];
  // Only a snapshot can put a record ahead of a datagram.
  if (tick < newest_stored_) [[unlikely]] {
    for (const std::size_t slot : EachSlot{slots}) {
      if (records[slot].tick > tick) slots &= ~replication::only(slot);
    }
  }
  newest_stored_ = std::max(newest_stored_, tick);
  const std::size_t blocks = store.format.blocks();
  std::array<const wire::Block*, kSlots> sources;
  std::array<std::byte*, kSlots> values;
  std::size_t count = 0;
  for (const std::size_t slot : EachSlot{slots}) {
    records[slot].tick = tick;
    sources[count] = rows + (slot * blocks);
    values[count++] = store.value_of(records[slot]);
  }
  if (count == 0) return;
  if (store.watched || store.leased != 0) {
    std::size_t i = 0;
    for (const std::size_t slot : EachSlot{slots}) {
      watch.before_fixed(records[slot]);
      values[i++] = destination(records[slot]);
    }
  }
  store.format.dequantise(std::span(sources).first(count), values.data());
  updates += count;
  if (store.callbacks(World::Event::update).empty()) return;
  for (const std::size_t slot : EachSlot{slots}) {
    if (records[slot].id != EntityId{})
      pending_.push_back({Pending::Kind::update, EntityRef(records[slot])});
  }
}

bool Mirror::store_part(Place place, PartIndex part, PartForm form, Tick version, Bytes bytes) {
  Record* record = at(place);
  if (record == nullptr || !Store::of(*record).layout.parts().has(part)) return false;
  CopyAnnex& own = annex_of(*record);
  if (version <= own.versions.reach(part)) return true;
  own.versions[part] = version;
  unsettle(*record);
  BitReader in(bytes);
  switch (part) {
    case PartIndex::standing:
      own.next_standing = Standing::read(in);
      return !in.failed();
    case PartIndex::lease:
      own.next_lease = form == PartForm::reset ? Lease{} : Lease::read(in);
      if (own.next_lease.epoch == 0) own.next_lease = {};
      return !in.failed();
    case PartIndex::owner_row:
      return store_owner_row(*record, form, bytes);
    case PartIndex::releases:
      return store_releases(*record, Readers::all, form, bytes);
    case PartIndex::owner_releases:
      return store_releases(*record, Readers::owner, form, bytes);
    default:
      return store_field(*record, Store::of(*record).layout.parts()[part].field, form, bytes);
  }
}

bool Mirror::store_owner_row(Record& record, PartForm form, Bytes bytes) {
  Store& store = Store::of(record);
  watch.before_fixed(record);
  std::byte* value = destination(record);
  BitReader in(bytes);
  owner_row_.reset(store.type);
  for (std::size_t index = 0; index < store.type.fields.size(); ++index) {
    const Field& field = store.type.fields[index];
    if (field.options.readers != Readers::owner || field.shape.varies()) continue;
    if (form == PartForm::reset) {
      fields.copy(field, store.default_value(), value);
    } else {
      owner_row_.read_field(index, in);
    }
  }
  if (form != PartForm::reset) owner_row_.dequantise(value, Readers::owner);
  return !in.failed();
}

bool Mirror::store_releases(Record& record, Readers readers, PartForm form, Bytes bytes) {
  const std::span<const Field> all = Store::of(record).type.fields;
  counts_.assign(all.size(), 0);
  for (BitReader in(bytes); in.bits_left() > 0;) {
    const std::uint64_t field = in.read_varint();
    if (field >= all.size()) return false;
    counts_[field] = static_cast<std::uint32_t>(in.read_varint());
  }
  std::vector<std::uint32_t>& held = annex(record).releases;
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (all[index].options.readers != readers ||
        std::exchange(held[index], counts_[index]) == counts_[index])
      continue;
    if (form != PartForm::reset) watch.force(record, index);
  }
  return true;
}

bool Mirror::store_field(Record& record, std::size_t index, PartForm form, Bytes bytes) {
  Store& store = Store::of(record);
  const Field& field = store.type.fields[index];
  const bool passive = record.state == Record::State::passive;
  std::byte* value = destination(record);
  absl::Status status;
  if (form == PartForm::edits) {
    status = passive ? watch.apply(record, index, bytes, Source::server)
                     : apply_edits(field, bytes, Source::server, value);
  } else {
    if (passive) watch.before(record, index);
    if (form == PartForm::whole) status = apply_whole(field, bytes, Source::server, value);
    if (form == PartForm::reset) fields.copy(field, store.default_value(), value);
  }
  if (!passive && status.ok()) {
    proposer.take_arrival(record, index,
                          form == PartForm::edits ? std::optional(bytes) : std::nullopt);
  }
  if (!status.ok()) {
    store.report(index, id_of(record),
                 [&] { return "cannot be read: " + std::string(status.message()); });
  }
  return status.ok();
}

bool Mirror::end_parts(Place place, bool complete, Tick tick) {
  Record* record = at(place);
  if (record == nullptr) return false;
  if (record->tick < tick) {
    record->tick = tick;
    newest_stored_ = std::max(newest_stored_, tick);
    if (record->id != EntityId{}) pending_.push_back({Pending::Kind::update, EntityRef(*record)});
  }
  if (complete && record->annexed) {
    annex_of(*record).complete = std::max(annex_of(*record).complete, tick);
    unsettle(*record);
  }
  return true;
}

}  // namespace tickwire::detail
