#include "shard/fan_out.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstring>

#include "endpoint/line.h"
#include "shard/fan.h"
#include "shard/lanes.h"
#include "shard/shard.h"

namespace tickwire::shard {
namespace {

using Order = Orders::Order;

constexpr std::size_t kMostKeptBytes = std::size_t{128} << 10U;

/// The game's side of one sender.
struct Spoke {
  void add_message(const std::shared_ptr<Relay>& relay, LaneId lane, Bytes message) {
    // A broadcast is copied once.
    if (!std::ranges::equal(message, Bytes(gathered.bytes).subspan(last.offset, last.size))) {
      last = {gathered.bytes.size(), message.size()};
      gathered.bytes.insert(gathered.bytes.end(), message.begin(), message.end());
    }
    gathered.orders.push_back({Order::Kind::send, lane, relay, last});
  }

  void add_reason(Order::Kind kind, std::shared_ptr<Relay> relay, CloseReason reason) {
    gathered.orders.push_back({kind, {}, std::move(relay), {gathered.reasons.size(), 1}});
    gathered.reasons.push_back(std::move(reason));
  }

  /// Returns whether anything went.
  bool publish() {
    if (gone) gathered.clear();
    Orders* const slot = gathered.orders.empty() ? nullptr : branch->orders.claim();
    if (slot != nullptr) {
      std::swap(*slot, gathered);
      branch->orders.publish();
    }
    if (gathered.orders.empty()) last = {};
    return slot != nullptr;
  }

  Fan::Branch* branch = nullptr;
  Bell* bell = nullptr;
  Orders gathered;
  replication::Extent last;
  /// Notified each turn, for the sends that wait.
  Signal* turned = nullptr;
  bool gone = false;
};

/// A line whose connection is on another thread. A task that waits to send keeps its own copy.
class RelayEnd {
 public:
  RelayEnd(const ListenerOptions& options, Spoke& spoke, std::shared_ptr<Relay> relay)
      : options_(&options), spoke_(&spoke), relay_(std::move(relay)) {}

  [[nodiscard]] Relay::GameSide& known() const { return relay_->game; }
  [[nodiscard]] Signal& turned() const { return *spoke_->turned; }

  absl::Status send(LaneId lane, const Payload& message, bool heed_pressure) const {
    if (known().reason) return transport::closed_for(*known().reason);
    if (absl::Status status = check_message(*options_, lane, message); !status.ok()) return status;
    const auto index = static_cast<std::size_t>(lane);
    // In this order, since the sender marks a lane full before it counts a message as arrived.
    const std::size_t on_the_way = relay_->on_the_way[index];
    const bool full = (relay_->full_lanes & bit_of(lane)) != 0 ||
                      on_the_way >= options_->connection.lane_backlog_bytes;
    if (heed_pressure && full && options_->lanes[index].delivery != Delivery::latest) {
      return absl::ResourceExhaustedError(
          absl::StrCat("lane ", index, " is full; wait until it is writable"));
    }
    return pass_on(lane, message.bytes()) ? absl::OkStatus() : known().reason->to_status();
  }

  /// False if the connection has ended, or ends now because too much is on its way.
  [[nodiscard]] bool pass_on(LaneId lane, Bytes message) const {
    auto& on_the_way = relay_->on_the_way[static_cast<std::size_t>(lane)];
    if (on_the_way + cost_of(message) > options_->connection.max_queued_bytes) {
      abort(too_far_behind());
    }
    if (known().reason) return false;
    on_the_way += cost_of(message);
    spoke_->add_message(relay_, lane, message);
    return true;
  }

  void want(LaneId lane) const {
    spoke_->gathered.orders.push_back({Order::Kind::want, lane, relay_});
  }

  void abort(CloseReason reason) const {
    if (known().reason) return;
    known().reason = reason;
    spoke_->add_reason(Order::Kind::abort, relay_, std::move(reason));
  }

