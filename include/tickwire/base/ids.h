#pragma once

#include <cstdint>

namespace tickwire {

/// Names an entity on every side. Ids are never reused, and zero names nothing.
enum class EntityId : std::uint64_t {};

/// Names a client's stay in a room. A server counts them from 1 and never reuses one; zero is
/// nobody.
enum class PeerId : std::uint64_t {};

/// Names a set of peers that share sight of some entities. The game picks the numbers, from 1.
enum class GroupId : std::uint32_t {};

}  // namespace tickwire
