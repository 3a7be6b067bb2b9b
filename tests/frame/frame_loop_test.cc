#include "tickwire/frame/frame_loop.h"

#include <memory>

#include "task/allocations.h"
#include "task/fixture.h"
#include "tickwire/task/when.h"

namespace tickwire {
namespace {

/// Calls a function in each stage, and saves and restores a run of bytes.
class Probe : public Module {
 public:
  void run(Stage stage) override { action(stage); }

  void save(std::vector<std::byte>& out) const override {
    if (broken) throw std::runtime_error("jammed");
    for (const std::byte byte : state) out.push_back(byte);
  }

  absl::Status restore(Bytes saved) override {
    if (broken) return absl::DataLossError("jammed");
    state.assign(saved.begin(), saved.end());
    return absl::OkStatus();
  }

  std::function<void(Stage)> action = [](Stage) {};
  std::vector<std::byte> state;
  bool broken = false;
};

class Stateless : public Module {
 public:
  void run(Stage /*stage*/) override {}
};

class Frames : public TaskFixture {
 public:
  Probe& add_module() {
    probes_.push_back(std::make_unique<Probe>());
    loop.add(*probes_.back());
    return *probes_.back();
  }

  void add_module_that_logs(Stage wanted, char mark) {
    add_module().action = [this, wanted, mark](Stage stage) {
      if (stage == wanted) log += mark;
    };
  }

  Task<> log_each(Stage stage, char mark) {
    while (true) {
      co_await loop.next(stage);
      log += loop.stage() == stage ? mark : '?';
    }
  }

  /// Runs a frame, and gives what it logged.
  std::string frame(int ticks = 1) {
    EXPECT_EQ(loop.run_frame(ticks), absl::OkStatus());
    return std::exchange(log, "");
  }

  FrameLoop loop{scheduler, std::chrono::milliseconds(20)};

