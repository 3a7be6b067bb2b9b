// A client's frame, and the callbacks that follow each packet.

#include "world/mirror.h"

#include <memory>

#include "world/letter.h"

namespace tickwire::detail {

using replication::MailLane;

namespace {

template <typename T, typename... Arguments>
void renew(T& object, const Arguments&... arguments) {
  std::destroy_at(&object);
  std::construct_at(&object, arguments...);
}

}  // namespace

void Mirror::prefetch_frame() const {
  constexpr std::size_t kMostStreams = 4;
  tickwire::prefetch(&scheduler);
  tickwire::prefetch(&frames);
  tickwire::prefetch(&inputs);
  receiver.prefetch();
  tickwire::prefetch(slots_.data(), std::min(slots_.size(), kMostStreams) * sizeof slots_.front());
  if (!stores.empty()) tickwire::prefetch(stores.front().get(), 128);
}

void Mirror::admit(PeerId peer, Post post) {
  self = peer;
  post_ = std::move(post);
}

void Mirror::change_room(PeerId peer) {
  for (const Slots& slots : slots_) {
    for (const std::size_t slot : replication::EachSlot{slots.filled}) {
      leaving_.push_back(&slots[slot]);
    }
    if (slots.first != nullptr) spare_slots_.push_back({slots.first, slots.stride});
  }
  slots_.clear();
  finish_packet();
  newest_stored_ = {};
  renew(inputs);
  renew(receiver, schema);
  self = peer;
  // The server drops the letters before this empty one, since they were meant for the old room.
  send(MailLane::letters, {}).IgnoreError();
  calls_.fail_calls(absl::UnavailableError("the client has moved to another room"));
}

void Mirror::take_mail(MailLane lane, Bytes message) {
  mail_.push_back({lane, {mail_bytes_.size(), message.size()}});
  append_bytes(mail_bytes_, message);
}

void Mirror::end(const absl::Status& why) {
  if (!ended.ok()) return;
  ended = why;
  arrivals.notify_all();
  for (const std::unique_ptr<Store>& store : stores) {
    for (const std::unique_ptr<Annex>& each : store->annexes()) {
      if (each != nullptr) each->changed.notify_all();
    }
  }
}

absl::Status Mirror::send(MailLane lane, Bytes message) {
  return ended.ok() && post_ ? post_(lane, message) : ended;
}

void Mirror::wind_down() {
  calls_.cancel_tasks();
  Core::wind_down();
}

std::unique_ptr<Annex> Mirror::make_annex(const Record& record) {
  return std::make_unique<CopyAnnex>(record.id, Store::of(record).type.fields.size(), scheduler);
}

void Mirror::touch(Record& record, Record::State depth) { proposer.touch(record, depth); }

void Mirror::release(Record& record, std::size_t field) {
  annex_of(record).released[field] = true;
  touch(record, Store::of(record).type.fields[field].shape.varies() ? Record::State::deep
                                                                    : Record::State::dirty);
}

NetworkTiming Mirror::timing() const {
  NetworkTiming now{
      .received = receiver.tick(), .thinned = receiver.thinned(), .input_offset = inputs.offset()};
  describe_link(now);
  return now;
}

bool Mirror::load_own_input(const ValueType& type, std::byte* value) {
  const InputType& input = checked_input_type(schema, type);
  if (frames.stage() == Stage::fixed_update && self != PeerId{}) inputs.seal(frames.tick());
  return inputs.load(input, value);
}

void Mirror::run(Stage stage) {
  if (stage == Stage::fixed_update && self != PeerId{}) inputs.seal(frames.tick());
  if (stage == Stage::early_update) take_in();
  if (!busy) return;
  ticked_ |= stage == Stage::fixed_update;
  if (stage != Stage::post_late_update) return;
  sync_bindings();
  proposer.undo_refused_writes();
  if (std::exchange(ticked_, false)) proposer.propose_all();
}

void Mirror::take_in() {
  if (busy) {
    if (self != PeerId{} || !ended.ok()) calls_.release_early_calls();
    proposer.undo_refused_writes();
  }
  while (!malformed && receiver.has_queued()) {
    if (tap) tap(std::nullopt, receiver.oldest_queued());
    malformed = !receiver.apply_next(*this);
    finish_packet();
  }
  if (!mail_.empty()) read_mail();
  if (!busy) return;
  // After the mail, which may hold the replies that came just before the end.
  if (!ended.ok()) calls_.fail_calls(ended);
  calls_.expire();
  sync_bindings();
}

void Mirror::read_mail() {
  for (const auto& [lane, extent] : mail_) {
    if (malformed) break;
    const Bytes message = Bytes(mail_bytes_).subspan(extent.offset, extent.size);
    if (tap) tap(lane, message);
    const replication::Receiver::Opened opened = receiver.open(lane, message, *this);
    malformed = opened.malformed;
    finish_packet();
    if (opened.letter && !take_letter(*opened.letter)) malformed = true;
    if (!opened.letter && lane == MailLane::cards) ++call_stats.dropped;
  }
  mail_.clear();
  mail_bytes_.clear();
  if (const std::optional<replication::Receipt> receipt = receiver.take_receipt()) {
    receipt_.clear();
    replication::append_receipt(receipt_, *receipt);
    send(MailLane::letters, receipt_).IgnoreError();
  }
}

bool Mirror::take_letter(Bytes body) {
  BitReader in(body);
  const bool is_pace = in.read_varint() == static_cast<std::uint64_t>(LetterKind::pace);
  return is_pace ? inputs.take_pace(in) : calls_.take_letter(body);
}

void Mirror::finish_packet() {
  if (malformed) return;
  for (Record* record : unsettled_) settle(*record);
  // Waking comes first, so that none leaves for want of a parent that this packet brings.
  for (Record* record : moved_) {
    const EntityId parent = standing_of(*record).parent;
    if (parent == EntityId{} || find(parent) != nullptr) wake(*record);
  }
  // By index, because waking adds more.
  for (std::size_t i = 0; i < pending_.size() && has_children(); ++i) {
    if (pending_[i].kind != Pending::Kind::enter || !pending_[i].entity) continue;
    for (Record* child : children_of(pending_[i].entity.id())) wake(*child);
  }
  // The new ones first, so that no callback finds one that has no parent.
  for (const bool fresh : {true, false}) {
    for (Record* record : moved_) {
      if (record->id != EntityId{} && record->fresh == fresh && !has_place(*record))
        put_to_sleep(*record);
    }
  }
  moved_.clear();
  unsettled_.clear();
  for (const Pending& pending : pending_) announce(pending);
  pending_.clear();
  watch.fire();

  for (Record* record : leaving_) {
    if (record->id != EntityId{}) put_to_sleep(*record);
    if (record->annexed) {
      proposer.forget(*record);
      forget_dormant(*record);
    }
    retire(*record);
    Store::of(*record).recycle();
  }
  leaving_.clear();
}

void Mirror::settle(Record& record) {
  CopyAnnex& own = annex_of(record);
  own.unsettled = false;
  const Standing was = own.standing;
  const Lease held = own.lease;
  if (own.next_standing.parent != was.parent) moved_.push_back(&record);
  // A player may have given way to another and come back, with only the other's turn heard of.
  const bool displaced = was.player && player_of(was.owner) != record.id;
  if (own.next_standing != was || displaced) set_standing(record, own.next_standing);
  // Writing begins only from a whole copy, so a large value that is on its way is waited for.
  if (own.next_lease != held &&
      (own.next_lease.epoch == 0 || own.complete >= own.versions[PartIndex::lease])) {
    proposer.set_lease(record, own.next_lease);
  } else if (own.tenure != nullptr) {
    proposer.refresh(record);
  }
  if (record.fresh) return;
  const bool same_terms =
      (held.epoch == 0) == (own.lease.epoch == 0) && held.active_side == own.lease.active_side;
  if (was.owner != own.standing.owner || was.active_side != own.standing.active_side ||
      !same_terms) {
    pending_.push_back({Pending::Kind::transfer, EntityRef(record), was.owner});
  } else if (held.epoch != own.lease.epoch) {
    pending_.push_back({Pending::Kind::overrule, EntityRef(record)});
  }
}

// Entities of different ticks may be each other's ancestors. Those wait for newer state too.
bool Mirror::has_place(const Record& record) const {
  // With no children it is in no cycle, and a parent that has no place takes it along.
  if (children_of(record.id).empty()) {
    const EntityId parent = standing_of(record).parent;
    return parent == EntityId{} || find(parent) != nullptr;
  }
  // Far more than any mix of ticks makes, and few enough that hostile parents cost little.
  constexpr std::size_t kMostAbove = 32 * kMaxAncestors;
  const Record* above = &record;
  for (std::size_t left = std::min(by_id.size(), kMostAbove); left > 0 && above != nullptr;
       --left) {
    const EntityId parent = standing_of(*above).parent;
    if (parent == EntityId{}) return true;
    above = find(parent);
  }
  return false;
}

void Mirror::wake(Record& record) {
  if (record.id != EntityId{} || !by_id.emplace(annex(record).id, &record).second) return;
  forget_dormant(record);
  Store::of(record).show(record, annex(record).id);
  arrivals.notify_all();
  pending_.push_back({Pending::Kind::enter, EntityRef(record)});
}

void Mirror::forget_dormant(Record& record) {
  if (dormant_.empty()) return;
  const auto found = dormant_.find(annex(record).id);
  if (found != dormant_.end() && found->second == &record) dormant_.erase(found);
}

Record* Mirror::rouse(EntityId id) {
  const auto found = dormant_.find(id);
  if (found == dormant_.end() || find(id) != nullptr) return nullptr;
  Record* record = found->second;
  wake(*record);
  for (const Pending& pending : pending_) announce(pending);
  pending_.clear();
  return record;
}

// All of a family hear that they leave before any does, so each can still read the others.
void Mirror::put_to_sleep(Record& record) {
  family_.assign(1, &record);
  record.leaving = true;
  for (std::size_t i = 0; i < family_.size(); ++i) {
    for (Record* child : children_of(family_[i]->id)) {
      if (child->id != EntityId{} && !std::exchange(child->leaving, true)) family_.push_back(child);
    }
  }
  for (Record* member : family_) {
    if (!member->fresh) announce_leave(*member);
  }
  for (Record* member : family_) {
    // One whose slot is empty is about to be retired.
    if (at(Place{member->index}) == member) dormant_[member->id] = member;
    withdraw(*member);
    member->leaving = false;
    member->fresh = true;
  }
}

void Mirror::announce(const Pending& pending) {
  const EntityRef entity = pending.entity;
  if (!entity) return;
  switch (pending.kind) {
    case Pending::Kind::enter:
      if (std::exchange(entity.record().fresh, false)) raise(World::Event::enter, entity);
      break;
    case Pending::Kind::update:
      raise(World::Event::update, entity);
      break;
    case Pending::Kind::transfer:
      on_transfer.call(scheduler, entity, entity, pending.earlier_owner);
      break;
    case Pending::Kind::overrule:
      on_overrule.call(scheduler, entity, entity);
      break;
  }
}

}  // namespace tickwire::detail