  void depart(Departure departure, const CloseReason& reason) const {
    known().reason = reason;
    Orders& orders = spoke_->gathered;
    orders.orders.push_back({Order::Kind::depart, {}, relay_, {orders.departures.size(), 1}});
    orders.departures.push_back(std::move(departure));
  }

 private:
  const ListenerOptions* options_;
  Spoke* spoke_;
  std::shared_ptr<Relay> relay_;
};

Task<absl::Status> relay_when_able(RelayEnd end, LaneId lane, Payload message, Duration timeout) {
  absl::Status result;
  auto settled = [&] {
    result = end.send(lane, message, true);
    return !absl::IsResourceExhausted(result) || end.known().reason.has_value();
  };
  const absl::Status waited = co_await endpoint::await_condition(end.turned(), settled, timeout);
  co_return waited.ok() ? result : waited;
}

class RemoteLine final : public RoomLine {
 public:
  RemoteLine(const ListenerOptions& options, Spoke& spoke, std::shared_ptr<Relay> relay)
      : end_(options, spoke, std::move(relay)), lanes_(options.lanes.size()) {}

  Task<absl::Status> send(LaneId lane, Payload&& message, Duration timeout) override {
    return relay_when_able(end_, lane, std::move(message), timeout);
  }
  absl::Status try_send(LaneId lane, const Payload& message) override {
    return end_.send(lane, message, true);
  }
  absl::Status send_or_close(LaneId lane, const Payload& message) override {
    return end_.send(lane, message, false);
  }
  bool post_bulletin(Bytes bulletin) override {
    const std::size_t all_lanes = lanes_ + replication::kOwnLanes;
    return end_.pass_on(detail::lane_of(replication::MailLane::bulletins, all_lanes), bulletin);
  }

  bool try_receive(LaneId lane, Message& message) override {
    const auto index = static_cast<std::size_t>(lane);
    if (index >= lanes_ || aborted_) return false;
    if ((wanted_lanes_ & bit_of(lane)) == 0) end_.want(lane);
    wanted_lanes_ |= bit_of(lane);
    if (index >= end_.known().inboxes.size()) return false;
    Relay::GameSide::Inbox& inbox = end_.known().inboxes[index];
    if (inbox.bytes.empty()) return false;
    std::size_t size = 0;
    std::memcpy(&size, &inbox.bytes[inbox.next], sizeof size);
    const Bytes bytes = Bytes(inbox.bytes).subspan(inbox.next + sizeof size, size);
    message.lane = lane;
    message.bytes.assign(bytes.begin(), bytes.end());
    inbox.next += sizeof size + size;
    if (inbox.next == inbox.bytes.size()) {
      // Or each client could come to keep the memory of a burst.
      if (inbox.bytes.size() > kMostKeptBytes) inbox = {};
      inbox.bytes.clear();
      inbox.next = 0;
    }
    return true;
  }

  void abort(CloseReason reason) override {
    if (moved()) return;
    aborted_ = true;
    end_.abort(std::move(reason));
  }

  Admission& admission() override { return end_.known().admission; }
  [[nodiscard]] Address address() const override { return end_.known().facts.address; }
  [[nodiscard]] ConnectionStats stats() const override { return end_.known().facts.stats; }
  [[nodiscard]] const std::optional<CloseReason>& close_reason() const override {
    return end_.known().reason;
  }

 private:
  void set_out(Departure departure) override { end_.depart(std::move(departure), *moved()); }

  RelayEnd end_;
  std::size_t lanes_;
  std::uint32_t wanted_lanes_ = 0;
  bool aborted_ = false;
};

class FanOut final : public Gallery, private Errand {
 public:
  FanOut(Shard& shard, LiveRoom& room) : shard_(shard), room_(room), fan_(*room.listing().fan) {
    for (const ShardIndex sender : room.listing().senders) {
      spokes_.push_back({.branch = &fan_.branches[spokes_.size()],
                         .bell = &shard.hub().mailbox(sender).bell,
                         .turned = &turned_});
    }
    shard.add_errand(*this);
  }
  ~FanOut() override { shard_.remove_errand(*this); }

