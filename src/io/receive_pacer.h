#pragma once

#include <algorithm>
#include <cstddef>

#include "tickwire/base/time.h"

namespace tickwire {

/// Decides how long a socket may go unread before its receive buffer risks overflowing. Traffic
/// comes in bursts, so the interval drops at once after one and recovers over seconds.
class ReceivePacer {
 public:
  /// It starts out ready for `peak_bytes_per_second`, as the buffer counts bytes, and is always
  /// ready for half of that.
  ReceivePacer(std::size_t buffer_bytes, double peak_bytes_per_second)
      : seconds_(std::max(kShortest,
                          kTargetFill * static_cast<double>(buffer_bytes) / peak_bytes_per_second)),
        longest_(4 * seconds_) {}

  [[nodiscard]] Duration interval() const { return from_seconds(seconds_); }

  /// Takes the share of the buffer that filled up while it went `unread`.
  void observe(Duration unread, double fill) {
    const double elapsed = to_seconds(unread);
    if (fill <= kTargetFill) {
      seconds_ = std::min(longest_, seconds_ * (1 + (elapsed / kRecoverySeconds)));
      return;
    }
    // A full buffer hides how much more came.
    const double demand = fill > 0.95 ? std::max(fill, 2.0) : fill;
    seconds_ = std::clamp(elapsed * kTargetFill / demand, kShortest, seconds_);
  }

 private:
  static constexpr double kTargetFill = 0.5;
  static constexpr double kShortest = 200e-6;
  static constexpr double kRecoverySeconds = 4;

  double seconds_;
  double longest_;
};

}  // namespace tickwire
