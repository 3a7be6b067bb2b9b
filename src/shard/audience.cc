#include "shard/audience.h"

#include <absl/strings/str_cat.h>

#include "base/probes.h"
#include "shard/lanes.h"
#include "shard/shard.h"
#include "world/input_format.h"

namespace tickwire::shard {

using replication::MailLane;
using replication::ViewerIndex;
using Event = replication::Uplink::Event;

static_assert(replication::kMaxPayloadBytes <= kMaxStateBytes);

Audience::Audience(Shard& shard, const Listing& listing, std::size_t share,
                   replication::Uplink& uplink)
    : shard_(shard),
      listing_(listing),
      scheduler_(shard.scheduler()),
      sink_(shard.socket()),
      uplink_(uplink),
      index_(shard.enlist(listing, *this)),
      sender_(shard.hub().schema, listing.options.tick_rate) {
  sender_.take_share(share, listing.senders.size());
}

Audience::~Audience() { shard_.discharge(listing_); }

ViewerIndex Audience::join(Connection& connection, PeerId peer, const Channel& channel, Stay stay) {
  const ViewerIndex viewer = sender_.connect(peer, connection.state_budget());
  seats_.reach(viewer) = {.connection = &connection, .peer = peer};
  ++clients_;
  TICKWIRE_PROBE(join, listing_.name.c_str(), static_cast<std::uint64_t>(peer));
  on_join(viewer, connection, channel, std::move(stay));
  uplink_.events.push_back({.kind = Event::Kind::join, .viewer = viewer, .peer = peer});
  return viewer;
}

void Audience::leave(ViewerIndex viewer, const CloseReason& reason) {
  TICKWIRE_PROBE(leave, listing_.name.c_str(), static_cast<std::uint64_t>(seats_[viewer].peer));
  on_leave(viewer, reason);
  // The first is for its last words, of which the game may not have heard.
  for (const Event::Kind kind : {Event::Kind::messages, Event::Kind::leave}) {
    uplink_.events.push_back({.kind = kind, .viewer = viewer, .peer = seats_[viewer].peer});
  }
  seats_[viewer] = {};
  sender_.disconnect(viewer);
  --clients_;
}

bool Audience::backed_up() const {
  return uplink_.bytes.size() + (uplink_.events.size() * sizeof(Event)) > kMaxUplinkBytes;
}

bool Audience::take_input(ViewerIndex viewer, PacketNumber packet, Bytes payload) {
  Seat& seat = seats_[viewer];
  if (packet < seat.next_input) return true;
  seat.next_input = packet;
  if (payload.size() > detail::kMaxInputDatagramBytes || Audience::backed_up()) {
    ++shard_.totals().inputs_refused;
    return payload.size() > detail::kMaxInputDatagramBytes;
  }
  uplink_.add({.kind = Event::Kind::input, .viewer = viewer, .peer = seat.peer}, payload);
  return true;
}

void Audience::take_ack(ViewerIndex viewer, AckWindow acks) {
  sender_.acknowledge(viewer, acks);
  sender_.set_link_rate(viewer, seats_[viewer].connection->state_budget());
}

void Audience::take_messages(ViewerIndex viewer) {
  if (backed_up()) {
    reading_stopped_ = true;
    return;
  }
  read_mail(viewer);
  const PeerId peer = seats_[viewer].peer;
  if (on_messages(viewer, peer)) return;
  uplink_.events.push_back({.kind = Event::Kind::messages, .viewer = viewer, .peer = peer});
}

void Audience::resume_reading() {
  if (!reading_stopped_ || backed_up()) return;
  reading_stopped_ = false;
  for (std::uint32_t index = 0; index < seats_.size(); ++index) {
    const Connection* const connection = seats_[ViewerIndex{index}].connection;
    if (connection != nullptr && connection->stats().unread_bytes > 0) {
      take_messages(ViewerIndex{index});
    }
  }
}

void Audience::read_mail(ViewerIndex viewer) {
  Connection& connection = *seats_[viewer].connection;
  for (const MailLane lane : replication::kMailLanes) {
    while (connection.receive(mail_lane(connection, lane), mail_)) {
      if (sender_.take_mail(viewer, mail_.bytes, uplink_)) continue;
      return connection.close({CloseCode::protocol_error, "the client's mail is malformed"}, {});
    }
  }
  if (connection.receive(mail_lane(connection, MailLane::bulletins), mail_)) {
    connection.close({CloseCode::protocol_error, "only a server sends bulletins"}, {});
  }
}

std::optional<replication::Outlook> Audience::outlook_of(PeerId peer, std::size_t most) const {
  const auto seat = std::ranges::find(seats_, peer, &Seat::peer);
  if (seat == seats_.end() || seat->connection == nullptr) return std::nullopt;
  return sender_.outlook_of(static_cast<ViewerIndex>(seat - seats_.begin()), most);
}

void Audience::sample_links(Observer& observer) {
  const auto rate = static_cast<std::size_t>(listing_.options.tick_rate);
  std::size_t next = link_samples_ / rate;
  for (link_samples_ += seats_.size(); next < link_samples_ / rate; ++next) {
    const Connection* const connection =
        seats_[static_cast<ViewerIndex>(next % seats_.size())].connection;
    if (connection != nullptr) observer.note_link(connection->stats());
  }
}

void Audience::send_state(const replication::Batch& batch) {
  const Zone zone(detail::kSendZone);
  Observer* const observer = shard_.observer();
  sender_.tick(batch, *this, observer != nullptr ? &observer->tally : nullptr);
  drop_idle_turns();
  if (observer != nullptr) {
    observer->tally.pace(scheduler_.now());
    sample_links(*observer);
  }
  const replication::SenderStats now = sender_.stats();
  ServerStats& totals = shard_.totals();
  totals.records_sent += now.sent.records - counted_.sent.records;
  totals.absolute_records_sent += now.sent.absolute_records - counted_.sent.absolute_records;
  totals.records_encoded += now.records_encoded - counted_.records_encoded;
  totals.models_fitted += now.models_fitted - counted_.models_fitted;
  totals.thinned_frames += now.thinned - counted_.thinned;
  totals.entries_refused += now.entries_refused - counted_.entries_refused;
  if (counted_.entries_refused == 0 && now.entries_refused != 0) {
    report(absl::StrCat("a client holds the limit of ", replication::kMaxStreams,
                        " streams of 64 entities, and gets no more: give it a viewpoint"));
  }
  counted_ = now;
}

void Audience::close_all(const CloseReason& reason) {
  closed_ = true;
  // A closing connection takes no more messages.
  shard_.hub().guestbook.deliver(shard_.index());
  for (const Seat& seat : seats_) {
    if (seat.connection != nullptr) seat.connection->close(reason);
  }
}

PacketNumber Audience::send(ViewerIndex viewer, Bytes payload, bool last) {
  Connection& connection = *seats_[viewer].connection;
  const PacketNumber packet = connection.send_state(payload, scheduler_.now(), sink_,
                                                    last ? Piggyback::allowed : Piggyback::nothing);
  if (last) sender_.set_link_rate(viewer, connection.state_budget());
  return packet;
}

void Audience::mail(ViewerIndex viewer, MailLane lane, Bytes message) {
  Connection& connection = *seats_[viewer].connection;
  const absl::Status status = connection.send_or_close(mail_lane(connection, lane), message);
  // Later mail would build on what is missing.
  if (absl::IsInvalidArgument(status)) {
    connection.close({CloseCode::overflow, std::string(status.message())}, {});
    report(absl::StrCat("a client was closed, since ",
                        lane == MailLane::parcels ? "the values of one entity"
                                                  : "a call and the entities that it names",
                        " cannot be sent together: ", status.message()));
  }
}

// Parcels keep to half of the shard's total, so that a crowd which needs one large value takes
// turns, and is not closed for it. A few slow readers cannot hold up the small ones of the others.
bool Audience::has_room(ViewerIndex viewer, std::size_t bytes) {
  const ListenerStats all = shard_.transport_stats();
  const std::size_t half = shard_.hub().options.transport.max_total_queued_bytes / 2;
  Seat& seat = seats_[viewer];
  // A value of more than the half goes when little else waits.
  const bool fits = all.queued_bytes + bytes <= half || all.queued_bytes <= half / 8;
  if (fits && shard_.parcel_turns().first() == seat.turn) {
    seat.turn.reset();
    return true;
  }
  if (seat.connection->stats().queued_bytes + bytes <= half / all.connections) return true;
  if (seat.turn == nullptr) seat.turn = shard_.parcel_turns().join();
  any_turns_ = seat.turn->asked = true;
  return false;
}

void Audience::drop_idle_turns() {
  if (!std::exchange(any_turns_, false)) return;
  for (Seat& seat : seats_) {
    if (seat.turn != nullptr && !std::exchange(seat.turn->asked, false)) seat.turn.reset();
    any_turns_ |= seat.turn != nullptr;
  }
}

void Audience::report(const std::string& fault) const {
  shard_.scheduler().report(
      absl::ResourceExhaustedError(absl::StrCat("room ", quote(listing_.name), ": ", fault)));
}

void Audience::prefetch(ViewerIndex viewer) { seats_[viewer].connection->prefetch(); }

}  // namespace tickwire::shard
