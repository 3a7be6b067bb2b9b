#pragma once

#include <cstdint>

namespace tickwire {

/// Counts the datagrams that one end of a connection has sealed.
enum class PacketNumber : std::uint64_t {};

/// What the other end has received: `newest`, and `newest - 1 - i` for each bit i of `earlier`.
struct AckWindow {
  PacketNumber newest{};
  std::uint64_t earlier = 0;

  [[nodiscard]] constexpr bool contains(PacketNumber packet) const {
    const auto behind = static_cast<std::uint64_t>(newest) - static_cast<std::uint64_t>(packet);
    return behind == 0 || (behind <= 64 && ((earlier >> (behind - 1)) & 1U) != 0);
  }
};

}  // namespace tickwire
