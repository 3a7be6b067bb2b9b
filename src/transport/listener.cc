#include "transport/listener.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_format.h>

#include <cassert>
#include <string>
#include <utility>

#include "transport/former_ids.h"
#include "transport/gate.h"
#include "transport/login_format.h"
#include "transport/session.h"
#include "transport/validate.h"

namespace tickwire {
namespace transport {
namespace {

/// Twice as long as a client can go without hearing of its new id, and at most a few megabytes.
FormerIds former_ids_for(const ListenerOptions& options) {
  return {2 * (options.connection.silence_timeout + options.connection.resume_grace),
          std::max<std::size_t>(16 * options.max_clients, std::size_t{1} << 16U)};
}

std::optional<ConnectionId> id_in(Bytes datagram) {
  if (datagram.size() < kUpstreamOverheadBytes || !is_sealed(datagram)) return std::nullopt;
  return Reader(datagram.subspan(kShardByteOffset)).get<ConnectionId>();
}

struct MovingSession final : MovingConnection {
  std::unique_ptr<Session> session;
};

class SessionTable final : public Listener, private Host {
 public:
  SessionTable(const PrivateKey& key, ListenerOptions settings, const SecretSeed& seed,
               ListenerEvents& handler)
      : Host(Side::server, settings.connection, seed, handler),
        key_(key),
        public_key_(key.public_key()),
        options_(std::move(settings)),
        events_(handler),
        gate_(options_, random.key(), stats_),
        former_ids_(former_ids_for(options_)) {
    login_timeout = options_.login_timeout;
    lanes = options_.lanes.size();
    max_total_queued = options_.max_total_queued_bytes;
    max_total_unread = options_.max_total_unread_bytes;
    datagram_rate = Rate::or_unlimited(static_cast<double>(options_.max_datagrams_per_second), 1);
  }

  void receive(const Path& path, Bytes datagram, Instant now, DatagramSink& sink) override {
    if (const std::optional<ConnectionId> id = id_in(datagram)) {
      Session* session = find(*id);
      if (session == nullptr) session = follow(*id, path, datagram, now);
      if (session != nullptr) session->on_datagram(path, datagram, now, sink);
    } else if (const auto initiation = Initiation::parse(datagram); initiation && !shut_down_) {
      gate_.on_initiation(path, *initiation, now, sink);
    } else {
      ++stats_.strays;
    }
  }

  void prefetch(Bytes datagram) const override {
    const std::optional<ConnectionId> id = id_in(datagram);
    const Session* const session = id ? find(*id) : nullptr;
    if (session == nullptr) return;
    session->prefetch_for_receiving();
    const Session* const before = routes_[std::exchange(prefetched_, slot_in(*id))].session.get();
    if (before != nullptr) before->prefetch_inbound_lane();
  }

  void send_early(Instant now, DatagramSink& sink) override { early = {&sink, now}; }

  void poll(Instant now, DatagramSink& sink) override {
    for (std::size_t done = 0; done < options_.handshakes_per_poll; ++done) {
      const std::optional<Gate::Applicant> applicant = gate_.take(now);
      if (!applicant) break;
      if (shut_down_ || !exchange_keys(*applicant, now, sink)) gate_.leave(applicant->place);
    }
    early = {};
    for (Slot slot = 0; !hurried.empty() || timers.next() <= now;) {
      const bool hurry = !hurried.empty();
      slot = hurry ? hurried.first_from(slot) : timers.first();
      const Slot next = hurry ? hurried.first_from(slot + 1) : timers.runner_up();
      if (next != slot && routes_[next].session) routes_[next].session->prefetch_for_service();
      Session& session = *routes_[slot].session;
      session.service(now, sink);
      if (!session.is_done()) continue;
      session.stop_waking();
      free_slot(slot);
    }
  }

  [[nodiscard]] Instant next_deadline() const override {
    return std::min(hurried.empty() ? timers.next() : kAtOnce, gate_.next_deadline());
  }

  absl::Status accept(Connection& connection, Bytes welcome, std::string_view user) override;
  std::unique_ptr<MovingConnection> release(Connection& connection, std::uint8_t shard,
                                            Instant now) override;
  Connection& adopt(std::unique_ptr<MovingConnection> moving, Instant now,
                    std::string_view user) override;

  void shut_down(const CloseReason& reason, Duration drain) override {
    shut_down_ = reason;
    for (const Route& route : routes_) {
      if (route.session) route.session->close(reason, drain);
    }
  }

  [[nodiscard]] ListenerStats stats() const override {
    ListenerStats stats = stats_;
    stats.pending = gate_.pending();
    stats.connections = sessions;
    stats.queued_bytes = store.queued;
    stats.unread_bytes = store.unread;
    stats.datagrams_rejected = datagrams_rejected;
    stats.datagrams_rate_limited = datagrams_rate_limited;
    stats.messages_dropped = messages_dropped;
    stats.sent = sent;
    stats.sent.handshakes += stats_.sent.handshakes;
    return stats;
  }

