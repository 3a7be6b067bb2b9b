#pragma once

#include "tickwire/base/time.h"
#include "tickwire/task/list.h"
#include "tickwire/task/scheduler.h"
#include "tickwire/task/task.h"
#include "tickwire/task/timer_heap.h"

namespace tickwire {
class Scope;
}  // namespace tickwire

namespace tickwire::detail {

/// One line of execution: a spawned task or a branch of a fork, with the tasks that it awaits.
///
/// Its coroutines never resume or destroy each other. Loops here do both, so the machine's stack
/// stays flat at any depth and any optimisation level. A strand waits for one thing at a time, so
/// it is itself the node in the queue or the timer heap, and awaiters have nothing to clean up.
/// It frees itself when it ends.
class Strand final : public Waiter, public Member, public Timer, public Pooled {
 public:
  using Queue = List<Waiter>;

  static Strand& of(Waiter& waiter) { return static_cast<Strand&>(waiter); }
  static Strand& of(Member& member) { return static_cast<Strand&>(member); }
  static Strand& of(Timer& timer) { return static_cast<Strand&>(timer); }

  static Strand& spawn(Scope& scope, Task<> task);
  static void cancel_all(Scope& scope);

  /// Runs until the strand waits or ends. The branches that it forks, and the parent that its end
  /// releases, run in the same call: nothing else comes between, and all stay in the same stage.
  void run();

  void make_ready();
  void sleep_until(Instant deadline);

  /// Gives a branch to each promise in the chain that `caller` forms from `first`. They start when
  /// this strand has suspended, and it goes on when the last of them has gone.
  void fork(PromiseBase* first, bool first_wins);
  /// The branch that ended the last fork early, by winning or by throwing, if one did.
  [[nodiscard]] const PromiseBase* decider() const { return decider_; }

  void set_innermost(PromiseBase& promise) { innermost_ = &promise; }
  [[nodiscard]] Scheduler& scheduler() const { return *scheduler_; }
  [[nodiscard]] Sponsor sponsor() const { return sponsor_; }

 private:
  Strand(Scheduler& scheduler, Sponsor sponsor) : scheduler_(&scheduler), sponsor_(sponsor) {}

  void start_with(PromiseBase& outermost);
  void take_turn(Queue& next);
  void resume_coroutines();
  void end(Queue& next);
  void stop_waiting();
  void condemn(Queue& doomed);
  void condemn_branches(Queue& doomed);
  static void bury(Queue& doomed, Queue& next);
  void destroy_coroutines();

  Scheduler* scheduler_;
  Sponsor sponsor_;
  /// A finished coroutine stays the innermost until its caller has taken the result.
  PromiseBase* innermost_ = nullptr;
  /// Null in a branch, and once the scope has cancelled this strand.
  Scope* scope_ = nullptr;
  Strand* parent_ = nullptr;
  List<Member> branches_;
  const PromiseBase* decider_ = nullptr;
  bool first_wins_ = false;
  bool running_ = false;
  /// Never to be resumed again.
  bool condemned_ = false;
};

}  // namespace tickwire::detail
