#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "io/threads.h"
#include "tickwire/io/cpu.h"

namespace tickwire {
namespace {

// With no limit, version 2 says "max" and version 1 says -1.
std::optional<int> quota_in(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::clamp<std::int64_t>(quota / period, 1, INT32_MAX));
}

}  // namespace

std::optional<int> cpu_quota(std::string_view groups, const std::string& root) {
  std::optional<int> least;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(groups.data(), groups.size()), '\n')) {
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(parts[1], ',');
    if (!parts[1].empty() && std::ranges::count(controllers, "cpu") == 0) continue;
    // Each ancestor's quota binds too, and a container may see its own group as the root.
    for (std::string path = parts[2];; path.resize(path.rfind('/'))) {
      const std::optional<int> quota = quota_in(absl::StrCat(root, "/", parts[1], path));
      if (quota) least = std::min(*quota, least.value_or(*quota));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return least;
}

int usable_cpu_count() {
  std::ostringstream groups;
  groups << std::ifstream("/proc/self/cgroup").rdbuf();
  const int allowed = std::max(1, static_cast<int>(allowed_cpus().size()));
  return std::min(allowed, cpu_quota(groups.str(), "/sys/fs/cgroup").value_or(allowed));
}

}  // namespace tickwire
