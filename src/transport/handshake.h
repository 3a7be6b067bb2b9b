#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "transport/format.h"
#include "transport/listener.h"
#include "transport/noise.h"

// The datagrams that come before there are keys.

namespace tickwire::transport {

/// The first bytes of a client's ephemeral key. A reply repeats them, so only someone who saw the
/// initiation can make the client look at one.
enum class Echo : std::uint64_t {};

struct Initiation {
  std::uint8_t version = kProtocolVersion;
  Suite suite = Suite::chacha;
  Cookie cookie{};
  std::array<std::byte, Noise::kOverhead> message{};

  /// Empty unless the bytes have the shape that every version keeps.
  static std::optional<Initiation> parse(Bytes datagram) {
    Reader in(datagram);
    if (datagram.size() < kInitiationBytes || in.get<Kind>() != Kind::initiation ||
        in.get<std::uint16_t>() != kMagic) {
      return std::nullopt;
    }
    Initiation initiation{in.get<std::uint8_t>()};
    if (in.get<std::uint8_t>() != kAnyShard) return std::nullopt;
    initiation.suite = in.get<Suite>();
    std::ranges::copy(in.bytes(kCookieBytes), initiation.cookie.begin());
    std::ranges::copy(in.bytes(Noise::kOverhead), initiation.message.begin());
    return initiation;
  }

  /// The datagram's first bytes, which the handshake authenticates.
  [[nodiscard]] std::array<std::byte, kPrologueBytes> prologue() const {
    std::array<std::byte, kPrologueBytes> bytes{};
    Writer out(bytes);
    out.put(Kind::initiation);
    out.put(kMagic);
    out.put(version);
    out.put(kAnyShard);
    out.put(suite);
    return bytes;
  }

  [[nodiscard]] Echo echo() const { return Reader(message).get<Echo>(); }

  void send(const Path& path, DatagramSink& sink) const {
    Writer out(sink.reserve());
    out.bytes(prologue());
    out.bytes(cookie);
    out.bytes(message);
    sink.commit(path, out.size());
  }
};

static_assert(kInitiationBytes == kPrologueBytes + kCookieBytes + Noise::kOverhead);
static_assert(kResponseBytes == 1 + sizeof(Echo) + Noise::kOverhead + sizeof(ConnectionId));
static_assert(kHintBytes == 1 + sizeof(Echo) + sizeof(Hint) + kCookieBytes);

inline void send_hint(Hint hint, Echo echo, const Cookie& cookie, const Path& path,
                      DatagramSink& sink) {
  Writer out(sink.reserve());
  out.put(Kind::hint);
  out.put(echo);
  out.put(hint);
  out.bytes(cookie);
  sink.commit(path, out.size());
}

inline bool is_sealed(Bytes datagram) {
  const auto kind = Reader(datagram).get<Kind>();
  return kind == Kind::state || kind == Kind::frames;
}

inline bool supports(Suite suite, const ConnectionOptions& options) {
  return suite == Suite::chacha ||
         (suite == Suite::aes && options.allow_aes && Aead::best(suite) != nullptr);
}

}  // namespace tickwire::transport
