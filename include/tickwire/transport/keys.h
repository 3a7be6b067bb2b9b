#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace tickwire {

using KeyBytes = std::array<std::byte, 32>;

/// Identifies a server. Ship it with the client: it is no secret.
struct PublicKey {
  KeyBytes bytes{};
  /// False for `unchosen()` alone.
  bool chosen = true;

  /// Reads `tickwire-public-` and 64 hex digits. White space or a byte-order mark around it is
  /// fine.
  static absl::StatusOr<PublicKey> parse(std::string_view text);
  /// The counterpart of `PrivateKey::development()`.
  static PublicKey development();
  /// The counterpart of `PrivateKey::unchosen()`.
  static PublicKey unchosen() { return {development().bytes, false}; }

  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] bool is_development() const;

  friend bool operator==(const PublicKey& a, const PublicKey& b) { return a.bytes == b.bytes; }
};

/// A server's X25519 secret. Each copy is wiped when it is destroyed.
class PrivateKey {
 public:
  explicit PrivateKey(const KeyBytes& bytes) : bytes_(bytes) {}
  PrivateKey(const PrivateKey&) = default;
  PrivateKey& operator=(const PrivateKey&) = default;
  ~PrivateKey();

  /// From the system's secure generator.
  static PrivateKey generate();
  /// Reads `tickwire-private-` and 64 hex digits, as `PublicKey::parse` does. No error repeats
  /// them.
  static absl::StatusOr<PrivateKey> parse(std::string_view text);
  /// The key that is built into every copy of the library, and so protects nothing.
  static PrivateKey development();
  /// The default of options: the development key, but refused where the host moves the datagrams.
  static PrivateKey unchosen();

  [[nodiscard]] bool chosen() const { return chosen_; }
  [[nodiscard]] PublicKey public_key() const;
  [[nodiscard]] std::string to_secret_string() const;
  [[nodiscard]] const KeyBytes& secret_bytes() const { return bytes_; }

 private:
  KeyBytes bytes_;
  bool chosen_ = true;
};

}  // namespace tickwire
