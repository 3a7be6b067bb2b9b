#include "replication/sender.h"

#include <algorithm>

namespace tickwire::replication {
namespace {

/// Entities that may enter in one tick, over all clients, so that a rush of joins takes a couple of
/// milliseconds a tick and no more. Each client gets a few whatever the rush.
constexpr std::size_t kEntriesPerTick = 16384;
constexpr std::size_t kMinEntriesEach = 16;

/// What has had no ack for this long counts as lost, which bounds each client's log.
constexpr int kMaxRoundTripSeconds = 3;

}  // namespace

Sender::Sender(const Schema& schema, int ticks_per_second, const wire::RecordCodec& codec)
    : ticks_per_second_(ticks_per_second),
      cache_(entities_, types_, codec),
      trainer_(entities_, codec) {
  for (const EntityType& type : schema.entity_types()) {
    types_.push_back(std::make_unique<TypeState>(type, ticks_per_second, entities_));
  }
}

Sender::~Sender() = default;

ViewerIndex Sender::connect(PeerId peer, std::size_t bytes_per_second) {
  if (free_viewers_.empty()) {
    free_viewers_.push_back(static_cast<ViewerIndex>(viewers_.size() + first_viewer_));
    viewers_.resize(viewers_.size() + viewer_step_);
  }
  const ViewerIndex index = free_viewers_.back();
  free_viewers_.pop_back();
  viewers_[index].sight.peer = peer;
  // Room for what a client needs in a busy tick, so that a steady one never has to allocate.
  viewers_[index].sight.backlog.reserve(64);
  reserve_for(sections_, 16 * viewers_.size());
  reserve_for(turns_, viewers_.size());
  feedback_.reach(index) = {.link_rate = bytes_per_second};
  mailboxes_.reach(index) = {};
  return index;
}

void Sender::disconnect(ViewerIndex viewer) {
  interest_.drop(viewers_[viewer].sight);
  viewers_[viewer] = {};
  free_viewers_.push_back(viewer);
}

void Sender::acknowledge(ViewerIndex viewer, AckWindow acks) {
  const std::optional<AckWindow> earlier = std::exchange(feedback_[viewer].acks, acks);
  if (earlier) viewers_[viewer].view.acknowledge(*earlier);
}

bool Sender::take_mail(ViewerIndex viewer, Bytes message, Uplink& uplink) {
  View& view = viewers_[viewer].view;
  BitReader in(message);
  const std::uint64_t lead = in.read_varint();
  if (lead == kReceiptLead) {
    const Receipt receipt{in.read_varint(), in.read_varint()};
    return !in.failed() && Mailer::take_receipt(receipt, view, mailboxes_[viewer]);
  }
  Uplink::Event event{
      .kind = Uplink::Event::Kind::letter, .viewer = viewer, .peer = viewers_[viewer].sight.peer};
  if (lead != kNoPlaceLead && lead - kFirstPlaceLead < view.slots()) {
    const auto place = static_cast<Place>(lead - kFirstPlaceLead);
    if (view.is_present(place))
      event.seen = entities_.details[view.streams[stream_of(place)].entities[slot_of(place)]].id;
  }
  uplink.add(event, in.take_rest());
  return true;
}

void Sender::tick(const Batch& batch, Outlet& outlet, Tally* tally) {
  tally_ = tally;
  const double seconds = static_cast<double>(batch.tick - entities_.now) / ticks_per_second_;
  apply(batch);
  if (trainer_.tick(types_)) ++stats_.models_fitted;
  for (const std::unique_ptr<TypeState>& type : types_) {
    type->codebook.delta_cost.settle();
    type->codebook.absolute_cost.settle();
  }

  // Every client is planned before any is written, so that the cache knows what is worth sharing.
  cache_.begin_tick();
  mailer_.begin_tick(batch);
  sections_.clear();
  turns_.clear();
  entries_each_ = kEntriesPerTick / std::max<std::size_t>(std::exchange(joining_, 0), 1);
  entries_ = 0;
  // Whatever a client has is cold by now, and fetching it costs more than planning it.
  for (std::uint32_t index = first_viewer_; index < viewers_.size(); index += viewer_step_) {
    if (const ViewerIndex later{index + (2 * viewer_step_)}; viewers_.has(later))
      prefetch(&viewers_[later]);
    if (const ViewerIndex next{index + viewer_step_}; viewers_.has(next))
      viewers_[next].view.prefetch_to_plan(entities_.now);
    plan(ViewerIndex{index}, seconds, outlet);
  }
  cache_.prepare();
  write(outlet);
}

void Sender::apply(const Batch& batch) {
  const Tick previous = std::exchange(entities_.now, batch.tick);
  const std::int64_t steps = batch.tick - previous;
  entities_.committed = (steps < kWindow ? entities_.committed << steps : 0) | 1U;
  entities_.stirred.clear();
  reserve_for(entities_.stirred, entities_.most_stirred());
  parts_.begin_batch();
  interest_.begin_batch();
  for (const EntityIndex entity : batch.despawns) {
    types_[entities_.details[entity].type]->history.remove(entity);
    interest_.remove(entity);
    parts_.remove(entity);
  }
  for (const Spawn& spawn : batch.spawns) {
    entities_.add(spawn);
    types_[spawn.type]->history.add(spawn.entity);
    interest_.describe(spawn.entity, types_[spawn.type]->format.located());
  }
  for (const TraitsChange& change : batch.traits) {
    parts_.note_owner(change.entity, change.traits.owner);
    interest_.note_traits(change.entity, change.traits);
    entities_.set_traits(change.entity, change.traits);
    interest_.describe(change.entity,
                       types_[entities_.details[change.entity].type]->format.located());
  }
  for (std::size_t index = 0; index < types_.size(); ++index) {
    TypeState& type = *types_[static_cast<TypeIndex>(index)];
    const Rows& rows = batch.rows[static_cast<TypeIndex>(index)];
    type.history.advance(previous, rows);
    interest_.move(rows, type.format);
  }
  for (const PartChange& change : batch.parts) parts_.apply(change, batch);
  has_parts_ |= !batch.parts.empty();
  for (const ViewCommand& command : batch.commands) apply(command);
  interest_.end_batch();
}

void Sender::apply(const ViewCommand& command) {
  if (!viewers_.has(command.viewer)) return;
  Viewer& viewer = viewers_[command.viewer];
  // The client may have left, and another taken its place, while the game was deciding.
  if (viewer.sight.peer != command.peer) return;
  if (command.kind == ViewCommand::Kind::admit) viewer.admitted = true;
  if (command.kind == ViewCommand::Kind::set_budget)
    viewer.allowance.game_rate = command.bytes_per_second;
  interest_.apply(command, viewer.sight);
}

// Newcomers take up to half the allowance, so what is already in sight keeps moving during a join.
void Sender::admit_entities(Viewer& viewer) {
  const auto entry_bits = [&](TypeIndex type) {
    return types_[type]->codebook.absolute_cost.bits();
  };
  std::size_t queued_bits = 0;
  viewer.view.each_roused([&](StreamIndex /*index*/, const Stream& stream) {
    queued_bits += count_of(stream.unsent) * entry_bits(stream.type);
  });
  const std::size_t share = entries_ < kEntriesPerTick ? entries_each_ : 0;
  const std::size_t limit = entries_ + std::max(kMinEntriesEach, share);
  for (; entries_ < limit && queued_bits <= viewer.allowance.bits() / 2; ++entries_) {
    const std::optional<EntityIndex> entity = interest_.next_to_enter(viewer.sight, viewer.view);
    if (!entity) break;
    if (!viewer.view.enter(*entity, entities_)) {
      ++stats_.entries_refused;
      viewer.sight.awaits_slots = true;
    }
    queued_bits += entry_bits(entities_.details[*entity].type);
  }
  if (!viewer.sight.backlog.empty()) ++joining_;
}

bool Sender::must_scan_quiet_streams(Viewer& viewer) const {
  if (!interest_.may_hold_stirred(viewer.sight)) return false;
  const std::vector<EntityIndex>& stirred = entities_.stirred;
  if (stirred.size() == entities_.most_stirred() || !viewer.view.prefers_to_find(stirred.size()))
    return true;
  for (const EntityIndex entity : stirred) {
    const std::optional<Place> place = viewer.view.find(entity, entities_);
    if (place && viewer.view.streams[stream_of(*place)].quiet)
      viewer.view.rouse(stream_of(*place)).wake();
  }
  return false;
}

// A link with no rate is closing, and what is written for it does not leave.
Tally* Sender::tally_for(ViewerIndex index) const {
  return tally_ != nullptr && feedback_[index].link_rate != 0 ? tally_ : nullptr;
}

Mailer::Addressee Sender::addressee(ViewerIndex index) {
  Viewer& viewer = viewers_[index];
  return {index, viewer.admitted, viewer.view, viewer.sight, mailboxes_[index], tally_for(index)};
}

void Sender::plan_parts(ViewerIndex index, Outlet& outlet) {
  Viewer& viewer = viewers_[index];
  parts_.review(viewer.view, viewer.sight.peer);
  viewer.view.each_roused([&](StreamIndex each, const Stream& stream) {
    if (stream.open_parts() != 0) mailer_.settle_parts(addressee(index), each, outlet);
  });
}

void Sender::plan(ViewerIndex index, double seconds, Outlet& outlet) {
  Viewer& viewer = viewers_[index];
  if (!viewer.admitted) {
    if (mailer_.has_letters()) mailer_.send_letters(addressee(index), outlet);
    return;
  }
  Feedback& feedback = feedback_[index];
  if (feedback.acks) viewer.view.acknowledge(*std::exchange(feedback.acks, std::nullopt));
  viewer.allowance.refill(feedback.link_rate, seconds);
  if (interest_.update(viewer.sight, viewer.view)) ++stats_.sight_refreshes;
  viewer.view.give_up_before(entities_.now -
                             (int{kWindow} + (kMaxRoundTripSeconds * ticks_per_second_)));
  if (mailer_.has_letters()) mailer_.send_letters(addressee(index), outlet);
  if (!viewer.sight.backlog.empty()) admit_entities(viewer);
  if (has_parts_) plan_parts(index, outlet);

  const std::size_t first = sections_.size();
  plan_sections(viewer.view, entities_, types_, must_scan_quiet_streams(viewer), sections_);
  const bool thinned =
      thinner_.thin(sections_, first, viewer.view, viewer.sight, viewer.allowance.bits());
  if (thinned) ++stats_.thinned;
  if (first == sections_.size()) return;
  const Section* largest = &sections_[first];
  for (const Section& section : std::span(sections_).subspan(first)) {
    if (!section.parts_only())
      cache_.expect(viewer.view.streams[section.stream], section.basis, section.slots);
    if (count_of(section.slots) > count_of(largest->slots)) largest = &section;
  }
  turns_.push_back({.basis = largest->basis.key(),
                    .viewer = index,
                    .first = static_cast<std::uint32_t>(first),
                    .count = static_cast<std::uint32_t>(sections_.size() - first),
                    .thinned = thinned});
}

void Sender::write(Outlet& outlet) {
  // Clients that share a table follow each other, while it is in the cache.
  std::ranges::sort(turns_, {}, [](const Turn& turn) {
    return (std::uint64_t{turn.basis} << 32U) | static_cast<std::uint32_t>(turn.viewer);
  });
  for (std::size_t i = 0; i < turns_.size(); ++i) {
    if (i + 2 < turns_.size()) {
      prefetch(&viewers_[turns_[i + 2].viewer], sizeof(View) + sizeof(Allowance));
      prefetch(&sections_[turns_[i + 2].first], 4 * sizeof(Section));
    }
    if (i + 1 < turns_.size()) {
      viewers_[turns_[i + 1].viewer].view.prefetch_to_write();
      outlet.prefetch(turns_[i + 1].viewer);
    }
    const Turn& turn = turns_[i];
    Viewer& viewer = viewers_[turn.viewer];
    viewer.allowance.spend(writer_.write(std::span(sections_).subspan(turn.first, turn.count),
                                         turn.thinned, viewer.view, turn.viewer, outlet,
                                         tally_for(turn.viewer)));
  }
}

Outlook Sender::outlook_of(ViewerIndex viewer, std::size_t most) const {
  const Sight& sight = viewers_[viewer].sight;
  Outlook outlook{.eye = sight.eye, .radius = sight.radius};
  for (const Stream& stream : viewers_[viewer].view.streams) {
    outlook.held += count_of(stream.present);
    for (const std::size_t slot : EachSlot{stream.present}) {
      if (outlook.entities.size() == most) break;
      outlook.entities.push_back(entities_.details[stream.entities[slot]].id);
    }
  }
  return outlook;
}

SenderStats Sender::stats() const {
  SenderStats stats = stats_;
  stats.sent = writer_.totals();
  stats.records_encoded = cache_.encoded();
  return stats;
}

}  // namespace tickwire::replication
