#include <algorithm>
#include <string>

#include "transport/session.h"

namespace tickwire::transport {
namespace {

using std::chrono::milliseconds;

/// A server's acks of state cost downstream bytes and are seldom awaited, so they are batched.
constexpr Duration kLazyAckRides = milliseconds(250);
constexpr Duration kLazyAckDue = milliseconds(500);
/// An ack covers 65 packets. Sending one this often puts each packet in several.
constexpr int kMaxUnacked = 24;
/// A steady flow of acks is what congestion control measures with.
constexpr int kMaxUnackedPrompt = 4;
constexpr Duration kChallengeInterval = milliseconds(50);
constexpr Duration kCandidateLifetime = milliseconds(1000);

/// A game acts on the other codes as its own server's word, so a client must not choose them.
bool is_for_clients(CloseCode code) {
  return code == CloseCode::timed_out || code == CloseCode::overflow ||
         code == CloseCode::protocol_error;
}

}  // namespace

void Session::prefetch_for_receiving() const {
  tickwire::prefetch(this, bytes_before_keys());
  receive_key_.prefetch();
}

void Session::prefetch_inbound_lane() const {
  congestion_.prefetch_history();
  tickwire::prefetch(user_memory, 1);
  if (last_inbound_lane_ != kLoginLane) multiplexer_.prefetch_inbox(last_inbound_lane_);
  if (lanes_busy_) multiplexer_.prefetch_active();
}

void Session::on_datagram(const Path& from, Bytes datagram, Instant now, DatagramSink& sink) {
  if (aead_ == nullptr || stage_ == Stage::done) return;
  if (!datagram_limit_.allows(1, host_->datagram_rate, now)) {
    ++rare_.datagrams_rate_limited;
    ++host_->datagrams_rate_limited;
    return;
  }
  congestion_.prefetch_history();
  const std::size_t header = side_ == Side::server ? kUpstreamHeaderBytes : kDownstreamHeaderBytes;
  const auto first_word = Reader(datagram).get<std::uint32_t>();
  std::array<std::byte, kMaxDatagramBytes> plaintext;
  Arrival arrival{expand_packet_number(first_word >> 8U, seen_.newest())};
  if (datagram.size() < header + kTagBytes || datagram.size() > kMaxDatagramBytes ||
      !seen_.lacks(arrival.packet) ||
      !aead_->open(receive_key_, arrival.packet, datagram.first(header), datagram.subspan(header),
                   plaintext.data())) {
    ++rare_.datagrams_rejected;
    ++host_->datagrams_rejected;
    return;
  }
  // Only genuine datagrams are charged, or a forger could spend a client's allowance.
  datagram_limit_.spend(1);
  seen_.add(arrival.packet);
  ++datagrams_received_;
  bytes_received_ += datagram.size();
  last_heard_at_ = now;
  host_->note_read(now);
  if (stage_ == Stage::keying || silence_ != Silence::none) on_contact(now);
  if (offering_id_) on_id_used(Reader(datagram.subspan(sizeof first_word)).get<ConnectionId>());

  Reader in(Bytes(plaintext).first(datagram.size() - header - kTagBytes));
  if (static_cast<Kind>(first_word) == Kind::state) {
    on_state(in.rest(), arrival);
  } else {
    while (!in.empty()) {
      if (read_frame(in, arrival, now, sink) && in.ok()) continue;
      fail("a packet held a frame that is malformed or over a limit");
      return;
    }
  }
  if (stage_ > Stage::draining) return;
  if (arrival.packet == seen_.newest() && from != path_) challenge(from, now, sink);
  if (arrival.ack) owe_ack(arrival, now, sink);
  if (arrival.touched_lanes) reschedule(now);
  if (arrival.readable) host_->events.on_readable(*this);
}

void Session::on_contact(Instant now) {
  if (stage_ == Stage::keying) {
    stage_ = Stage::login;
    stage_ends_at_ = now + host_->login_timeout;
  }
  const bool resumed = silence_ == Silence::suspended && stage_ == Stage::open;
  silence_ = Silence::none;
  congestion_.set_silent(false);
  reschedule(now);
  if (!resumed) return;
  ++rare_.resumes;
  host_->events.on_resumed(*this);
}

void Session::challenge(const Path& from, Instant now, DatagramSink& sink) {
  if (candidate_ && now < candidate_->challenged_at + kChallengeInterval) return;
  if (!candidate_ || candidate_->path != from ||
      now > candidate_->challenged_at + kCandidateLifetime) {
    candidate_ = {from, host_->random.number(kTokenBytes)};
  }
  candidate_->challenged_at = now;
  send_token(FrameType::challenge, candidate_->token, from, now, sink);
}

void Session::on_answer(std::uint64_t token) {
  // Answers to earlier challenges may still be on their way, so a wrong one changes nothing.
  if (!candidate_ || token != candidate_->token) return;
  // A new port alone is a NAT's doing, on the same route.
  if (candidate_->path.remote.ip != path_.remote.ip) congestion_.reset();
  path_ = candidate_->path;
  ++rare_.address_changes;
  candidate_.reset();
}

bool Session::read_frame(Reader& in, Arrival& arrival, Instant now, DatagramSink& sink) {
  const auto type = in.get<std::uint8_t>();
  const std::size_t ack_length = type - static_cast<std::size_t>(FrameType::ack);
  if (ack_length <= sizeof(AckWindow::earlier)) {
    const Ack ack = read_ack(in, ack_length, congestion_.last_sent());
    // Each ack costs a pass over what is in flight, and 195 would fit.
    return in.ok() && !std::exchange(arrival.held_ack, true) && on_ack_frame(ack, arrival, now);
  }
  if (type < static_cast<std::uint8_t>(FrameType::credit)) {
    return on_control_frame(static_cast<FrameType>(type), in, arrival, now, sink);
  }

  const std::size_t lane = type & 0x1fU;
  const auto family = static_cast<FrameType>(type & 0xe0U);
  const bool known = lane < multiplexer_.channels().size();
  if (!known && !lanes_.empty()) return false;
  // Messages can overtake the welcome that describes their lanes. Left unacked, they come again.
  if (!known) arrival.ack = false;
  if (family == FrameType::credit) {
    const auto limit = in.get<std::uint64_t>();
    if (known) multiplexer_.channels()[lane].outbox.on_credit(limit);
    arrival.urgency = Urgency::promptly;
    arrival.touched_lanes = true;
    return true;
  }
  if (family != FrameType::message && family != FrameType::fragment) return false;
  const std::optional<Fragment> fragment = read_fragment(in, family == FrameType::message);
  return fragment && (!known || on_fragment(lane, *fragment, arrival));
}

bool Session::on_control_frame(FrameType type, Reader& in, Arrival& arrival, Instant now,
                               DatagramSink& sink) {
  switch (type) {
    case FrameType::state:
      on_state(in.rest(), arrival);
      return true;
    case FrameType::ping:
      arrival.urgency = Urgency::promptly;
      return true;
    case FrameType::close: {
      const auto code = in.get<CloseCode>();
      if (in.ok()) on_close_frame(code, in.rest(), now, sink);
      return true;
    }
    case FrameType::challenge: {
      const auto token = in.get<std::uint64_t>(kTokenBytes);
      if (side_ != Side::client || !in.ok() || !in.empty()) return false;
      send_token(FrameType::answer, token, path_, now, sink);
      return true;
    }
    case FrameType::answer:
      on_answer(in.get<std::uint64_t>(kTokenBytes));
      return side_ == Side::server;
    case FrameType::new_id: {
      const auto id = in.get<ConnectionId>();
      if (side_ != Side::client || !in.ok()) return false;
      on_new_id(id, arrival.packet);
      arrival.urgency = Urgency::promptly;
      return true;
    }
    default:
      return false;
  }
}

bool Session::on_ack_frame(const Ack& ack, Arrival& arrival, Instant now) {
  const std::uint64_t newest = number(ack.window.newest);
  if (newest == 0 || newest > congestion_.last_sent()) return false;
  // A server puts its acks off, so their spacing tells a client nothing.
  const bool prompt = side_ == Side::server;
  congestion_.on_ack(ack, prompt ? std::optional(host_->unread_for) : std::nullopt, now);
  if (lanes_busy_) {
    multiplexer_.on_ack(ack.window, congestion_, now);
    arrival.touched_lanes = true;
  }
  if (stage_ == Stage::open) host_->events.on_ack(*this, ack.window);
  return true;
}

bool Session::on_fragment(std::size_t lane, const Fragment& fragment, Arrival& arrival) {
  Multiplexer::Channel& channel = multiplexer_.channels()[lane];
  const bool resent_if_lost = channel.lane.delivery != Delivery::unreliable;
  arrival.urgency = std::max(arrival.urgency, resent_if_lost ? Urgency::promptly : Urgency::lazily);
  if (lane == kLoginLane) {
    if (logged_in_ || stage_ != Stage::login) return true;
    if (fragment.sequence != 0 || !channel.inbox.accept(fragment)) return false;
    if (!channel.inbox.readable()) return true;
    Buffer message;
    channel.inbox.read(message);
    channel.inbox.grant();  // The lane is spent: its credit is never sent.
    logged_in_ = true;
    host_->on_login(*this, message);
    return true;
  }

  last_inbound_lane_ = static_cast<std::uint8_t>(lane);
  const std::size_t unread = multiplexer_.unread().held();
  if (host_->store.unread > host_->max_total_unread &&
      unread > host_->max_total_unread / host_->sessions) {
    close({CloseCode::overflow, "the server has no room beyond this client's " +
                                    std::to_string(unread) + " unread bytes"},
          {});
  }
  // A close that does not linger takes no more messages, and must not claim to have.
  if (stage_ > Stage::draining || (stage_ == Stage::draining && drain_ == Duration{})) {
    arrival.ack = false;
    return true;
  }
  const std::uint64_t dropped = multiplexer_.unread().dropped;
  if (!channel.inbox.accept(fragment)) return false;
  host_->messages_dropped += multiplexer_.unread().dropped - dropped;
  arrival.readable |= channel.inbox.readable();
  return true;
}

void Session::on_state(Bytes payload, Arrival& arrival) {
  arrival.urgency = std::max(arrival.urgency, Urgency::lazily);
  // State that is taken is always acked, so none is offered from a packet that cannot be.
  arrival.ack = arrival.ack && stage_ == Stage::open &&
                host_->events.on_state(*this, PacketNumber{arrival.packet}, payload);
}

void Session::on_close_frame(CloseCode code, Bytes text, Instant now, DatagramSink& sink) {
  const Stage stage = stage_;
  stage_ = Stage::done;
  reschedule(now);
  if (stage == Stage::farewell) return;
  if (stage != Stage::draining) {
    if (side_ == Side::server && !is_for_clients(code)) code = CloseCode::closed;
    const std::size_t size = std::min(text.size(), kMaxCloseTextBytes);
    // A game takes this one to mean that the client is still on the server.
    if (code == CloseCode::moved) code = CloseCode::closed;
    reason_ = {code, std::string(as_text(Bytes(text).first(size))), true};
  }
  send_close(now, sink);
  host_->on_ended(*this, reason_);
}

void Session::owe_ack(const Arrival& arrival, Instant now, DatagramSink& sink) {
  if (arrival.packet > taken_.newest()) newest_taken_at_ = now;
  taken_.add(arrival.packet);
  unacked_ = static_cast<std::uint8_t>(std::min(unacked_ + 1, kMaxUnacked));
  // Even a bare ack is acked when that needs no datagram, so that its sender can measure the path.
  ack_rides_at_ = std::min(ack_rides_at_, side_ == Side::client ? kAtOnce : now + kLazyAckRides);
  if (arrival.urgency == Urgency::never) return;

  const bool prompt = arrival.urgency == Urgency::promptly;
  if (prompt) ++unacked_prompt_;
  if (unacked_ == kMaxUnacked || unacked_prompt_ == kMaxUnackedPrompt) {
    send_ack(false, now, sink);
    return;
  }
  if (prompt || side_ == Side::client) {
    ack_rides_at_ = kAtOnce;
    ack_due_at_ = std::min(ack_due_at_, now + kMaxAckDelay);
  } else if (ack_due_at_ == kNever) {
    ack_due_at_ = now + kLazyAckDue;
  } else if (unacked_ >= kMaxUnacked * 2 / 3) {
    ack_rides_at_ = kAtOnce;
  }
  if (ack_due_at_ < wake_at_) wake_by(ack_due_at_);
}

}  // namespace tickwire::transport
