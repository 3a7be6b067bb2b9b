#include "transport/keys.h"

#include <absl/strings/str_cat.h>
#include <sodium.h>

#include "transport/crypto.h"

namespace tickwire {
namespace {

constexpr std::string_view kPublicPrefix = "tickwire-public-";
constexpr std::string_view kPrivatePrefix = "tickwire-private-";
constexpr std::size_t kDigits = 2 * sizeof(KeyBytes);

std::string_view trim(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

// No error quotes the text, since it may be a private key whatever was asked for.
absl::Status decode(std::string_view text, std::string_view prefix, KeyBytes& key) {
  const auto fail = [&](const std::string& fault) {
    return absl::InvalidArgumentError(absl::StrCat("the key ", fault, "; expected \"",
                                                   std::string(prefix), "\" and ", kDigits,
                                                   " hex digits, as `tickwire keygen` writes"));
  };
  text = trim(text);
  if (text.empty()) return fail("is empty");
  if (!text.starts_with(prefix)) {
    if (text.starts_with(kPrivatePrefix))
      return fail("is a private key, which stays on the server");
    if (text.starts_with(kPublicPrefix)) return fail("is a public key, which is for clients");
    if (text.starts_with("\xff\xfe")) return fail("is saved as UTF-16, not as UTF-8");
    return fail("does not start as a key does");
  }
  text.remove_prefix(prefix.size());
  if (text.size() != kDigits) {
    return fail(absl::StrCat("has ", text.size(), " characters after its prefix"));
  }
  if (sodium_hex2bin(reinterpret_cast<unsigned char*>(key.data()), key.size(), text.data(),
                     text.size(), nullptr, nullptr, nullptr) != 0) {
    return fail("has a character that is not a hex digit");
  }
  return absl::OkStatus();
}

std::string encode(std::string_view prefix, const KeyBytes& key) {
  std::string text(prefix);
  text.resize(prefix.size() + kDigits + 1);
  sodium_bin2hex(&text[prefix.size()], kDigits + 1,
                 reinterpret_cast<const unsigned char*>(key.data()), key.size());
  text.pop_back();
  return text;
}

}  // namespace

SecretSeed SecretSeed::generate() { return {transport::system_random_key()}; }

absl::StatusOr<PublicKey> PublicKey::parse(std::string_view text) {
  PublicKey key;
  if (absl::Status status = decode(text, kPublicPrefix, key.bytes); !status.ok()) return status;
  return key;
}

PublicKey PublicKey::development() {
  static const PublicKey key = PrivateKey::development().public_key();
  return key;
}

std::string PublicKey::to_string() const { return encode(kPublicPrefix, bytes); }

bool PublicKey::is_development() const { return *this == development(); }

PrivateKey::~PrivateKey() { transport::wipe(bytes_); }

PrivateKey PrivateKey::generate() { return PrivateKey(transport::system_random_key()); }

absl::StatusOr<PrivateKey> PrivateKey::parse(std::string_view text) {
  PrivateKey key(KeyBytes{});
  if (absl::Status status = decode(text, kPrivatePrefix, key.bytes_); !status.ok()) return status;
  return key;
}

PrivateKey PrivateKey::development() {
  constexpr std::string_view kPhrase = "tickwire development key";
  return PrivateKey(transport::sha256(std::as_bytes(std::span(kPhrase)), {}));
}

PrivateKey PrivateKey::unchosen() {
  PrivateKey key = development();
  key.chosen_ = false;
  return key;
}

PublicKey PrivateKey::public_key() const { return {transport::x25519_public(bytes_)}; }

std::string PrivateKey::to_secret_string() const { return encode(kPrivatePrefix, bytes_); }

absl::Status check_key_suits(const PublicKey& key, const Address& address) {
  if (address.ip.is_loopback() || !key.is_development()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      address.to_string(),
      " is not a loopback address, and the built-in development key is known to everyone; make a "
      "key with `tickwire keygen`, and give the private one to the server and the public one to "
      "its clients"));
}

}  // namespace tickwire
