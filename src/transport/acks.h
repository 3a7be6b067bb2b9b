#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/packets.h"
#include "transport/format.h"

namespace tickwire::transport {

constexpr std::uint64_t number(PacketNumber packet) { return static_cast<std::uint64_t>(packet); }

/// The newest packet of a set and the 64 before it. Numbers start at 1, and those before count as
/// members, which keeps the first acks short.
class PacketWindow {
 public:
  [[nodiscard]] std::uint64_t newest() const { return number(window_.newest); }
  [[nodiscard]] const AckWindow& window() const { return window_; }

  /// False for a member, and for a packet too old to tell.
  [[nodiscard]] bool lacks(std::uint64_t packet) const {
    return packet > newest() ||
           (newest() - packet <= 64 && !window_.contains(PacketNumber{packet}));
  }

  /// Adds all of `other` that fits, and returns how many packets were new.
  int merge(AckWindow other) {
    if (other.newest > window_.newest) {
      const std::uint64_t known = earlier_than(other.newest, window_);
      window_ = {other.newest, other.earlier | known};
      return 1 + count(other.earlier & ~known);
    }
    const std::uint64_t added = earlier_than(window_.newest, other) & ~window_.earlier;
    window_.earlier |= added;
    return count(added);
  }

  void add(std::uint64_t packet) { merge({PacketNumber{packet}, 0}); }

 private:
  /// Mostly no bit is set, and without its instruction a population count is a library call.
  static int count(std::uint64_t bits) { return bits == 0 ? 0 : std::popcount(bits); }

  /// The members of `set` as the `earlier` bits of a window that ends at `newest`.
  static std::uint64_t earlier_than(PacketNumber newest, AckWindow set) {
    const std::uint64_t shift = number(newest) - number(set.newest);
    if (shift == 0) return set.earlier;
    return shift > 64 ? 0 : ((set.earlier << 1U) | 1U) << (shift - 1);
  }

  AckWindow window_{PacketNumber{0}, ~std::uint64_t{0}};
};

struct Ack {
  AckWindow window;
  /// How long the receiver had the newest packet before it sent this.
  Duration held{};
};

/// The longest `held` that fits. It stands for that or more.
inline constexpr Duration kLongestHeld = 0xffff * kAckDelayUnit;

/// Writes at most `kMaxAckBytes`. The bits sent are those of missing packets, without trailing
/// zero bytes, so a link that loses nothing pays for none.
inline void write_ack(Writer& out, const Ack& ack) {
  const std::uint64_t missing = ~ack.window.earlier;
  const auto length = static_cast<std::size_t>(71 - std::countl_zero(missing)) / 8;
  out.put(static_cast<std::size_t>(FrameType::ack) + length, 1);
  out.put(ack.window.newest, 3);
  out.put(std::clamp(ack.held, Duration{}, kLongestHeld) / kAckDelayUnit, 2);
  out.put(missing, length);
}

/// Reads what follows the type byte. `last_sent` is the reader's own newest packet.
inline Ack read_ack(Reader& in, std::size_t length, std::uint64_t last_sent) {
  const std::uint64_t newest = expand_packet_number(in.get<std::uint32_t>(3), last_sent);
  const Duration held = in.get<std::uint16_t>() * kAckDelayUnit;
  std::uint64_t earlier = ~in.get<std::uint64_t>(length);
  if (newest <= 64) earlier &= newest == 0 ? 0 : (std::uint64_t{1} << (newest - 1)) - 1;
  return {{PacketNumber{newest}, earlier}, held};
}

}  // namespace tickwire::transport
