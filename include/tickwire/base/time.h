#pragma once

#include <chrono>
#include <cstdint>

namespace tickwire {

using Duration = std::chrono::nanoseconds;

/// A moment on a monotonic clock, real or virtual. The core is handed these and reads no clock.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

/// The deadline that never comes.
inline constexpr Instant kNever = Instant::max();

/// The number of a simulation step. A world is built at tick 0, and its first step is tick 1.
enum class Tick : std::int64_t {};

constexpr std::int64_t count(Tick tick) { return static_cast<std::int64_t>(tick); }
constexpr Tick operator+(Tick tick, std::int64_t steps) { return Tick{count(tick) + steps}; }
constexpr Tick operator-(Tick tick, std::int64_t steps) { return Tick{count(tick) - steps}; }
constexpr std::int64_t operator-(Tick later, Tick earlier) { return count(later) - count(earlier); }

constexpr double to_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }
constexpr Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace tickwire
