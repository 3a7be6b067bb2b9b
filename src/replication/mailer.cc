#include "replication/mailer.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace tickwire::replication {
namespace {

/// No further parcel leaves for a client while this much is unread, or this many are.
constexpr std::size_t kMaxParcelBytes = std::size_t{256} << 10U;
constexpr std::size_t kMaxParcels = 256;

/// An unreliable letter that needs more entities to be current than this would outgrow its lane.
constexpr std::size_t kMaxCardEntities = 2048;

}  // namespace

void Mailer::begin_tick(const Batch& batch) {
  batch_ = &batch;
  for_all_.clear();
  for_one_.clear();
  for (std::uint32_t i = 0; i < batch.letters.size(); ++i) {
    (batch.letters[i].to_all ? for_all_ : for_one_).push_back(i);
  }
  std::ranges::sort(for_one_, {},
                    [&](std::uint32_t i) { return std::pair(batch.letters[i].viewer, i); });
}

void Mailer::send_letters(const Addressee& to, Outlet& outlet) {
  const auto own = std::ranges::equal_range(
      for_one_, to.index, {}, [&](std::uint32_t i) { return batch_->letters[i].viewer; });
  mine_.clear();
  std::ranges::merge(own, std::span(for_all_).first(to.admitted ? for_all_.size() : 0),
                     std::back_inserter(mine_));
  for (const std::uint32_t index : mine_) {
    const Letter& letter = batch_->letters[index];
    // For all, the peer is the one left out. For one, another may have taken the viewer's place.
    if ((letter.peer == to.sight.peer) != letter.to_all) send(to, letter, outlet);
  }
}

std::optional<Place> Mailer::find(const Addressee& to, EntityIndex entity) const {
  const std::optional<Place> place = to.view.find(entity, entities_);
  if (place && to.view.is_present(*place)) return place;
  if (!to.admitted || !interest_.admits(to.sight, to.view, entity)) return std::nullopt;
  to.sight.backlog_dated = true;
  to.sight.stale |= interest_.has_children(entity);
  if (!place) return to.view.enter(entity, entities_);
  to.view.revive(*place, entities_.now);
  return place;
}

/// The tick of the entity's last change, or zero if the client is known to hold that.
Tick Mailer::unknown_change(const Stream& stream, std::size_t slot) const {
  const Tick row = entities_.last_change(stream.entities[slot]);
  const bool has_row = (stream.known_at(stream.settled) & ~stream.unsent & only(slot)) != 0 &&
                       row <= (stream.quiet ? stream.quiet_until : stream.settled);
  const Tick parts = (stream.open_parts() & only(slot)) != 0 ? parts_.newest(stream, slot) : Tick{};
  return std::max(has_row ? Tick{} : row, parts);
}

void Mailer::send(const Addressee& to, const Letter& letter, Outlet& outlet) {
  const std::span named = std::span(batch_->named).subspan(letter.named.offset, letter.named.size);
  if (letter.needs_sight && !find(to, named.front())) {
    if (letter.token == 0) return;
    outlet.uplink().events.push_back({.kind = Uplink::Event::Kind::unseen,
                                      .viewer = to.index,
                                      .peer = letter.peer,
                                      .token = letter.token});
    return;
  }
  if (letter.reliable) ++to.mailbox.letters_sent;
  enclosed_.clear();
  bool pins = false;
  for (const EntityIndex entity : named) {
    const std::optional<Place> place = find(to, entity);
    if (!place) continue;
    Stream& stream = to.view.rouse(stream_of(*place));
    parts_.review(to.view, *place, to.sight.peer);
    Ledger::Slot& held = stream.open_ledger().slots[slot_of(*place)];
    if (unknown_change(stream, slot_of(*place)) > (letter.reliable ? held.mailed : Tick{})) {
      enclosed_.push_back(*place);
      if (letter.reliable) held.mailed = entities_.now;
    }
    if (letter.reliable) held.pinned_until = to.mailbox.letters_sent;
    pins = letter.reliable;
  }
  if (!letter.reliable && enclosed_.size() > kMaxCardEntities) return;
  const Bytes bytes = compose([&](BitWriter& out) {
    out.write_bit(pins);
    out.write_small(static_cast<std::uint32_t>(enclosed_.size()));
    for (const Place place : enclosed_) {
      const Stream& stream = to.view.streams[stream_of(place)];
      if (letter.reliable) {
        write_snapshot(stream, place, Parts::Take::small, out);
        continue;
      }
      out.write_varint(
          static_cast<std::uint64_t>(entities_.details[stream.entities[slot_of(place)]].id));
      out.write_varint(static_cast<std::uint64_t>(unknown_change(stream, slot_of(place))));
    }
    out.align();
    out.write_bytes(batch_->bytes_of(letter.body));
  });
  if (to.tally != nullptr) {
    std::size_t bits = 8 * bytes.size();
    for (const Place place : std::span(enclosed_).first(letter.reliable ? enclosed_.size() : 0)) {
      bits -= tally_snapshot(to, place, Parts::Take::small);
    }
    to.tally->add_sent(bytes.size());
    to.tally->add_call(letter.call, bits);
  }
  outlet.mail(to.index, letter.reliable ? MailLane::letters : MailLane::cards, bytes);
}

