#pragma once

// Signed JSON Web Tokens that let one user join one server, once. Link `tickwire-tickets`.

#include <absl/status/statusor.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tickwire/transport/login.h"

namespace tickwire {

/// Wall-clock time, since a ticket is made on one machine and read on another.
using TicketTime = std::chrono::sys_seconds;

enum class TicketAlgorithm : std::uint8_t {
  /// One secret signs and checks.
  hs256,
  /// A private PEM key signs, and servers hold only the public one.
  es256,
  rs256,
};

/// Reads "HS256", "ES256" or "RS256", in either case.
absl::StatusOr<TicketAlgorithm> parse_ticket_algorithm(std::string_view name);

/// A key together with the one algorithm that it is for.
class TicketKey {
 public:
  /// Reads a secret, which is one line of at least 32 bytes, or a PEM key. A byte-order mark, blank
  /// lines and white space around a line are not part of it. No error repeats the text.
  static absl::StatusOr<TicketKey> parse(std::string_view text,
                                         TicketAlgorithm algorithm = TicketAlgorithm::hs256);
  /// A new HS256 secret, from the system's secure generator.
  static TicketKey generate();

  [[nodiscard]] TicketAlgorithm algorithm() const { return algorithm_; }
  /// What to give another JWT library as its key.
  [[nodiscard]] const std::string& secret_text() const { return text_; }

 private:
  TicketKey(std::string text, TicketAlgorithm algorithm)
      : text_(std::move(text)), algorithm_(algorithm) {}

  std::string text_;
  TicketAlgorithm algorithm_;
};

struct Ticket {
  /// The claims `sub`, `aud` and `exp`.
  std::string user;
  std::string server;
  TicketTime expires;
  /// The claim `data`, for the game: text as it is, and any other value as JSON. It is not secret.
  std::string data;
  /// The claim `room`: the one that the client enters, whatever it asks for.
  std::string room;
  /// The claim `iat`. Empty is now, by the system's clock.
  std::optional<TicketTime> issued;
};

/// Signs a ticket, and gives it a random `jti`.
absl::StatusOr<std::string> issue_ticket(const TicketKey& key, const Ticket& ticket);

struct TicketGateOptions {
  /// The name that a ticket's `aud` must hold. Give each server its own: they share no memory of
  /// used tickets.
  std::string server;
  /// A ticket that expires later than this from now is refused.
  std::chrono::seconds max_lifetime = std::chrono::minutes(15);
  /// How far the issuer's clock may be off.
  std::chrono::seconds leeway{5};
  /// Used tickets are remembered until they expire. With this many, new ones are refused.
  std::size_t max_remembered = 100'000;
  /// Empty is the system's clock.
  std::function<TicketTime()> clock;
};

struct TicketGateStats {
  std::size_t remembered = 0;
  std::uint64_t refused_as_used = 0;
  std::uint64_t refused_as_full = 0;
};

/// Checks tickets, and accepts each once, and none that was issued before the gate was made. It is
/// an admission hook as it is: the user id is the ticket's user, and the game data is the `Ticket`.
/// Copies share one memory, on any threads.
class TicketGate {
 public:
  static absl::StatusOr<TicketGate> create(const TicketKey& key, TicketGateOptions options);

  /// Uses the ticket up. No error repeats any of it.
  absl::StatusOr<Ticket> redeem(std::string_view token) const;
  absl::StatusOr<Admission> operator()(const Login& login) const;

  [[nodiscard]] TicketGateStats stats() const;

 private:
  struct State;

  explicit TicketGate(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace tickwire