  [[nodiscard]] std::size_t vacancies() const override { return fan_.batches.vacancies(); }

  void show(const replication::Batch& batch, Instant next_due) override {
    // The frame's messages go first, so that they can share its datagrams.
    for (Spoke& spoke : spokes_) spoke.publish();
    Fan::Published& slot = *fan_.batches.claim();
    slot.batch = batch;
    slot.next_due = next_due;
    fan_.batches.publish();
    for (const Spoke& spoke : spokes_) spoke.bell->ring();
  }

  void close(const CloseReason& reason) override {
    for (Spoke& spoke : spokes_) spoke.add_reason(Order::Kind::close, nullptr, reason);
  }
  [[nodiscard]] bool emptied() const override { return std::ranges::all_of(spokes_, &Spoke::gone); }

 private:
  void take_in() override {
    // The senders hold back their clients while a game that waits leaves their reports unread.
    constexpr std::size_t kMostUnread = std::size_t{1} << 20U;
    const replication::Uplink& uplink = room_.authority().uplink;
    // Each message comes with an event, so with no event left the game has read them all.
    if (uplink.events.empty()) in_inboxes_ = 0;
    for (Spoke& spoke : spokes_) {
      while (Report* const report = spoke.branch->reports.peek()) {
        if (uplink.events.size() + uplink.bytes.size() + in_inboxes_ > kMostUnread) break;
        read(*report, spoke);
        report->clear();
        spoke.branch->reports.pop();
      }
    }
    turned_.notify_all();
  }

  void read(Report& report, Spoke& spoke) {
    detail::Authority& authority = room_.authority();
    for (auto& [relay, stay] : report.joined) {
      auto line = std::make_unique<RemoteLine>(shard_.hub().options.transport, spoke, relay);
      line->stay = std::move(stay);
      authority.joining_lines.push_back(std::move(line));
      room_.stir();
    }
    for (const auto& [relay, lane, what] : report.messages) {
      in_inboxes_ += what.size + transport::kMessageCost;
      auto& inboxes = relay->game.inboxes;
      inboxes.resize(std::max(inboxes.size(), static_cast<std::size_t>(lane) + 1));
      std::vector<std::byte>& inbox = inboxes[static_cast<std::size_t>(lane)].bytes;
      for (const Bytes piece : {Bytes(std::as_bytes(std::span(&what.size, 1))),
                                Bytes(report.bytes).subspan(what.offset, what.size)}) {
        inbox.insert(inbox.end(), piece.begin(), piece.end());
      }
    }
    for (const auto& [relay, facts] : report.facts) relay->game.facts = facts;
    for (auto& [relay, reason] : report.left) {
      if (!relay->game.reason) relay->game.reason = std::move(reason);
    }
    for (const replication::Uplink::Event& event : report.uplink.events) {
      if (event.kind == replication::Uplink::Event::Kind::messages && shard_.answers_on_arrival() &&
          authority.deliver_messages(event.viewer, event.peer)) {
        continue;
      }
      authority.uplink.add(event, Bytes(report.uplink.bytes).subspan(event.offset, event.size));
    }
    spoke.gone = report.last;
  }

  void send_out() override {
    for (Spoke& spoke : spokes_) {
      if (spoke.publish()) spoke.bell->ring();
    }
  }

  [[nodiscard]] Instant due() const override {
    const auto waits = [](const Spoke& spoke) { return !spoke.gathered.orders.empty(); };
    return std::ranges::any_of(spokes_, waits) ? shard_.scheduler().now() + Fan::kRetry : kNever;
  }

  Shard& shard_;
  LiveRoom& room_;
  Fan& fan_;
  Signal turned_;
  std::vector<Spoke> spokes_;
  /// The cost of the messages that have come since the game last read them.
  std::size_t in_inboxes_ = 0;
};

}  // namespace

std::unique_ptr<Gallery> make_fan_out(Shard& shard, LiveRoom& room) {
  return std::make_unique<FanOut>(shard, room);
}

}  // namespace tickwire::shard
