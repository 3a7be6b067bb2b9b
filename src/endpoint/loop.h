#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>

#include "io/reactor.h"
#include "tickwire/endpoint/options.h"
#include "tickwire/task/scope.h"

namespace tickwire::endpoint {

/// Runs the task that a user gave to `run`, and keeps how it ended.
Task<> note_outcome(Task<> task, std::optional<absl::Status>& outcome);

/// Puts the simulated link around `socket`, if there is one.
absl::StatusOr<std::unique_ptr<Socket>> with_link(std::unique_ptr<Socket> socket,
                                                  const std::optional<Link>& link,
                                                  std::uint64_t seed);

/// Fails for a null socket, and for a key that nobody chose if the host moves the socket's
/// datagrams.
absl::Status check_given_socket(const Socket* socket, const PublicKey& key);
/// For a server. It also fails for the development key on a real socket that is not on loopback.
absl::Status check_given_socket(const Socket* socket, const PrivateKey& key);

absl::Status no_link_to_change();
/// Fails unless `socket` is behind a simulated link that `link` can replace.
absl::Status check_link_change(const Socket& socket, const Link& link);

/// The turns of one end: a pump task receives, the other tasks run, and then the transport sends.
class Loop {
 public:
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop() = default;

  /// One turn, without blocking.
  void take_turn();
  /// Sleeps until something is due, `limit` at the latest, and then takes a turn.
  void wait_and_take_turn(Instant limit);
  /// For a host that sleeps by itself: when the next turn is due.
  [[nodiscard]] Instant prepare_wait() { return reactor_.prepare_wait(due()); }
  /// Takes turns until `task` ends or `give_up()` holds. An error is the task's exception.
  absl::Status run_task(Task<> task, absl::FunctionRef<bool()> give_up);

  absl::Status change_link(const Link& link);
  void set_latency(Latency latency);

  /// Makes the loop the owner of its socket.
  void own(std::unique_ptr<Socket> socket) { owned_socket_ = std::move(socket); }
  [[nodiscard]] const Reactor& reactor() const { return reactor_; }

 protected:
  /// With no scheduler given, the loop has its own.
  Loop(Socket& socket, Scheduler* scheduler, Reporter reporter, Latency latency);

  /// Runs inside the pump task, at the start of each turn.
  virtual void take_in(Instant now) = 0;
  /// Runs at the end of each turn.
  virtual void send_out(Instant now) = 0;
  /// When a turn is next needed, apart from the scheduler's timers.
  [[nodiscard]] virtual Instant due() const = 0;
  /// While this holds, `run_task` does not give up.
  [[nodiscard]] virtual bool owes_farewell() const { return false; }

 private:
  Task<> pump();
  void finish_turn();

  std::unique_ptr<Socket> owned_socket_;
  std::unique_ptr<Scheduler> owned_scheduler_;
  Reactor reactor_;
  Scope pump_;
};

}  // namespace tickwire::endpoint
