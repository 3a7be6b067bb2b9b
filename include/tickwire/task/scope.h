#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "tickwire/task/list.h"
#include "tickwire/task/scheduler.h"
#include "tickwire/task/signal.h"
#include "tickwire/task/task.h"

namespace tickwire {

/// Owns running tasks, and cancels those that are left when it ends. Declare it after the things
/// that its tasks use, so that it ends first.
class Scope {
 public:
  class [[nodiscard]] Join : public Signal::Wait {
   public:
    explicit Join(Scope& scope) : Wait(scope.emptied_), scope_(&scope) {}
    [[nodiscard]] bool await_ready() const noexcept { return scope_->empty(); }

   private:
    const Scope* scope_;
  };

  explicit Scope(Scheduler& scheduler) : scheduler_(&scheduler), sponsor_(scheduler.sponsor()) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  /// The task starts in the scheduler's next `run_ready` or `advance`, or in the one under way.
  /// An exception that leaves it is reported, and ends that task alone.
  void spawn(Task<> task);

  /// As `spawn`, but the task runs inside this call until it first waits.
  void spawn_now(Task<> task);

  /// Calls `start` when the task is due to begin, and keeps it alive until the task ends. Spawn a
  /// lambda coroutine this way: the task of one that was called in place outlives its captures.
  template <typename Start>
    requires std::same_as<std::invoke_result_t<Start&>, Task<>>
  void spawn(Start start) {
    spawn(keep_alive(std::move(start)));
  }

  /// Destroys every task where it is suspended, newest first, and leaves the scope empty and
  /// usable. A task that is running, such as the caller, goes on until it next suspends, awaits
  /// another task or returns, and is destroyed there.
  void cancel();

  [[nodiscard]] bool empty() const { return tasks_.empty(); }

  /// Awaitable: resumes once the scope has become empty, by cancellation too.
  Join join() { return Join(*this); }

  [[nodiscard]] Scheduler& scheduler() const { return *scheduler_; }

 private:
  friend detail::Strand;

  template <typename Start>
  static Task<> keep_alive(Start start) {
    Task<> task = start();
    co_await task;
  }

  Scheduler* scheduler_;
  detail::Sponsor sponsor_;
  detail::List<detail::Member> tasks_;
  Signal emptied_;
};

}  // namespace tickwire
