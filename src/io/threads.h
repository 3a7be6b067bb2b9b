#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tickwire {

/// The process's affinity mask, which is that of its first thread, in rising order.
std::vector<int> allowed_cpus();

/// The whole CPUs that the quotas of a process's control groups, of either version, allow. `groups`
/// is the text of its `/proc/PID/cgroup`, and `root` is where they are mounted.
std::optional<int> cpu_quota(std::string_view groups, const std::string& root);

/// Names the calling thread and gives it the process's whole mask, since a pinned thread may have
/// started it.
void become_helper_thread(std::string_view name);

/// Blocks the signals with which a closed pipe or a limit on file sizes would end the process, for
/// the calling thread. Its writes then fail with an error.
void mute_failed_writes();

/// Names the calling thread for debuggers and profilers. Linux keeps the first 15 bytes.
void name_this_thread(std::string_view name);

}  // namespace tickwire
