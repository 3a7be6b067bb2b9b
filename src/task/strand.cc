#include "task/strand.h"

#include <exception>
#include <utility>

#include "tickwire/base/report.h"
#include "tickwire/base/zone.h"
#include "tickwire/task/scheduler.h"
#include "tickwire/task/scope.h"

namespace tickwire::detail {
namespace {

void report_exception(const Scheduler& scheduler, const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (...) {
    scheduler.report(current_exception_status("a task"));
  }
}

const ZoneLabel& or_unnamed(const ZoneLabel* label) {
  static constexpr ZoneLabel kUnnamed{ZoneKind::unnamed_task, "unnamed task"};
  return label != nullptr ? *label : kUnnamed;
}

}  // namespace

Strand& Strand::spawn(Scope& scope, Task<> task) {
  // Whatever can throw comes first, while `task` still owns the coroutine.
  PromiseBase& outermost = TaskAccess::promise(task);
  auto* strand = new Strand(scope.scheduler(), scope.sponsor_);
  TaskAccess::release(task);
  strand->start_with(outermost);
  strand->scope_ = &scope;
  scope.tasks_.push_back(*strand);
  strand->make_ready();
  return *strand;
}

void Strand::cancel_all(Scope& scope) {
  Queue doomed;
  while (Member* member = scope.tasks_.last()) {
    member->unlink();
    Strand& strand = of(*member);
    strand.scope_ = nullptr;
    if (!strand.condemned_) strand.condemn(doomed);
  }
  scope.emptied_.notify_all();
  // A destructor may end the scope itself, so from here on it is not touched.
  Queue none_survives;
  bury(doomed, none_survives);
}

void Strand::run() {
  stop_waiting();
  Queue next;
  take_turn(next);
  while (Waiter* waiter = next.pop_front()) of(*waiter).take_turn(next);
}

void Strand::make_ready() { scheduler_->ready_.push_back(*this); }

void Strand::sleep_until(Instant deadline) {
  if (deadline <= scheduler_->now()) {
    scheduler_->yielded_.push_back(*this);
  } else if (deadline != kNever) {
    scheduler_->timers_.add(*this, deadline);
  }
}

void Strand::fork(PromiseBase* first, bool first_wins) {
  first_wins_ = first_wins;
  decider_ = nullptr;
  try {
    while (first != nullptr) {
      auto* branch = new Strand(*scheduler_, sponsor_);
      branch->parent_ = this;
      if (first->label == nullptr) first->label = innermost_->label;
      branch->start_with(*first);
      branches_.push_back(*branch);
      first = std::exchange(first->caller, nullptr);
    }
  } catch (...) {
    while (Member* unstarted = branches_.pop_front()) delete &of(*unstarted);
    throw;
  }
}

void Strand::start_with(PromiseBase& outermost) {
  outermost.strand = this;
  innermost_ = &outermost;
}

void Strand::take_turn(Queue& next) {
  running_ = true;
  resume_coroutines();
  running_ = false;
  if (condemned_ || innermost_->handle.done()) {
    end(next);
    return;
  }
  for (Member* branch = branches_.last(); branch != nullptr; branch = branches_.before(*branch)) {
    next.push_front(of(*branch));
  }
}

void Strand::resume_coroutines() {
  PromiseBase* current = innermost_;
  const ZoneLabel* shown = current->label;
  // An unnamed task has a zone too, which ends those that the task leaves open as it waits.
  Zone zone(or_unnamed(shown));
  while (current != nullptr && !condemned_) {
    if (current->label != shown) [[unlikely]] {
      shown = current->label;
      zone.become(or_unnamed(shown));
    }
    current->handle.resume();
    if (innermost_ != current) {
      current = innermost_;
    } else {
      current = current->handle.done() ? current->caller : nullptr;
    }
  }
}

void Strand::end(Queue& next) {
  const bool awaited = parent_ != nullptr && !condemned_;
  const bool failed = innermost_->exception != nullptr;
  Queue doomed;
  condemn(doomed);
  if (awaited && (failed || parent_->first_wins_)) {
    parent_->decider_ = innermost_;
    parent_->condemn_branches(doomed);
  } else if (failed) {
    report_exception(*scheduler_, innermost_->exception);
  }
  bury(doomed, next);
}

void Strand::stop_waiting() {
  Waiter::unlink();
  if (armed()) scheduler_->timers_.remove(*this);
}

// Cancelling has two steps. This one marks a whole tree and runs none of the user's code, so the
// tree holds still. Only its idle leaves join `doomed`: a running strand ends after its turn, and
// a parent after its last branch, which may be using the parent's locals.
void Strand::condemn(Queue& doomed) {
  Queue unvisited;
  for (Waiter* waiter = this; waiter != nullptr; waiter = unvisited.first()) {
    Strand& strand = of(*waiter);
    strand.stop_waiting();
    strand.condemned_ = true;
    const List<Member>& branches = strand.branches_;
    if (branches.empty() && !strand.running_) doomed.push_back(strand);
    for (Member* branch = branches.last(); branch != nullptr; branch = branches.before(*branch)) {
      if (!of(*branch).condemned_) unvisited.push_back(of(*branch));
    }
  }
}

void Strand::condemn_branches(Queue& doomed) {
  for (Member* branch = branches_.last(); branch != nullptr; branch = branches_.before(*branch)) {
    if (!of(*branch).condemned_) of(*branch).condemn(doomed);
  }
}

// The second step runs destructors, which may spawn, cancel or destroy anything. A strand stays a
// member until they are done, so its parent cannot go first and its scope can still disown it.
void Strand::bury(Queue& doomed, Queue& next) {
  while (Waiter* waiter = doomed.pop_front()) {
    Strand* strand = &of(*waiter);
    strand->destroy_coroutines();
    Scope* scope = strand->scope_;
    Strand* parent = strand->parent_;
    delete strand;
    if (scope != nullptr && scope->empty()) scope->emptied_.notify_all();
    if (parent != nullptr && parent->branches_.empty()) {
      (parent->condemned_ ? doomed : next).push_front(*parent);
    }
  }
}

void Strand::destroy_coroutines() {
  while (innermost_->caller != nullptr) {
    std::exchange(innermost_, innermost_->caller)->handle.destroy();
  }
  // A branch only borrows its outermost coroutine: the parent reads the result from it.
  if (parent_ == nullptr) innermost_->handle.destroy();
}

}  // namespace tickwire::detail
