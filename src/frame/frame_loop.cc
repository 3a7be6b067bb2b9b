#include "tickwire/frame/frame_loop.h"

#include <absl/strings/str_cat.h>

#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "base/probes.h"
#include "tickwire/base/report.h"

namespace tickwire {
namespace {

constexpr std::uint64_t kFaultsReportedAtOnce = 3;

absl::Status fault_in(std::string_view culprit, Stage stage, Tick tick) {
  return current_exception_status(absl::StrCat(std::string(culprit), " in ",
                                               std::string(name(stage)), " at tick ", count(tick)));
}

}  // namespace

FrameLoop::FrameLoop(Scheduler& scheduler, Duration tick_period)
    : scheduler_(&scheduler), tick_period_(tick_period) {}

void FrameLoop::add(Module& module) { modules_.push_back(&module); }

void FrameLoop::on(Stage stage, std::function<void()> callback) {
  listeners(stage).callbacks.push_back(std::make_unique<Callback>(Callback{std::move(callback)}));
}

absl::Status FrameLoop::run_frame(int ticks_due) {
  if (ticks_due < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("run_frame was given ", ticks_due, " ticks due: give it 0 or more"));
  }
  if (stage_.has_value()) {
    return absl::FailedPreconditionError(absl::StrCat("run_frame was called from inside its own ",
                                                      std::string(name(*stage_)),
                                                      " stage: call it between frames"));
  }
  absl::Status outcome;
  for (std::size_t index = 0; index < kStageCount && outcome.ok(); ++index) {
    const auto stage = static_cast<Stage>(index);
    stage_ = stage;
    // Callbacks and tasks keep their exceptions to themselves, so one that gets here is a module's.
    try {
      if (stage != Stage::fixed_update) {
        run_stage(stage);
        continue;
      }
      for (int step = 0; step < ticks_due; ++step) {
        tick_ = tick_ + 1;
        run_stage(stage);
      }
    } catch (...) {
      outcome = fault_in("a module", stage, tick_);
    }
  }
  stage_.reset();
  return outcome;
}

void FrameLoop::run_stage(Stage stage) {
  const Zone zone({detail::ZoneKind::stage, name(stage), static_cast<std::int64_t>(stage)});
  TICKWIRE_PROBE(stage_begin, static_cast<int>(stage), count(tick_));
  // Counting first leaves out whatever this run adds.
  const std::size_t modules = modules_.size();
  const std::size_t callbacks = listeners(stage).callbacks.size();
  const bool game_first = stage == Stage::fixed_update || stage == Stage::post_late_update;
  if (!game_first) run_modules(stage, modules);
  if (callbacks > 0) run_callbacks(stage, callbacks);
  listeners(stage).tasks.resume_all();
  if (game_first) run_modules(stage, modules);
  TICKWIRE_PROBE(stage_end, static_cast<int>(stage), count(tick_));
}

void FrameLoop::run_modules(Stage stage, std::size_t how_many) {
  for (std::size_t i = 0; i < how_many; ++i) {
    Module& module = *modules_[i];
    const char* const type = detail::thread_tracer != nullptr ? typeid(module).name() : "";
    const Zone zone({detail::ZoneKind::module, type});
    module.run(stage);
  }
}

void FrameLoop::run_callbacks(Stage stage, std::size_t how_many) {
  for (std::size_t i = 0; i < how_many; ++i) {
    Callback& callback = *listeners(stage).callbacks[i];
    try {
      callback.run();
    } catch (...) {
      // One that fails in every frame would bury all else in the log.
      const bool repeats = ++callback.faults > kFaultsReportedAtOnce;
      if (repeats && scheduler_->now() < callback.reported + std::chrono::seconds(1)) continue;
      callback.reported = scheduler_->now();
      const std::string tally =
          repeats ? absl::StrCat(" that has failed ", callback.faults, " times") : "";
      scheduler_->report(fault_in("a callback" + tally, stage, tick_));
    }
  }
}

}  // namespace tickwire
