#include "shard/pool.h"

#include <absl/strings/str_cat.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "io/threads.h"

namespace tickwire::shard {

struct Pool::Shared {
  struct Waiting {
    Job job;
    Pledge pledge;
  };
  struct Worker {
    std::thread thread;
    bool in_job = false;
  };

  void work(Worker& self) {
    become_helper_thread("tickwire-pool");
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return closed || !waiting.empty(); });
      if (closed) return;
      Waiting next = std::move(waiting.front());
      waiting.pop_front();
      self.in_job = true;
      lock.unlock();
      absl::Status status = run_now(std::move(next.job));
      // Kept first, so that a stopping server resumes the caller before it sees the pool idle.
      next.pledge.keep(std::move(status));
      lock.lock();
      self.in_job = false;
      if (--unfinished == 0 && !closed) on_idle();
    }
  }

  std::size_t max_workers = 0;
  std::size_t max_waiting = 0;
  std::function<void()> on_idle;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Waiting> waiting;
  std::deque<Worker> workers;
  bool closed = false;
  std::atomic<std::size_t> unfinished = 0;
  std::atomic<std::uint64_t> refused = 0;
};

Pool::Pool(std::size_t threads, std::size_t max_waiting, std::function<void()> on_idle)
    : shared_(std::make_shared<Shared>()) {
  shared_->max_workers = threads;
  shared_->max_waiting = max_waiting;
  shared_->on_idle = std::move(on_idle);
}

Pool::~Pool() {
  std::deque<Shared::Waiting> dropped;
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->closed = true;
    dropped.swap(shared_->waiting);
    for (Shared::Worker& worker : shared_->workers) {
      if (worker.in_job) worker.thread.detach();
    }
  }
  shared_->changed.notify_all();
  for (Shared::Worker& worker : shared_->workers) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

absl::Status Pool::run_now(Job job) {
  try {
    std::exchange(job, nullptr)();
    return absl::OkStatus();
  } catch (...) {
    return current_exception_status("a blocking job");
  }
}

std::shared_ptr<detail::Outcome> Pool::run(Job job) {
  Shared& pool = *shared_;
  if (pool.max_workers == 0) return Pledge::kept(run_now(std::move(job)));
  const std::scoped_lock lock(pool.mutex);
  if (pool.waiting.size() >= pool.max_waiting) {
    ++pool.refused;
    return Pledge::kept(absl::ResourceExhaustedError(absl::StrCat(
        pool.waiting.size(), " blocking jobs wait already: try later, or raise max_waiting_jobs")));
  }
  if (pool.unfinished >= pool.workers.size() && pool.workers.size() < pool.max_workers) {
    Shared::Worker& worker = pool.workers.emplace_back();
    try {
      worker.thread = std::thread([shared = shared_, &worker] { shared->work(worker); });
    } catch (...) {
      pool.workers.pop_back();
      if (pool.workers.empty()) return Pledge::kept(current_exception_status("starting a thread"));
    }
  }
  ++pool.unfinished;
  pool.waiting.push_back({.job = std::move(job)});
  pool.changed.notify_one();
  return pool.waiting.back().pledge.outcome();
}

std::size_t Pool::unfinished() const { return shared_->unfinished; }
std::uint64_t Pool::refused() const { return shared_->refused; }

}  // namespace tickwire::shard
