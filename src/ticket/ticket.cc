#include "tickwire/ticket/ticket.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>
#include <queue>
#include <set>

#include "ticket/signature.h"
#include "tickwire/base/report.h"
#include "transport/crypto.h"
#include "transport/keys.h"

namespace tickwire {
namespace {

using Json = nlohmann::json;
using std::chrono::seconds;

constexpr std::size_t kMaxTokenBytes = std::size_t{8} << 10U;

TicketTime wall_time() { return std::chrono::floor<seconds>(std::chrono::system_clock::now()); }

absl::Status refusal(const std::string& fault) {
  return absl::UnauthenticatedError("the ticket " + fault);
}

/// Null unless the text is a JSON object in base64url, of modest depth.
Json object_in(std::string_view encoded) {
  constexpr int kMaxDepth = 32;
  const std::optional<std::string> text = ticket::from_base64url(encoded);
  if (!text) return nullptr;
  bool too_deep = false;
  const auto shallow = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep = too_deep || depth > kMaxDepth;
    return !too_deep;
  };
  Json json = Json::parse(*text, shallow, false);
  return json.is_object() && !too_deep ? json : Json(nullptr);
}

std::string text_in(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : std::string();
}

std::optional<TicketTime> time_in(const Json& claims, const char* name) {
  const auto found = claims.find(name);
  if (found == claims.end() || !found->is_number()) return std::nullopt;
  return TicketTime(seconds(static_cast<std::int64_t>(std::clamp(found->get<double>(), 0., 1e15))));
}

bool is_for(const Json& claims, const std::string& server) {
  const auto audience = claims.find("aud");
  if (audience == claims.end()) return false;
  const Json wanted(server);
  return *audience == wanted ||
         (audience->is_array() &&
          std::find(audience->begin(), audience->end(), wanted) != audience->end());
}

/// The claims of a token that the key signed. Nothing is parsed before the signature has passed.
absl::StatusOr<Json> signed_claims(const ticket::Verifier& key, std::string_view token) {
  if (token.empty()) return refusal("is missing: give one as the client's credential");
  if (token.size() > kMaxTokenBytes || std::ranges::count(token, '.') != 2) {
    return refusal("is not a JSON Web Token of at most 8 KiB");
  }
  const std::size_t first = token.find('.');
  const std::size_t last = token.rfind('.');
  const std::string algorithm = ticket::name_of(key.algorithm());
  if (!key.passes(token.substr(0, last), token.substr(last + 1))) {
    return refusal("is not signed with this server's " + algorithm + " key");
  }
  const Json header = object_in(token.substr(0, first));
  if (text_in(header, "alg") != algorithm || header.contains("crit")) {
    return refusal("needs a header that names " + algorithm + " and no critical extension");
  }
  Json claims = object_in(token.substr(first + 1, last - first - 1));
  if (claims.is_null())
    return refusal("has claims that are not a JSON object of at most 32 levels");
  return claims;
}

absl::StatusOr<Ticket> ticket_in(const Json& claims, const TicketGateOptions& options,
                                 TicketTime now) {
  Ticket ticket{.user = text_in(claims, "sub"), .server = options.server};
  if (ticket.user.empty()) return refusal("names no user: give `sub` as text");
  if (!is_for(claims, options.server)) {
    return refusal("is not for this server: `aud` must be " + quote(options.server));
  }
  const std::optional<TicketTime> expires = time_in(claims, "exp");
  if (!expires) return refusal("never expires: give `exp` as a number");
  if (now >= *expires + options.leeway) {
    return refusal(absl::StrCat("expired ", (now - *expires).count(), " s ago: get a new one"));
  }
  if (*expires > now + options.max_lifetime + options.leeway) {
    return refusal(absl::StrCat("lasts another ", (*expires - now).count(),
                                " s, and the server's max_lifetime is ",
                                options.max_lifetime.count(), " s"));
  }
  if (claims.contains("nbf") &&
      time_in(claims, "nbf").value_or(TicketTime::max()) > now + options.leeway) {
    return refusal("is not valid yet");
  }
  ticket.issued = time_in(claims, "iat");
  if (!ticket.issued) return refusal("does not say when it was issued: give `iat` as a number");
  if (*ticket.issued > now + options.leeway) {
    return refusal("was issued in the future: give `iat` in seconds, and check the issuer's clock");
  }
  ticket.expires = *expires;
  ticket.room = text_in(claims, "room");
  if (claims.contains("room") && ticket.room.empty()) {
    return refusal("names no room: give `room` as text, or leave it out");
  }
  if (const auto data = claims.find("data"); data != claims.end()) {
    ticket.data = data->is_string() ? data->get<std::string>() : data->dump();
  }
  return ticket;
}

}  // namespace

