#include "transport/session.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <utility>

#include "transport/validate.h"

namespace tickwire {

void Connection::prefetch() const {
  static_cast<const transport::Session*>(this)->prefetch_for_sending();
}

namespace transport {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr Duration kKeepAlive = seconds(1);
constexpr Duration kProbeInterval = milliseconds(200);
constexpr Duration kTimerHorizon = milliseconds(250);
constexpr Duration kHalfOpenLifetime = seconds(5);
constexpr int kMaxFarewells = 10;
/// Keys are never renewed, so their use is bounded.
constexpr std::uint64_t kMaxPackets = std::uint64_t{1} << 32U;
/// Room for the lengths, the limits and the lane table that come with a hello or a welcome.
constexpr std::size_t kLoginFieldBytes = 64;

/// Rounds a deadline that can wait up to a multiple of 67 ms, so that many share one wake-up.
Instant relaxed(Instant deadline) {
  return Instant(Duration(deadline.time_since_epoch().count() | ((1 << 26) - 1)));
}

}  // namespace

Session::Session(Host& host, Slot slot, const Path& path)
    : host_(&host),
      path_(path),
      side_(host.side),
      slot_(slot),
      congestion_(host.options.max_send_rate),
      multiplexer_(host.store, 1 + host.lanes) {
  ++host_->sessions;
  // A window of 1 lets exactly one message start.
  constexpr LaneLimits kHello{kMaxHelloBytes + kLoginFieldBytes, 1};
  constexpr LaneLimits kWelcome{kMaxWelcomeBytes + kLoginFieldBytes, 1};
  constexpr std::array kLogin{Lane{Delivery::ordered, UINT8_MAX}};
  const bool server = side_ == Side::server;
  multiplexer_.add(kLogin, server ? kWelcome : kHello, server ? kHello : kWelcome);
}

Session::~Session() {
  if (host_ != nullptr) --host_->sessions;
}

void Session::start(Suite suite, const TrafficKeys& keys, ConnectionId id, Instant now) {
  const bool server = side_ == Side::server;
  aead_ = Aead::best(suite);
  aead_->expand(server ? keys.downstream : keys.upstream, send_key_);
  aead_->expand(server ? keys.upstream : keys.downstream, receive_key_);
  id_ = id;
  last_sent_at_ = last_heard_at_ = now;
  stage_ = server ? Stage::keying : Stage::login;
  stage_ends_at_ = now + (server ? kHalfOpenLifetime : host_->login_timeout);
  reschedule(now);
}

void Session::send_login(Bytes message) {
  multiplexer_.channels()[kLoginLane].outbox.push(message);
  wake_for_lane(kLoginLane);
}

void Session::open(std::span<const Lane> lanes, LaneLimits upstream) {
  constexpr LaneLimits kDownstream{kMaxMessageBytes, kDownstreamWindowBytes};
  const bool server = side_ == Side::server;
  multiplexer_.add(lanes, server ? kDownstream : upstream, server ? upstream : kDownstream);
  lanes_ = lanes;
  stage_ = Stage::open;
  stage_ends_at_ = kNever;
}

void Session::wake_by(Instant deadline) {
  if (deadline == kAtOnce) return set_hurried(true);
  if (deadline >= wake_at_) return;
  wake_at_ = deadline;
  if (side_ == Side::server) host_->timers.set(slot_, deadline);
}

void Session::set_hurried(bool hurried) {
  if (std::exchange(hurried_, hurried) == hurried || side_ == Side::client) return;
  hurried ? host_->hurried.add(slot_) : host_->hurried.remove(slot_);
}

void Session::set_timer(Instant deadline, Instant now) {
  set_hurried(false);
  // A timer that is still far off stays where it is: it may well be put off again before then.
  const bool stays =
      deadline == wake_at_ || (deadline > wake_at_ && wake_at_ > now + kTimerHorizon);
  if (side_ == Side::server) {
    if (stays) return;
    host_->timers.set(slot_, deadline);
  }
  wake_at_ = deadline;
}

void Session::stop_waking() {
  set_hurried(false);
  wake_at_ = kNever;
  if (side_ == Side::server) host_->timers.set(slot_, kNever);
}

void Session::wake_for_lane(std::size_t channel) {
  multiplexer_.activate(channel);
  lanes_busy_ = true;
  wake_by(kAtOnce);
}

void Session::reschedule(Instant now) {
  const Instant deadline = next_deadline();
  // Work that is due goes to the next `poll` even if that is given the same time.
  deadline <= now ? set_hurried(true) : set_timer(deadline, now);
}

Duration Session::keep_alive() const {
  return std::min(kKeepAlive, host_->options.silence_timeout / 4);
}

Instant Session::keep_alive_at() const {
  // The server waits longer, so its ack of the client's ping serves and the two do not cross.
  return last_sent_at_ + (side_ == Side::server ? keep_alive() * 5 / 4 : keep_alive());
}

Instant Session::next_deadline() {
  if (stage_ == Stage::done) return side_ == Side::server ? kAtOnce : kNever;
  if (stage_ == Stage::keying || stage_ == Stage::farewell) return stage_ends_at_;

  Instant deadline = std::min(ack_due_at_, relaxed(keep_alive_at()));
  deadline = std::min(deadline, silence_ == Silence::none
                                    ? relaxed(last_heard_at_ + (keep_alive() * 3 / 2))
                                    : next_probe_at_);
  if (stage_ != Stage::open) deadline = std::min(deadline, stage_ends_at_);
  if (offering_id_) deadline = std::min(deadline, reissue_.offer_at);
  if (stage_ == Stage::draining &&
      (stage_ends_at_ == kNever || multiplexer_.queued().held() == 0)) {
    return kAtOnce;
  }
  lanes_busy_ = lanes_busy_ && multiplexer_.busy();
  if (!lanes_busy_) return deadline;
  if (writable_again()) return kAtOnce;
  if (!multiplexer_.is_drained() && multiplexer_.has_output(congestion_.window())) {
    deadline = std::min(deadline, congestion_.release_time());
  }
  return std::min(deadline, multiplexer_.loss_deadline(congestion_));
}

void Session::prefetch_for_service() const {
  tickwire::prefetch(this, bytes_before_keys());
  send_key_.prefetch();
}

void Session::prefetch_outbound_lane() const {
  multiplexer_.prefetch_outbox(last_outbound_lane_);
  congestion_.prefetch_next_record();
  tickwire::prefetch(user_memory, 1);
}

std::size_t Session::bytes_before_keys() const {
  return static_cast<std::size_t>(reinterpret_cast<const std::byte*>(&send_key_) -
                                  reinterpret_cast<const std::byte*>(this));
}

void Session::service(Instant now, DatagramSink& sink) {
  multiplexer_.prefetch_active();
  if (stage_ == Stage::keying && now >= stage_ends_at_) close({CloseCode::timed_out}, {});
  if (stage_ == Stage::login && now >= stage_ends_at_) {
    close({CloseCode::timed_out, absl::StrFormat("the login was not decided within %g s",
                                                 to_seconds(host_->login_timeout))},
          {});
  }
  if (congestion_.last_sent() >= kMaxPackets) {
    close({CloseCode::closed, "the connection has used its keys up; connect again"}, seconds(2));
  }
  if (stage_ == Stage::login || stage_ == Stage::open ||
      (stage_ == Stage::draining && drain_ > Duration{})) {
    watch_silence(now, sink);
  }
  send_due(now, sink);
  while (const std::optional<LaneId> lane = writable_again()) {
    multiplexer_.channels()[channel_of(*lane)].refused.reset();
    host_->events.on_writable(*this, *lane);
  }
  advance_close(now, sink);
  // Strictly later, so that one busy session cannot keep a `poll` going.
  set_timer(std::max(next_deadline(), now + Duration(1)), now);
}

void Session::watch_silence(Instant now, DatagramSink& sink) {
  const Duration silent_for = now - last_heard_at_;
  const ConnectionOptions& options = host_->options;
  if (silent_for >= options.silence_timeout + options.resume_grace) {
    close(
        {CloseCode::timed_out, absl::StrFormat("nothing came from %s for %.1f s",
                                               side_ == Side::server ? "the client" : "the server",
                                               to_seconds(silent_for))},
        {});
    return;
  }
  if (silence_ == Silence::none && silent_for >= keep_alive() * 3 / 2) {
    silence_ = Silence::probing;
    congestion_.set_silent(true);
  }
  if ((silence_ != Silence::none && now >= next_probe_at_) || now >= keep_alive_at()) {
    next_probe_at_ = now + std::min(kProbeInterval, keep_alive());
    send_ack(true, now, sink);
  }
  if (silence_ == Silence::probing && stage_ == Stage::open &&
      silent_for >= options.silence_timeout) {
    silence_ = Silence::suspended;
    host_->events.on_suspended(*this);
  }
}

void Session::close(CloseReason reason, Duration drain) {
  if (stage_ > Stage::draining) return;
  if (stage_ != Stage::draining) {
    reason_ = std::move(reason);
    reason_.by_peer = false;
    drain_ = stage_ == Stage::open ? kLongestOption : Duration{};
  }
  drain_ = std::clamp(drain, Duration{}, drain_);
  // Without keys on both sides there is nobody to tell.
  if (stage_ == Stage::keying) aead_ = nullptr;
  stage_ = Stage::draining;
  stage_ends_at_ = kNever;
  wake_by(kAtOnce);
}

void Session::fail(const char* fault) { close({CloseCode::protocol_error, fault}, {}); }

void Session::advance_close(Instant now, DatagramSink& sink) {
  if (stage_ == Stage::draining) {
    stage_ends_at_ = drain_ends_at_ = std::min(drain_ends_at_, now + drain_);
    if (now < stage_ends_at_ && multiplexer_.queued().held() > 0) return;
    stage_ = aead_ == nullptr ? Stage::done : Stage::farewell;
    stage_ends_at_ = now;
    host_->on_ended(*this, reason_);
  }
  if (stage_ != Stage::farewell || now < stage_ends_at_) return;
  send_close(now, sink);
  stage_ends_at_ = now + std::min<Duration>(congestion_.probe_delay(), milliseconds(300));
  if (++farewells_ == kMaxFarewells) stage_ = Stage::done;
}

ConnectionPhase Session::phase() const {
  if (stage_ < Stage::open) return ConnectionPhase::connecting;
  if (stage_ == Stage::draining) return ConnectionPhase::closing;
  if (stage_ > Stage::draining) return ConnectionPhase::closed;
  return silence_ == Silence::suspended ? ConnectionPhase::suspended : ConnectionPhase::open;
}

ConnectionStats Session::stats() const {
  ConnectionStats stats = rare_;
  stats.round_trip = congestion_.round_trip();
  stats.jitter = congestion_.jitter();
  stats.loss = congestion_.loss();
  stats.send_rate = static_cast<std::size_t>(congestion_.rate());
  stats.queued_bytes = multiplexer_.queued().held();
  stats.unread_bytes = multiplexer_.unread().held();
  stats.datagrams_sent = congestion_.last_sent();
  stats.bytes_sent = congestion_.bytes_sent();
  stats.datagrams_received = datagrams_received_;
  stats.bytes_received = bytes_received_;
  stats.fragments_resent = multiplexer_.fragments_resent();
  stats.messages_dropped = multiplexer_.unread().dropped;
  stats.messages_superseded = multiplexer_.queued().superseded + multiplexer_.unread().superseded;
  return stats;
}

}  // namespace transport
}  // namespace tickwire
