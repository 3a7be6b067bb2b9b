#include "ticket/signature.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <openssl/crypto.h>
#include <openssl/err.h>

#include <algorithm>
#include <jwt/jwt.hpp>

// cpp-jwt's own `decode` is not used. It parses before it verifies, asserts on bytes above 127,
// compares an HMAC in variable time, and reads the system's clock. Its `verify` reads the PEM key
// each time.

namespace tickwire::ticket {
namespace {

jwt::string_view view(std::string_view text) { return {text.data(), text.size()}; }

jwt::sign_result_t raw_signature(const TicketKey& key, std::string_view text) {
  const jwt::string_view secret = view(key.secret_text());
  if (key.algorithm() == TicketAlgorithm::hs256) {
    return jwt::HMACSign<jwt::algo::HS256>::sign(secret, view(text));
  }
  return key.algorithm() == TicketAlgorithm::es256
             ? jwt::PEMSign<jwt::algo::ES256>::sign(secret, view(text))
             : jwt::PEMSign<jwt::algo::RS256>::sign(secret, view(text));
}

/// Null unless `read` finds a key of the kind and size that the algorithm needs.
std::shared_ptr<EVP_PKEY> read_pem(const TicketKey& key, decltype(&PEM_read_bio_PUBKEY) read) {
  const std::string& pem = key.secret_text();
  const jwt::BIO_uptr source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                             jwt::bio_deletor);
  jwt::EC_PKEY_uptr parsed(read(source.get(), nullptr, nullptr, nullptr), jwt::ev_pkey_deletor);
  ERR_clear_error();
  if (!parsed) return nullptr;
  const int kind = EVP_PKEY_id(parsed.get());
  const int bits = EVP_PKEY_bits(parsed.get());
  const bool fits = key.algorithm() == TicketAlgorithm::es256
                        ? kind == EVP_PKEY_EC && bits == 256
                        : kind == EVP_PKEY_RSA && bits >= 2048;
  if (!fits) return nullptr;
  return parsed;
}

const unsigned char* octets(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

/// A token holds ECDSA's two numbers end to end, and OpenSSL takes them in DER. Empty on failure.
std::string to_der(std::string_view pair) {
  constexpr int kNumberBytes = 32;
  const jwt::EC_SIG_uptr signature(ECDSA_SIG_new(), jwt::ec_sig_deletor);
  if (!signature || std::ssize(pair) != kNumberBytes + kNumberBytes) return {};
  BIGNUM* const r = BN_bin2bn(octets(pair), kNumberBytes, nullptr);
  BIGNUM* const s = BN_bin2bn(octets(pair.substr(kNumberBytes)), kNumberBytes, nullptr);
  if (ECDSA_SIG_set0(signature.get(), r, s) != 1) {
    BN_free(r);
    BN_free(s);
    return {};
  }
  // Each number may gain a byte for its sign, and there are three headers of two bytes.
  std::string der(pair.size() + 8, '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  der.resize(static_cast<std::size_t>(std::max(i2d_ECDSA_SIG(signature.get(), &out), 0)));
  return der;
}

const char* kind_needed_by(const TicketKey& key) {
  return key.algorithm() == TicketAlgorithm::es256 ? "P-256 key" : "RSA key of 2048 bits or more";
}

}  // namespace

const char* name_of(TicketAlgorithm algorithm) {
  if (algorithm == TicketAlgorithm::hs256) return "HS256";
  return algorithm == TicketAlgorithm::es256 ? "ES256" : "RS256";
}

std::string to_base64url(std::string_view bytes) {
  return absl::WebSafeBase64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> from_base64url(std::string_view text) {
  const auto allowed = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  };
  std::string bytes;
  if (std::ranges::all_of(text, allowed) &&
      absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes)) {
    return bytes;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> sign(const TicketKey& key, std::string_view text) {
  // cpp-jwt leaks a key that it finds to be of the wrong kind.
  if (key.algorithm() != TicketAlgorithm::hs256 && !read_pem(key, PEM_read_bio_PrivateKey)) {
    return absl::InvalidArgumentError(absl::StrCat("signing with ", name_of(key.algorithm()),
                                                   " needs a private ", kind_needed_by(key)));
  }
  const auto [signature, error] = raw_signature(key, text);
  if (error) return absl::InternalError("cannot sign the ticket: " + error.message());
  return to_base64url(signature);
}

absl::StatusOr<Verifier> Verifier::create(const TicketKey& key) {
  Verifier verifier(key);
  if (key.algorithm() == TicketAlgorithm::hs256) return verifier;
  verifier.public_key_ = read_pem(key, PEM_read_bio_PUBKEY);
  if (verifier.public_key_) return verifier;
  return absl::InvalidArgumentError(
      absl::StrCat(name_of(key.algorithm()), " needs a public ", kind_needed_by(key),
                   "; `openssl pkey -pubout` makes one from the private key"));
}

bool Verifier::passes(std::string_view text, std::string_view signature) const {
  std::string given = from_base64url(signature).value_or("");
  if (algorithm() == TicketAlgorithm::es256) given = to_der(given);
  if (given.empty()) return false;
  if (algorithm() == TicketAlgorithm::hs256) {
    const auto [right, error] = raw_signature(key_, text);
    return !error && right.size() == given.size() &&
           CRYPTO_memcmp(right.data(), given.data(), right.size()) == 0;
  }
  const jwt::EVP_MDCTX_uptr context(EVP_MD_CTX_new(), jwt::evp_md_ctx_deletor);
  const bool good =
      context &&
      EVP_DigestVerifyInit(context.get(), nullptr, EVP_sha256(), nullptr, public_key_.get()) == 1 &&
      EVP_DigestVerify(context.get(), octets(given), given.size(), octets(text), text.size()) == 1;
  ERR_clear_error();
  return good;
}

}  // namespace tickwire::ticket