 private:
  /// All that a datagram needs to find its session, four to a cache line.
  struct Route {
    ConnectionId id{};
    std::unique_ptr<Session> session;
  };
  struct Login {
    /// Held until the client is accepted.
    std::optional<Gate::Place> place;
    /// The application has heard of the connection.
    bool announced = false;
    /// It counts towards `max_clients`.
    bool seated = false;
    std::string user;
  };

  static Slot slot_in(ConnectionId id) {
    return static_cast<Slot>((static_cast<std::uint64_t>(id) >> 8U) % kMaxSlots);
  }
  [[nodiscard]] Session* find(ConnectionId id) const {
    const Slot slot = slot_in(id);
    return slot < routes_.size() && routes_[slot].id == id ? routes_[slot].session.get() : nullptr;
  }
  /// For an id that is in no route: finds the session that had it, or disposes of the datagram.
  Session* follow(ConnectionId id, const Path& path, Bytes datagram, Instant now);
  void redirect(const Session& session, ConnectionId successor, Instant now);

  /// Takes a free slot, and makes an id for it.
  ConnectionId claim_slot();
  void free_slot(Slot slot);

  bool exchange_keys(const Gate::Applicant& applicant, Instant now, DatagramSink& sink);
  void replace(std::string_view user);
  void seat(Slot slot, std::string_view user);
  void vacate(Login& login);
  void on_sending(Slot slot) override;
  void on_login(Session& session, Bytes message) override;
  void on_ended(Session& session, const CloseReason& reason) override;

