#include "tickwire/task/scheduler.h"

#include <algorithm>
#include <utility>

#include "task/strand.h"

namespace tickwire {

using detail::Strand;

void Scheduler::Sleep::await_suspend(detail::Awaiting awaiting) const {
  awaiting.promise->strand->sleep_until(deadline_);
}

Scheduler::Scheduler(Instant start, Reporter reporter)
    : now_(start), reporter_(reporter ? std::move(reporter) : report_to_stderr) {}

void Scheduler::advance(Instant now) {
  const detail::Sponsor outer = sponsor_;
  now_ = std::max(now_, now);
  run_ready();
  // This ends, because a timer set meanwhile lies in the future.
  while (detail::Timer* timer = timers_.due(now_)) {
    run(Strand::of(*timer));
    drain();
  }
  work_for(outer);
}

void Scheduler::run_ready() {
  const detail::Sponsor outer = sponsor_;
  ready_.take_all(yielded_);
  drain();
  work_for(outer);
}

void Scheduler::drain() {
  while (detail::Waiter* waiter = ready_.first()) run(Strand::of(*waiter));
}

void Scheduler::run(Strand& strand) {
  // The callback may cancel the strand, so after a change the caller's loop picks one again.
  strand.sponsor() == sponsor_ ? strand.run() : work_for(strand.sponsor());
}

void Scheduler::work_for(detail::Sponsor next) {
  const detail::Sponsor ended = std::exchange(sponsor_, next);
  if (ended != next && on_sponsor_change_) on_sponsor_change_(ended);
}

void Scheduler::on_sponsor_change(std::function<void(detail::Sponsor)> callback) {
  on_sponsor_change_ = std::move(callback);
}

Instant Scheduler::next_deadline() const {
  return ready_.empty() && yielded_.empty() ? std::max(now_, timers_.earliest()) : now_;
}

Scheduler::Sleep Scheduler::sleep_for(Duration span) const {
  if (span <= Duration::zero()) return yield();
  return Sleep(now_ > kNever - span ? kNever : now_ + span);
}

void Scheduler::report(const absl::Status& fault) const { report_safely(reporter_, fault); }

}  // namespace tickwire
