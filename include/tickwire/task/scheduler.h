#pragma once

#include <absl/status/status.h>

#include <coroutine>
#include <cstdint>
#include <functional>

#include "tickwire/base/report.h"
#include "tickwire/base/time.h"
#include "tickwire/task/list.h"
#include "tickwire/task/task.h"
#include "tickwire/task/timer_heap.h"

namespace tickwire {
namespace detail {

/// Whom a task's time is charged to, such as a room. Zero is nobody.
enum class Sponsor : std::uint64_t {};

}  // namespace detail

/// Runs tasks on one thread, on the time that it is given. It must outlive its scopes.
class Scheduler {
 public:
  class [[nodiscard]] Sleep : public std::suspend_always {
   public:
    explicit Sleep(Instant deadline) : deadline_(deadline) {}
    void await_suspend(detail::Awaiting awaiting) const;

   private:
    Instant deadline_;
  };

  /// `reporter` receives the exceptions that end spawned tasks.
  explicit Scheduler(Instant start, Reporter reporter = report_to_stderr);

  [[nodiscard]] Instant now() const { return now_; }

  /// Sets the time, unless that would turn it back, and calls `run_ready`. Then fires the timers
  /// that are due, earliest first, running all that one makes ready before the next.
  void advance(Instant now);

  /// Runs tasks until none is ready. One that yields meanwhile waits for the next call.
  void run_ready();

  /// When `advance` next has work: `now()` if a task is ready, `kNever` if no timer is set either.
  [[nodiscard]] Instant next_deadline() const;

  /// Awaitable: resumes in the first `advance` that reaches `deadline`. Equal deadlines fire in the
  /// order that they were set. A deadline that has already come acts as `yield`.
  Sleep sleep_until(Instant deadline) const { return Sleep(deadline); }

  /// Awaitable: `sleep_until(now() + span)`. A sum too large for an `Instant` means `kNever`.
  Sleep sleep_for(Duration span) const;

  /// Awaitable: resumes in the next `run_ready` or `advance`.
  Sleep yield() const { return Sleep(now_); }

  /// Hands a fault to the reporter. If that throws, both faults go to standard error.
  void report(const absl::Status& fault) const;

  // For the library. A scope and its tasks belong to the sponsor at work when the scope was made.

  [[nodiscard]] detail::Sponsor sponsor() const { return sponsor_; }
  void work_for(detail::Sponsor next);
  /// `callback` gets the sponsor whose work has just ended, each time that another's begins.
  void on_sponsor_change(std::function<void(detail::Sponsor)> callback);

 private:
  friend detail::Strand;

  void drain();
  void run(detail::Strand& strand);

  Instant now_;
  detail::List<detail::Waiter> ready_;
  detail::List<detail::Waiter> yielded_;
  detail::TimerHeap timers_;
  Reporter reporter_;
  detail::Sponsor sponsor_{};
  std::function<void(detail::Sponsor)> on_sponsor_change_;
};

}  // namespace tickwire
