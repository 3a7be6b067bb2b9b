#pragma once

#include "tickwire/base/address.h"
#include "tickwire/transport/keys.h"

namespace tickwire {

/// The secret randomness that one `Listener` or `Dialer` draws on. Never use a seed twice.
struct SecretSeed {
  KeyBytes bytes{};

  /// From the system's secure generator.
  static SecretSeed generate();
};

/// Fails, saying how to make a key, if `key` is the development key and `address` is not loopback.
/// Call it before binding to or dialling `address`.
absl::Status check_key_suits(const PublicKey& key, const Address& address);

}  // namespace tickwire
