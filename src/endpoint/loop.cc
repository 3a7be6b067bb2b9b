#include "endpoint/loop.h"

#include <algorithm>

#include "transport/keys.h"

namespace tickwire::endpoint {

Task<> note_outcome(Task<> task, std::optional<absl::Status>& outcome) {
  try {
    co_await task;
    outcome = absl::OkStatus();
  } catch (...) {
    outcome = current_exception_status("the task given to run");
  }
}

namespace {

bool is_system_socket(const Socket& socket) {
  const std::string_view name = socket.backend();
  return name == "uring" || name == "epoll" || name == "portable";
}

absl::Status check_key_is_chosen(const Socket* socket, bool chosen, const std::string& type) {
  if (socket == nullptr) return absl::InvalidArgumentError("the socket is null");
  const bool in_process = socket->backend() == "simulated" || socket->backend() == "memory";
  if (chosen || in_process || is_system_socket(*socket)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the host moves this socket's datagrams, and no key was given: set the key option to one "
      "from `tickwire keygen`, or to " +
      type + "::development(), which protects nothing");
}

}  // namespace

absl::Status check_given_socket(const Socket* socket, const PublicKey& key) {
  return check_key_is_chosen(socket, key.chosen, "PublicKey");
}

absl::Status check_given_socket(const Socket* socket, const PrivateKey& key) {
  absl::Status status = check_key_is_chosen(socket, key.chosen(), "PrivateKey");
  if (!status.ok() || !is_system_socket(*socket)) return status;
  return check_key_suits(key.public_key(), socket->local_address());
}

absl::StatusOr<std::unique_ptr<Socket>> with_link(std::unique_ptr<Socket> socket,
                                                  const std::optional<Link>& link,
                                                  std::uint64_t seed) {
  if (!socket) return absl::InvalidArgumentError("the socket is null");
  if (!link) return socket;
  auto linked = simulate_link(std::move(socket), *link, seed);
  if (!linked.ok()) return linked.status();
  return std::unique_ptr<Socket>(*std::move(linked));
}

absl::Status no_link_to_change() {
  return absl::FailedPreconditionError(
      "there is no simulated link to change: start with the link option set, if only to Link{}");
}

absl::Status check_link_change(const Socket& socket, const Link& link) {
  const bool simulated = dynamic_cast<const SimulatedSocket*>(&socket) != nullptr;
  return simulated ? link.validate() : no_link_to_change();
}

Loop::Loop(Socket& socket, Scheduler* scheduler, Reporter reporter, Latency latency)
    : owned_scheduler_(scheduler != nullptr
                           ? nullptr
                           : std::make_unique<Scheduler>(socket.now(), std::move(reporter))),
      reactor_(socket, scheduler != nullptr ? *scheduler : *owned_scheduler_),
      pump_(reactor_.scheduler()) {
  set_latency(latency);
  pump_.spawn(pump());
}

Task<> Loop::pump() {
  while (true) {
    take_in(reactor_.scheduler().now());
    const Signal::Wait turn = reactor_.readable();
    co_await turn;
  }
}

void Loop::take_turn() {
  reactor_.poll();
  finish_turn();
}

void Loop::wait_and_take_turn(Instant limit) {
  limit = std::min(limit, due());
  // Even a wait that is over before it starts would cost a system call.
  if (limit <= reactor_.scheduler().now()) return take_turn();
  reactor_.run_once(limit);
  finish_turn();
}

// After the turn's tasks: their messages share datagrams, and key exchanges use the time left over.
void Loop::finish_turn() {
  send_out(reactor_.socket().now());
  reactor_.socket().flush();
}

absl::Status Loop::run_task(Task<> task, absl::FunctionRef<bool()> give_up) {
  std::optional<absl::Status> outcome;
  Scope scope(reactor_.scheduler());
  scope.spawn(note_outcome(std::move(task), outcome));
  while (!outcome && (!give_up() || owes_farewell())) wait_and_take_turn(kNever);
  // The task may have more to do with the news that made us give up.
  if (!outcome) reactor_.scheduler().run_ready();
  return outcome.value_or(absl::OkStatus());
}

absl::Status Loop::change_link(const Link& link) {
  if (absl::Status status = check_link_change(reactor_.socket(), link); !status.ok()) return status;
  return dynamic_cast<SimulatedSocket&>(reactor_.socket()).set_link(link);
}

void Loop::set_latency(Latency latency) {
  reactor_.set_wake(latency == Latency::at_tick ? Wake::at_deadline : Wake::on_arrival);
  // Only waiting moves a virtual clock.
  reactor_.set_busy_polling(latency == Latency::busy_polling &&
                            reactor_.socket().backend() != "simulated");
}

}  // namespace tickwire::endpoint
