#include "shard/log.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "io/threads.h"

namespace tickwire::shard {
namespace {

constexpr double kBurstSeconds = 5;
constexpr Duration kDropNoticePeriod = std::chrono::seconds(1);

}  // namespace

Log::Log(Reporter sink, std::size_t per_second)
    : sink_(sink ? std::move(sink) : report_to_stderr),
      rate_(Rate::or_unlimited(static_cast<double>(per_second), kBurstSeconds)) {}

Log::~Log() {
  flush();
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

Instant Log::time() const {
  return in_background_ ? std::chrono::steady_clock::now() : given_time_.load();
}

void Log::keep_time(Instant now) {
  given_time_.store(now, std::memory_order_relaxed);
  if (now < notice_at_.load()) return;
  Lock lock(mutex_);
  deliver_in_place(lock);
}

void Log::write(const absl::Status& report) {
  Lock lock(mutex_);
  if (in_background_ && !thread_.joinable()) thread_ = std::thread([this] { work(); });
  const Instant now = time();
  if (waiting_.size() < kMaxWaiting && (now == kNever || allowance_.take(1, rate_, now))) {
    // Not shared: TSan cannot see the count of references inside Abseil's library.
    waiting_.emplace_back(report.code(), report.message());
  } else if (dropped_++ == drops_told_) {
    notice_at_ = now == kNever ? Instant{} : now + kDropNoticePeriod;
  } else {
    return;
  }
  in_background_ ? changed_.notify_all() : deliver_in_place(lock);
}

void Log::flush() {
  Lock lock(mutex_);
  if (thread_.get_id() == std::this_thread::get_id()) return;
  ++flushers_;
  if (in_background_) {
    changed_.notify_all();
    changed_.wait(lock,
                  [&] { return waiting_.empty() && !delivering_ && dropped_ == drops_told_; });
  } else {
    deliver_in_place(lock);
  }
  --flushers_;
}

void Log::work() {
  become_helper_thread("tickwire-log");
  for (Lock lock(mutex_); !closed_;) {
    if (deliver_next(lock)) continue;
    const Instant due = notice_at_;
    due == kNever ? changed_.wait(lock) : static_cast<void>(changed_.wait_until(lock, due));
  }
}

// What the reporter itself causes to be reported waits until it has returned. It may do so each
// time, hence the bound.
void Log::deliver_in_place(Lock& lock) {
  for (std::size_t left = kMaxWaiting; left > 0 && !delivering_; --left) {
    if (!deliver_next(lock)) return;
  }
}

bool Log::deliver_next(Lock& lock) {
  absl::Status next;
  const std::uint64_t untold = dropped_ - drops_told_;
  if (untold > 0 && (time() >= notice_at_.load() || (flushers_ > 0 && waiting_.empty()))) {
    notice_at_ = kNever;
    drops_told_ += untold;
    next = absl::ResourceExhaustedError(absl::StrCat(
        untold,
        " reports were dropped: they came faster than reports_per_second allows, or than "
        "the reporter took them"));
  } else if (!waiting_.empty()) {
    next = std::move(waiting_.front());
    waiting_.pop_front();
  } else {
    return false;
  }
  delivering_ = true;
  lock.unlock();
  report_safely(sink_, next);
  lock.lock();
  delivering_ = false;
  changed_.notify_all();
  return true;
}

}  // namespace tickwire::shard
