// Plays seeds of the fault simulation, and stops at the first that breaks a guarantee.

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "simulate/features.h"

namespace tickwire::simulate {
namespace {

constexpr const char* kUsage =
    "usage: simulate [--first_seed=K] [--seeds=N] [--trace] [--keep_going]\n"
    "  --trace       print what each side does\n"
    "  --keep_going  go on after a seed that fails\n";

/// With fewer seeds, something rare may well not happen.
constexpr std::uint64_t kSeedsForCoverage = 200;

struct Flags {
  std::uint64_t first_seed = 1;
  std::uint64_t seeds = 200;
  bool trace = false;
  bool keep_going = false;
};

std::optional<Flags> read_flags(std::span<char*> arguments) {
  Flags flags;
  for (absl::string_view argument : arguments) {
    if (argument == "--trace" || argument == "--keep_going") {
      (argument == "--trace" ? flags.trace : flags.keep_going) = true;
      continue;
    }
    std::uint64_t* value = absl::ConsumePrefix(&argument, "--first_seed=") ? &flags.first_seed
                           : absl::ConsumePrefix(&argument, "--seeds=")    ? &flags.seeds
                                                                           : nullptr;
    if (value == nullptr || !absl::SimpleAtoi(argument, value)) return std::nullopt;
  }
  return flags.seeds == 0 ? std::nullopt : std::optional(flags);
}

struct Outcome {
  std::optional<Fault> fault;
  std::uint64_t transcript = 0;
};

Outcome play(std::uint64_t seed, Coverage& coverage, bool tracing) {
  Run run(seed, coverage, tracing);
  Truth& truth = run.add<Truth>();
  add_travels(run);
  add_visitors(run, truth);
  add_population(run, truth);
  Writes& writes = add_writes(run, truth);
  Copies& copies = add_copies(run, truth);
  add_watchers(run);
  add_calls(run, truth, writes, copies);
  add_eavesdropper(run, truth);
#ifdef TICKWIRE_SIMULATE_BODIES
  if (run.random.chance(0.3)) {
    add_bodies(run);
  } else if (run.random.chance(0.3)) {
    add_predictions(run, truth);
  }
#endif
  std::optional<Fault> found = run.play();
  return {std::move(found), run.transcript()};
}

/// What to print if the present seed crashes.
std::string last_words;

void name_seeds_that_crash() {
  for (const int crash : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    struct sigaction action = {};
    // A sanitizer's own handler tells more.
    if (sigaction(crash, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    action.sa_handler = [](int raised) {
      [[maybe_unused]] const auto written = write(2, last_words.data(), last_words.size());
      std::raise(raised);
    };
    sigaction(crash, &action, nullptr);
  }
}

bool passes(std::uint64_t seed, const Flags& flags, Coverage& coverage) {
  const std::string replay =
      absl::StrCat("  replay: simulate --first_seed=", seed, " --seeds=1 --trace");
  last_words = absl::StrCat("seed ", seed, " crashed\n", replay, "\n");
  Outcome outcome = play(seed, coverage, flags.trace);
  if (Coverage unused; seed % 50 == 1 && !outcome.fault &&
                       play(seed, unused, false).transcript != outcome.transcript) {
    outcome.fault = fault(Guarantee::replay, "a second run sent the clients other bytes");
  }
  if (!outcome.fault) return true;
  std::puts(
      absl::StrCat("seed ", seed, " fails ", outcome.fault->describe(), "\n", replay).c_str());
  return false;
}

bool play_all(const Flags& flags) {
  Coverage coverage;
  std::uint64_t failed = 0;
  for (std::uint64_t played = 0; played < flags.seeds; ++played) {
    if (passes(flags.first_seed + played, flags, coverage)) continue;
    if (!flags.keep_going) return false;
    ++failed;
  }
  bool covered = true;
  for (const auto& [what, times] : coverage) {
    std::printf("%12s  %s\n", absl::StrCat(times).c_str(), std::string(what).c_str());
    covered &= times != 0 || flags.seeds < kSeedsForCoverage;
  }
  if (!covered) std::puts("the simulation no longer reaches what is counted 0 times above");
  std::puts(absl::StrCat(flags.seeds - failed, " of ", flags.seeds, " seeds passed").c_str());
  return covered && failed == 0;
}

}  // namespace
}  // namespace tickwire::simulate

int main(int count, char** arguments) {
  namespace simulate = tickwire::simulate;
  const auto flags =
      simulate::read_flags(std::span(arguments, static_cast<std::size_t>(count)).subspan(1));
  if (!flags) {
    std::fputs(simulate::kUsage, stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  simulate::name_seeds_that_crash();
  return simulate::play_all(*flags) ? 0 : 1;
}
