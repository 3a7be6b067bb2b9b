#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

#include "tickwire/base/time.h"

namespace tickwire {

/// So much a second on average, and `burst` at once after a lull. The default is no limit.
struct Rate {
  /// Bursts of so many seconds' worth. A rate of zero is no limit.
  static constexpr Rate or_unlimited(double per_second, double burst_seconds) {
    return per_second > 0 ? Rate{per_second, per_second * burst_seconds} : Rate{};
  }

  double per_second = 1;
  double burst = std::numeric_limits<double>::infinity();
};

/// Holds something to a `Rate`, which may differ from call to call. It starts full.
class TokenBucket {
 public:
  [[nodiscard]] bool allows(double amount, const Rate& rate, Instant now) {
    if (now > filled_at_) {
      owed_ = std::max(0.0, owed_ - (to_seconds(now - filled_at_) * rate.per_second));
      filled_at_ = now;
    }
    return owed_ + amount <= rate.burst;
  }

  /// Takes what `allows` has just allowed.
  void spend(double amount) { owed_ += amount; }

  [[nodiscard]] bool take(double amount, const Rate& rate, Instant now) {
    const bool allowed = allows(amount, rate, now);
    if (allowed) spend(amount);
    return allowed;
  }

  /// From when `allows` holds, which may be in the past.
  [[nodiscard]] Instant allowed_at(double amount, const Rate& rate) const {
    const std::chrono::duration<double> wait((owed_ + amount - rate.burst) / rate.per_second);
    if (wait.count() <= 0) return filled_at_;
    // The last nanosecond makes up for rounding.
    return filled_at_ + std::chrono::ceil<Duration>(wait) + Duration(1);
  }

 private:
  double owed_ = 0;
  Instant filled_at_{};
};

}  // namespace tickwire
