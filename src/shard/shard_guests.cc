// A client's way into a room, from one to another, and out.
//
// A move has no need of an epoch in each datagram, because each direction has a barrier:
// 1. The old room sends no more, and the server waits until the client has acked all its messages.
// 2. The connection goes to the new shard, which sends an empty letter and then a new greeting.
// 3. The client refuses every datagram older than that, resets its world, and sends an empty
// letter.
// 4. The server drops the mail before that letter, and likewise refuses every older datagram.

#include <algorithm>
#include <bit>

#include "shard/lanes.h"
#include "shard/shard.h"

namespace tickwire::shard {
namespace {

using replication::MailLane;

Bytes greet(PeerId peer, const Listing& room, std::vector<std::byte>& buffer) {
  buffer.resize(detail::kMaxServerGreetingBytes);
  const detail::ServerGreeting greeting{
      .peer = static_cast<std::uint64_t>(peer),
      .tick_rate = room.options.tick_rate,
      .room = {room.name, room.options.details, room.options.wait_for_load}};
  return *encode(greeting, buffer);
}

}  // namespace

std::optional<CloseReason> Shard::objection_to(Bytes application) const {
  return detail::objection_to_greeting(application, hub().schema, fingerprint_);
}

std::string Shard::room_asked_in(Bytes application) const {
  return detail::room_in_greeting(application);
}

std::uint8_t Shard::home_of(const Admission& admission) {
  const std::shared_ptr<Listing> room = hub().directory.find(admission.room);
  return room == nullptr ? index_ : room->next_sender();
}

std::optional<CloseReason> Shard::make_place_for(const Admission& admission) {
  const auto refusal = [&](CloseCode code, absl::string_view text) {
    ++totals_.joins_refused;
    return CloseReason{code, std::string(text)};
  };
  if (stopping()) return refusal(CloseCode::shutting_down, hub().farewell());
  // One who comes back before the server has missed the old connection adds nobody.
  const bool returning = hub().guestbook.room_of(admission.user) == admission.room;
  if (hub().draining() && !returning) return refusal(CloseCode::shutting_down, hub().farewell());
  absl::StatusOr<Booking> booking = hub().directory.book(admission.room, returning);
  if (!booking.ok()) {
    return refusal(absl::IsNotFound(booking.status()) ? CloseCode::refused : CloseCode::server_full,
                   booking.status().message());
  }
  const Listing& room = booking->room();
  if (std::ranges::count(room.senders, index_) == 0) {
    return refusal(CloseCode::refused, "the room closed during the login; try again");
  }
  if (!returning && (hub().stations[index_].overloaded || hub().stations[room.shard].overloaded)) {
    return refusal(CloseCode::server_full, "the server is overloaded; try again later");
  }
  newcomer_ = std::make_shared<Papers>();
  newcomer_->booking = *std::move(booking);
  return std::nullopt;
}

Bytes Shard::welcome() {
  newcomer_peer_ = hub().guestbook.next_peer();
  return greet(newcomer_peer_, newcomer_->booking.room(), greeting_);
}

Shard::Guest& Shard::add_guest(Connection& connection, Channel channel,
                               std::shared_ptr<Papers> papers, PeerId peer) {
  channel.line().hidden_lanes = replication::kOwnLanes;
  papers->entry->settle(index_, &connection, papers->booking.room().name);
  Guest guest{.channel = std::move(channel), .papers = std::move(papers), .peer = peer};
  return guests_.emplace(&connection, std::move(guest)).first->second;
}

void Shard::seat(Connection& connection, Channel channel) {
  newcomer_->entry.emplace(hub().guestbook, newcomer_peer_, channel.user());
  Guest& guest = add_guest(connection, std::move(channel), std::move(newcomer_), newcomer_peer_);
  go_offstage(connection, guest, Guest::Step::loading);
  follow_entry(connection, guest);
}

void Shard::seat_traveller(Connection& connection, Channel channel, std::any luggage) {
  Guest& guest = add_guest(connection, std::move(channel),
                           std::any_cast<std::shared_ptr<Papers>>(std::move(luggage)),
                           hub().guestbook.next_peer());
  go_offstage(connection, guest, Guest::Step::resetting);
  for (const Bytes letter : {Bytes(), greet(guest.peer, guest.papers->booking.room(), greeting_)}) {
    connection.send_or_close(mail_lane(connection, MailLane::letters), letter).IgnoreError();
    if (observer_ != nullptr) observer_->tally.add_sent(letter.size());
  }
}

void Shard::go_offstage(Connection& connection, Guest& guest, Guest::Step step) {
  connection.user_index = kOffstage;
  guest.step = step;
  guest.deadline = socket().now() + guest.papers->booking.room().options.entry_timeout;
  offstage_.push_back(&connection);
}

void Shard::follow_entry(Connection& connection, Guest& guest) {
  Message mail;
  while (guest.step == Guest::Step::resetting &&
         connection.receive(mail_lane(connection, MailLane::letters), mail)) {
    if (!mail.bytes.empty()) continue;
    while (connection.receive(mail_lane(connection, MailLane::cards), mail)) {
    }
    connection.refuse_stragglers();
    guest.step = Guest::Step::loading;
  }
  const Listing& room = guest.papers->booking.room();
  // The only parcel that a client sends says that it has loaded.
  if (guest.step == Guest::Step::loading &&
      (!room.options.wait_for_load ||
       connection.receive(mail_lane(connection, MailLane::parcels), mail))) {
    guest.step = Guest::Step::waiting;
  }
  if (guest.step == Guest::Step::waiting) try_to_enter(connection, guest);
}

void Shard::try_to_enter(Connection& connection, Guest& guest) {
  const Listing& room = guest.papers->booking.room();
  // The letter that opens the room or its outpost here may be younger than the login.
  const auto opened = audience_of_.find(&room);
  if (room.closed || hub().stopping() || opened == audience_of_.end()) return;
  Audience::Stay stay = hub().guestbook.begin_stay(guest.channel.user(), room);
  if (stay == nullptr) return;
  std::erase(offstage_, &connection);
  guest.step = Guest::Step::seated;
  Audience& audience = *opened->second;
  const SeatNumber seat{audience.index(),
                        audience.join(connection, guest.peer, guest.channel, std::move(stay))};
  connection.user_index = std::bit_cast<std::size_t>(seat);
  audience.take_messages(seat.viewer);
}

void Shard::send_off(Connection& connection, Departure departure) {
  Guest& guest = guests_.at(&connection);
  const auto seat = std::bit_cast<SeatNumber>(connection.user_index);
  audiences_[seat.audience]->leave(seat.viewer, {CloseCode::moved, departure.admission.room});
  guest.papers->entry->settle(index_, nullptr, departure.admission.room);
  guest.papers->booking = std::move(departure.booking);
  guest.onward = std::move(departure.admission);
  go_offstage(connection, guest, Guest::Step::leaving);
}

void Shard::follow_offstage(Instant now) {
  // A move or an entry takes its guest off the list, so this goes backwards.
  for (std::size_t left = offstage_.size(); left > 0; --left) {
    Connection& connection = *offstage_[left - 1];
    Guest& guest = guests_.at(&connection);
    Listing& room = guest.papers->booking.room();
    if (room.closed) {
      connection.close({CloseCode::room_closed, "the room closed before the client had entered"});
    } else if (now >= guest.deadline) {
      connection.close({CloseCode::timed_out, guest.step == Guest::Step::leaving
                                                  ? "the client did not read its messages"
                                                  : "the client did not enter its room in time"},
                       {});
    } else if (guest.step == Guest::Step::waiting) {
      try_to_enter(connection, guest);
    } else if (guest.step == Guest::Step::leaving && !hub().stopping() &&
               connection.stats().queued_bytes == 0) {
      if (move_to(room.next_sender(), connection, std::move(guest.onward), guest.papers))
        ++totals_.moves;
      continue;
    }
    if (connection.phase() >= ConnectionPhase::closing) guest.deadline = kNever;
  }
}

const Channel& Shard::channel_of(const Connection& connection) const {
  return guests_.at(&connection).channel;
}

void Shard::unseat(Connection& connection) {
  const Guest guest = std::move(guests_.extract(&connection).mapped());
  if (guest.step != Guest::Step::seated) {
    std::erase(offstage_, &connection);
    return;
  }
  const auto seat = std::bit_cast<SeatNumber>(connection.user_index);
  audiences_[seat.audience]->leave(seat.viewer, *guest.channel.close_reason());
}

bool Shard::post_parcel(std::uint8_t shard, endpoint::Parcel parcel) {
  const bool datagram = std::holds_alternative<endpoint::ForeignDatagram>(parcel);
  auto letter = [owned = std::move(parcel)](Shard& to) mutable {
    to.take_parcel(std::move(owned));
  };
  if (datagram) return hub().mailbox(shard).offer(Mailbox::Kind::datagram, std::move(letter));
  hub().mailbox(shard).post(std::move(letter));
  return true;
}

bool Shard::on_state(Connection& connection, PacketNumber packet, Bytes payload) {
  if (connection.user_index >= kOffstage) return false;
  const auto seat = std::bit_cast<SeatNumber>(connection.user_index);
  return stopped() || audiences_[seat.audience]->take_input(seat.viewer, packet, payload);
}

void Shard::on_ack(Connection& connection, AckWindow window) {
  if (connection.user_index >= kOffstage) return;
  const auto seat = std::bit_cast<SeatNumber>(connection.user_index);
  audiences_[seat.audience]->take_ack(seat.viewer, window);
}

void Shard::on_readable(Connection& connection) {
  if (connection.user_index == kUnseated || stopped()) return;
  if (connection.user_index == kOffstage) return follow_entry(connection, guests_.at(&connection));
  const auto seat = std::bit_cast<SeatNumber>(connection.user_index);
  audiences_[seat.audience]->take_messages(seat.viewer);
}

}  // namespace tickwire::shard
