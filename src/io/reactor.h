#pragma once

#include "tickwire/io/socket.h"
#include "tickwire/task/scheduler.h"
#include "tickwire/task/signal.h"

namespace tickwire {

/// Runs a scheduler on a socket's clock, so that coroutines do the I/O. One task is the pump:
///
///     while (true) {
///       co_await reactor.readable();
///       reactor.socket().receive(handler);
///     }
///
/// The socket and the scheduler must outlive the reactor, and the reactor its pump.
class Reactor {
 public:
  Reactor(Socket& socket, Scheduler& scheduler, Wake wake = Wake::on_arrival)
      : socket_(&socket), scheduler_(&scheduler), wake_(wake) {}

  /// Awaitable: resumes in the next turn, before that turn's timers. Nothing may have arrived,
  /// since asking the system would cost as much as receiving.
  Signal::Wait readable() { return readable_.wait(); }

  /// One turn, without blocking: sets the scheduler's time, runs the pump and the other ready
  /// tasks, then the timers that are due, and flushes.
  void poll();

  /// Waits for the next timer, an interrupt, `limit`, or a datagram as the wake mode has it, and
  /// then polls. It may return before any of them, so call it in a loop.
  void run_once(Instant limit = kNever);

  /// The waiting half of `run_once`, for a host that sleeps by itself on the socket's descriptor.
  /// Returns when to poll at the latest.
  [[nodiscard]] Instant prepare_wait(Instant limit = kNever);

  void set_wake(Wake wake) { wake_ = wake; }

  /// Makes `run_once` poll without waiting, which trades a whole CPU for the lowest latency. Only
  /// waiting moves a virtual clock, so this is for real sockets.
  void set_busy_polling(bool busy) { busy_ = busy; }

  [[nodiscard]] Socket& socket() const { return *socket_; }
  [[nodiscard]] Scheduler& scheduler() const { return *scheduler_; }

 private:
  [[nodiscard]] Wake wake_mode() const;

  Socket* socket_;
  Scheduler* scheduler_;
  Wake wake_;
  bool busy_ = false;
  Signal readable_;
};

}  // namespace tickwire
