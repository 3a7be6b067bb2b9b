#pragma once

#include <absl/status/statusor.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tickwire/base/report.h"
#include "tickwire/io/link.h"
#include "tickwire/task/scheduler.h"
#include "tickwire/transport/keys.h"
#include "tickwire/transport/login.h"
#include "tickwire/transport/options.h"
#include "tickwire/transport/stats.h"

namespace tickwire {

/// When arriving messages are handled.
enum class Latency : std::uint8_t {
  /// In batches, when a tick or another timer is due. This costs the least CPU.
  at_tick,
  /// At once, and the answer leaves at once. Each datagram may cost a wake-up.
  on_arrival,
  /// The same without ever sleeping, which takes a whole CPU. For real sockets only.
  busy_polling,
};

/// Decides who gets in. It is made from a function of `const Login&`, and optionally `Scheduler&`,
/// that returns `absl::StatusOr<Admission>` or a `Task` of one. Each of the server's threads runs
/// a copy of it.
///
/// An error refuses the client, and its message is the reason that the client reads. An exception
/// refuses too, and is reported without its text. The task is cancelled if the client leaves or
/// `ListenerOptions::login_timeout` passes, and at most `max_pending` run at a time.
class AdmissionHook {
 public:
  using Verdict = absl::StatusOr<Admission>;

  /// Admits everyone, with no user id.
  AdmissionHook() = default;

  template <std::invocable<const Login&, Scheduler&> Function>
  AdmissionHook(Function function) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_same_v<std::invoke_result_t<Function&, const Login&, Scheduler&>,
                                 Task<Verdict>>) {
      decide_ = std::move(function);
    } else {
      decide_ = [call = std::move(function)](const Login& login, Scheduler& scheduler) mutable {
        return ready(call(login, scheduler));
      };
    }
  }

  template <std::invocable<const Login&> Function>
  AdmissionHook(Function function)  // NOLINT(google-explicit-constructor)
      : AdmissionHook([call = std::move(function)](const Login& login, Scheduler&) mutable {
          return call(login);
        }) {}

  explicit operator bool() const { return static_cast<bool>(decide_); }
  /// The hook and `login` must outlive the task.
  Task<Verdict> decide(const Login& login, Scheduler& scheduler) const {
    return decide_(login, scheduler);
  }

 private:
  static Task<Verdict> ready(Verdict verdict);

  std::function<Task<Verdict>(const Login&, Scheduler&)> decide_;
};

struct AdmissionStats {
  std::uint64_t admitted = 0;
  /// Logins that the hook refused, and those of them for which it threw.
  std::uint64_t refused = 0;
  std::uint64_t hook_exceptions = 0;
};

struct ListenOptions {
  /// An address or a host name, and a port. Port 0 takes a free one.
  std::string listen = "127.0.0.1:7777";
  /// Where clients reach the server, if a NAT or a container's port mapping makes that differ from
  /// `listen`. It is not looked up. Port 0 stands for the bound port.
  std::string public_address;
  /// The default is the development key. It protects nothing, so it listens on loopback only.
  PrivateKey key = PrivateKey::unchosen();
  AdmissionHook admit;
  Latency latency = Latency::on_arrival;
  Backend backend = Backend::automatic;
  /// The lanes, the client limit, and the deadline and cap on logins are here.
  ListenerOptions transport;
  /// Sends everything through a simulated link, whose losses follow from `link_seed`.
  std::optional<Link> link;
  std::uint64_t link_seed = 1;
  Reporter reporter = report_to_stderr;
};

struct ConnectOptions {
  /// An address or a host name, and a port. A name is looked up on a short-lived thread, for at
  /// most `transport.connect_timeout`, and the first of its addresses that answers is used.
  std::string server = "127.0.0.1:7777";
  /// The server's. With the default, the development key, a client connects to loopback only.
  PublicKey key = PublicKey::unchosen();
  /// For the server's admission hook. It is sent only to a server that has proven its key.
  std::string credential;
  /// The room that a `Client` asks for. Empty is the main one, unless the server decides.
  std::string room;
  Latency latency = Latency::on_arrival;
  DialerOptions transport;
  /// Sends everything through a simulated link, whose losses follow from `link_seed`.
  std::optional<Link> link;
  std::uint64_t link_seed = 1;
  Reporter reporter = report_to_stderr;
};

}  // namespace tickwire