 private:
  std::vector<std::unique_ptr<Probe>> probes_;
};

TEST_F(Frames, StagesRunInOrderWithAFixedUpdateForEachTickDue) {
  add_module().action = [&](Stage stage) {
    log += std::string(name(stage)) + std::to_string(count(loop.tick())) + ' ';
  };
  EXPECT_EQ(frame(2),
            "initialization0 early_update0 fixed_update1 fixed_update2 pre_update2 update2 "
            "pre_late_update2 late_update2 post_late_update2 ");
  EXPECT_EQ(frame(0),
            "initialization2 early_update2 pre_update2 update2 "
            "pre_late_update2 late_update2 post_late_update2 ");
  EXPECT_EQ(loop.stage(), std::nullopt);
}

TEST_F(Frames, ModulesGoFirstExceptInTheStepAndTheCommit) {
  for (std::size_t index = 0; index < kStageCount; ++index) {
    const auto stage = static_cast<Stage>(index);
    start(log_each(stage, 't'));
    loop.on(stage, [&] { log += 'c'; });
    loop.on(stage, [&] { log += 'd'; });
    add_module_that_logs(stage, 'M');
    add_module_that_logs(stage, 'N');
  }
  EXPECT_EQ(frame(), "MNcdtMNcdtcdtMNMNcdtMNcdtMNcdtMNcdtcdtMN");
}

TEST_F(Frames, ATaskResumesOnceInEachRunOfItsStage) {
  start(log_each(Stage::update, 'u'));
  start(log_each(Stage::fixed_update, 'f'));
  EXPECT_EQ(frame(3), "fffu");
  EXPECT_EQ(frame(0), "u");
}

TEST_F(Frames, ATaskStaysInItsStageThroughForksAndDeadlines) {
  start([&]() -> Task<> {
    for (const Stage stage : {Stage::early_update, Stage::update}) {
      const absl::Status reached = co_await with_deadline(as_task(loop.next(stage)), at(1));
      log += reached.ok() && loop.stage() == stage ? 'a' : '?';
    }
  });
  EXPECT_EQ(frame(), "aa");
}

TEST_F(Frames, ATaskMayRunTheFrameAndNoUnrelatedTaskRunsInsideIt) {
  start(log_each(Stage::update, 'u'));
  scope.spawn([&]() -> Task<> {
    log = frame() + '|';
    co_return;
  });
  scope.spawn([&]() -> Task<> {
    log += 'o';
    co_return;
  });
  scheduler.run_ready();
  EXPECT_EQ(log, "u|o");
}

TEST_F(Frames, TheTaskThatRunsTheFrameMayBeCancelledInIt) {
  loop.on(Stage::early_update, [&] { scope.cancel(); });
  add_module_that_logs(Stage::post_late_update, 'M');
  start(log_each(Stage::update, 'x'));
  start([&]() -> Task<> {
    const OnExit exit = log_on_exit('e');
    log = frame();
    co_await log_at(1, 'x');
  });
  run_until_idle();
  EXPECT_EQ(log, "Me");
}

TEST_F(Frames, WhatIsAddedDuringAStageJoinsAfterThatRunOfIt) {
  bool added = false;
  const auto add_many = [&] {
    if (std::exchange(added, true)) return;
    for (int i = 0; i < 20; ++i) {
      add_module_that_logs(Stage::update, 'M');
      loop.on(Stage::update, [&] { log += 'c'; });
    }
    add_module_that_logs(Stage::late_update, 'L');
  };
  add_module().action = [&](Stage stage) {
    if (stage == Stage::update) add_many();
  };
  EXPECT_EQ(frame(), "L");
  EXPECT_EQ(frame(), std::string(20, 'M') + std::string(20, 'c') + 'L');
}

TEST_F(Frames, ACallbackMayAddCallbacksToItsOwnStage) {
  loop.on(Stage::update, [&, mark = 'a'] {
    for (int i = 0; i < 3; ++i) loop.on(Stage::update, [&] { log += 'b'; });
    log += mark;
  });
  EXPECT_EQ(frame(), "a");
  EXPECT_EQ(frame(), "abbb");
}

TEST_F(Frames, AnExceptionInACallbackOrATaskFailsOnlyThat) {
  loop.on(Stage::update, [] { throw std::runtime_error("slipped"); });
  loop.on(Stage::update, [&] { log += 'c'; });
  start([&]() -> Task<> {
    co_await loop.next(Stage::update);
    throw std::runtime_error("tripped");
  });
  start(log_each(Stage::update, 't'));
  EXPECT_EQ(frame(), "ct");
  EXPECT_TRUE(contains(take_faults(), "tripped"));
  EXPECT_EQ(frame(), "ct");
  EXPECT_EQ(take_faults(), "INTERNAL: a callback in update at tick 2 threw \"slipped\"");
}

TEST_F(Frames, ACallbackThatKeepsFailingIsReportedOnceASecond) {
  loop.on(Stage::update, [] { throw std::runtime_error("slipped"); });
  for (int i = 1; i <= 50; ++i) {
    frame();
    EXPECT_EQ(take_faults().empty(), i > 3);
  }
  scheduler.advance(scheduler.now() + std::chrono::seconds(1));
  frame();
  EXPECT_TRUE(contains(take_faults(), "a callback that has failed 51 times"));
}

TEST_F(Frames, AnExceptionInAModuleEndsTheFrameWithAnError) {
  add_module().action = [](Stage stage) {
    if (stage == Stage::fixed_update) throw std::runtime_error("melted");
  };
  add_module_that_logs(Stage::fixed_update, 'x');
  add_module_that_logs(Stage::update, 'x');
  EXPECT_EQ(loop.run_frame(3).message(), "a module in fixed_update at tick 1 threw \"melted\"");
  EXPECT_EQ(log, "");
  EXPECT_EQ(loop.stage(), std::nullopt);
}

TEST_F(Frames, ANegativeCountAndANestedFrameAreRefused) {
  EXPECT_TRUE(absl::IsInvalidArgument(loop.run_frame(-1)));
  absl::Status nested;
  loop.on(Stage::update, [&] { nested = loop.run_frame(1); });
  frame();
  EXPECT_TRUE(absl::IsFailedPrecondition(nested));
  EXPECT_EQ(loop.tick(), Tick{1});
}

TEST_F(Frames, ASteadyFrameAndItsRollbackAllocateNothing) {
  add_module().state.resize(100);
  int calls = 0;
  loop.on(Stage::update, [&] { ++calls; });
  start([&]() -> Task<> {
    for (;; ++calls) co_await loop.next(Stage::fixed_update);
  });
  std::vector<std::byte> saved;
  ASSERT_TRUE(loop.save(saved).ok() && loop.restore(saved).ok());
  const std::size_t before = allocations();
  for (int i = 0; i < 10; ++i) {
    EXPECT_TRUE(loop.save(saved).ok() && loop.run_frame(2).ok() && loop.restore(saved).ok());
  }
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(calls, 30);
}

TEST_F(Frames, RestoreGivesEachModuleItsOwnBytesAndTurnsTheTickBack) {
  Stateless stateless;
  Probe& first = add_module();
  loop.add(stateless);
  Probe& last = add_module();
  first.state = {std::byte{1}, std::byte{2}, std::byte{3}};
  last.state = {std::byte{4}};
  frame(5);
  std::vector<std::byte> saved;
  ASSERT_TRUE(loop.save(saved).ok());

  const auto first_was = std::exchange(first.state, {});
  const auto last_was = std::exchange(last.state, {});
  frame(2);
  ASSERT_TRUE(loop.restore(saved).ok());
  EXPECT_EQ(first.state, first_was);
  EXPECT_EQ(last.state, last_was);
  EXPECT_EQ(loop.tick(), Tick{5});
}

TEST_F(Frames, AStateThatDoesNotFitIsRefusedWithNothingChanged) {
  add_module().state.resize(3);
  add_module().state.resize(9);
  std::vector<std::byte> saved;
  ASSERT_TRUE(loop.save(saved).ok());
  frame();
  for (std::size_t size = 0; size < saved.size(); ++size) {
    EXPECT_FALSE(loop.restore(Bytes(saved).first(size)).ok()) << size;
  }
  add_module();
  EXPECT_TRUE(absl::IsFailedPrecondition(loop.restore(saved)));
  EXPECT_EQ(loop.tick(), Tick{1});
}

TEST_F(Frames, WhenAModuleRefusesTheTickAndTheModulesBeforeItStayAsTheyWere) {
  Probe& first = add_module();
  Probe& last = add_module();
  first.state = {std::byte{1}};
  std::vector<std::byte> saved;
  ASSERT_TRUE(loop.save(saved).ok());
  frame(3);
  first.state = {std::byte{2}};
  last.broken = true;
  EXPECT_EQ(loop.restore(saved), absl::DataLossError("jammed"));
  EXPECT_EQ(first.state, std::vector{std::byte{2}});
  EXPECT_EQ(loop.tick(), Tick{3});
}

TEST_F(Frames, AModuleThatCannotSaveOrRestoreGivesAnError) {
  Probe& probe = add_module();
  std::vector<std::byte> saved;
  ASSERT_TRUE(loop.save(saved).ok());
  probe.broken = true;
  EXPECT_EQ(loop.restore(saved), absl::DataLossError("jammed"));
  EXPECT_EQ(loop.save(saved).message(), "a module's save threw \"jammed\"");
  EXPECT_TRUE(saved.empty());
}

}  // namespace
}  // namespace tickwire
