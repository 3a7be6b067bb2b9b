#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "base/mpsc_queue.h"
#include "base/packets.h"
#include "base/token_bucket.h"
#include "tickwire/base/report.h"

namespace tickwire {
namespace {

TEST(TokenBucket, AllowsABurstAndThenItsRateFromTheTimeThatItNames) {
  constexpr Rate kRate{.per_second = 7, .burst = 3};
  TokenBucket bucket;
  Instant now(std::chrono::hours(1000));
  EXPECT_FALSE(bucket.take(4, kRate, now));
  EXPECT_TRUE(bucket.take(3, kRate, now));
  EXPECT_FALSE(bucket.take(1, kRate, now));
  const Instant start = now;
  for (int i = 0; i < 700; ++i) {
    now = bucket.allowed_at(1, kRate);
    ASSERT_FALSE(bucket.take(1, kRate, now - std::chrono::microseconds(1)));
    ASSERT_TRUE(bucket.take(1, kRate, now));
  }
  EXPECT_NEAR(to_seconds(now - start), 100, 1e-6);
  EXPECT_FALSE(bucket.take(4, kRate, now + std::chrono::hours(1)));
  EXPECT_TRUE(bucket.take(1e9, Rate::or_unlimited(0, 1), now));
}

TEST(MpscQueue, AnswersFullAndLeavesTheValueWithTheCaller) {
  MpscQueue<std::unique_ptr<int>> queue(2);
  EXPECT_TRUE(queue.try_push(std::make_unique<int>(1)));
  EXPECT_TRUE(queue.try_push(std::make_unique<int>(2)));
  auto third = std::make_unique<int>(3);
  EXPECT_FALSE(queue.try_push(std::move(third)));
  EXPECT_NE(third, nullptr);  // NOLINT(bugprone-use-after-move): that is the contract.
  EXPECT_EQ(*queue.try_pop().value_or(nullptr), 1);
  EXPECT_TRUE(queue.try_push(std::make_unique<int>(4)));
}

TEST(MpscQueue, KeepsEachProducersOrderAndLosesNothing) {
  constexpr std::size_t kProducers = 4;
  constexpr int kEach = 5000;
  MpscQueue<std::pair<std::size_t, int>> queue(64);
  std::vector<std::jthread> producers;
  producers.reserve(kProducers);
  for (std::size_t producer = 0; producer < kProducers; ++producer) {
    producers.emplace_back([&queue, producer] {
      for (int i = 0; i < kEach; ++i) {
        while (!queue.try_push({producer, i})) std::this_thread::yield();
      }
    });
  }
  std::vector<int> next(kProducers);
  for (std::size_t popped = 0; popped < kProducers * kEach;) {
    if (const auto item = queue.try_pop()) {
      EXPECT_EQ(item->second, next[item->first]++);
      ++popped;
    } else {
      std::this_thread::yield();
    }
  }
  EXPECT_FALSE(queue.try_pop());
}

TEST(AckWindow, HoldsTheNewestAndTheMarkedOnesOnly) {
  const AckWindow acks{.newest = PacketNumber{100}, .earlier = 0x8000000000000002U};
  for (std::uint64_t packet = 0; packet < 200; ++packet) {
    EXPECT_EQ(acks.contains(PacketNumber{packet}), packet == 100 || packet == 98 || packet == 36);
  }
}

TEST(Report, KeepsOutsideTextOnOneBoundedLine) {
  EXPECT_EQ(quote("a\nb\x1b[0m"), R"("a\nb\033[0m")");
  EXPECT_LT(quote(std::string(100000, 'x')).size(), 500U);
  try {
    throw std::runtime_error("out of\nluck");
  } catch (...) {
    EXPECT_EQ(current_exception_status("a task").message(), R"(a task threw "out of\nluck")");
  }
}

}  // namespace
}  // namespace tickwire
