#pragma once

#include "tickwire/base/time.h"

namespace tickwire {

/// Lets a fault that keeps coming be reported once a second.
class OnceASecond {
 public:
  [[nodiscard]] bool pass(Instant now) {
    if (now < quiet_until_) return false;
    quiet_until_ = now + std::chrono::seconds(1);
    return true;
  }

 private:
  Instant quiet_until_ = Instant::min();
};

}  // namespace tickwire
