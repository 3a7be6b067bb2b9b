#include "shard/outpost.h"

#include <algorithm>

#include "shard/lanes.h"
#include "shard/shard.h"

namespace tickwire::shard {
namespace {

/// How often the game's copy of each client's address and figures is renewed.
constexpr std::size_t kFactsPerSecond = 2;

std::size_t share_of(const Listing& room, ShardIndex shard) {
  return static_cast<std::size_t>(std::ranges::find(room.senders, shard) - room.senders.begin());
}

}  // namespace

Outpost::Outpost(Shard& shard, const std::shared_ptr<Listing>& room)
    : OutpostParts{room, share_of(*room, shard.index())},
      Audience(shard, *room, share, gathered.uplink),
      fan_(*room->fan) {
  shard.add_errand(*this);
}

Outpost::~Outpost() { shard().remove_errand(*this); }

bool Outpost::backed_up() const {
  return Audience::backed_up() ||
         gathered.bytes.size() + (gathered.messages.size() * transport::kMessageCost) >
             kMaxUplinkBytes;
}

void Outpost::on_join(ViewerIndex viewer, Connection& connection, const Channel& channel,
                      Stay stay) {
  const auto relay = std::make_shared<Relay>();
  // The game's data goes to the game's thread, and no copy of it stays.
  relay->game.admission = std::exchange(channel.admission(), Admission{.user = channel.user()});
  relay->sender = {.connection = &connection, .viewer = viewer};
  relays_.reach(viewer) = relay;
  channels_.reach(viewer) = channel;
  gathered.joined.emplace_back(relay, std::move(stay));
  tell_facts(relay);
  urgent_ = true;
}

void Outpost::on_leave(ViewerIndex viewer, const CloseReason& reason) {
  const std::shared_ptr<Relay> relay = std::move(relays_[viewer]);
  const Channel channel = *std::exchange(channels_[viewer], std::nullopt);
  // On a move, what the game has not asked for yet goes on to the next room.
  const std::size_t lanes = shard().hub().options.transport.lanes.size();
  while (reason.code != CloseCode::moved && channel.try_receive(message_)) {
    if (static_cast<std::size_t>(message_.lane) < lanes) pass_on_message(relay);
  }
  tell_facts(relay);
  relay->sender.connection = nullptr;
  gathered.left.emplace_back(relay, reason);
}

bool Outpost::on_messages(ViewerIndex viewer, PeerId /*peer*/) {
  const std::shared_ptr<Relay>& relay = relays_[viewer];
  for (std::uint32_t left = relay->sender.wanted_lanes; left != 0; left &= left - 1) {
    const auto lane = static_cast<LaneId>(std::countr_zero(left));
    while (relay->sender.connection->receive(lane, message_)) pass_on_message(relay);
  }
  urgent_ |= shard().answers_on_arrival();
  return false;
}

void Outpost::pass_on_message(const std::shared_ptr<Relay>& relay) {
  gathered.messages.push_back(
      {relay, message_.lane, {gathered.bytes.size(), message_.bytes.size()}});
  gathered.bytes.insert(gathered.bytes.end(), message_.bytes.begin(), message_.bytes.end());
}

void Outpost::tell_facts(const std::shared_ptr<Relay>& relay) {
  const Connection& connection = *relay->sender.connection;
  gathered.facts.emplace_back(relay, Relay::Facts{connection.path().remote, connection.stats()});
}

void Outpost::take_in() {
  if (finished_) return;
  Conveyor<Orders>& orders = fan_.branches[share].orders;
  while (Orders* const next = orders.peek()) {
    obey(*next);
    next->clear();
    orders.pop();
  }
  send_batches();
  if (!blocked_.empty()) reopen_lanes();
  resume_reading();
}

void Outpost::obey(Orders& orders) {
  using Kind = Orders::Order::Kind;
  for (const auto& [kind, lane, relay, what] : orders.orders) {
    // These two follow a batch, whose calls must reach the clients first.
    if (kind == Kind::depart || kind == Kind::close) send_batches();
    if (kind == Kind::close) close_all(orders.reasons[what.offset]);
    if (relay == nullptr || relay->sender.connection == nullptr) continue;
    Connection& connection = *relay->sender.connection;
    if (kind == Kind::send) {
      send_message(relay, lane, Bytes(orders.bytes).subspan(what.offset, what.size));
    } else if (kind == Kind::want) {
      relay->sender.wanted_lanes |= bit_of(lane);
      take_messages(relay->sender.viewer);
    } else if (kind == Kind::abort) {
      connection.close(orders.reasons[what.offset], {});
    } else {
      shard().send_off(connection, std::move(orders.departures[what.offset]));
    }
  }
}

void Outpost::send_message(const std::shared_ptr<Relay>& relay, LaneId lane, Bytes message) {
  Connection& connection = *relay->sender.connection;
  // The game has been told that it was queued. A failure closes the connection, which it will hear.
  connection.send_or_close(lane, message).IgnoreError();
  if (!connection.can_send(lane, message.size()) && relay->full_lanes.fetch_or(bit_of(lane)) == 0) {
    blocked_.push_back(relay);
  }
  relay->on_the_way[static_cast<std::size_t>(lane)] -= cost_of(message);
}

void Outpost::reopen_lanes() {
  std::erase_if(blocked_, [](const std::shared_ptr<Relay>& relay) {
    if (relay->sender.connection == nullptr) return true;
    for (std::uint32_t left = relay->full_lanes; left != 0; left &= left - 1) {
      const auto lane = static_cast<LaneId>(std::countr_zero(left));
      if (relay->sender.connection->can_send(lane, 0)) relay->full_lanes &= ~bit_of(lane);
    }
    return relay->full_lanes == 0;
  });
}

void Outpost::send_batches() {
  // Only those that wait now, or a game that keeps ahead would keep this shard from receiving.
  for (std::size_t left = fan_.batches.unread(share); left > 0; --left) {
    const Fan::Published& published = *fan_.batches.peek(share);
    try {
      if (!closed()) send_state(published.batch);
    } catch (...) {
      shard().scheduler().report(
          current_exception_status("sending for room " + quote(listing->name)));
      close_all({CloseCode::room_closed, "the room failed"});
      shard().hub().close(listing, "the room failed");
    }
    const auto rate = static_cast<std::size_t>(listing->options.tick_rate);
    gather_at_ =
        published.next_due - (Duration(std::chrono::seconds(1)) / listing->options.tick_rate / 8);
    fan_.batches.pop(share);
    shard().end_frame();
    for (std::size_t due = ((relays_.size() * kFactsPerSecond) + rate - 1) / rate; due > 0; --due) {
      const auto viewer = static_cast<ViewerIndex>(next_facts_++ % relays_.size());
      if (relays_[viewer] != nullptr) tell_facts(relays_[viewer]);
    }
  }
}

void Outpost::send_out() {
  if (finished_) return;
  gathered.last = closed() && clients() == 0;
  Conveyor<Report>& reports = fan_.branches[share].reports;
  Report* const slot = gathered.empty() ? nullptr : reports.claim();
  if (slot == nullptr) return;
  finished_ = gathered.last;
  if (finished_) fan_.batches.retire(share);
  std::swap(*slot, gathered);
  reports.publish();
  if (std::exchange(urgent_, false)) shard().hub().mailbox(listing->shard).bell.ring();
}

Instant Outpost::due() const {
  const Instant now = shard().scheduler().now();
  if (!gathered.empty()) return now + Fan::kRetry;
  return clients() > 0 && gather_at_ > now ? gather_at_ : kNever;
}

}  // namespace tickwire::shard
