#include "endpoint/dialing.h"

#include <absl/strings/str_format.h>

#include <algorithm>

#include "base/table.h"
#include "endpoint/name_socket.h"
#include "io/resolve.h"

namespace tickwire::endpoint {
namespace {

/// How long each address is tried before the next one joins in, as RFC 8305 advises.
constexpr Duration kHeadStart = std::chrono::milliseconds(250);
constexpr Duration kStaysWarm = std::chrono::milliseconds(1);
constexpr std::size_t kMaxAttempts = 4;
constexpr Duration kLookupCheck = std::chrono::milliseconds(2);

absl::StatusOr<Route> linked(Route route, const ConnectOptions& options) {
  auto socket = with_link(std::move(route.socket), options.link, options.link_seed);
  if (!socket.ok()) return socket.status();
  route.socket = *std::move(socket);
  return route;
}

absl::StatusOr<std::unique_ptr<Dialer>> dialer_for(const Address& server,
                                                   const ConnectOptions& options,
                                                   DialerEvents& events) {
  return Dialer::create(server, options.key, options.transport, SecretSeed::generate(), events);
}

}  // namespace

absl::StatusOr<Route> Route::plan(const ConnectOptions& options) {
  if (names_a_host(options.server)) {
    auto socket = std::make_unique<NameSocket>();
    NameSocket* const by_name = socket.get();
    return linked({.socket = std::move(socket), .by_name = by_name}, options);
  }
  const absl::StatusOr<Address> server = Address::parse(options.server);
  if (!server.ok()) return server.status();
  if (absl::Status status = check_key_suits(options.key, *server); !status.ok()) return status;
  auto socket = open_client_socket(*server);
  if (!socket.ok()) return socket.status();
  return linked({.socket = *std::move(socket), .addresses = {*server}}, options);
}

absl::StatusOr<Route> Route::plan(const ConnectOptions& options, std::unique_ptr<Socket> socket) {
  if (absl::Status status = check_given_socket(socket.get(), options.key); !status.ok()) {
    return status;
  }
  auto addresses = resolve_all(options.server);
  if (!addresses.ok()) return addresses.status();
  return linked({.socket = std::move(socket), .addresses = *std::move(addresses)}, options);
}

Dialing::Dialing(Route route, Scheduler* scheduler, ConnectOptions options)
    : Loop(*route.socket, scheduler, options.reporter, options.latency),
      options_(std::move(options)),
      route_(std::move(route)) {
  own(std::move(route_.socket));
  if (!options_.credential.empty()) {
    const Bytes credential = std::as_bytes(std::span(options_.credential));
    options_.transport.credential.assign(credential.begin(), credential.end());
  }
}

Dialing::~Dialing() = default;

absl::Status Dialing::start_dialing() {
  if (route_.by_name == nullptr) return add_attempts(route_.addresses);
  // Faulty options fail the call, and do not wait for the look-up.
  if (const auto trial = dialer_for({}, options_, *this); !trial.ok()) return trial.status();
  lookup_ = std::make_unique<Lookup>(options_.server);
  lookup_ends_at_ = reactor().socket().now() + options_.transport.connect_timeout;
  return absl::OkStatus();
}

absl::Status Dialing::add_attempts(const std::vector<Address>& addresses) {
  absl::Status first_fault;
  Instant starts_at = reactor().socket().now();
  for (const Address& address : addresses) {
    if (attempts_.size() == kMaxAttempts) break;
    absl::Status status = check_key_suits(options_.key, address);
    // This also weeds out a family for which the machine has no route.
    if (status.ok() && route_.by_name != nullptr) status = route_.by_name->add(address);
    first_fault.Update(status);
    if (!status.ok()) continue;
    auto dialer = dialer_for(address, options_, *this);
    if (!dialer.ok()) return dialer.status();
    attempts_.push_back({*std::move(dialer), starts_at});
    starts_at += kHeadStart;
  }
  if (attempts_.empty()) return first_fault;
  line_->address = attempts_.front().dialer->connection().path().remote;
  return absl::OkStatus();
}

void Dialing::follow_lookup(Instant now) {
  const std::optional<Lookup::Result> found = lookup_->result();
  if (!found && now < lookup_ends_at_) return;
  lookup_.reset();
  if (!found) {
    return finish(
        {CloseCode::no_answer,
         absl::StrFormat("looking up %s took over %g s; check the name servers, or give "
                         "an IP address",
                         quote(options_.server), to_seconds(options_.transport.connect_timeout))});
  }
  const absl::Status status = found->ok() ? add_attempts(**found) : found->status();
  if (!status.ok()) finish({CloseCode::no_answer, std::string(status.message())});
}

void Dialing::take_in(Instant now) {
  if (lookup_) follow_lookup(now);
  Socket& socket = reactor().socket();
  const bool racing = winner_ == nullptr;
  // A process with many clients finds each of them cold, and the system call hides the loading.
  if (now > std::exchange(last_turn_, now) + kStaysWarm && !racing) {
    prefetch(attempts_.data());
    prefetch(line_.get(), 1);
    winner_->prefetch();
  }
  socket.receive([&](const Path& /*path*/, MutableBytes bytes) {
    if (winner_ != nullptr) return winner_->receive(bytes, now, socket);
    race(bytes, now);
  });
  if (!racing || winner_ == nullptr) return;
  std::erase_if(attempts_, [&](const Attempt& attempt) { return attempt.dialer.get() != winner_; });
  attempts_.front().starts_at = Instant::min();
  line_->address = winner_->connection().path().remote;
  if (route_.by_name != nullptr) route_.by_name->keep_only(line_->address);
}

// A dialer ignores the answers to another's handshake, and seals its first datagram once it has
// keys.
void Dialing::race(Bytes datagram, Instant now) {
  for (const Attempt& attempt : attempts_) {
    attempt.dialer->receive(datagram, now, reactor().socket());
    if (attempt.dialer->connection().stats().datagrams_sent == 0) continue;
    winner_ = attempt.dialer.get();
    line_->owes_farewell = true;
    return;
  }
}

void Dialing::send_out(Instant now) {
  // The channel was closed before it had a connection to pass that on to.
  if (line_->reason && !finished_) finish(*line_->reason);
  for (const Attempt& attempt : attempts_) {
    if (now >= attempt.starts_at) attempt.dialer->poll(now, reactor().socket());
  }
  if (!line_->reason || !line_->owes_farewell) return;
  // A server that has fallen silent is not waited for.
  if (winner_->next_deadline() != kNever && line_->reason->code != CloseCode::timed_out) return;
  line_->owes_farewell = false;
  line_->writable.notify_all();
}

Instant Dialing::due() const {
  Instant due = kNever;
  if (lookup_) due = reactor().scheduler().now() + kLookupCheck;
  if (line_->reason && !finished_) due = reactor().scheduler().now();
  for (const Attempt& attempt : attempts_) {
    due = std::min(due, std::max(attempt.starts_at, attempt.dialer->next_deadline()));
  }
  return due;
}

void Dialing::hang_up() {
  const CloseReason reason{.text = "the client left"};
  for (const Attempt& attempt : attempts_) attempt.dialer->connection().close(reason, {});
  send_out(reactor().socket().now());
  line_->owes_farewell = false;
  line_->end(reason);
  line_->writable.notify_all();
}

Task<absl::Status> Dialing::admitted(Duration timeout) const { return opened(line_, timeout); }

void Dialing::finish(const CloseReason& reason) {
  if (std::exchange(finished_, true)) return;
  lookup_.reset();
  line_->end(reason);
  for (const Attempt& attempt : attempts_) attempt.dialer->connection().close(reason, {});
  on_end(line_->reason.value_or(reason));
}

void Dialing::on_connected(Connection& connection, Bytes welcome) {
  if (line_->reason) return;
  if (const std::optional<CloseReason> objection = on_welcome(welcome)) return finish(*objection);
  line_->open(connection);
}

void Dialing::on_readable(Connection& /*connection*/) { line_->readable.notify_all(); }

void Dialing::on_writable(Connection& /*connection*/, LaneId /*lane*/) {
  line_->writable.notify_all();
}

void Dialing::on_closed(Connection& /*connection*/, const CloseReason& reason) {
  if (winner_ != nullptr) return finish(reason);
  if (!failure_ || failure_->code == CloseCode::no_answer) failure_ = reason;
  const auto has_failed = [](const Attempt& attempt) {
    return attempt.dialer->connection().phase() == ConnectionPhase::closed;
  };
  if (std::ranges::all_of(attempts_, has_failed)) finish(*failure_);
}

}  // namespace tickwire::endpoint
