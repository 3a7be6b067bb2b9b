#include "endpoint/serving.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "io/open_socket.h"
#include "io/resolve.h"

namespace tickwire {

Task<AdmissionHook::Verdict> AdmissionHook::ready(Verdict verdict) { co_return verdict; }

namespace endpoint {
namespace {

/// How long a stopping server repeats its reason to clients that do not answer.
constexpr Duration kFarewell = std::chrono::milliseconds(300);

absl::StatusOr<std::string> public_address_of(const ListenOptions& options, const Address& bound) {
  const std::string& text = options.public_address;
  if (text.empty()) return bound.to_string();
  if (!names_a_host(text)) {
    const absl::StatusOr<Address> address = Address::parse(text);
    if (!address.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the public address is faulty: ", address.status().message()));
    }
    if (absl::Status status = check_key_suits(options.key.public_key(), *address); !status.ok()) {
      return status;
    }
  }
  return text.ends_with(":0") ? absl::StrCat(text.substr(0, text.size() - 1), bound.port) : text;
}

// A client is likely to log its refusal, and a hook's error may well quote what it was given.
std::string without_credential(const absl::Status& refusal, const std::string& credential) {
  constexpr std::size_t kShortestSecret = 4;
  if (credential.size() < kShortestSecret) return std::string(refusal.message());
  return absl::StrReplaceAll(refusal.message(), {{credential, "[credential]"}});
}

}  // namespace

absl::StatusOr<std::unique_ptr<Socket>> open_listening_socket(const ListenOptions& options) {
  auto sockets = open_listening_sockets(options, 1);
  if (!sockets.ok()) return sockets.status();
  return std::move(sockets->front());
}

absl::StatusOr<std::vector<std::unique_ptr<Socket>>> open_listening_sockets(
    const ListenOptions& options, std::size_t shards) {
  const absl::StatusOr<Address> address = resolve(options.listen);
  if (!address.ok()) return address.status();
  if (absl::Status status = check_key_suits(options.key.public_key(), *address); !status.ok()) {
    return status;
  }
  auto sockets =
      open_socket_group({.listen = *address, .backend = options.backend}, shards, kShardByteOffset);
  if (!sockets.ok()) return sockets;
  std::uint64_t seed = options.link_seed;
  for (std::unique_ptr<Socket>& socket : *sockets) {
    auto linked = with_link(std::move(socket), options.link, seed++);
    if (!linked.ok()) return linked.status();
    socket = *std::move(linked);
  }
  return sockets;
}

Serving::Serving(Socket& socket, const ListenOptions& options)
    : Loop(socket, nullptr, options.reporter, options.latency), hook_(options.admit) {}

absl::Status Serving::start_listening(const ListenOptions& options, Roster* roster) {
  roster_ = roster;
  shard_ = options.transport.shard;
  auto address = public_address_of(options, reactor().socket().local_address());
  if (!address.ok()) return address.status();
  auto listener = Listener::create(options.key, options.transport, SecretSeed::generate(), *this);
  if (!listener.ok()) return listener.status();
  listener_ = *std::move(listener);
  public_address_ = *std::move(address);
  return absl::OkStatus();
}

void Serving::stop_listening(const CloseReason& reason, Duration drain) {
  drain = std::clamp<Duration>(drain, {}, std::chrono::hours(24));
  give_up_at_ = std::min(give_up_at_, reactor().socket().now() + drain + kFarewell);
  set_latency(Latency::on_arrival);
  listener_->shut_down(reason, drain);
}

bool Serving::all_told() const {
  return stopped() &&
         (listener_->stats().connections == 0 || reactor().socket().now() >= give_up_at_);
}

void Serving::take_in(Instant now) {
  Socket& socket = reactor().socket();
  // Each datagram waits for two more, while its connection is loaded into the cache.
  struct Held {
    Path path;
    std::size_t size;
    std::array<std::byte, kMaxDatagramBytes> bytes;
  };
  std::array<Held, 2> held;  // NOLINT(cppcoreguidelines-pro-type-member-init): bytes are many.
  std::size_t count = 0;
  const auto hand_over = [&](const Held& each) {
    listener_->receive(each.path, Bytes(each.bytes).first(each.size), now, socket);
  };
  socket.receive([&](const Path& path, MutableBytes bytes) {
    // The library's sockets drop these, but one of the caller's may not. The listener refuses it.
    if (bytes.size() > kMaxDatagramBytes) return listener_->receive(path, bytes, now, socket);
    listener_->prefetch(bytes);
    Held& place = held[count % held.size()];
    if (count++ >= held.size()) hand_over(place);
    place.path = path;
    place.size = bytes.size();
    std::ranges::copy(bytes, place.bytes.begin());
  });
  for (std::size_t i = count - std::min(count, held.size()); i < count; ++i) {
    hand_over(held[i % held.size()]);
  }
}

void Serving::send_out(Instant now) {
  if (!newcomers_.empty()) send_newcomers_home();
  listener_->poll(now, reactor().socket());
}

Instant Serving::due() const {
  if (!newcomers_.empty()) return reactor().scheduler().now();
  const bool waiting = give_up_at_ > reactor().scheduler().now();
  return std::min(listener_->next_deadline(), waiting ? give_up_at_ : kNever);
}

void Serving::on_hello(Connection& connection, const Hello& hello) {
  connection.user_index = kUnseated;
  if (std::optional<CloseReason> objection = objection_to(hello.application)) {
    return connection.close(*std::move(objection));
  }
  if (!hook_) return admit(connection, {});
  Login login{.address = connection.path().remote, .room = room_asked_in(hello.application)};
  login.credential = as_text(hello.credential);
  std::unique_ptr<Scope>& scope = logins_[&connection];
  scope = std::make_unique<Scope>(reactor().scheduler());
  scope->spawn(decide(connection, std::move(login)));
}

Task<> Serving::decide(Connection& connection, Login login) {
  AdmissionHook::Verdict verdict = absl::InternalError("the server could not check the login");
  try {
    Task<AdmissionHook::Verdict> asking = hook_.decide(login, reactor().scheduler());
    verdict = co_await asking;
  } catch (...) {
    ++stats_.hook_exceptions;
    reactor().scheduler().report(absl::InternalError(absl::StrCat(
        "the admission hook threw, so ", login.address.to_string(),
        " was refused; the exception's text is withheld, since it may hold the credential")));
  }
  if (verdict.ok()) {
    admit(connection, *std::move(verdict));
  } else {
    ++stats_.refused;
    connection.close({CloseCode::refused, without_credential(verdict.status(), login.credential)});
  }
}

void Serving::admit(Connection& connection, Admission admission) {
  const std::uint8_t home = roster_ != nullptr ? home_of(admission) : shard_;
  if (home == shard_) return admit_here(connection, std::move(admission));
  newcomers_.push_back({&connection, std::move(admission), home});
}

void Serving::admit_here(Connection& connection, Admission admission) {
  if (connection.phase() != ConnectionPhase::connecting) return;
  if (std::optional<CloseReason> refusal = make_place_for(admission)) {
    return connection.close(*std::move(refusal));
  }
  Roster::Entry entry;
  if (roster_ != nullptr) {
    entry = roster_->enter(admission.user, shard_);
    if (entry.place == nullptr) {
      return connection.close({CloseCode::server_full, "all places are taken; try again later"});
    }
    if (entry.replaced_on) post_parcel(*entry.replaced_on, Eviction{admission.user});
  }
  if (!listener_->accept(connection, welcome(), admission.user).ok()) return;
  ++stats_.admitted;
  if (roster_ != nullptr) places_[&connection] = std::move(entry.place);
  seat(connection, open_channel(connection, std::move(admission)));
}

Channel Serving::open_channel(Connection& connection, Admission admission) {
  if (!admission.user.empty()) {
    // The listener ends the earlier one only at its next poll, and a game must not see both.
    if (const auto earlier = users_.find(admission.user); earlier != users_.end()) {
      dismiss(*earlier->second, {CloseCode::replaced});
    }
    users_[admission.user] = &connection;
  }
  auto line = std::make_shared<Line>();
  line->admission = std::move(admission);
  line->open(connection);
  return Channel(std::move(line));
}

void Serving::dismiss(Connection& connection, const CloseReason& reason) {
  users_.erase(channel_of(connection).user());
  places_.erase(&connection);
  channel_of(connection).line().end(reason);
  unseat(connection);
  connection.user_index = kUnseated;
}

void Serving::on_writable(Connection& connection, LaneId /*lane*/) {
  if (connection.user_index != kUnseated) channel_of(connection).line().writable.notify_all();
}

void Serving::on_closed(Connection& connection, const CloseReason& reason) {
  logins_.erase(&connection);
  std::erase_if(newcomers_, [&](const Newcomer& each) { return each.connection == &connection; });
  if (connection.user_index != kUnseated) dismiss(connection, reason);
}

}  // namespace endpoint
}  // namespace tickwire
