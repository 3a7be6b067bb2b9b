#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "tickwire/base/bytes.h"
#include "tickwire/base/datagram.h"
#include "tickwire/base/time.h"

// The numbers of docs/protocol.md, and the little-endian reader and writer for its fields.

namespace tickwire::transport {

inline constexpr std::uint8_t kProtocolVersion = 1;
inline constexpr std::uint16_t kMagic = 0x7774;  // "tw"

/// The first byte of a datagram.
enum class Kind : std::uint8_t { initiation = 0xd1, response, hint, state, frames };

enum class Suite : std::uint8_t { chacha, aes };

/// Why a server did not answer an initiation. Nothing authenticates it.
enum class Hint : std::uint8_t { none, cookie, wrong_key, use_chacha, wrong_version, busy };

/// The first byte of a frame. The last four are ranges: a count or a lane is added.
enum class FrameType : std::uint8_t {
  state = 0x01,
  ping,
  close,
  challenge,
  answer,
  new_id,
  ack = 0x10,
  credit = 0x20,
  message = 0x40,
  fragment = 0x60,
};

inline constexpr std::size_t kTagBytes = 16;
inline constexpr std::size_t kDownstreamHeaderBytes = 4;
inline constexpr std::size_t kUpstreamHeaderBytes = 12;

inline constexpr std::size_t kPrologueBytes = 6;
inline constexpr std::size_t kCookieBytes = 16;
inline constexpr std::size_t kInitiationBytes = 70;
inline constexpr std::size_t kResponseBytes = 65;
inline constexpr std::size_t kHintBytes = 26;
static_assert(kResponseBytes < kInitiationBytes && kHintBytes < kInitiationBytes);

/// A challenge must be smaller than the smallest datagram that can cause one.
inline constexpr std::size_t kTokenBytes = 6;
static_assert(kDownstreamHeaderBytes + 1 + kTokenBytes < kUpstreamHeaderBytes);

inline constexpr std::size_t kMaxAckBytes = 14;
inline constexpr Duration kAckDelayUnit = std::chrono::microseconds(32);
/// How long an end may hold the ack of a reliable message. It outlasts a 60 Hz tick, so that the
/// ack can ride on the next state datagram.
inline constexpr Duration kMaxAckDelay = std::chrono::milliseconds(20);

inline constexpr std::size_t kFragmentBytes = 1144;
/// How far a reliable lane may run ahead of its oldest unacknowledged message.
inline constexpr std::uint32_t kMessageSpan = 2048;
inline constexpr std::uint32_t kDownstreamWindowBytes = 4U << 20U;

/// A deadline that has always passed.
inline constexpr Instant kAtOnce{};

/// The shard's byte, then 24 bits of slot, then 32 random ones.
enum class ConnectionId : std::uint64_t {};
inline constexpr std::size_t kMaxSlots = std::size_t{1} << 24U;
/// The most that `max_clients` or `max_pending` may be.
inline constexpr std::size_t kMaxClients = kMaxSlots / 4;

constexpr std::uint8_t shard_of(ConnectionId id) { return static_cast<std::uint8_t>(id); }

using Cookie = std::array<std::byte, kCookieBytes>;

/// Reads past the end give zeros and make `ok` false for good.
class Reader {
 public:
  explicit Reader(Bytes bytes) : rest_(bytes) {}

  Bytes bytes(std::size_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <typename T>
  T get(std::size_t size = sizeof(T)) {
    const Bytes field = bytes(size);
    if (!ok_) return T{};
    std::uint64_t value = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < size; ++i) value |= static_cast<std::uint64_t>(field[i]) << (8 * i);
    return static_cast<T>(value);
  }

  Bytes rest() { return bytes(rest_.size()); }
  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] bool ok() const { return ok_; }

 private:
  Bytes rest_;
  bool ok_ = true;
};

/// The caller checks `room` first.
class Writer {
 public:
  explicit Writer(MutableBytes space) : space_(space) {}

  MutableBytes claim(std::size_t size) {
    assert(size <= room());
    size_ += size;
    return space_.subspan(size_ - size, size);
  }

  void bytes(Bytes field) { std::copy(field.begin(), field.end(), claim(field.size()).begin()); }

  template <typename T>
  void put(T value, std::size_t size = sizeof(T)) {
    const MutableBytes field = claim(size);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < size; ++i) {
      field[i] = static_cast<std::byte>(static_cast<std::uint64_t>(value) >> (8 * i));
    }
  }

  [[nodiscard]] std::size_t room() const { return space_.size() - size_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Bytes written() const { return space_.first(size_); }

 private:
  MutableBytes space_;
  std::size_t size_ = 0;
};

/// The packet number nearest to `near` whose low 24 bits are `low`.
constexpr std::uint64_t expand_packet_number(std::uint32_t low, std::uint64_t near) {
  constexpr std::uint64_t kRange = 1U << 24U;
  const std::uint64_t ahead = (low - near) % kRange;
  return ahead < kRange / 2 || near + ahead < kRange ? near + ahead : near + ahead - kRange;
}

}  // namespace tickwire::transport
