#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <vector>

#include "ticket/signature.h"
#include "tickwire/base/report.h"
#include "transport/keys.h"

namespace tickwire {
namespace {

constexpr std::size_t kShortestSecret = 32;
constexpr absl::string_view kSecretPrefix = "tickwire-tickets-";

/// What is wrong with a text as an HS256 secret, or null.
const char* secret_fault(const std::string& text) {
  // Anyone who knows a public key could sign with it, were it taken as a secret.
  if (absl::StrContains(text, "-----BEGIN")) return "is a PEM key, which needs ES256 or RS256";
  if (text.starts_with("tickwire-public-") || text.starts_with("tickwire-private-")) {
    return "is a server's key, not one for tickets";
  }
  if (absl::StrContains(text, '\0')) return "is binary or UTF-16, not UTF-8 text";
  if (absl::StrContains(text, '\n')) return "has more than one line";
  if (text.size() < kShortestSecret) return "is shorter than 32 bytes";
  if (absl::StrContains(text, kSecretPrefix) && text.size() != kSecretPrefix.size() + 64) {
    return "is cut short, or has other text on its line";
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<TicketAlgorithm> parse_ticket_algorithm(std::string_view name) {
  using enum TicketAlgorithm;
  for (const TicketAlgorithm known : {hs256, es256, rs256}) {
    if (absl::EqualsIgnoreCase(std::string(name), ticket::name_of(known))) return known;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("no algorithm is called ", quote(name), ": give HS256, ES256 or RS256"));
}

absl::StatusOr<TicketKey> TicketKey::parse(std::string_view text, TicketAlgorithm algorithm) {
  const absl::string_view body = absl::StripPrefix({text.data(), text.size()}, "\xef\xbb\xbf");
  std::vector<absl::string_view> lines =
      absl::StrSplit(body, absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
  for (absl::string_view& line : lines) line = absl::StripAsciiWhitespace(line);
  std::string clean = absl::StrJoin(lines, "\n");

  if (algorithm == TicketAlgorithm::hs256) {
    if (const char* const fault = secret_fault(clean)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the ticket secret ", fault, "; `tickwire keygen --tickets` makes one"));
    }
  } else if (!absl::StrContains(clean, "-----BEGIN") || absl::StrContains(clean, "ENCRYPTED")) {
    // OpenSSL would ask the terminal for an encrypted key's password.
    return absl::InvalidArgumentError(
        absl::StrCat(ticket::name_of(algorithm), " needs a PEM key with no password, in UTF-8"));
  }
  return TicketKey(std::move(clean), algorithm);
}

TicketKey TicketKey::generate() {
  const KeyBytes random = SecretSeed::generate().bytes;
  const absl::string_view bytes(reinterpret_cast<const char*>(random.data()), random.size());
  return {absl::StrCat(kSecretPrefix, absl::BytesToHexString(bytes)), TicketAlgorithm::hs256};
}

}  // namespace tickwire
