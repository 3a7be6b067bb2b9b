#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <vector>

#include "tickwire/base/time.h"

namespace tickwire {

struct PinOptions {
  /// False leaves the thread to the system's scheduler.
  bool enabled = true;
  /// The CPUs to choose among, by the system's numbers. Empty means all that the process has.
  std::vector<int> cpus;
};

/// One thread's share of a CPU, which other claims in the same network namespace see and avoid.
/// It ends with the object or the process, needs no file or privilege, and excludes nobody.
class CpuClaim {
 public:
  /// Claims nothing.
  CpuClaim();
  CpuClaim(CpuClaim&& other) noexcept;
  CpuClaim& operator=(CpuClaim&& other) noexcept;
  /// On the pinned thread, this also gives back the affinity that the thread had.
  ~CpuClaim();

  /// Pins the calling thread to the CPU with the fewest claims. Claims made at the same instant,
  /// by any processes, spread evenly. A listed CPU that is not allowed is an error. Outside Linux
  /// nothing is pinned.
  static absl::StatusOr<CpuClaim> pin_this_thread(const PinOptions& options = {});

  /// Empty when nothing is pinned.
  [[nodiscard]] std::optional<int> cpu() const;

 private:
  struct Held;
  std::unique_ptr<Held> held_;
};

/// How many threads the process can run at once: the CPUs of its mask, or the whole CPUs of its
/// control group's quota if those are fewer. At least 1.
int usable_cpu_count();

/// CPU time used so far, in user code and in the kernel.
Duration thread_cpu_time();
Duration process_cpu_time();

}  // namespace tickwire
