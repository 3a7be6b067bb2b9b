#include "record/spool.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <condition_variable>
#include <list>
#include <mutex>

#include "io/descriptor.h"
#include "io/threads.h"
#include "record/encoder.h"

namespace tickwire::recording {
namespace {

/// More used commits than this are freed, so that a burst does not keep its memory.
constexpr std::size_t kMostSpares = 8;
constexpr mode_t kOwnerOnly = 0600;

absl::StatusOr<Descriptor> create_file(const RecorderOptions& options) {
  if (options.path.empty() || options.path.find('\0') != std::string::npos)
    return absl::InvalidArgumentError("give a file's name as the path");
  // Without O_NONBLOCK, a pipe that nobody reads would hold up the caller. Emptying a large file
  // would too, so that is left to the thread.
  Descriptor file(::open(
      options.path.c_str(),
      O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | (options.replace ? 0 : O_EXCL), kOwnerOnly));
  if (!file.is_open() && errno == EEXIST)
    return absl::AlreadyExistsError("it exists; give another name, or ask to replace it");
  if (!file.is_open()) return system_failure("it cannot be made", errno);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return absl::AlreadyExistsError("another recorder is writing it");
  ::fcntl(file.get(), F_SETFL, 0);
  return file;
}

absl::Status empty_file(const Descriptor& file) {
  struct stat facts{};
  const bool known = ::fstat(file.get(), &facts) == 0;
  if (known && !S_ISREG(facts.st_mode)) return absl::OkStatus();
  ::fchmod(file.get(), kOwnerOnly);
  // ext4 flushes a truncated file as it is closed, and the world waits for that.
  const bool emptied = known && (facts.st_size == 0 || ::ftruncate(file.get(), 0) == 0);
  return emptied ? absl::OkStatus() : system_failure("it cannot be emptied", errno);
}

absl::Status write_all(const Descriptor& file, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written > 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    } else if (written == 0 || errno != EINTR) {
      return system_failure("it cannot be written", written == 0 ? ENOSPC : errno);
    }
  }
  return absl::OkStatus();
}

void become_writer() {
  become_helper_thread("tickwire-record");
  mute_failed_writes();
#ifdef SCHED_BATCH
  // It is woken in the middle of a frame, and must not take that frame's CPU from it.
  const sched_param none{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &none);
#endif
}

std::size_t weight_of(const Commit& commit) {
  return sizeof commit + std::span(commit.types).size_bytes() + size_of(commit);
}

}  // namespace

class Spool::Shared {
 public:
  explicit Shared(RecorderOptions given) : options(std::move(given)) {}

  /// The thread's whole life.
  void work(Descriptor file, Header header) {
    become_writer();
    absl::Status outcome;
    try {
      outcome = write_file(file, std::move(header));
    } catch (...) {
      outcome = current_exception_status("its thread");
    }
    file = Descriptor();
    finish(outcome);
  }

  void finish(const absl::Status& outcome) {
    // Declared before the lock, so that they are freed after it is let go.
    std::list<Commit> unused;
    const std::lock_guard lock(mutex);
    unused.splice(unused.end(), queue);
    unused.splice(unused.end(), spares);
    cause.Update(outcome);
    closed = stats.finished = true;
    progressed.notify_all();
  }

  [[nodiscard]] absl::Status explain(const absl::Status& fault) const {
    if (fault.ok()) return fault;
    return {fault.code(),
            absl::StrCat("cannot record to ", quote(options.path), ": ", fault.message())};
  }

  const RecorderOptions options;
  std::mutex mutex;
  std::condition_variable pushed;
  std::condition_variable progressed;
  // Commits move between lists by splicing, which allocates nothing.
  std::list<Commit> queue;
  std::list<Commit> spares;
  std::size_t queued_bytes = 0;
  /// The heaviest commit so far. A world that is spawned at once is no sign of a slow disk.
  std::size_t heaviest = 0;
  bool closed = false;
  absl::Status cause;
  RecorderStats stats;

