#include "reference/harness.h"

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <absl/flags/usage.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "descriptors.h"
#include "tickwire/base/report.h"
#include "tickwire/io/cpu.h"
#include "tickwire/io/socket.h"

// NOLINTBEGIN
ABSL_FLAG(std::string, listen, "127.0.0.1:7777", "serve: the address to listen on");
ABSL_FLAG(std::string, connect, "127.0.0.1:7777", "bots: the server's address");
ABSL_FLAG(int, clients, 1000, "bots: how many to run; serve: how many to await before measuring");
ABSL_FLAG(double, seconds, 10, "how long to run");
// NOLINTEND

namespace tickwire::perf {
namespace {

volatile std::sig_atomic_t stop_requested = 0;

Instant clock_now() { return std::chrono::steady_clock::now(); }

absl::Status start(const std::vector<char*>& words, Role serve, Role bots) {
  const std::string role = words.size() == 2 ? words[1] : "";
  if (role != "serve" && role != "bots") {
    return absl::InvalidArgumentError("give one role, serve or bots; --helpfull lists the flags");
  }
  const auto address = resolve(absl::GetFlag(role == "serve" ? FLAGS_listen : FLAGS_connect));
  if (!address.ok()) return address.status();
  if (!address->ip.is_v4()) return absl::InvalidArgumentError("the references take IPv4 only");
  const int clients = absl::GetFlag(FLAGS_clients);
  if (clients < 1 || clients > 4000) {
    return absl::InvalidArgumentError(absl::StrFormat("--clients is %d; give 1 to 4000", clients));
  }
  const double seconds = absl::GetFlag(FLAGS_seconds);
  if (!(seconds > 0 && seconds <= 86400)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("--seconds is %g; give more than 0, up to 86400", seconds));
  }

  allow_descriptors();
  for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { stop_requested = 1; });
  const auto claim = CpuClaim::pin_this_thread();
  if (!claim.ok()) return claim.status();

  const auto span = tickwire::from_seconds(seconds);
  return (role == "serve" ? serve : bots)(
      {*address, static_cast<std::size_t>(clients), clock_now() + span});
}

}  // namespace

bool Run::goes_on() const { return stop_requested == 0 && clock_now() < end; }

int run_reference(int argc, char** argv, Role serve, Role bots) {
  absl::SetProgramUsageMessage("serve|bots [flags]");
  const absl::Status status = start(absl::ParseCommandLine(argc, argv), serve, bots);
  if (!status.ok()) report_to_stderr(status);
  return status.ok() ? 0 : 1;
}

absl::Status check_answered(const Run& run, bool answered) {
  if (answered) return absl::OkStatus();
  return absl::UnavailableError("no server answered at " + run.address.to_string());
}

Instant next_tick(Instant due, Instant now) { return std::max(due + kTickPeriod, now); }

void tick_until_end(const Run& run, absl::FunctionRef<void()> tick) {
  for (Instant due = clock_now(); run.goes_on(); due = next_tick(due, clock_now())) {
    std::this_thread::sleep_until(due);
    tick();
  }
}

void Meter::begin_tick() { tick_began_ = thread_cpu_time(); }

void Meter::end_tick(const Totals& totals) {
  constexpr int kSettlingTicks = 30;
  const Duration spent = thread_cpu_time() - tick_began_;
  peak_clients_ = std::max(peak_clients_, totals.clients);
  if (peak_clients_ < wanted_) return;
  const Mark mark{totals, process_cpu_time(), clock_now(), ticks_.size() + 1};
  if (++ticks_since_full_ <= kSettlingTicks) {
    first_ = last_ = mark;
    first_.ticks = last_.ticks = 0;
    return;
  }
  ticks_.push_back(spent);
  // The ticks after the bots have left or gone silent are not the work that is being measured.
  if (totals.clients >= wanted_ && totals.datagrams_received > last_.totals.datagrams_received) {
    last_ = mark;
  }
}

absl::Status Meter::print(const std::string& io) {
  ticks_.resize(last_.ticks);
  if (ticks_.empty()) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "nothing was measured: %d of %d clients came; give the bots the same --clients, and time",
        peak_clients_, wanted_));
  }
  std::ranges::sort(ticks_);
  const auto ticks = static_cast<double>(ticks_.size());
  const auto per_client_tick = [&](std::uint64_t Totals::* total) {
    return static_cast<double>(last_.totals.*total - first_.totals.*total) / ticks /
           static_cast<double>(peak_clients_);
  };
  absl::PrintF(R"({"io": "%s", "clients": %d, "ticks": %d, "ticks_per_second": %.1f, )"
               R"("cpu_ms_per_tick": %.3f, "process_cpu_ms_per_tick": %.3f, )"
               R"("bytes_per_client": %.1f, "received_per_client": %.3f})"
               "\n",
               io, peak_clients_, ticks_.size(), ticks / to_seconds(last_.time - first_.time),
               1e3 * to_seconds(ticks_[ticks_.size() / 2]),
               1e3 * to_seconds(last_.process_cpu - first_.process_cpu) / ticks,
               per_client_tick(&Totals::bytes_sent), per_client_tick(&Totals::datagrams_received));
  return absl::OkStatus();
}

}  // namespace tickwire::perf
