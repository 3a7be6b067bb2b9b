#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>

#include "base/token_bucket.h"
#include "tickwire/base/report.h"
#include "tickwire/base/time.h"

namespace tickwire::shard {

/// Brings a server's reports to its reporter, one at a time. Reports over the rate or `kMaxWaiting`
/// are dropped, and their number is reported in their place. Any thread may use it.
class Log {
 public:
  static constexpr std::size_t kMaxWaiting = 1024;

  /// At first `sink` is called from inside `write`, and there is no clock to measure a rate by.
  Log(Reporter sink, std::size_t per_second);
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  /// Delivers what waits.
  ~Log();

  /// From now on `sink` runs on a thread of the log's, which starts with the first report, and the
  /// clock is the system's.
  void leave_the_tick() { in_background_ = true; }
  /// For a log that has no thread: sets its clock, and tells of drops if that is due.
  void keep_time(Instant now);

  void write(const absl::Status& report);
  /// Waits until all that was written has been delivered.
  void flush();
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// `kNever` while it has no clock.
  [[nodiscard]] Instant time() const;
  void work();
  void deliver_in_place(Lock& lock);
  /// False if nothing is due.
  bool deliver_next(Lock& lock);

  const Reporter sink_;
  const Rate rate_;
  std::atomic<bool> in_background_ = false;
  std::atomic<Instant> given_time_ = kNever;
  std::atomic<std::uint64_t> dropped_ = 0;
  /// `kNever` while all drops have been told.
  std::atomic<Instant> notice_at_ = kNever;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<absl::Status> waiting_;
  TokenBucket allowance_;
  std::uint64_t drops_told_ = 0;
  int flushers_ = 0;
  bool delivering_ = false;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace tickwire::shard
