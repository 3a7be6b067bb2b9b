#include "shard/log.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "io/threads.h"

namespace tickwire::shard {
namespace {

constexpr double kBurstSeconds = 5;
constexpr Duration kDropNoticePeriod = std::chrono::seconds(1);

}  // namespace

Log::Log(Reporter sink, std::size_t per_second)
    : sink_(sink ? std::move(sink) : report_to_stderr),
      per_second_(static_cast<double>(per_second)) {}

Log::~Log() {
  flush();
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Log::write(const absl::Status& report) {
  if (!in_background_) {
    const std::scoped_lock lock(in_place_);
    return deliver(report);
  }
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { work(); });
  if (admit(std::chrono::steady_clock::now())) {
    waiting_.push_back(report);
  } else if (dropped_++ != drops_told_) {
    return;
  }
  changed_.notify_all();
}

bool Log::admit(Instant now) {
  if (waiting_.size() == kMaxWaiting) return false;
  if (per_second_ == 0) return true;
  owed_ = std::max(0.0, owed_ - (to_seconds(now - std::exchange(last_write_, now)) * per_second_));
  if (owed_ + 1 > kBurstSeconds * per_second_) return false;
  ++owed_;
  return true;
}

void Log::flush() {
  std::unique_lock lock(mutex_);
  if (thread_.get_id() == std::this_thread::get_id()) return;
  ++flushers_;
  changed_.notify_all();
  changed_.wait(lock, [&] { return waiting_.empty() && !delivering_ && dropped_ == drops_told_; });
  --flushers_;
}

void Log::work() {
  become_helper_thread("tickwire-log");
  Instant notice_at = kNever;
  for (std::unique_lock lock(mutex_); !closed_;) {
    const Instant now = std::chrono::steady_clock::now();
    if (dropped_ != drops_told_) notice_at = std::min(notice_at, now + kDropNoticePeriod);
    absl::Status next;
    if (now >= notice_at || (notice_at != kNever && flushers_ > 0 && waiting_.empty())) {
      notice_at = kNever;
      const std::uint64_t count = dropped_ - drops_told_;
      drops_told_ += count;
      next = absl::ResourceExhaustedError(absl::StrCat(
          count,
          " reports were dropped: they came faster than reports_per_second allows, or than "
          "the reporter took them"));
    } else if (!waiting_.empty()) {
      next = std::move(waiting_.front());
      waiting_.pop_front();
    } else {
      notice_at == kNever ? changed_.wait(lock)
                          : static_cast<void>(changed_.wait_until(lock, notice_at));
      continue;
    }
    delivering_ = true;
    lock.unlock();
    deliver(next);
    lock.lock();
    delivering_ = false;
    changed_.notify_all();
  }
}

void Log::deliver(const absl::Status& report) const { report_safely(sink_, report); }

}  // namespace tickwire::shard
