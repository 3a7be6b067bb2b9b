#include "tickwire/io/cpu.h"

#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "io/helpers.h"
#include "io/threads.h"

namespace tickwire {
namespace {

using namespace std::chrono_literals;

int cpus_of_this_thread() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  return CPU_COUNT(&mask);
}

int claim_and_release(const PinOptions& options) {
  return CpuClaim::pin_this_thread(options).value().cpu().value();
}

/// Other programs hold claims too, so these tests take a network namespace of their own.
class Spreading : public testing::Test {
 protected:
  void run(void (*body)(const PinOptions&)) {
    std::vector<int> cpus = allowed_cpus();
    if (cpus.size() < 2) GTEST_SKIP() << "needs two CPUs";
    cpus.resize(2);
    std::thread([&] {
      if (unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "a network namespace needs CAP_SYS_ADMIN";
      body({.cpus = cpus});
    }).join();
  }
};

TEST_F(Spreading, FourThreadsAtOneInstantTakeTwoCpusTwice) {
  run([](const PinOptions& two) {
    for (int round = 0; round < 20; ++round) {
      std::array<int, 4> chosen{};
      std::latch start(4);
      std::latch claimed(4);
      std::vector<std::jthread> threads;
      threads.reserve(chosen.size());
      for (int& cpu : chosen) {
        threads.emplace_back([&] {
          start.arrive_and_wait();
          const CpuClaim claim = CpuClaim::pin_this_thread(two).value();
          cpu = sched_getcpu();
          EXPECT_EQ(claim.cpu(), cpu);
          claimed.arrive_and_wait();
        });
      }
      threads.clear();
      ASSERT_EQ(std::ranges::count(chosen, two.cpus[0]), 2);
    }
  });
}

TEST_F(Spreading, AnotherProcessHoldsItsClaimUntilItIsKilled) {
  run([](const PinOptions& two) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      const auto claim = CpuClaim::pin_this_thread(two);
      raise(SIGSTOP);
      _exit(0);
    }
    waitpid(child, nullptr, WUNTRACED);
    EXPECT_EQ(claim_and_release(two), two.cpus[1]);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    EXPECT_EQ(claim_and_release(two), two.cpus[0]);
  });
}

TEST(CpuClaim, PinsToTheListedCpuUntilItEnds) {
  const int before = cpus_of_this_thread();
  const int last = allowed_cpus().back();
  {
    const CpuClaim claim = CpuClaim::pin_this_thread({.cpus = {last}}).value();
    EXPECT_EQ(cpus_of_this_thread(), 1);
    EXPECT_EQ(sched_getcpu(), last);
  }
  EXPECT_EQ(cpus_of_this_thread(), before);
}

TEST(CpuClaim, CanBeTurnedOff) {
  const CpuClaim claim = CpuClaim::pin_this_thread({.enabled = false}).value();
  EXPECT_FALSE(claim.cpu().has_value());
  EXPECT_EQ(cpus_of_this_thread(), std::ssize(allowed_cpus()));
}

TEST(CpuClaim, RefusesACpuOutsideTheMask) {
  for (const int cpu : {-1, allowed_cpus().back() + 1}) {
    EXPECT_TRUE(mentions(CpuClaim::pin_this_thread({.cpus = {cpu}}).status(),
                         "CPU " + std::to_string(cpu) + ": this process may use only"));
  }
}

TEST(Threads, ALongNameIsCutToFit) {
  std::thread([] {
    name_this_thread("tickwire-shard-number-12");
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    EXPECT_STREQ(name.data(), "tickwire-shard-");
  }).join();
}

TEST(Threads, AnotherThreadsWorkCountsOnlyForTheProcess) {
  const Duration process_before = process_cpu_time();
  const Duration thread_before = thread_cpu_time();
  std::thread([] {
    while (thread_cpu_time() < 20ms) {
    }
  }).join();
  const Duration own = thread_cpu_time() - thread_before;
  EXPECT_GE(process_cpu_time() - process_before - own, 19ms);
}

TEST(CpuQuota, IsTheLeastOfAGroupAndItsAncestorsInEitherVersion) {
  const std::filesystem::path root =
      std::filesystem::path(::testing::TempDir()) / ("groups-" + std::to_string(getpid()));
  std::filesystem::create_directories(root / "pod/game");
  std::filesystem::create_directories(root / "cpu,cpuacct");
  std::ofstream(root / "pod/game/cpu.max") << "max 100000\n";
  EXPECT_EQ(cpu_quota("0::/pod/game\n", root), std::nullopt);
  std::ofstream(root / "pod/cpu.max") << "350000 100000\n";
  EXPECT_EQ(cpu_quota("0::/pod/game\n", root), 3);

  std::ofstream(root / "cpu,cpuacct/cpu.cfs_period_us") << "100000\n";
  std::ofstream(root / "cpu,cpuacct/cpu.cfs_quota_us") << "-1\n";
  EXPECT_EQ(cpu_quota("3:cpuset:/pod\n2:cpu,cpuacct:/outside\n", root), std::nullopt);
  std::ofstream(root / "cpu,cpuacct/cpu.cfs_quota_us") << "50000\n";
  EXPECT_EQ(cpu_quota("3:cpuset:/pod\n2:cpu,cpuacct:/outside\n", root), 1);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace tickwire
