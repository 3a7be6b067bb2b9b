#include "tickwire/io/cpu.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <numeric>
#include <thread>

#include "io/descriptor.h"
#include "io/threads.h"

namespace tickwire {
namespace {

Duration read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

Duration thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
Duration process_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

void mute_failed_writes() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

#ifdef __linux__

namespace {

/// An affinity mask with room for the 8,192 CPUs that a kernel can be built for.
using Mask = std::array<cpu_set_t, 8>;

Mask mask_of(pid_t thread) {
  Mask mask{};
  ::sched_getaffinity(thread, sizeof mask, mask.data());
  return mask;
}

// A ticket is a name in the abstract socket namespace. Binding is atomic across processes, and the
// kernel frees the name with its last descriptor. Nobody listens, so nothing can connect.
int bind_ticket(const Descriptor& ticket, int cpu, int rank) {
  const std::string name = absl::StrCat("tickwire/cpu/", cpu, "/", rank);
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(name, &address.sun_path[1]);
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  return ::bind(ticket.get(), reinterpret_cast<sockaddr*>(&address), length) == 0 ? 0 : errno;
}

// Every CPU's first ticket goes before any CPU's second, which keeps the claims level.
int claim_one(const Descriptor& ticket, const std::vector<int>& cpus) {
  constexpr int kMaxRank = 1024;
  int error = EADDRINUSE;
  for (int rank = 0; rank < kMaxRank && error == EADDRINUSE; ++rank) {
    for (const int cpu : cpus) {
      error = bind_ticket(ticket, cpu, rank);
      if (error == 0) return cpu;
    }
  }
  // Where a sandbox forbids tickets, thread ids still scatter the claims.
  return cpus[static_cast<std::size_t>(::gettid()) % cpus.size()];
}

}  // namespace

struct CpuClaim::Held {
  ~Held() {
    if (thread == ::gettid()) ::sched_setaffinity(0, sizeof before, before.data());
  }

  int cpu = 0;
  pid_t thread = ::gettid();
  Mask before = mask_of(0);
  Descriptor ticket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

absl::StatusOr<CpuClaim> CpuClaim::pin_this_thread(const PinOptions& options) {
  CpuClaim claim;
  if (!options.enabled) return claim;
  std::vector<int> allowed = allowed_cpus();
  for (const int cpu : options.cpus) {
    if (std::ranges::binary_search(allowed, cpu)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("cannot pin to CPU ", cpu, ": this process may use only ",
                     absl::StrJoin(allowed, ","), "; choose among those, or turn pinning off"));
  }
  if (allowed.empty()) {
    return absl::UnavailableError("cannot read the affinity mask; turn pinning off");
  }
  // Containers do not see each other's tickets, but the kernel gives a new thread an idle CPU.
  std::ranges::rotate(allowed, std::ranges::find(allowed, ::sched_getcpu()));
  claim.held_ = std::make_unique<Held>();
  const int cpu = claim_one(claim.held_->ticket, options.cpus.empty() ? allowed : options.cpus);
  claim.held_->cpu = cpu;
  Mask only{};
  CPU_SET_S(static_cast<std::size_t>(cpu), sizeof only, only.data());
  if (::sched_setaffinity(0, sizeof only, only.data()) != 0) {
    const int error = errno;
    return system_failure(absl::StrCat("cannot pin to CPU ", cpu, " (turn pinning off)"), error);
  }
  return claim;
}

std::vector<int> allowed_cpus() {
  const Mask mask = mask_of(::getpid());
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < 8 * sizeof mask; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

void become_helper_thread(std::string_view name) {
  name_this_thread(name);
  const Mask whole = mask_of(::getpid());
  ::sched_setaffinity(0, sizeof whole, whole.data());
}

void name_this_thread(std::string_view name) {
  ::pthread_setname_np(::pthread_self(), std::string(name.substr(0, 15)).c_str());
}

#else

struct CpuClaim::Held {
  int cpu = 0;
};

absl::StatusOr<CpuClaim> CpuClaim::pin_this_thread(const PinOptions& /*options*/) {
  return CpuClaim();
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus(std::max(1U, std::thread::hardware_concurrency()));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

void become_helper_thread(std::string_view name) { name_this_thread(name); }

void name_this_thread([[maybe_unused]] std::string_view name) {
#ifdef __APPLE__
  ::pthread_setname_np(std::string(name).c_str());
#endif
}

#endif

CpuClaim::CpuClaim() = default;
CpuClaim::CpuClaim(CpuClaim&& other) noexcept = default;
CpuClaim& CpuClaim::operator=(CpuClaim&& other) noexcept = default;
CpuClaim::~CpuClaim() = default;

std::optional<int> CpuClaim::cpu() const {
  return held_ != nullptr ? std::optional(held_->cpu) : std::nullopt;
}

}  // namespace tickwire
