#pragma once

#include <absl/status/status.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tickwire/base/bytes.h"
#include "tickwire/base/time.h"
#include "tickwire/frame/module.h"
#include "tickwire/frame/stage.h"
#include "tickwire/task/scheduler.h"
#include "tickwire/task/signal.h"

namespace tickwire {

/// Runs modules, callbacks and tasks through the stages of a frame, and counts the ticks.
///
/// A stage runs its modules, then its callbacks, then the tasks that await it. In `fixed_update`
/// and `post_late_update` the modules come last, so that game code precedes the physics step and
/// the commit. A module or callback added during a stage takes part once that run of it is over.
/// The loop must not be destroyed from inside its own frame.
class FrameLoop {
 public:
  FrameLoop(Scheduler& scheduler, Duration tick_period);

  /// Modules run in the order added. The loop does not own one: it must live while frames run.
  void add(Module& module);

  /// Calls `callback` in every run of `stage`. An exception fails that call alone. A callback's
  /// first three are reported, and then one a second.
  void on(Stage stage, std::function<void()> callback);

  /// Awaitable: resumes inside `stage`, when its tasks next have their turn.
  Signal::Wait next(Stage stage) { return listeners(stage).tasks.wait(); }

  /// Runs each stage once, but `fixed_update` `ticks_due` times. Call it from plain code or from a
  /// task. It resumes only the tasks that await its stages: any that are spawned or notified
  /// meanwhile wait for the scheduler. If a module throws, the frame stops there with an error.
  absl::Status run_frame(int ticks_due);

  /// In `fixed_update` the tick being stepped, and otherwise the last one stepped. It starts at 0.
  [[nodiscard]] Tick tick() const { return tick_; }
  [[nodiscard]] Duration tick_period() const { return tick_period_; }
  /// For a client, which learns the period from its server.
  void set_tick_period(Duration period) { tick_period_ = period; }
  /// The stage that is running, or nothing between frames.
  [[nodiscard]] std::optional<Stage> stage() const { return stage_; }
  [[nodiscard]] Scheduler& scheduler() const { return *scheduler_; }

  /// Replaces the contents of `out` with the tick and each module's state, for this process only.
  /// Tasks and callbacks are not part of it. A buffer that is reused stops allocating.
  absl::Status save(std::vector<std::byte>& out) const;

  /// Goes back to a saved state. On failure nothing has changed: bytes of the wrong shape, or from
  /// before a module was added, are refused, and if a module refuses, those before it are put back.
  absl::Status restore(Bytes saved);

 private:
  struct Callback {
    std::function<void()> run;
    std::uint64_t faults = 0;
    Instant reported{};
  };

  struct Listeners {
    /// Boxed, so that a running callback stays in place when it adds another.
    std::vector<std::unique_ptr<Callback>> callbacks;
    Signal tasks;
  };

  Listeners& listeners(Stage stage) { return listeners_.at(static_cast<std::size_t>(stage)); }
  absl::Status save_first(std::size_t modules, std::vector<std::byte>& out) const;
  absl::Status restore_first(std::size_t modules, Bytes saved, std::size_t& restored);
  void run_stage(Stage stage);
  void run_modules(Stage stage, std::size_t how_many);
  void run_callbacks(Stage stage, std::size_t how_many);

  Scheduler* scheduler_;
  Duration tick_period_;
  Tick tick_{};
  std::optional<Stage> stage_;
  std::vector<Module*> modules_;
  /// What a `restore` that fails goes back to.
  std::vector<std::byte> undo_;
  std::array<Listeners, kStageCount> listeners_;
};

}  // namespace tickwire