  PrivateKey key_;
  PublicKey public_key_;
  ListenerOptions options_;
  ListenerEvents& events_;
  ListenerStats stats_;
  Gate gate_;
  FormerIds former_ids_;
  std::vector<Route> routes_;
  std::vector<Login> logins_;
  /// For each slot, the one that was given a message after it, the last time.
  std::vector<Slot> followers_;
  Slot last_sender_ = 0;
  mutable Slot prefetched_ = 0;
  std::vector<Slot> free_slots_;
  absl::flat_hash_map<std::string, Slot> users_;
  std::optional<CloseReason> shut_down_;
};

Session* SessionTable::follow(ConnectionId id, const Path& path, Bytes datagram, Instant now) {
  id = former_ids_.successor(id, now).value_or(id);
  if (Session* const session = find(id)) return session;
  const bool foreign = shard_of(id) != options_.shard && datagram.size() <= kMaxDatagramBytes;
  ++(foreign && events_.on_foreign(shard_of(id), path, datagram) ? stats_.forwarded
                                                                 : stats_.strays);
  return nullptr;
}

void SessionTable::redirect(const Session& session, ConnectionId successor, Instant now) {
  for (const ConnectionId id : session.ids_in_use()) {
    if (!former_ids_.add(id, successor, now)) ++stats_.ids_forgotten;
  }
}

ConnectionId SessionTable::claim_slot() {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<Slot>(routes_.size()));
    routes_.emplace_back();
    logins_.emplace_back();
    followers_.emplace_back();
  }
  const Slot slot = free_slots_.back();
  free_slots_.pop_back();
  return ConnectionId{options_.shard | (std::uint64_t{slot} << 8U) | (random.number(4) << 32U)};
}

void SessionTable::free_slot(Slot slot) {
  routes_[slot] = {};
  free_slots_.push_back(slot);
}

bool SessionTable::exchange_keys(const Gate::Applicant& applicant, Instant now,
                                 DatagramSink& sink) {
  ++stats_.key_exchanges;
  const Initiation& initiation = applicant.initiation;
  Noise noise(initiation.suite, initiation.prologue(), public_key_.bytes);
  if (!noise.read_first(key_.secret_bytes(), initiation.message, {})) {
    ++stats_.handshakes_failed;
    stats_.sent.handshakes += kHintBytes;
    send_hint(Hint::wrong_key, initiation.echo(), {}, applicant.path, sink);
    return false;
  }
  const ConnectionId id = claim_slot();
  const Slot slot = slot_in(id);
  std::array<std::byte, sizeof id> payload{};
  Writer(payload).put(id);

  Response response{};
  Writer out(response);
  out.put(Kind::response);
  out.put(initiation.echo());
  if (!noise.write_second(PrivateKey(random.key()).secret_bytes(), payload, out)) {
    free_slot(slot);
    return false;
  }
  gate_.respond(applicant, response, sink);

  logins_[slot] = {applicant.place};
  routes_[slot] = {id, std::make_unique<Session>(static_cast<Host&>(*this), slot, applicant.path)};
  routes_[slot].session->start(initiation.suite, noise.split(), id, now);
  return true;
}

// Games go through their clients in the same order each tick, so the next ones can be loaded now.
void SessionTable::on_sending(Slot slot) {
  if (slot == last_sender_) return;
  followers_[std::exchange(last_sender_, slot)] = slot;
  const Slot next = followers_[slot];
  if (const auto& later = routes_[followers_[next]].session) later->prefetch_for_service();
  if (const auto& sooner = routes_[next].session) sooner->prefetch_outbound_lane();
}

void SessionTable::on_login(Session& session, Bytes message) {
  const std::optional<Hello> hello = read_hello(message);
  if (!hello) return session.close({CloseCode::protocol_error, "the hello is malformed"}, {});
  logins_[session.slot()].announced = true;
  events_.on_hello(session, *hello);
}

absl::Status SessionTable::accept(Connection& connection, Bytes welcome, std::string_view user) {
  auto& session = static_cast<Session&>(connection);
  if (session.phase() != ConnectionPhase::connecting) {
    return absl::FailedPreconditionError("the connection was already accepted or closed");
  }
  const auto refuse = [&](const CloseReason& reason) {
    session.close(reason, {});
    return reason.to_status();
  };
  if (welcome.size() > kMaxWelcomeBytes) {
    return refuse({CloseCode::refused,
                   absl::StrFormat("the server's welcome has %d bytes, and the limit is %d",
                                   welcome.size(), kMaxWelcomeBytes)});
  }
  replace(user);
  if (stats_.clients >= options_.max_clients) {
    return refuse({CloseCode::server_full,
                   absl::StrFormat("all %d places are taken; try again later", stats_.clients)});
  }

  seat(session.slot(), user);

  const LaneLimits upstream{
      static_cast<std::uint32_t>(options_.max_client_message_bytes),
      static_cast<std::uint32_t>(options_.max_unread_bytes / options_.lanes.size())};
  session.open(options_.lanes, upstream);
  session.send_login(write_welcome({upstream, options_.lanes, welcome}));
  return absl::OkStatus();
}

std::unique_ptr<MovingConnection> SessionTable::release(Connection& connection, std::uint8_t shard,
                                                        Instant now) {
  auto& session = static_cast<Session&>(connection);
  const Slot slot = session.slot();
  assert(session.phase() < ConnectionPhase::closing && "a connection that is closing cannot move");
  // The new id is not known here, and its shard is all that counts.
  redirect(session, ConnectionId{shard}, now);
  vacate(logins_[slot]);
  session.leave_host();
  auto moving = std::make_unique<MovingSession>();
  moving->session = std::move(routes_[slot].session);
  free_slot(slot);
  return moving;
}

Connection& SessionTable::adopt(std::unique_ptr<MovingConnection> moving, Instant now,
                                std::string_view user) {
  const ConnectionId id = claim_slot();
  const Slot slot = slot_in(id);
  routes_[slot] = {id, std::move(static_cast<MovingSession&>(*moving).session)};
  logins_[slot] = {.announced = true};
  Session& session = *routes_[slot].session;
  redirect(session, id, now);
  session.join_host(*this, slot, id, options_.lanes);
  if (session.phase() != ConnectionPhase::connecting) {
    replace(user);
    seat(slot, user);
  }
  if (shut_down_) session.close(*shut_down_, {});
  return session;
}

void SessionTable::replace(std::string_view user) {
  const auto earlier = users_.find(std::string(user));
  if (earlier == users_.end()) return;
  routes_[earlier->second].session->close({CloseCode::replaced}, {});
  vacate(logins_[earlier->second]);
}

void SessionTable::seat(Slot slot, std::string_view user) {
  Login& login = logins_[slot];
  vacate(login);
  login.seated = true;
  ++stats_.clients;
  login.user = user;
  if (!user.empty()) users_[login.user] = slot;
}

void SessionTable::vacate(Login& login) {
  if (login.place) gate_.leave(*login.place);
  if (login.seated) --stats_.clients;
  users_.erase(login.user);
  login = {.announced = login.announced};
}

void SessionTable::on_ended(Session& session, const CloseReason& reason) {
  Login& login = logins_[session.slot()];
  if (!reason.by_peer) {
    if (reason.code == CloseCode::timed_out && login.place) ++stats_.logins_timed_out;
    if (reason.code == CloseCode::server_full) ++stats_.refused_as_full;
    if (reason.code == CloseCode::overflow) ++stats_.overflows;
  }
  vacate(login);
  if (login.announced) events_.on_closed(session, reason);
}

}  // namespace
}  // namespace transport

absl::StatusOr<std::unique_ptr<Listener>> Listener::create(const PrivateKey& key,
                                                           ListenerOptions options,
                                                           const SecretSeed& seed,
                                                           ListenerEvents& events) {
  if (absl::Status status = transport::validate(options); !status.ok()) return status;
  return std::unique_ptr<Listener>(
      std::make_unique<transport::SessionTable>(key, std::move(options), seed, events));
}

}  // namespace tickwire