void Mailer::write_snapshot(const Stream& stream, Place place, Parts::Take take, BitWriter& out) {
  const std::size_t slot = slot_of(place);
  out.write_varint(static_cast<std::uint64_t>(entities_.now));
  out.write_varint(static_cast<std::uint64_t>(place));
  out.write_small(static_cast<std::uint32_t>(stream.type));
  const wire::Record* records = cache_.records(stream, {}, only(slot));
  records[static_cast<std::size_t>(stream.entities[slot])].append_to(out, cache_.spill());
  parts_.write(stream, slot, take, out);
}

std::size_t Mailer::tally_snapshot(const Addressee& to, Place place, Parts::Take take) {
  const Stream& stream = to.view.streams[stream_of(place)];
  const TypeState& type = *types_[stream.type];
  const std::size_t slot = slot_of(place);
  const wire::Record* records = cache_.records(stream, {}, only(slot));
  const std::size_t bits = records[static_cast<std::size_t>(stream.entities[slot])].bit_count();
  to.tally->add_records({entities_, type, stream, {}, only(slot), records}, bits);
  return bits + to.tally->add_parts(parts_, type.layout, stream, slot, take);
}

Bytes Mailer::compose(absl::FunctionRef<void(BitWriter&)> write) {
  while (true) {
    BitWriter out(bytes_);
    write(out);
    if (!out.overflowed()) return out.finish();
    bytes_.resize(out.byte_count());
  }
}

void Mailer::settle_parts(const Addressee& to, StreamIndex index, Outlet& outlet) {
  Stream& stream = to.view.streams[index];
  Ledger& ledger = *stream.ledger;
  Mailbox& mailbox = to.mailbox;
  ledger.due = 0;
  for (const std::size_t slot : EachSlot{ledger.open}) {
    BitWriter measure({});
    const Parts::Written written = parts_.write(stream, slot, Parts::Take::small, measure);
    // Parts that came one by one may be all there is, and the client has yet to hear that they are.
    if (written.any ||
        (written.complete && parts_.newest(stream, slot) > ledger.slots[slot].synced)) {
      ledger.due |= only(slot);
    } else if (written.complete) {
      ledger.open &= ~only(slot);
      ledger.sync(slot, entities_.now);
    }
    // A parcel does not make its entity, so it waits until the client is known to have that.
    if (written.complete || ledger.slots[slot].parcel != 0 ||
        mailbox.parcel_bytes >= kMaxParcelBytes || mailbox.parcels.size() == kMaxParcels ||
        (std::reduce(stream.known.begin(), stream.known.end(), SlotSet{0}, std::bit_or()) &
         only(slot)) == 0 ||
        !outlet.has_room(to.index, written.left_out)) {
      continue;
    }
    const Place place = place_of(index, slot);
    const Bytes bytes =
        compose([&](BitWriter& out) { write_snapshot(stream, place, Parts::Take::all, out); });
    if (to.tally != nullptr) {
      to.tally->add_sent(bytes.size());
      tally_snapshot(to, place, Parts::Take::all);
    }
    mailbox.parcels.push_back({.place = place, .tick = entities_.now, .bytes = bytes.size()});
    mailbox.parcel_bytes += bytes.size();
    ledger.slots[slot].parcel = mailbox.parcels_read + mailbox.parcels.size();
    outlet.mail(to.index, MailLane::parcels, bytes);
  }
}

bool Mailer::take_receipt(const Receipt& receipt, View& view, Mailbox& mailbox) {
  const std::uint64_t parcels = receipt.parcels - mailbox.parcels_read;
  if (receipt.letters > mailbox.letters_sent || parcels > mailbox.parcels.size()) return false;
  for (const Mailbox::Parcel& parcel : std::span(mailbox.parcels).first(parcels)) {
    mailbox.parcel_bytes -= parcel.bytes;
    Ledger& ledger = *view.streams[stream_of(parcel.place)].ledger;
    // The slot may have been left since.
    if (ledger.slots[slot_of(parcel.place)].parcel != ++mailbox.parcels_read) continue;
    ledger.slots[slot_of(parcel.place)].parcel = 0;
    ledger.sync(slot_of(parcel.place), parcel.tick);
  }
  mailbox.parcels.erase(mailbox.parcels.begin(),
                        mailbox.parcels.begin() + static_cast<std::ptrdiff_t>(parcels));
  view.letters_read = receipt.letters;
  return true;
}

}  // namespace tickwire::replication