 private:
  absl::Status write_file(const Descriptor& file, Header header) {
    if (absl::Status status = empty_file(file); !status.ok()) return status;
    Encoder encoder(std::move(header));
    absl::Status fault;
    for (std::list<Commit> taken; take(taken);) {
      const absl::StatusOr<Bytes> bytes = encoder.add(taken.front());
      fault = bytes.status();
      if (!fault.ok()) break;
      if (absl::Status status = write_all(file, *bytes); !status.ok()) return status;
      give_back(taken, bytes->size());
    }
    std::unique_lock lock(mutex);
    fault.Update(cause);
    lock.unlock();
    const Bytes last = encoder.end(std::string(fault.message()));
    const absl::Status written = write_all(file, last);
    lock.lock();
    if (written.ok()) stats.bytes += last.size();
    return fault.ok() ? written : fault;
  }

  /// Waits for the next commit. False if none will come.
  bool take(std::list<Commit>& taken) {
    taken.clear();
    std::unique_lock lock(mutex);
    pushed.wait(lock, [&] { return closed || !queue.empty(); });
    if (!queue.empty()) taken.splice(taken.end(), queue, queue.begin());
    return !taken.empty();
  }

  void give_back(std::list<Commit>& taken, std::size_t written) {
    const std::size_t weight = weight_of(taken.front());
    const std::lock_guard lock(mutex);
    stats.tick = taken.front().tick;
    stats.bytes += written;
    queued_bytes -= weight;
    if (spares.size() < kMostSpares) spares.splice(spares.begin(), taken);
    progressed.notify_all();
  }
};

Spool::Spool(const RecorderOptions& options, Header header)
    : shared_(std::make_shared<Shared>(options)) {
  absl::StatusOr<Descriptor> file = create_file(options);
  if (!file.ok()) {
    shared_->finish(file.status());
    return;
  }
  try {
    thread_ = std::thread(&Shared::work, shared_, *std::move(file), std::move(header));
  } catch (...) {
    shared_->finish(current_exception_status("starting its thread"));
  }
}

Spool::~Spool() {
  close();
  if (thread_.joinable()) stats().finished ? thread_.join() : thread_.detach();
}

bool Spool::push(Commit& commit) {
  Shared& shared = *shared_;
  const std::size_t weight = weight_of(commit);
  std::unique_lock lock(shared.mutex);
  const auto may_go = [&] {
    return shared.closed || shared.queued_bytes <= shared.heaviest ||
           shared.queued_bytes - shared.heaviest <= shared.options.max_queued_bytes;
  };
  if (shared.options.wait_for_disk) shared.progressed.wait(lock, may_go);
  if (!may_go()) {
    shared.closed = true;
    shared.cause = absl::ResourceExhaustedError(
        absl::StrCat("the disk is too slow: more than ", shared.options.max_queued_bytes,
                     " bytes waited for it at tick ", count(commit.tick)));
  }
  const bool taken = !shared.closed;
  if (taken) {
    if (shared.spares.empty()) shared.spares.emplace_back();
    shared.queue.splice(shared.queue.end(), shared.spares, shared.spares.begin());
    std::swap(shared.queue.back(), commit);
    shared.queued_bytes += weight;
    shared.heaviest = std::max(shared.heaviest, weight);
  }
  lock.unlock();
  shared.pushed.notify_one();
  return taken;
}

void Spool::close() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->pushed.notify_one();
}

absl::Status Spool::wait(Duration timeout) {
  // Longer than anybody waits, and short enough for the clock to add.
  constexpr Duration kYear = std::chrono::hours(24 * 365);
  std::unique_lock lock(shared_->mutex);
  const bool finished = shared_->progressed.wait_for(lock, std::min(timeout, kYear),
                                                     [&] { return shared_->stats.finished; });
  if (finished || !shared_->cause.ok()) return shared_->explain(shared_->cause);
  return absl::DeadlineExceededError(absl::StrCat(
      "the recording ", quote(shared_->options.path), " still waits for the disk after tick ",
      count(shared_->stats.tick), ", and is cut short if the process ends first"));
}

absl::Status Spool::status() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->explain(shared_->cause);
}

RecorderStats Spool::stats() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->stats;
}

}  // namespace tickwire::recording
