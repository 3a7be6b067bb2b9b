#include "replication/view.h"

#include <algorithm>

namespace tickwire::replication {
namespace {

constexpr std::size_t kMostStreamsToSearch = 16;

}  // namespace

void SentLog::grow() {
  std::vector<Sent> larger(2 * ring_.size());
  for (std::uint32_t i = first_; i != end_; ++i) larger[i & (larger.size() - 1)] = at(i);
  ring_ = std::move(larger);
}

std::optional<Place> View::enter(EntityIndex entity, const Entities& entities) {
  const TypeIndex type = entities.details[entity].type;
  const bool lively = entities.is_lively(entity);
  auto seen = std::ranges::find(types, type, &SeenType::type);
  if (seen == types.end()) seen = types.insert(seen, {.type = type});
  StreamIndex& first = seen->first_free[lively ? 1 : 0];
  const auto takes_it = [&](const Stream& stream) {
    return stream.type == type && stream.lively == lively && stream.free_slots() != 0;
  };
  while (streams.has(first) && !takes_it(streams[first])) {
    first = StreamIndex{static_cast<std::uint32_t>(first) + 1};
  }
  if (!streams.has(first)) {
    if (streams.size() == kMaxStreams) return std::nullopt;
    // Room for the few streams that most clients settle on, so that none is added in mid-game.
    if (streams.empty()) streams.reserve(8);
    const auto view_type = static_cast<std::uint16_t>(seen - types.begin());
    streams.push_back({{.type = type, .view_type = view_type, .lively = lively}});
    if (streams.size() > roused_.size() * kSlots) roused_.push_back(0);
  }
  Stream& stream = rouse(first);
  const std::size_t slot = first_slot(stream.free_slots());
  stream.entities[slot] = entity;
  stream.present |= only(slot);
  stream.unsent |= only(slot);
  if (stream.has_ledger) stream.ledger->slots[slot] = {};
  if (streams.size() > kMostStreamsToSearch) remember(place_of(first, slot), entities);
  return place_of(first, slot);
}

void View::remember(Place place, const Entities& entities) {
  if (places_ != nullptr && places_->size() < 2 * slots()) {
    (*places_)[streams[stream_of(place)].entities[slot_of(place)]] = place;
    return;
  }
  if (places_ == nullptr) places_ = std::make_unique<IdMap<EntityIndex, Place>>();
  // Unlike `clear`, this keeps the memory.
  places_->erase(places_->begin(), places_->end());
  for (std::uint32_t number = 0; number < slots(); ++number) {
    const Place each{number};
    const EntityIndex entity = streams[stream_of(each)].entities[slot_of(each)];
    if (has_at(each, entity, entities)) (*places_)[entity] = each;
  }
}

bool View::has_at(Place place, EntityIndex entity, const Entities& entities) const {
  const Stream& stream = streams[stream_of(place)];
  const std::size_t slot = slot_of(place);
  if (stream.entities[slot] != entity) return false;
  return is_present(place) || ((stream.leaving & only(slot)) != 0 &&
                               stream.left_by(slot, entities.details[entity].born, entities.now));
}

std::optional<Place> View::find(EntityIndex entity, const Entities& entities) const {
  if (places_ != nullptr) {
    const auto found = places_->find(entity);
    if (found == places_->end() || !has_at(found->second, entity, entities)) return std::nullopt;
    return found->second;
  }
  const TypeIndex type = entities.details[entity].type;
  for (std::uint32_t number = 0; number < streams.size(); ++number) {
    const Stream& stream = streams[StreamIndex{number}];
    // Counting has no branch, so it compares many slots at once.
    if (stream.type != type || std::ranges::count(stream.entities, entity) == 0) continue;
    for (const std::size_t slot : EachSlot{stream.present | stream.leaving}) {
      if (const Place place = place_of(StreamIndex{number}, slot); has_at(place, entity, entities))
        return place;
    }
  }
  return std::nullopt;
}

void View::rouse_all() {
  for (std::uint32_t number = 0; number < streams.size(); ++number) rouse(StreamIndex{number});
}

void View::settle(Tick now) {
  planned_ = now;
  each_roused([this](StreamIndex index, const Stream& stream) {
    const auto number = static_cast<std::size_t>(index);
    if (stream.quiet && (stream.leaving | stream.unsent | stream.open_parts()) == 0)
      roused_[number / kSlots] &= ~only(number % kSlots);
  });
}

void View::revive(Place place, Tick now) {
  Stream& stream = rouse(stream_of(place));
  const std::size_t slot = slot_of(place);
  stream.leaving &= ~only(slot);
  stream.present |= only(slot);
  stream.unsent |= only(slot);
  // The client may have dropped all that it had, so acks of that must count for nothing.
  for (std::size_t i = 0; i < log.size(); ++i) {
    Sent& sent = log.from_back(i);
    if (sent.kind != Sent::Kind::model && StreamIndex{sent.target} == stream_of(place))
      sent.value &= ~only(slot);
  }
  // It may as well have kept what it was sent as the owner.
  Ledger::Slot& held = stream.open_ledger().slots[slot];
  held = {.owner_changed = held.owner_changed == Tick{} ? Tick{} : now,
          .pinned_until = held.pinned_until,
          .owner = held.owner};
}

void View::acknowledge(AckWindow acks) {
  for (; !log.empty() && log.front().packet <= acks.newest; log.pop()) {
    retire(log.front(), acks.contains(log.front().packet));
  }
}

void View::give_up_before(Tick tick) {
  for (; !log.empty() && log.front().tick < tick; log.pop()) retire(log.front(), false);
}

void View::prefetch_to_plan(Tick now) {
  log.prefetch_front();
  prefetch(types.data());
  prefetch_streams(static_cast<std::uint32_t>(roused_.front()), 0, offsetof(StreamWords, entities));
  prefetch_streams(last_scanned, offsetof(StreamWords, entities), sizeof(Stream::entities));
  // The next ack's word, and the earlier ones that may be baselines: more on a longer round trip.
  const Tick next = newest_acked + 1;
  const Tick oldest = next - std::min<std::int64_t>(3 * (now - newest_acked), kLookback - 8);
  for (Tick tick = oldest - (count(oldest) & 7); tick <= next; tick = tick + 8) {
    prefetch_streams(last_written,
                     offsetof(StreamWords, known) + (sizeof(SlotSet) * Stream::place_of(tick)), 1);
  }
}

void View::prefetch_to_write() {
  log.prefetch_back();
  prefetch(types.data());
  prefetch_streams(last_written, 0, offsetof(StreamWords, known));
}

void View::prefetch_streams(std::uint32_t which, std::size_t offset, std::size_t bytes) const {
  // Past a few streams the processor sees the pattern by itself.
  constexpr std::size_t kMost = 6;
  for (const std::size_t index :
       EachSlot{which & low_bits(static_cast<unsigned>(std::min(streams.size(), kMost)))}) {
    prefetch(reinterpret_cast<const std::byte*>(streams.data() + index) + offset, bytes);
  }
}

void View::retire(const Sent& sent, bool arrived) {
  if (sent.kind == Sent::Kind::model) {
    HeldModels& held = types[sent.target].models[sent.which];
    const auto serial = static_cast<ModelSerial>(sent.value);
    if (arrived) held.place_of(serial) = serial;
    if (!arrived && held.in_flight == serial) held.in_flight = {};
    return;
  }
  if (!arrived) return;
  newest_acked = sent.tick;
  const StreamIndex index{sent.target};
  Stream& stream = streams[index];
  if (sent.kind == Sent::Kind::rows) {
    // A quiet stream is known in full, and what was in flight can only say less.
    if (!stream.quiet) stream.acknowledge(sent.tick, sent.value);
    return;
  }
  if (sent.kind != Sent::Kind::leaves) {
    for (const std::size_t slot : EachSlot{sent.value}) {
      if (sent.kind == Sent::Kind::all_parts) {
        stream.ledger->sync(slot, sent.tick);
      } else {
        stream.ledger->slots[slot].ahead.reach(PartIndex{sent.which}) = sent.tick;
      }
    }
    return;
  }
  for (const std::size_t slot : EachSlot{sent.value & stream.leaving}) {
    // The slot may since have been freed, filled and left again.
    if (stream.ticks_since(slot, sent.tick) >= 0) stream.leaving &= ~only(slot);
  }
  slots_freed = true;
  StreamIndex& first_free = types[stream.view_type].first_free[stream.lively ? 1 : 0];
  first_free = std::min(first_free, index);
}

}  // namespace tickwire::replication