absl::StatusOr<std::string> issue_ticket(const TicketKey& key, const Ticket& ticket) {
  if (ticket.user.empty() || ticket.server.empty()) {
    return absl::InvalidArgumentError("a ticket needs a user and a server");
  }
  const KeyBytes random = SecretSeed::generate().bytes;
  Json claims{{"sub", ticket.user},
              {"aud", ticket.server},
              {"iat", ticket.issued.value_or(wall_time()).time_since_epoch().count()},
              {"exp", ticket.expires.time_since_epoch().count()},
              {"jti", ticket::to_base64url({reinterpret_cast<const char*>(random.data()), 16})}};
  if (!ticket.data.empty()) claims["data"] = ticket.data;
  if (!ticket.room.empty()) claims["room"] = ticket.room;
  const Json header{{"alg", ticket::name_of(key.algorithm())}, {"typ", "JWT"}};
  std::string token;
  try {
    token = ticket::to_base64url(header.dump()) + '.' + ticket::to_base64url(claims.dump());
  } catch (const Json::exception&) {
    return absl::InvalidArgumentError("a ticket's user, server, data and room must be UTF-8 text");
  }
  const absl::StatusOr<std::string> signature = ticket::sign(key, token);
  if (!signature.ok()) return signature.status();
  token += '.' + *signature;
  if (token.size() <= kMaxTokenBytes) return token;
  return absl::InvalidArgumentError(absl::StrCat("the ticket has ", token.size(),
                                                 " bytes, and the limit is 8 KiB: give less data"));
}

struct TicketGate::State {
  using Use = std::pair<TicketTime, KeyBytes>;

  State(ticket::Verifier given_key, TicketGateOptions given_options)
      : key(std::move(given_key)), options(std::move(given_options)) {}

  /// Forgets what has expired. The time follows a clock that is set back, but not to where a
  /// forgotten ticket would be good again.
  TicketTime advance() {
    const TicketTime now = std::max(forgotten_until, options.clock());
    remembers_since = std::min(remembers_since, now);
    for (; !by_expiry.empty() && by_expiry.top().first + options.leeway <= now; by_expiry.pop()) {
      used.erase(by_expiry.top().second);
      forgotten_until = by_expiry.top().first + options.leeway;
    }
    return now;
  }

  const ticket::Verifier key;
  const TicketGateOptions options;
  std::mutex mutex;
  TicketTime remembers_since = options.clock();
  TicketTime forgotten_until;
  std::set<KeyBytes> used;
  std::priority_queue<Use, std::vector<Use>, std::greater<>> by_expiry;
  TicketGateStats stats;
};

absl::StatusOr<TicketGate> TicketGate::create(const TicketKey& key, TicketGateOptions options) {
  constexpr seconds kYear = std::chrono::hours(24 * 365);
  if (options.server.empty()) {
    return absl::InvalidArgumentError("the gate has no server name: give the tickets' `aud`");
  }
  if (options.max_lifetime < seconds(1) || options.max_lifetime > kYear ||
      options.leeway < seconds(0) || options.leeway > kYear || options.max_remembered == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("max_lifetime is ", options.max_lifetime.count(), " s, leeway ",
                     options.leeway.count(), " s and max_remembered ", options.max_remembered,
                     ": only leeway may be 0, and no time may be negative or over a year"));
  }
  absl::StatusOr<ticket::Verifier> verifier = ticket::Verifier::create(key);
  if (!verifier.ok()) return verifier.status();
  if (!options.clock) options.clock = wall_time;
  return TicketGate(std::make_shared<State>(*std::move(verifier), std::move(options)));
}

absl::StatusOr<Ticket> TicketGate::redeem(std::string_view token) const {
  // A ticket that was read from a file or a pipe ends in a newline.
  token = token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
  State& state = *state_;
  const absl::StatusOr<Json> claims = signed_claims(state.key, token);
  if (!claims.ok()) return claims.status();

  const std::scoped_lock lock(state.mutex);
  absl::StatusOr<Ticket> ticket = ticket_in(*claims, state.options, state.advance());
  if (!ticket.ok()) return ticket;
  if (ticket->issued < state.remembers_since - state.options.leeway) {
    return refusal("was issued before the server started, and may have been used: get a new one");
  }
  // Known by what was signed: anyone can turn a signature into another that also passes.
  const KeyBytes id =
      transport::sha256(std::as_bytes(std::span(token.substr(0, token.rfind('.')))), {});
  if (state.used.contains(id)) {
    ++state.stats.refused_as_used;
    return refusal("was already used: get a new one");
  }
  if (state.used.size() >= state.options.max_remembered) {
    ++state.stats.refused_as_full;
    return absl::ResourceExhaustedError("the server took too many tickets lately; try again later");
  }
  state.used.insert(id);
  state.by_expiry.emplace(ticket->expires, id);
  return ticket;
}

absl::StatusOr<Admission> TicketGate::operator()(const Login& login) const {
  const absl::StatusOr<Ticket> ticket = redeem(login.credential);
  if (!ticket.ok()) return ticket.status();
  return Admission{.user = ticket->user, .data = *ticket, .room = ticket->room};
}

TicketGateStats TicketGate::stats() const {
  const std::scoped_lock lock(state_->mutex);
  TicketGateStats stats = state_->stats;
  stats.remembered = state_->used.size();
  return stats;
}

}  // namespace tickwire
