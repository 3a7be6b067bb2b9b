#include "io/reactor.h"

#include <algorithm>

namespace tickwire {

Instant Socket::prepare_wait(Instant deadline, Wake wake) {
  flush();
  // With nothing to wait on, only looking again can find a datagram.
  constexpr Duration kNap = std::chrono::milliseconds(2);
  const bool blind = wake == Wake::on_arrival && !descriptor();
  return std::min({deadline, next_deadline(), blind ? now() + kNap : kNever});
}

void Reactor::poll() {
  // The scheduler runs ready tasks before timers, so a tick sees the inputs that came before it.
  readable_.notify_all();
  scheduler_->advance(socket_->now());
  socket_->flush();
}

// With no pump waiting, an unread datagram would end every wait at once.
Wake Reactor::wake_mode() const { return readable_.has_waiters() ? wake_ : Wake::at_deadline; }

void Reactor::run_once(Instant limit) {
  if (!busy_) socket_->wait(std::min(limit, scheduler_->next_deadline()), wake_mode());
  poll();
}

Instant Reactor::prepare_wait(Instant limit) {
  const Instant due = busy_ ? scheduler_->now() : scheduler_->next_deadline();
  // Not the far past that stands for "at once": a host will subtract the present from it.
  return socket_->prepare_wait(std::clamp(limit, scheduler_->now(), due), wake_mode());
}

}  // namespace tickwire
