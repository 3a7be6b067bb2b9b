#pragma once

// The only code that uses cpp-jwt, and with it OpenSSL.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tickwire/ticket/ticket.h"

struct evp_pkey_st;  // NOLINT(readability-identifier-naming): OpenSSL's.

namespace tickwire::ticket {

const char* name_of(TicketAlgorithm algorithm);

std::string to_base64url(std::string_view bytes);
/// Empty for text that is not unpadded base64url.
std::optional<std::string> from_base64url(std::string_view text);

/// The signature in base64url.
absl::StatusOr<std::string> sign(const TicketKey& key, std::string_view text);

/// Checks signatures, on any threads. It reads a PEM key only once.
class Verifier {
 public:
  /// Fails for a key that cannot check its algorithm's signatures.
  static absl::StatusOr<Verifier> create(const TicketKey& key);

  [[nodiscard]] TicketAlgorithm algorithm() const { return key_.algorithm(); }
  [[nodiscard]] bool passes(std::string_view text, std::string_view signature) const;

 private:
  explicit Verifier(TicketKey key) : key_(std::move(key)) {}

  TicketKey key_;
  /// Null for HS256.
  std::shared_ptr<evp_pkey_st> public_key_;
};

}  // namespace tickwire::ticket
